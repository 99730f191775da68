/* Filling, counting and deleting queues, and consuming with no bridge at all. */
#include "load.h"

#include "amqp/message.h"
#include "amqp/outbox.h"
#include "amqp/table.h"
#include "amqp/topology.h"
#include "base/memory.h"

#include <stdio.h>
#include <time.h>

enum {
    HEADERS_MAX = 64,
    UNCONFIRMED_MAX = 2000,
    UNCONFIRMED_BYTES_MAX = 32 << 20
};

static void declare(struct link *link, const char *name, const char *type)
{
    amqp_table_entry_t argument = table_text("x-queue-type", bytes_of(type));
    amqp_queue_declare_t fields = { .queue = amqp_cstring_bytes(name),
                                    .durable = 1,
                                    .arguments = { 1, &argument } };
    struct error err;

    if (link_chore(link, AMQP_QUEUE_DECLARE_METHOD, &fields, NULL, &err))
        load_fail(err.text);
}

static struct parcel sample_job(void)
{
    static amqp_table_entry_t headers[HEADERS_MAX];
    size_t size = (size_t)load_number("size", 256);
    struct parcel parcel = {
        .properties = { ._flags = AMQP_BASIC_DELIVERY_MODE_FLAG | AMQP_BASIC_MESSAGE_ID_FLAG,
                        .delivery_mode = AMQP_DELIVERY_PERSISTENT,
                        .headers = { (int)load_number("headers", 0), headers } },
        .body = { memory_new(size), size },
    };

    for (int i = 0; i < parcel.properties.headers.num_entries; i++) {
        const char *name = memory_format("header-number-%d", i);
        headers[i] =
            i % 4 ? table_text(name, bytes_of("a value of the usual length")) : table_number(name, i);
        parcel.properties._flags |= AMQP_BASIC_HEADERS_FLAG;
    }
    return parcel;
}

/* Returns how many are still unconfirmed. */
static long await_confirms(struct outbox *outbox, long unconfirmed, long allowed)
{
    struct error err;

    do {
        if (outbox_poll(outbox, unconfirmed > allowed ? 100 : 0, &err) < 0)
            load_fail(err.text);
        for (struct posting *posting; (posting = outbox_take(outbox)); unconfirmed--) {
            if (posting->outcome != POSTING_STORED)
                load_fail(posting->cause);
            free(posting);
        }
    } while (unconfirmed > allowed);
    return unconfirmed;
}

static void publish(struct outbox *outbox, struct parcel *parcel, long number, enum job_kind kind)
{
    struct stamp stamp = { (uint32_t)number, kind, load_now_ns() };
    struct error err;
    char id[24];

    snprintf(id, sizeof id, "%ld", number);
    parcel->properties.message_id = amqp_cstring_bytes(id);
    memcpy((char *)parcel->body.data, &stamp, sizeof stamp);
    if (outbox_send(outbox, memory_new(sizeof(struct posting)), "", bytes_of(load_queue(number)), parcel,
                    &err) < 0)
        load_fail(err.text);
    parcel->properties.message_id = amqp_empty_bytes;
}

/* One job in "every" is of the given "kind". With a "rate", jobs are spaced evenly. */
void load_fill(void)
{
    struct link *link = load_connect(LINK_PUBLISHES);
    struct parcel parcel = sample_job();
    long jobs = load_number("jobs", 0);
    long every = load_number("every", 0);
    long rate = load_number("rate", 0);
    long unconfirmed = 0;

    for (long i = 0; i < load_number("queues", 1); i++)
        declare(link, load_queue(i), load_text("type", "quorum"));

    struct outbox *outbox = outbox_new(link);
    int64_t start_ns = load_now_ns();
    for (long number = 0; number < jobs; number++) {
        int64_t at_ns = rate ? start_ns + number * 1000000000LL / rate : 0;
        if (rate)
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                            &(struct timespec){ at_ns / 1000000000, at_ns % 1000000000 }, NULL);
        publish(outbox, &parcel, number, every && number % every == 0 ? load_number("kind", 0) : JOB_WORKS);
        if (++unconfirmed >= UNCONFIRMED_MAX || unconfirmed * parcel.body.size > UNCONFIRMED_BYTES_MAX ||
            rate)
            unconfirmed = await_confirms(outbox, unconfirmed, rate ? UNCONFIRMED_MAX : unconfirmed / 2);
    }
    await_confirms(outbox, unconfirmed, 0);
    outbox_free(outbox);
    link_free(link);
    free((void *)parcel.body.data);
    puts("{}");
}

void load_count(void)
{
    struct link *link = load_connect(LINK_PUBLISHES);
    long ready = 0;
    long consumed = 0;

    for (long i = 0; i < load_number("queues", 1); i++) {
        uint32_t counts[2] = { 0 };
        struct error err;
        if (topology_inspect(link, load_queue(i), &counts[0], &counts[1], &err) < 0)
            load_fail(err.text);
        ready += counts[0];
        consumed += counts[1] > 0;
    }
    printf("{\"ready\": %ld, \"consumed\": %ld}\n", ready, consumed);
    link_free(link);
}

static void delete (struct link *link, const char *name)
{
    struct error err;

    if (link_chore(link, AMQP_QUEUE_DELETE_METHOD,
                   &(amqp_queue_delete_t){ .queue = amqp_cstring_bytes(name) }, NULL, &err))
        load_fail(err.text);
}

/* With all that nixie may have declared for them. */
void load_delete(void)
{
    struct link *link = load_connect(LINK_PUBLISHES);

    for (long i = 0; i < load_number("queues", 1); i++) {
        delete (link, load_queue(i));
        for (enum place place = 0; place < PLACE_COUNT; place++)
            delete (link, topology_name(load_queue(i), place).text);
    }
    link_free(link);
    puts("{}");
}

/* Acknowledges every "batch" deliveries, and does nothing else. */
void load_consume(void)
{
    struct link *link = load_connect(LINK_CONSUMES);
    uint64_t batch = (uint64_t)load_number("batch", 1);
    amqp_basic_qos_t qos = { .prefetch_count = (uint16_t)load_number("prefetch", 1000) };
    amqp_basic_consume_t consume = { .queue = amqp_cstring_bytes(load_queue(0)),
                                     .consumer_tag = amqp_cstring_bytes("load") };
    struct assembler assembler = { 0 };
    amqp_frame_t frame;
    struct error err;

    tally_start();
    if (link_call(link, LOAD_CHANNEL, AMQP_BASIC_QOS_METHOD, &qos, NULL, &err) ||
        link_call(link, LOAD_CHANNEL, AMQP_BASIC_CONSUME_METHOD, &consume, NULL, &err))
        load_fail(err.text);
    while (!tally_is_complete()) {
        if (link_read(link, 60000, &frame, &err) <= 0)
            load_fail("the deliveries stopped");

        struct message *message = assembler_feed(&assembler, &frame);
        if (message) {
            tally_take(message->body);
            if (message->tag % batch == 0 || tally_is_complete())
                amqp_basic_ack(link->state, LOAD_CHANNEL, message->tag, batch > 1);
        }
        message_release(message);
        link_release(link, &frame);
    }
    tally_print();
    link_free(link);
}
