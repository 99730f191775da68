/* A borrowed array of strings. */
#pragma once

#include <stdbool.h>
#include <string.h>

struct texts {
    const char *const *items;
    size_t count;
};

static inline bool texts_contain(struct texts texts, const char *text)
{
    for (size_t i = 0; i < texts.count; i++)
        if (strcmp(texts.items[i], text) == 0)
            return true;
    return false;
}
