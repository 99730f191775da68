/* Allocation that does not fail: without memory the program stops, and the broker still has every job. */
#pragma once

#include "base/bytes.h"

#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The structure that holds a member. */
#define OWNER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Passes on what a library allocated, unless it is NULL. */
__attribute__((returns_nonnull)) void *memory_checked(void *allocated);

/* Zeroed. */
__attribute__((returns_nonnull)) void *memory_new(size_t size);

/* What is added is not zeroed. */
__attribute__((returns_nonnull)) void *memory_resize(void *array, size_t count, size_t item_size);

/* A copy with a NUL after it. */
__attribute__((returns_nonnull)) char *memory_text(struct bytes bytes);

__attribute__((returns_nonnull, format(printf, 1, 2))) char *memory_format(const char *format, ...);
