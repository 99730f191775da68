/* A bare ZeroMQ socket that the test speaks for, in a dialect other than nixie's own. */
#pragma once

#include "support/support.h"

#include <zmq.h>

struct party {
    void *context;
    void *socket;
};

/* The type is ZMQ_ROUTER, ZMQ_REP and so on. */
struct party *party_new(int type);
struct party *party_bind(int type, const char *endpoint);

/* A DEALER. */
struct party *party_connect(const char *endpoint);

/* Drops its connections, and frees any endpoint. */
void party_close(struct party *party);

/* Endpoints that nothing uses yet. */
const char *party_ipc(const char *name);
const char *party_tcp(void);

/* Sends texts as frames. */
#define party_say(party, ...) party_send(party, WORDS(__VA_ARGS__))
void party_send(struct party *party, const char *const *texts);

/* Waits for the next message. */
const struct frames *party_hear(struct party *party);

/* The value of a line in a frame of headers, still percent-encoded, or NULL. */
const char *party_header(const char *headers, const char *name);

/* Takes the queue's next dead letter, which must have this body, reason and count of tries. */
const struct message *party_expect_letter(const char *queue, const char *body, const char *reason,
                                          int attempts);
