/* A piece of work for the publisher: copying a job, or setting up or looking at a queue's topology. */
#pragma once

#include "amqp/outbox.h"
#include "base/buffer.h"
#include "base/random.h"
#include "core/bridge.h"

/* Where one queue's copies go. Only the event loop holds and releases it. */
struct route {
    unsigned holders;
    char *queue;
    char *dead_exchange;
    char *dead_routing_key;

    /* The publisher's: which places it knows to exist, and how often it has had to doubt that. */
    uint32_t declared;
    uint64_t doubts;
    uint64_t link_number;
};

struct route *route_new(const char *queue, const char *dead_exchange, const char *dead_routing_key);
void route_release(struct route *route);

enum errand_kind {
    ERRAND_COPY,
    ERRAND_DECLARE,
    ERRAND_PREPARE, /* the same, if the source exists */
    ERRAND_SURVEY,  /* counts the consumers of due */
};

struct errand {
    struct posting posting;
    struct route *route;
    uint64_t era;
    enum errand_kind kind;

    enum destination destination;
    int64_t wait_ms;
    uint64_t id;
    struct message *message;
    struct record record;
    enum letter_trust trust;
    bool wants_lines;

    bool has_redeclared;
    uint64_t doubts_when_sent;

    /* The result. */
    int status; /* 0; the broker's code; or -1 for any other failure */
    uint32_t consumers;
    char *cause;
    char *detour;        /* why a dead letter went to nixie's own queue instead of its exchange */
    struct buffer lines; /* if wanted: the job's header lines, then the facts as they were stored */
    struct random_id letter_id;
    bool source_is_missing;
};

struct errand *errand_new(enum errand_kind kind, struct route *route);
void errand_free(struct errand *errand);

/* What the publisher's thread works with. */
struct errand_tools {
    struct link *link;
    uint64_t link_number;
    struct outbox *outbox;
    struct letter letter;
    struct list finished;
};

/* Each leaves the errand either with the outbox or, with its result, among the finished. */
void errand_start(struct errand *errand, struct errand_tools *tools);
void errand_take_outcome(struct errand *errand, struct errand_tools *tools);
void errand_fail(struct errand *errand, struct errand_tools *tools, int status, const char *cause);
