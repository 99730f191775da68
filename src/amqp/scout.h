/* Learning how often a queue's messages may be given back, without taking one.
 * AMQP has no such question, so the answers are read out of the broker's refusals, which it also logs. */
#pragma once

#include "amqp/link.h"

struct scouting {
    bool counts_looks;      /* it is a quorum queue */
    int64_t declared_limit; /* its x-delivery-limit; -1 if it has none, or the user may not ask */
};

/* Returns as link_call does. A stream is an error. A limit that a policy sets cannot be seen. */
int scout_queue(struct link *link, const char *queue, struct scouting *found, struct error *err);
