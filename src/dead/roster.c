/* A table of small entries, allocated by the page. */
#include "dead/roster.h"

#include "base/memory.h"

enum {
    PAGE_ENTRY_COUNT = 1024
};

struct roster_page {
    struct roster_page *next;
    struct roster_entry entries[PAGE_ENTRY_COUNT];
};

void roster_fini(struct roster *roster)
{
    for (struct roster_page *page; (page = roster->pages); free(page))
        roster->pages = page->next;
    map_fini(&roster->entries);
}

struct roster_entry *roster_find(const struct roster *roster, uint64_t key)
{
    return MAP_FIND(&roster->entries, key, struct roster_entry, node);
}

struct roster_entry *roster_enter(struct roster *roster, uint64_t key)
{
    struct roster_entry *entry = roster_find(roster, key);
    size_t place = roster->entries.count % PAGE_ENTRY_COUNT;

    if (entry)
        return entry;
    if (place == 0) {
        struct roster_page *page = memory_new(sizeof *page);

        page->next = roster->pages;
        roster->pages = page;
    }
    entry = &roster->pages->entries[place];
    map_add(&roster->entries, &entry->node, key);
    return entry;
}

bool roster_meet(struct roster_entry *entry, uint32_t round)
{
    if (entry->round != round) {
        entry->round = round;
        entry->unmet = entry->waiting + entry->copied + entry->staying;
    }
    if (entry->unmet == 0)
        return false;
    entry->unmet--;
    return true;
}
