/* nixie console */
#include "cli/command.h"

const struct command console_commands[] = {
    { 0 },
};
