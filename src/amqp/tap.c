/* One consuming channel.
 *
 * A live consumer's prefetch is fixed, so a new prefetch takes a new consumer. It starts before the old one
 * is cancelled, or an auto-delete queue would vanish in between. A quorum queue marks as redelivered whatever
 * is on its way to a cancelled consumer, so acknowledgements, which would set more on its way, pause just
 * before. */
#include "amqp/tap.h"

#include "amqp/table.h"
#include "base/clock.h"
#include "base/loop.h"
#include "base/memory.h"

#include <stdio.h>

enum {
    ACK_PAUSE_MS = 25,
    ACK_PAUSE_MAX_MS = 250, /* while a successor starts */
    BOUNCE_MS = 2000,
    ACK_RUN_SAFE = 3,
    ACK_SETTLE_MS = 250,
    ACK_STALE_MS = 5000,
};

enum channel_state {
    CLOSED,
    OPENING,
    OPEN,
    CLOSING
};

enum change {
    STEADY,
    STARTING,
    QUIETING,
    CANCELLING,
    PROVING
};

struct ack {
    uint64_t tag;
    bool multiple;
};

struct tap {
    struct intake *intake;
    amqp_channel_t channel;
    char *queue;
    void *owner; /* NULL once it is freed, while its channel closes */
    enum channel_state state;
    bool must_reopen;
    struct assembler assembler;

    enum change change;
    uint16_t wanted_prefetch;
    uint16_t prefetch;   /* of the newest consumer */
    uint64_t consumer;   /* its number, or 0 */
    uint64_t superseded; /* the one to cancel, or 0 */
    uint64_t consumer_count;
    bool has_had_fresh; /* it is past the jobs that a crash left at the front of the queue */
    uint64_t bounces_left;
    int64_t cancelled_ms;

    int64_t acked_ms;
    uint64_t ack_run;
    struct event *pause_timer;
    bool acks_are_paused;
    struct ack *paused_acks;
    size_t paused_count;
};

struct consumer_tag {
    char text[32];
};

static struct consumer_tag consumer_tag(uint64_t number)
{
    struct consumer_tag tag;

    snprintf(tag.text, sizeof tag.text, "nixie-%llu", (unsigned long long)number);
    return tag;
}

/* A failure breaks the link, which the next poll reports. */
static void send_method(struct tap *tap, amqp_method_number_t method, void *fields)
{
    struct intake *intake = tap->intake;

    if (!intake->link || intake->link->is_broken)
        return;
    /* The usual lone acknowledgement is spared the two calls that corking takes. */
    if (intake->unflushed_count++)
        link_cork(intake->link, true);
    link_send(intake->link, tap->channel, method, fields, &intake->fault);
}

static void tell(struct tap *tap, enum tap_news news, const char *cause)
{
    tap->intake->handlers.on_news(tap->owner, news, cause);
}

void tap_ack(struct tap *tap, uint64_t tag, bool multiple)
{
    if (!tap->acks_are_paused) {
        tap->ack_run++;
        tap->acked_ms = clock_now_ms();
        send_method(tap, AMQP_BASIC_ACK_METHOD, &(amqp_basic_ack_t){ tag, multiple });
        return;
    }
    if ((tap->paused_count & (tap->paused_count - 1)) == 0)
        tap->paused_acks =
            memory_resize(tap->paused_acks, 2 * tap->paused_count + 1, sizeof *tap->paused_acks);
    tap->paused_acks[tap->paused_count++] = (struct ack){ tag, multiple };
}

static void resume_acks(struct tap *tap)
{
    event_del(tap->pause_timer);
    tap->acks_are_paused = false;
    for (size_t i = 0; i < tap->paused_count; i++)
        tap_ack(tap, tap->paused_acks[i].tag, tap->paused_acks[i].multiple);
    tap->paused_count = 0;
}

static void cancel_superseded(struct tap *tap)
{
    struct consumer_tag tag = consumer_tag(tap->superseded);

    tap->change = CANCELLING;
    tap->cancelled_ms = clock_now_ms();
    send_method(tap, AMQP_BASIC_CANCEL_METHOD,
                &(amqp_basic_cancel_t){ .consumer_tag = amqp_cstring_bytes(tag.text) });
    resume_acks(tap);
}

static void end_pause(evutil_socket_t fd, short what, void *context)
{
    struct tap *tap = context;

    (void)fd;
    (void)what;
    if (tap->change == QUIETING)
        cancel_superseded(tap);
    else
        resume_acks(tap);
}

static void start_consumer(struct tap *tap)
{
    struct consumer_tag tag = consumer_tag(tap->consumer = ++tap->consumer_count);
    /* The default priority, stated because a stream refuses it and would otherwise pass for a queue. */
    amqp_table_entry_t priority = table_number("x-priority", 0);
    amqp_basic_consume_t consume = {
        .queue = amqp_cstring_bytes(tap->queue),
        .consumer_tag = amqp_cstring_bytes(tag.text),
        .arguments = { 1, &priority },
    };

    send_method(tap, AMQP_BASIC_QOS_METHOD, &(amqp_basic_qos_t){ .prefetch_count = tap->prefetch });
    send_method(tap, AMQP_BASIC_CONSUME_METHOD, &consume);
}

static void converge(struct tap *tap)
{
    if (tap->change != STEADY || tap->prefetch == tap->wanted_prefetch)
        return;
    tap->bounces_left =
        tap->prefetch + (clock_now_ms() - tap->cancelled_ms < BOUNCE_MS ? tap->bounces_left : 0);
    tap->prefetch = tap->wanted_prefetch;
    tap->superseded = tap->consumer;
    tap->consumer = 0;
    tap->change = tap->prefetch ? STARTING : QUIETING;
    if (tap->prefetch)
        start_consumer(tap);
    if (tap->superseded) {
        tap->acks_are_paused = true;
        loop_start_timer(tap->pause_timer, tap->prefetch ? ACK_PAUSE_MAX_MS : ACK_PAUSE_MS);
    }
}

void tap_set_prefetch(struct tap *tap, uint16_t prefetch)
{
    tap->wanted_prefetch = prefetch;
    converge(tap);
}

void tap_requeue_all(struct tap *tap)
{
    resume_acks(tap);
    send_method(tap, AMQP_BASIC_NACK_METHOD, &(amqp_basic_nack_t){ .multiple = 1, .requeue = 1 });
}

void tap_fetch(struct tap *tap)
{
    tap->ack_run = 0;
    send_method(tap, AMQP_BASIC_GET_METHOD, &(amqp_basic_get_t){ .queue = amqp_cstring_bytes(tap->queue) });
}

/* A channel holds acknowledgements back while a quorum queue lags, and drops them if it closes. The answer to
 * a fetch comes through the queue's log, and so proves that they are through. A queue with a single active
 * consumer refuses the fetch and closes the channel, so they are given a moment first. */
bool tap_is_settled(struct tap *tap)
{
    if (tap->change != STEADY)
        return false;
    if (tap->prefetch || tap->ack_run <= ACK_RUN_SAFE || clock_now_ms() - tap->acked_ms >= ACK_STALE_MS)
        return true;

    int64_t left_ms = tap->acked_ms + ACK_SETTLE_MS - clock_now_ms();
    if (left_ms > 0) {
        loop_start_timer(tap->pause_timer, left_ms);
    } else {
        tap->change = PROVING;
        tap_fetch(tap);
    }
    return false;
}

struct tap *tap_new(struct intake *intake, const char *queue, void *owner)
{
    struct tap *tap = memory_new(sizeof *tap);
    size_t channel = 1;

    while (channel < intake->tap_count && intake->taps[channel])
        channel++;
    if (channel >= intake->tap_count) {
        intake->taps = memory_resize(intake->taps, intake->tap_count = channel + 1, sizeof *intake->taps);
        intake->taps[0] = NULL;
    }
    tap->intake = intake;
    tap->channel = (amqp_channel_t)channel;
    tap->queue = memory_text(bytes_of(queue));
    tap->owner = owner;
    tap->pause_timer = memory_checked(evtimer_new(intake->base, end_pause, tap));
    return intake->taps[channel] = tap;
}

static void destroy(struct tap *tap)
{
    if (tap->intake->last_heard == tap)
        tap->intake->last_heard = NULL;
    tap->intake->taps[tap->channel] = NULL;
    event_free(tap->pause_timer);
    free(tap->paused_acks);
    free(tap->queue);
    free(tap);
}

static void reset(struct tap *tap, enum channel_state state)
{
    event_del(tap->pause_timer);
    assembler_reset(&tap->assembler);
    tap->state = state;
    tap->change = STEADY;
    tap->must_reopen = tap->acks_are_paused = tap->has_had_fresh = false;
    tap->bounces_left = 0;
    tap->wanted_prefetch = tap->prefetch = 0;
    tap->consumer = tap->superseded = 0;
    tap->paused_count = tap->ack_run = 0;
}

void tap_open(struct tap *tap)
{
    tap->must_reopen = tap->state == CLOSING;
    if (tap->state != CLOSED || !tap->intake->link)
        return;
    tap->state = OPENING;
    send_method(tap, AMQP_CHANNEL_OPEN_METHOD,
                &(amqp_channel_open_t){ .out_of_band = amqp_cstring_bytes("") });
}

void tap_close(struct tap *tap)
{
    amqp_channel_close_t close = { .reply_code = AMQP_REPLY_SUCCESS, .reply_text = amqp_cstring_bytes("") };

    tap->must_reopen = false;
    if (tap->state == CLOSED || tap->state == CLOSING)
        return;
    resume_acks(tap);
    send_method(tap, AMQP_CHANNEL_CLOSE_METHOD, &close);
    reset(tap, CLOSING);
}

void tap_free(struct tap *tap)
{
    tap_close(tap);
    tap->owner = NULL;
    if (tap->state == CLOSED)
        destroy(tap);
}

void tap_unlink(struct tap *tap, bool link_was_garbled)
{
    bool was_in_use = tap->state == OPENING || tap->state == OPEN;
    bool is_culprit = link_was_garbled && tap->assembler.is_started && !tap->assembler.message;

    reset(tap, CLOSED);
    if (!tap->owner)
        destroy(tap);
    else if (was_in_use)
        tell(tap, is_culprit ? TAP_UNDECODABLE : TAP_UNLINKED, "");
}

static enum tap_news news_of_close(int code, const char *text)
{
    if (code == AMQP_NOT_FOUND)
        return TAP_MISSING;
    if (code == AMQP_ACCESS_REFUSED && !strstr(text, "in exclusive use"))
        return TAP_FORBIDDEN;
    if (code == AMQP_PRECONDITION_FAILED && strstr(text, "invalid arg 'x-priority'"))
        return TAP_IS_STREAM;
    if (code == AMQP_PRECONDITION_FAILED && strstr(text, "timed out"))
        return TAP_TIMED_OUT;
    return TAP_FAILED;
}

static void take_close(struct tap *tap, const amqp_channel_close_t *close)
{
    struct error cause;
    int code = link_accept_close(tap->intake->link, tap->channel, close, &cause);

    if (code < 0)
        tap->intake->fault = cause;
    if (code < 0 || tap->state == CLOSING)
        return;
    reset(tap, CLOSED);
    tell(tap, news_of_close(code, cause.text), cause.text);
}

static void take_closed(struct tap *tap)
{
    tap->state = CLOSED;
    if (!tap->owner)
        destroy(tap);
    else if (tap->must_reopen)
        tap_open(tap);
}

static void take_consumer_started(struct tap *tap)
{
    if (tap->superseded) {
        cancel_superseded(tap);
        return;
    }
    tap->change = STEADY;
    converge(tap);
    tell(tap, TAP_CONSUMING, "");
}

/* Whichever consumer the broker cancelled, any other goes too, and the channel is left to drain. */
static void take_cancel(struct tap *tap)
{
    tap_set_prefetch(tap, 0);
    tell(tap, TAP_CANCELLED, "");
}

static void take_method(struct tap *tap, amqp_method_number_t method)
{
    switch (method) {
    case AMQP_CHANNEL_OPEN_OK_METHOD:
        tap->state = OPEN;
        tell(tap, TAP_OPENED, "");
        break;
    case AMQP_BASIC_CONSUME_OK_METHOD:
        take_consumer_started(tap);
        break;
    case AMQP_BASIC_CANCEL_OK_METHOD:
        tap->cancelled_ms = clock_now_ms();
        tap->change = STEADY;
        converge(tap);
        break;
    case AMQP_BASIC_CANCEL_METHOD:
        take_cancel(tap);
        break;
    case AMQP_BASIC_GET_EMPTY_METHOD:
        if (tap->change != PROVING)
            tell(tap, TAP_EMPTY, "");
        tap->change = STEADY;
        break;
    default:
        break;
    }
}

/* What bounced off a consumer that this tap has just cancelled has been nowhere, and is no redelivery to the
 * core. */
static void forgive_bounce(struct tap *tap, struct message *message)
{
    if (!message->redelivered) {
        tap->has_had_fresh = true;
    } else if (tap->has_had_fresh && tap->bounces_left && clock_now_ms() - tap->cancelled_ms < BOUNCE_MS) {
        tap->bounces_left--;
        message->redelivered = false;
    }
}

static void take_message(struct tap *tap, struct message *message)
{
    if (tap->change == PROVING)
        tap->change = STEADY;
    forgive_bounce(tap, message);
    tap->intake->handlers.on_message(tap->owner, message);
}

void tap_take_frame(struct tap *tap, const amqp_frame_t *frame)
{
    amqp_method_number_t method = frame->frame_type == AMQP_FRAME_METHOD ? frame->payload.method.id : 0;

    if (method == AMQP_CHANNEL_CLOSE_METHOD) {
        take_close(tap, frame->payload.method.decoded);
    } else if (method == AMQP_CHANNEL_CLOSE_OK_METHOD && tap->state == CLOSING) {
        take_closed(tap);
    } else if (tap->state == OPENING || tap->state == OPEN) {
        struct message *message = assembler_feed(&tap->assembler, frame);
        if (message)
            take_message(tap, message);
        else
            take_method(tap, method);
    }
}
