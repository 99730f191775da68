/* The help texts. */
#pragma once

#include "cli/command.h"

#include <stdio.h>

/* Lists the commands whose names start with prefix. */
void help_list_commands(FILE *out, const char *prefix);

void help_describe(const struct command *command);
