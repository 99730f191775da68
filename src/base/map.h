/* A hash table whose nodes live inside their items. The key is a serial number, or the hash of a longer key;
 * several items may share one. A zeroed map is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map_node {
    struct map_node *next;
    uint64_t key;
};

struct map {
    struct map_node **buckets;
    size_t bucket_count;
    size_t count;
};

/* Frees the table, not the items. */
void map_fini(struct map *map);

void map_add(struct map *map, struct map_node *node, uint64_t key);
void map_remove(struct map *map, struct map_node *node);

/* An item with this key, and then each other one; NULL at the end. */
struct map_node *map_find(const struct map *map, uint64_t key);
struct map_node *map_find_next(const struct map_node *node);

static inline void *map_item(const struct map_node *node, size_t offset)
{
    return node ? (char *)node - offset : NULL;
}

#define MAP_FIND(map, key, type, member) ((type *)map_item(map_find(map, key), offsetof(type, member)))

/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot be bracketed */
#define MAP_EACH_WITH_HASH(item, map, hash, type, member)                                                    \
    for (type *item = MAP_FIND(map, hash, type, member); item;                                               \
         item = map_item(map_find_next(&item->member), offsetof(type, member)))
/* NOLINTEND(bugprone-macro-parentheses) */
