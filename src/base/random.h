/* Unpredictable values, from the kernel. */
#pragma once

#include <stdint.h>

struct random_id {
    char text[33];
};

uint64_t random_number(void);

/* From 0 to one less than limit. */
static inline uint64_t random_below(uint64_t limit)
{
    return random_number() % limit;
}

/* 128 bits in hexadecimal. */
struct random_id random_id(void);
