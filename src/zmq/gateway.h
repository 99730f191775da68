/* The socket that workers connect to. It speaks the worker protocol, knows who is connected, and decides
 * nothing about jobs. Handlers are called only from gateway_poll. */
#pragma once

#include "base/texts.h"
#include "wire/protocol.h"

#include <event2/event.h>

enum {
    GATEWAY_WORKERS_MAX = 10000
};

struct gateway;

/* One connected worker. */
struct peer;

struct gateway_options {
    struct texts endpoints;
    const char *curve_key_file; /* or NULL */
    bool trust_network;
};

struct gateway_handlers {
    void *context;
    /* The queue that a worker asks for, or NULL and why not. The key is NULL without CURVE. */
    void *(*find_queue)(void *context, struct bytes name, const char *key, struct error *err);
    bool (*knows_key)(void *context, const char *key);
    /* Returns the peer's owner. */
    void *(*on_join)(void *context, struct peer *peer);
    /* The queue is set for ready, the attempt for a verdict. Returns whether the remark was of any use. */
    bool (*on_remark)(void *peer_owner, const struct remark *remark, void *queue, uint64_t attempt);
    /* The peer is freed afterwards. Attempts from first_unsent on did not reach it; 0 for none. */
    void (*on_leave)(void *peer_owner, uint64_t first_unsent);
};

/* What can be refused before anything is bound. */
int gateway_check(const struct gateway_options *options, struct error *err);

struct gateway *gateway_new(struct event_base *base, const struct gateway_options *options,
                            const struct gateway_handlers *handlers, struct error *err);

/* Every peer leaves. */
void gateway_free(struct gateway *gateway);

void gateway_poll(struct gateway *gateway);

/* Whether gateway_poll has work that no descriptor will announce. Ask it last, just before sleeping. */
bool gateway_has_input(struct gateway *gateway);

/* Asks every worker to say again which queues it serves. */
void gateway_greet_all(struct gateway *gateway);

struct gateway_job {
    uint64_t attempt;
    struct bytes queue;
    struct bytes headers;
    struct bytes payload;
    /* A large payload is not copied: its keeper is held, and released later from another thread. */
    void *keeper;
    void (*hold)(void *keeper);
    void (*release)(void *payload, void *keeper);
};

/* If the peer cannot be reached, it leaves at the next poll. */
void gateway_send_job(struct peer *peer, const struct gateway_job *job);
