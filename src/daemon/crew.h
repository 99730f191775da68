/* The workers: joining each of the gateway's peers to a worker in the core. */
#pragma once

#include "daemon/wiring.h"

/* One of the crew. */
struct hand {
    struct list_node node;
    struct daemon *daemon;
    struct peer *peer;
    struct worker *worker;
    char *key;      /* NULL without CURVE */
    bool is_barred; /* one of its queues no longer allows that key */
    bool is_announced;
};

/* What the settings for workers get wrong together. */
int crew_check(const struct settings *settings, struct error *err);

/* Makes daemon->gateway. */
int crew_start(struct daemon *daemon, struct error *err);

/* Call it whenever feeds have been added or removed, or have new settings. */
void crew_follow_settings(struct daemon *daemon);

/* The body of a letter that was opened from this message. */
struct gateway_payload crew_payload(const struct letter *letter, struct message *message);

struct feed;

/* Call it once a dead letter's durable copy is confirmed. */
void crew_take_dead_letter(struct feed *feed, const struct errand *errand);

/* How many of the feed's dead letters were not pushed to its ZeroMQ reader. */
uint64_t crew_skipped_copies(const struct feed *feed);
