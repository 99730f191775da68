/* A socket that connects to one endpoint and keeps trying. It queues nothing while it is not connected. */
#pragma once

#include "zmq/inlet.h"

struct dial {
    const struct switchboard *board;
    char *endpoint;
    int type;
    int queue_max; /* messages that may wait for a full connection; 0 for any number */
    struct inlet inlet;
    struct inlet monitor;
    int fd;
    bool is_connected;
    int64_t redial_at_ms; /* or 0 */
};

void dial_init(struct dial *dial, const struct switchboard *board, int type, const char *endpoint,
               int queue_max);
void dial_fini(struct dial *dial);

void dial_limit_queue(struct dial *dial, int queue_max);

/* Brings is_connected up to date. Returns whether a connection was lost, even if there is a new one. Call it
 * at least once a second or so. */
bool dial_poll(struct dial *dial);

/* Whether a message would be taken now. Afterwards the socket's descriptor announces any change. */
bool dial_has_room(struct dial *dial);
