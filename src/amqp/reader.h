/* Reading all that a queue holds at one moment, on a connection of its own.
 *
 * A message stays in the broker, unacknowledged, unless it is removed; the rest go back when the reader ends,
 * however it ends. Only a few batches are in memory at once. While it lasts, the reader always has a consumer
 * on the queue, which is how a second reader knows to wait. */
#pragma once

#include "amqp/batch.h"
#include "base/list.h"

struct ticket {
    struct batch *batch;
    uint64_t tag;
};

struct reading {
    struct list_node node;
    struct message *message;
    struct ticket ticket;
};

struct reader {
    struct link *link; /* free for chores */
    const char *queue;
    uint32_t batch_size;
    int64_t fatal_looks; /* a message given back this often would be deleted by one more time */

    uint64_t total;    /* what the queue held when it was claimed */
    uint64_t received; /* goes past the total when removals make room for later messages, which are ignored */
    int64_t most_looks;
    bool has_lapsed;    /* the broker took messages back, as after its consumer timeout; no more are read */
    struct error lapse; /* its words */
    struct list doomed; /* readings at fatal_looks, which reader_take passes over */

    struct batch **batches;
    size_t batch_count;
    struct list inbox;
    uint64_t requested;
    uint64_t received_bytes;
    uint64_t removed;
    int64_t heard_ms;
    bool has_removals;
    bool is_ending;
};

/* The queue's name is a loan for the reader's life. */
struct reader *reader_new(const struct access *access, const char *queue, uint32_t batch_size,
                          struct error *err);

/* Takes NULL. */
void reader_free(struct reader *reader);

enum {
    READER_BUSY = 1
};

/* Counts the queue and fetches its first message. Returns 0; READER_BUSY if the queue has another consumer,
 * after which it may be called again; the broker's code; or -1. */
int reader_claim(struct reader *reader, struct error *err);

/* Fetches, sends removals and keeps the link alive. Waits up to timeout_ms for the broker, or for other_fd
 * (which may be -1) to be readable. Fails if messages that were counted do not come. */
int reader_poll(struct reader *reader, int64_t timeout_ms, int other_fd, struct error *err);

/* The next message, for the caller to release, or NULL if none is at hand. */
struct message *reader_take(struct reader *reader, struct ticket *ticket);

/* Whether reader_take will give no more. */
bool reader_is_exhausted(const struct reader *reader);

void reader_remove(struct reader *reader, struct ticket ticket, uint64_t key);

/* Stops all deliveries, and receives those that are under way. */
int reader_halt(struct reader *reader, struct error *err);

/* Waits until every removal has taken effect or is known not to have. */
int reader_finish(struct reader *reader, struct error *err);

/* After reader_finish: calls back for each removal that has not been confirmed. */
void reader_each_unremoved(const struct reader *reader, void (*visit)(uint64_t key, void *context),
                           void *context);
