/* Fetching a queue in batches whose sizes add up to what it held, so that nothing later is fetched. */
#include "amqp/reader.h"

#include "amqp/topology.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/number.h"

#include <inttypes.h>
#include <poll.h>

enum {
    FIRST_CHANNEL = LINK_CHORES_CHANNEL + 1,
    BATCH_BYTES = 16 << 20,
    BATCH_GROWTH = 16,
    INBOX_STEP = 256,
    STEP_MS = 100,
    SUSPICION_MS = 3000,
    SILENCE_MS = 60000,
};

struct reader *reader_new(const struct access *access, const char *queue, uint32_t batch_size,
                          struct error *err)
{
    struct link *link = link_new(access, &(struct link_dial){ LINK_CONSUMES, .name = "nixie dead" }, err);
    if (!link)
        return NULL;

    struct reader *reader = memory_new(sizeof *reader);
    *reader = (struct reader){ link, queue, batch_size, .fatal_looks = INT64_MAX };
    return reader;
}

static void drop_readings(struct list *readings)
{
    for (struct reading *reading; (reading = LIST_POP(readings, struct reading, node)); free(reading))
        message_release(reading->message);
}

static void drop_batches(struct reader *reader)
{
    drop_readings(&reader->inbox);
    drop_readings(&reader->doomed);
    while (reader->batch_count) {
        batch_fini(reader->batches[--reader->batch_count]);
        free(reader->batches[reader->batch_count]);
    }
}

void reader_free(struct reader *reader)
{
    if (!reader)
        return;
    link_free(reader->link);
    drop_batches(reader);
    free(reader->batches);
    free(reader);
}

static int start_batch(struct reader *reader, uint32_t size, struct error *err)
{
    size_t index = 0;

    while (index < reader->batch_count && !batch_is_spent(reader->batches[index]))
        index++;
    if (index == reader->batch_count) {
        reader->batches = memory_resize(reader->batches, ++reader->batch_count, sizeof *reader->batches);
        reader->batches[index] = memory_new(sizeof(struct batch));
        reader->batches[index]->channel = (amqp_channel_t)(FIRST_CHANNEL + index);
    }
    reader->requested += size;
    reader->heard_ms = clock_now_ms();
    return batch_start(reader->batches[index], reader->link, reader->queue, size, err);
}

/* Small while little is known of the messages' size; and growing with what is held, so that the channels
 * never run out. */
static int64_t next_batch_size(const struct reader *reader)
{
    int64_t received = (int64_t)reader->received;
    int64_t fitting = BATCH_BYTES / ((int64_t)reader->received_bytes / number_max(received, 1) + 1);
    int64_t size = number_min(number_min(reader->batch_size, fitting), BATCH_GROWTH * received);
    int64_t share = number_max(amqp_get_channel_max(reader->link->state) / 32, 1);

    size = number_max(size, (received - (int64_t)reader->removed) / number_min(share, 64));
    return number_max(1, number_min(size, UINT16_MAX));
}

static int request_more(struct reader *reader, struct error *err)
{
    if (reader->requested >= reader->total || reader->has_lapsed || reader->is_ending)
        return 0;

    int64_t size = next_batch_size(reader);
    if ((int64_t)(reader->requested - reader->received + reader->inbox.count) > size)
        return 0;
    return start_batch(reader, (uint32_t)number_min(size, (int64_t)(reader->total - reader->requested)), err);
}

static bool has_other_consumer(const struct reader *reader, const struct batch *batch)
{
    for (size_t i = 0; i < reader->batch_count; i++)
        if (reader->batches[i] != batch && reader->batches[i]->is_consuming)
            return true;
    return false;
}

/* A removal makes room in its batch, into which a later message could come ahead of a counted one. So until
 * all have come, a batch is cancelled before it removes anything. */
static int commit_batch(struct reader *reader, struct batch *batch, struct error *err)
{
    if (batch->is_closed || batch->committing || batch_removal_count(batch) == 0)
        return 0;
    if (!batch->is_cancelled && !reader->is_ending && reader->received < reader->total) {
        if (batch->received < batch->size || !has_other_consumer(reader, batch))
            return 0;
        if (batch_cancel(batch, reader->link, err) < 0)
            return -1;
    }
    return batch_commit(batch, reader->link, err);
}

static int commit_all(struct reader *reader, struct error *err)
{
    if (!reader->has_removals)
        return 0;
    reader->has_removals = false;
    for (size_t i = 0; i < reader->batch_count; i++) {
        struct batch *batch = reader->batches[i];

        if (commit_batch(reader, batch, err) < 0)
            return -1;
        reader->has_removals |= !batch->is_closed && batch_removal_count(batch);
    }
    return 0;
}

static void take_message(struct reader *reader, struct batch *batch, struct message *message)
{
    bool is_counted = reader->received++ < reader->total && !reader->is_ending && !reader->has_lapsed;
    bool is_doomed = batch->looks >= reader->fatal_looks;

    reader->received_bytes += message->properties.size + message->body.size;
    reader->most_looks = number_max(reader->most_looks, batch->looks);
    if (!is_counted && !is_doomed) {
        message_release(message);
        return;
    }

    struct reading *reading = memory_new(sizeof *reading);
    *reading = (struct reading){ .message = message, .ticket = { batch, message->tag } };
    list_append(is_doomed ? &reader->doomed : &reader->inbox, &reading->node);
}

static int take_frame(struct reader *reader, const amqp_frame_t *frame, struct error *err)
{
    size_t index = (size_t)frame->channel - FIRST_CHANNEL;
    amqp_method_number_t method = frame->frame_type == AMQP_FRAME_METHOD ? frame->payload.method.id : 0;

    if (index >= reader->batch_count)
        return 0;

    struct batch *batch = reader->batches[index];
    if (method == AMQP_CHANNEL_CLOSE_METHOD || method == AMQP_BASIC_CANCEL_METHOD) {
        reader->has_lapsed = batch->is_closed = true;
        batch->is_consuming = false;
        drop_readings(&reader->inbox);
        error_set(&reader->lapse, "the broker cancelled the consumer");
    }
    if (method == AMQP_CHANNEL_CLOSE_METHOD &&
        link_accept_close(reader->link, frame->channel, frame->payload.method.decoded, &reader->lapse) < 0)
        return error_set(err, "%s", reader->lapse.text);

    struct message *message = batch_feed(batch, frame);
    if (message)
        take_message(reader, batch, message);
    return 0;
}

/* Returns 1 if anything came. */
static int receive(struct reader *reader, int64_t timeout_ms, struct error *err)
{
    uint64_t enough = reader->received + INBOX_STEP;
    bool has_heard = false;
    amqp_frame_t frame;
    int status = 0;

    while (reader->received < enough &&
           (status = link_read(reader->link, has_heard ? 0 : timeout_ms, &frame, err)) > 0) {
        has_heard = true;
        if (take_frame(reader, &frame, err) < 0)
            return -1;
        link_release(reader->link, &frame);
    }
    if (has_heard)
        reader->heard_ms = clock_now_ms();
    return status < 0 ? -1 : has_heard;
}

static int await(struct reader *reader, struct error *err)
{
    if (receive(reader, STEP_MS, err) < 0)
        return -1;
    if (clock_now_ms() - reader->heard_ms > SILENCE_MS)
        return error_set(err, "the broker has stopped answering for %s", reader->queue);
    return 0;
}

/* Asks on the batch's own channel, so that what was delivered there before has arrived with the answer. */
static int count_behind(struct reader *reader, struct batch *batch, amqp_queue_declare_ok_t *found,
                        struct error *err)
{
    amqp_queue_declare_t look = { .queue = amqp_cstring_bytes(reader->queue), .passive = 1 };

    for (int i = 0; i < 2; i++) {
        void *reply;
        int status = link_call(reader->link, batch->channel, AMQP_QUEUE_DECLARE_METHOD, &look, &reply, err);

        batch->is_closed |= status != 0;
        if (status)
            return status;
        *found = *(amqp_queue_declare_ok_t *)reply;
    }
    return receive(reader, 0, err) < 0 ? -1 : 0;
}

static int back_off(struct reader *reader, struct error *err)
{
    amqp_channel_close_t close = { AMQP_REPLY_SUCCESS, .reply_text = amqp_cstring_bytes("") };

    if (link_call(reader->link, FIRST_CHANNEL, AMQP_CHANNEL_CLOSE_METHOD, &close, NULL, err))
        return -1;
    drop_batches(reader);
    return receive(reader, 0, err) < 0 ? -1 : READER_BUSY;
}

/* The count is believed only when it includes our own consumer and no other. That settles a race between two
 * readers, and it shows that the count is real: a busy quorum queue answers with two zeros. */
int reader_claim(struct reader *reader, struct error *err)
{
    amqp_queue_declare_ok_t found;
    uint32_t consumers;
    int status = topology_inspect(reader->link, reader->queue, NULL, &consumers, err);

    if (status || consumers)
        return status ? status : READER_BUSY;
    reader->total = 1;
    reader->requested = reader->received = 0;
    if (start_batch(reader, 1, err) < 0 || (status = count_behind(reader, reader->batches[0], &found, err)))
        return status ? status : -1;
    if (found.consumer_count != 1 && reader->doomed.count == 0)
        return back_off(reader, err);
    while (found.message_count && reader->received == 0 && !reader->has_lapsed)
        if (await(reader, err) < 0)
            return -1;
    reader->total = found.message_count + reader->received;
    return 0;
}

static int check_silence(struct reader *reader, struct error *err)
{
    int64_t silence_ms = clock_now_ms() - reader->heard_ms;
    uint32_t ready;
    uint32_t consumers;

    if (reader->received >= reader->total || reader->received >= reader->requested || reader->has_lapsed ||
        silence_ms < SUSPICION_MS)
        return 0;
    if (topology_inspect(reader->link, reader->queue, &ready, &consumers, err))
        return -1;

    int status = receive(reader, SUSPICION_MS / 3, err);
    if (status || ((ready || !consumers) && silence_ms < SILENCE_MS))
        return status < 0 ? -1 : 0;
    return error_set(err, "only %" PRIu64 " of the %" PRIu64 " letters in %s came: %s", reader->received,
                     reader->total, reader->queue,
                     ready ? "the broker stopped delivering; does the queue allow a single active consumer?"
                           : "the others expired, or another program took them");
}

int reader_poll(struct reader *reader, int64_t timeout_ms, int other_fd, struct error *err)
{
    struct pollfd fds[] = { { link_fd(reader->link), POLLIN, 0 }, { other_fd, POLLIN, 0 } };

    if (request_more(reader, err) < 0 || commit_all(reader, err) < 0)
        return -1;
    /* With enough at hand, the rest is left to gather in the socket: a wake-up for each message would cost
     * more than reading it. */
    if (reader->inbox.count >= INBOX_STEP && clock_now_ms() - reader->heard_ms < STEP_MS) {
        poll(&fds[1], 1, (int)timeout_ms);
        return 0;
    }

    int status = receive(reader, 0, err);
    if (status == 0 && timeout_ms > 0 && poll(fds, COUNT_OF(fds), (int)timeout_ms) > 0)
        status = receive(reader, 0, err);
    if (status == 0)
        return check_silence(reader, err);
    return status < 0 ? -1 : 0;
}

struct message *reader_take(struct reader *reader, struct ticket *ticket)
{
    struct reading *reading = LIST_POP(&reader->inbox, struct reading, node);
    if (!reading)
        return NULL;

    struct message *message = reading->message;
    *ticket = reading->ticket;
    free(reading);
    return message;
}

bool reader_is_exhausted(const struct reader *reader)
{
    return reader->inbox.count == 0 && (reader->received >= reader->total || reader->has_lapsed);
}

void reader_remove(struct reader *reader, struct ticket ticket, uint64_t key)
{
    struct removal removal = { ticket.tag, key };

    buffer_add(&ticket.batch->removals, (struct bytes){ (const char *)&removal, sizeof removal });
    reader->removed++;
    reader->has_removals = true;
}

int reader_halt(struct reader *reader, struct error *err)
{
    amqp_queue_declare_ok_t found;
    int status;

    reader->is_ending = true;
    for (size_t i = 0; i < reader->batch_count; i++) {
        struct batch *batch = reader->batches[i];

        if (batch->is_closed || batch->is_cancelled)
            continue;
        if (batch_cancel(batch, reader->link, err) < 0 || count_behind(reader, batch, &found, err) < 0)
            return -1;
    }
    while ((status = receive(reader, 0, err)) > 0)
        continue;
    return status;
}

int reader_finish(struct reader *reader, struct error *err)
{
    reader->is_ending = true;
    reader->heard_ms = clock_now_ms();
    while (reader->has_removals)
        if (commit_all(reader, err) < 0 || (reader->has_removals && await(reader, err) < 0))
            return -1;
    return 0;
}

void reader_each_unremoved(const struct reader *reader, void (*visit)(uint64_t key, void *context),
                           void *context)
{
    for (size_t i = 0; i < reader->batch_count; i++) {
        const struct removal *removals = (const void *)reader->batches[i]->removals.data;

        for (size_t j = 0; j < batch_removal_count(reader->batches[i]); j++)
            visit(removals[j].key, context);
    }
}
