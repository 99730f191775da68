/* nixie work */
#include "cli/command.h"

const struct command work_commands[] = {
    { 0 },
};
