/* How many jobs the broker holds for each feed. They are counted only when somebody asks. */
#pragma once

#include "daemon/wiring.h"

/* One feed's, as of the last count. What is not known is -1. */
struct depths {
    int64_t ready; /* in the source, due and solo */
    int64_t waiting;
    int64_t dead;
    bool dead_is_being_read; /* so the letters that the reader holds are left out */
    uint32_t places;         /* a bit for each wait queue that is thought to exist */
    int64_t next_search_ms;  /* when to look for wait queues that other bridges have declared */
};

struct stock *stock_new(struct daemon *daemon);

/* Calls back whoever is waiting. False if a thread is stuck on the broker. */
bool stock_free(struct stock *stock);

/* Calls back once: when the feeds' depths are fresh, or after two seconds with what is known. */
void stock_count(struct stock *stock, void (*then)(void *argument), void *argument);
