/* Seeded, awkward inputs for property tests. */
#pragma once

#include "base/buffer.h"
#include "support/dice.h"

/* Fills out with up to size_max bytes: plain text, separators, controls, and UTF-8 whole and broken. */
static inline struct bytes any_text(uint64_t *dice, char *out, size_t size_max)
{
    static const char *const pieces[] = { "a",
                                          "Z",
                                          "41",
                                          " ",
                                          ":",
                                          "%",
                                          "\n",
                                          "\r",
                                          "\"",
                                          "\\",
                                          "\xc3\xa9",
                                          "\xe2\x80\xa8",
                                          "\t",
                                          "\x1b",
                                          "\xff",
                                          "\xe2\x82",
                                          "\xf0\x9f\x93\xae",
                                          "" };
    size_t size = dice_below(dice, size_max + 1);

    for (size_t at = 0; at < size;) {
        const char *piece = pieces[dice_below(dice, sizeof pieces / sizeof *pieces)];
        do
            out[at++] = *piece;
        while (at < size && *piece && *++piece);
    }
    return (struct bytes){ out, size };
}
