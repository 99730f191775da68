/* Fetching and removing messages on one channel. */
#include "amqp/batch.h"

#include "amqp/letter.h"
#include "amqp/table.h"
#include "base/number.h"

#include <stdio.h>

struct consumer_tag {
    char text[32];
};

static struct consumer_tag tag_of(const struct batch *batch)
{
    struct consumer_tag tag;

    snprintf(tag.text, sizeof tag.text, "nixie-dead-%u", batch->use_count);
    return tag;
}

void batch_fini(struct batch *batch)
{
    assembler_reset(&batch->assembler);
    buffer_fini(&batch->removals);
}

size_t batch_removal_count(const struct batch *batch)
{
    return batch->removals.size / sizeof(struct removal);
}

bool batch_is_spent(const struct batch *batch)
{
    return batch->is_cancelled && !batch->is_closed && batch->removed == batch->size;
}

int batch_start(struct batch *batch, struct link *link, const char *queue, uint32_t size, struct error *err)
{
    amqp_channel_open_t open = { .out_of_band = amqp_cstring_bytes("") };

    if (!batch->is_open && link_send(link, batch->channel, AMQP_CHANNEL_OPEN_METHOD, &open, err) < 0)
        return -1;
    batch->is_open = true;
    batch->is_cancelled = false;
    batch->use_count++;
    batch->size = size;
    batch->received = batch->removed = 0;

    struct consumer_tag tag = tag_of(batch);
    amqp_basic_qos_t qos = { .prefetch_count = (uint16_t)size };
    amqp_basic_consume_t consume = { .queue = amqp_cstring_bytes(queue),
                                     .consumer_tag = amqp_cstring_bytes(tag.text) };
    if (link_send(link, batch->channel, AMQP_BASIC_QOS_METHOD, &qos, err) < 0)
        return -1;
    return link_send(link, batch->channel, AMQP_BASIC_CONSUME_METHOD, &consume, err);
}

int batch_cancel(struct batch *batch, struct link *link, struct error *err)
{
    struct consumer_tag tag = tag_of(batch);
    amqp_basic_cancel_t cancel = { .consumer_tag = amqp_cstring_bytes(tag.text), .nowait = 1 };

    batch->is_cancelled = true;
    batch->is_consuming = false;
    return link_send(link, batch->channel, AMQP_BASIC_CANCEL_METHOD, &cancel, err);
}

int batch_commit(struct batch *batch, struct link *link, struct error *err)
{
    const struct removal *removals = (const void *)batch->removals.data;
    size_t count = batch_removal_count(batch);

    if (!batch->is_transactional &&
        link_send(link, batch->channel, AMQP_TX_SELECT_METHOD, &(amqp_tx_select_t){ 0 }, err) < 0)
        return -1;
    batch->is_transactional = true;
    batch->committing = count;
    for (size_t i = 0; i < count; i++) {
        amqp_basic_ack_t ack = { removals[i].tag, removals[i].tag == batch->removed_through + 1 };

        batch->removed_through += (uint64_t)ack.multiple;
        if (ack.multiple && i + 1 < count && removals[i + 1].tag == ack.delivery_tag + 1)
            continue;
        if (link_send(link, batch->channel, AMQP_BASIC_ACK_METHOD, &ack, err) < 0)
            return -1;
    }
    return link_send(link, batch->channel, AMQP_TX_COMMIT_METHOD, &(amqp_tx_commit_t){ 0 }, err);
}

static void take_commit(struct batch *batch)
{
    size_t size = batch->committing * sizeof(struct removal);

    batch->removals.size -= size;
    memmove(batch->removals.data, batch->removals.data + size, batch->removals.size);
    batch->removed += (uint32_t)batch->committing;
    batch->committing = 0;
}

static int64_t looks_in(const amqp_table_t *headers)
{
    int64_t looks = 0;
    int64_t number;

    for (int i = 0; i < headers->num_entries; i++)
        if (letter_is_delivery_counter(from_amqp(headers->entries[i].key)) &&
            table_value_number(&headers->entries[i].value, &number))
            looks = number_max(looks, number);
    return looks;
}

struct message *batch_feed(struct batch *batch, const amqp_frame_t *frame)
{
    amqp_method_number_t method = frame->frame_type == AMQP_FRAME_METHOD ? frame->payload.method.id : 0;

    if (method == AMQP_BASIC_CONSUME_OK_METHOD)
        batch->is_consuming = !batch->is_cancelled;
    if (method == AMQP_TX_COMMIT_OK_METHOD && batch->committing)
        take_commit(batch);
    /* On a first delivery, the counter is only what a producer wrote. */
    if (frame->frame_type == AMQP_FRAME_HEADER)
        batch->looks = batch->assembler.head.redelivered
                           ? looks_in(table_of_headers(frame->payload.properties.decoded))
                           : 0;

    struct message *message = assembler_feed(&batch->assembler, frame);
    batch->received += message != NULL;
    return message;
}
