/* What a move knows of the letters that were there at its start, from one reading of the queue to the next.
 * Letters are known by a digest, so identical ones share an entry and are only counted. */
#pragma once

#include "base/map.h"

#include <stdbool.h>

struct roster_entry {
    struct map_node node;
    uint32_t waiting; /* selected, and not yet copied */
    uint32_t copied;  /* and still to be removed */
    uint32_t staying;
    uint32_t round;
    uint32_t unmet; /* in that round */
};

struct roster_page;

/* A zeroed roster is empty. */
struct roster {
    struct map entries;
    struct roster_page *pages;
};

void roster_fini(struct roster *roster);

/* NULL if there is none. */
struct roster_entry *roster_find(const struct roster *roster, uint64_t key);

/* Makes one if there is none. It lasts as long as the roster. */
struct roster_entry *roster_enter(struct roster *roster, uint64_t key);

/* Whether a letter of this entry was still to be met in this round, which counts from 1. */
bool roster_meet(struct roster_entry *entry, uint32_t round);
