/* Copies of one queue's dead letters on their way to a reader that binds a PULL socket. The durable letter is
 * safe already, so a copy that cannot go is skipped and counted. */
#pragma once

#include "base/list.h"
#include "zmq/dial.h"

struct pusher {
    struct list_node node;
    char *queue;
    struct dial dial;
    struct list waiting;
    struct account *account;
    uint64_t skipped;
};

struct pusher *pusher_new(const struct switchboard *board, const struct gateway_reader *wanted);

/* Takes it out of its list. A connected reader has a moment more to take what is left. */
void pusher_free(struct pusher *pusher);

/* Moves to another endpoint, if this is one. */
void pusher_aim(struct pusher *pusher, const char *endpoint);

/* The copy is skipped if those on their way take size_max bytes already. */
void pusher_add(struct pusher *pusher, const struct gateway_letter *letter, size_t size_max);

/* Call it at least once a second or so. */
void pusher_poll(struct pusher *pusher);
