/* Unpredictable values, from the kernel. */
#pragma once

#include <stdint.h>

struct random_id {
    char text[33];
};

uint64_t random_number(void);

/* 128 bits in hexadecimal. */
struct random_id random_id(void);
