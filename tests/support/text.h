/* Strings that last until the test ends. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

__attribute__((format(printf, 1, 2))) const char *text_format(const char *format, ...);

/* The bytes, with a NUL after them. */
const char *text_copy(const void *bytes, size_t size);

/* `piece`, so many times over. */
const char *text_repeat(const char *piece, size_t times);

/* A file's content; empty if there is no such file. */
const char *text_read(const char *path);

/* How many lines of `text` contain all of `words`, a WORDS() list. */
int text_count_lines(const char *text, const char *const *words);

/* The same for a file. It keeps no memory, so it suits a wait. */
int text_count_file_lines(const char *path, const char *const *words);
