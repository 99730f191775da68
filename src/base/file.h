/* Reading the small text files that people write. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Adds the file to out, without any byte order mark. A file above size_max is refused. */
int file_read(const char *path, size_t size_max, struct buffer *out, struct error *err);

/* The first line without its line end, for the caller to free; NULL on failure. */
char *file_read_line(const char *path, struct error *err);
