/* Counting dead letters by what they have in common. */
#pragma once

#include "dead/scope.h"

enum {
    GROUPS_MAX = 10000, /* further ones are counted together, in a last row */
    GROUPS_BUCKET_COUNT = 12,
};

/* by is NULL or "cause", "reason", "routing-key", "origin", or else a header: "NAME" or "header:NAME".
 *
 * Returns {count, first, last, groups}, or NULL. The groups come largest first, each with count, first, last,
 * histogram (from the first to the last death of all) and example (a letter's id). By cause they have id,
 * cause, reason and error; otherwise value, which is null where the header is absent. */
json_t *groups_find(const struct scope *scope, const char *by, struct error *err);
