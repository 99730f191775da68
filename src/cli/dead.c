/* nixie dead */
#include "cli/command.h"

const struct command dead_commands[] = {
    { 0 },
};
