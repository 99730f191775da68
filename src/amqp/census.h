/* Counting what the broker holds for each source, on a thread and a connection that are used only on demand.
 * All calls are for one other thread. */
#pragma once

#include "amqp/topology.h"
#include "base/list.h"

struct headcount {
    struct list_node node;
    struct topology_name queue;
    /* A bit for each place to look at, which is cleared if there is no such queue. The broker logs an error
     * for every look at a missing queue, so the caller should remember. */
    uint32_t places;

    /* The result. A missing queue is empty; one that could not be counted is -1. */
    int64_t source;
    int64_t due; /* with solo */
    int64_t waiting;
    int64_t dead;
    uint32_t source_consumers;
    uint32_t dead_consumers;
};

struct census;

/* The access must outlive the census. */
struct census *census_new(const struct access *access);

/* Frees any headcounts too. False if the thread is stuck on the broker, and goes on using the access. */
bool census_free(struct census *census);

/* Takes over the headcounts. They all come back together, whatever happens. */
void census_start(struct census *census, struct list *headcounts);

/* During a count: how long it is since the broker last answered. */
int64_t census_silence_ms(const struct census *census);

/* Readable while there are headcounts to collect. */
int census_fd(const struct census *census);
void census_collect(struct census *census, struct list *headcounts);
