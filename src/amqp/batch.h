/* One consumer on a channel of its own, which fetches a fixed number of a reader's messages.
 *
 * The broker walks a channel's unacknowledged messages for each acknowledgement, so small channels keep the
 * removal of scattered messages linear. Removals are committed, so it is known which of them took effect. */
#pragma once

#include "amqp/link.h"
#include "amqp/message.h"
#include "base/buffer.h"

struct removal {
    uint64_t tag;
    uint64_t key; /* the caller's name for the message */
};

struct batch {
    amqp_channel_t channel;
    bool is_open;
    bool is_closed;    /* by the broker, which took its messages back */
    bool is_consuming; /* confirmed by the broker, and not cancelled since */
    bool is_cancelled;
    bool is_transactional;
    uint32_t use_count;
    uint32_t size;
    uint32_t received;
    uint32_t removed;
    uint64_t removed_through; /* no tag up to this one is outstanding */
    struct buffer removals;   /* of struct removal, until they are committed */
    size_t committing;        /* how many of them have been sent */
    struct assembler assembler;
    int64_t looks; /* how often the message that is arriving has been given back before */
};

void batch_fini(struct batch *batch);

/* None of these waits for an answer. A batch that is spent may be started again. */
int batch_start(struct batch *batch, struct link *link, const char *queue, uint32_t size, struct error *err);
int batch_cancel(struct batch *batch, struct link *link, struct error *err);
int batch_commit(struct batch *batch, struct link *link, struct error *err);

/* Takes any frame of the batch's channel but channel.close. Returns a message when one is whole. */
struct message *batch_feed(struct batch *batch, const amqp_frame_t *frame);

size_t batch_removal_count(const struct batch *batch);
bool batch_is_spent(const struct batch *batch);
