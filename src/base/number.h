/* Bounds on whole numbers. */
#pragma once

#include <stdint.h>

static inline int64_t number_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t number_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* The next step of a delay that starts at first and doubles up to last. Zero stands for no delay yet. */
static inline int64_t number_doubled(int64_t current, int64_t first, int64_t last)
{
    return number_min(current ? 2 * current : first, last);
}
