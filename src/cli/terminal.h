/* Other people's text on the operator's screen. */
#pragma once

#include "base/bytes.h"

/* In columns; a generous width for what is no terminal. */
int terminal_width(int fd);

/* Writes the text, escaped, on standard output, in at most this many characters: a longer one loses its
 * middle.
 */
void terminal_put(struct bytes text, int width);

/* The same, padded to exactly that width. */
void terminal_put_cell(struct bytes text, int width);

/* Writes each line of the text, escaped and indented. */
void terminal_put_lines(struct bytes text, int indent);
