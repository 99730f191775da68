/* Whether a worker's socket is in contact with the bridge, which ZeroMQ otherwise keeps to itself. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

enum contact_state {
    CONTACT_UNTRIED,
    CONTACT_UP,
    CONTACT_ABSENT,
    CONTACT_HUNG_UP,    /* in the handshake; the socket tries again */
    CONTACT_MISMATCHED, /* after this and the next, it does not */
    CONTACT_DENIED,
};

struct contact {
    void *monitor; /* a socket, whose ZMQ_FD tells when to update */
    enum contact_state state;
    enum contact_state reported;
    bool is_stale;
};

/* Both take the socket that is watched. Failure sets errno. */
int contact_init(struct contact *contact, void *context, void *socket);
void contact_fini(struct contact *contact, void *socket);

void contact_update(struct contact *contact);

/* Why there is no contact. */
struct error contact_explain(const struct contact *contact, const char *endpoint);
