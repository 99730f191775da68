/* A bridge's status as a screenful of text. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Writes the status of one of so many bridges, which share the screen. Unless it is to list all, the rows
 * that matter least give way. */
void status_screen_put(const json_t *status, size_t index, size_t bridge_count, bool lists_all);
