/* Keeping the consuming connection up, and reading it. */
#include "amqp/tap.h"

#include "base/clock.h"
#include "base/loop.h"
#include "base/memory.h"
#include "base/number.h"
#include "base/random.h"
#include "base/thread.h"

enum {
    DIAL_DELAY_FIRST_MS = 100,
    DIAL_DELAY_MAX_MS = 5000,
    STEADY_AFTER_MS = 10000, /* a link that lasted this long starts the backoff afresh */
    PULSE_MS = 500,          /* half of the shortest heartbeat */
    FRAMES_A_POLL = 3000,
    DIAL_JOIN_MS = 200,
};

/* One round of the URLs, on a thread of its own because name lookup and connecting block. */
struct dialling {
    struct list_node node;
    struct mailbox mailbox;
    struct event *ended;
    bool has_ended;
    pthread_t thread;
    const struct access *access;
    struct link_dial dial;
    struct link *link;
    struct error err;
};

static void *dial(void *context)
{
    struct dialling *dialling = context;

    dialling->link = link_new(dialling->access, &dialling->dial, &dialling->err);
    mailbox_post_one(&dialling->mailbox, &dialling->node);
    return NULL;
}

static void start_dialling(evutil_socket_t fd, short what, void *context)
{
    struct intake *intake = context;
    struct dialling *dialling = memory_new(sizeof *dialling);

    (void)fd;
    (void)what;
    dialling->access = intake->access;
    dialling->dial =
        (struct link_dial){ .use = LINK_CONSUMES, .name = "nixie consumer", .first_url = intake->next_url };
    mailbox_init(&dialling->mailbox);
    dialling->ended = loop_watch(intake->base, dialling->mailbox.fd, &dialling->has_ended);
    dialling->thread = thread_start(dial, dialling);
    intake->dialling = dialling;
}

/* Its thread must have been joined. */
static void dialling_free(struct dialling *dialling)
{
    mailbox_collect(&dialling->mailbox, &(struct list){ 0 });
    event_free(dialling->ended);
    mailbox_fini(&dialling->mailbox);
    free(dialling);
}

static void dial_later(struct intake *intake)
{
    intake->dial_delay_ms = number_doubled(intake->dial_delay_ms, DIAL_DELAY_FIRST_MS, DIAL_DELAY_MAX_MS);

    /* From half of the delay to all of it, so that bridges do not come back in step. */
    loop_start_timer(intake->dial_timer,
                     intake->dial_delay_ms - (int64_t)random_below((uint64_t)intake->dial_delay_ms / 2));
}

static void take_link(struct intake *intake, struct link *link)
{
    intake->link = link;
    intake->connected_ms = clock_now_ms();
    intake->readable = loop_watch(intake->base, link_fd(link), &intake->is_readable);
    intake->is_reading = true;
    intake->handlers.on_connected(intake->handlers.context, link->address);
}

static void finish_dialling(struct intake *intake)
{
    struct dialling *dialling = intake->dialling;

    pthread_join(dialling->thread, NULL);
    intake->dialling = NULL;
    intake->next_url = dialling->dial.first_url;
    if (dialling->link) {
        take_link(intake, dialling->link);
    } else {
        dial_later(intake);
        intake->handlers.on_dial_failed(intake->handlers.context, dialling->err.text,
                                        dialling->dial.was_refused);
    }
    dialling_free(dialling);
}

static void drop_link(struct intake *intake)
{
    event_free(intake->readable);
    link_free(intake->link);
    intake->link = NULL;
    intake->is_readable = false;
}

static void unlink_taps(struct intake *intake, const struct tap *garbled)
{
    for (size_t channel = 0; channel < intake->tap_count; channel++)
        if (intake->taps[channel])
            tap_unlink(intake->taps[channel], intake->taps[channel] == garbled);
    intake->last_heard = NULL;
}

static void lose_link(struct intake *intake)
{
    const struct tap *garbled = intake->link->is_garbled ? intake->last_heard : NULL;

    drop_link(intake);
    unlink_taps(intake, garbled);
    if (clock_now_ms() - intake->connected_ms >= STEADY_AFTER_MS)
        intake->dial_delay_ms = 0;
    if (!garbled)
        intake->next_url++;
    dial_later(intake);
    intake->handlers.on_lost(intake->handlers.context, intake->fault.text);
}

struct intake *intake_new(struct event_base *base, const struct access *access,
                          const struct intake_handlers *handlers)
{
    struct intake *intake = memory_new(sizeof *intake);

    intake->base = base;
    intake->access = access;
    intake->handlers = *handlers;
    intake->pulse = loop_pulse(base, PULSE_MS, &intake->pulse_is_due);
    intake->dial_timer = memory_checked(evtimer_new(base, start_dialling, intake));
    start_dialling(-1, 0, intake);
    return intake;
}

bool intake_free(struct intake *intake)
{
    struct dialling *dialling = intake->dialling;
    bool has_ended = !dialling || thread_join(dialling->thread, DIAL_JOIN_MS);

    if (dialling && has_ended) {
        link_free(dialling->link);
        dialling_free(dialling);
    }
    if (intake->link)
        drop_link(intake);
    unlink_taps(intake, NULL);
    event_free(intake->pulse);
    event_free(intake->dial_timer);
    free(intake->taps);
    free(intake);
    return has_ended;
}

bool intake_is_connected(const struct intake *intake)
{
    return intake->link != NULL;
}

void intake_flush(struct intake *intake)
{
    if (intake->link)
        link_cork(intake->link, false);
    intake->unflushed_count = 0;
}

bool intake_has_input(const struct intake *intake, bool may_read)
{
    return intake->link &&
           (intake->link->is_broken || (may_read && intake->is_readable) || may_read != intake->is_reading);
}

/* Stops when the library's buffer is empty rather than ask the socket again: the event loop does that. */
static void read_frames(struct intake *intake)
{
    struct link *link = intake->link;
    amqp_frame_t frame;

    for (int count = 0; count < FRAMES_A_POLL && intake->is_readable; count++) {
        if (link->is_broken || link_read(link, 0, &frame, &intake->fault) <= 0) {
            intake->is_readable = false;
            return;
        }
        intake->last_heard = frame.channel < intake->tap_count ? intake->taps[frame.channel] : NULL;
        if (intake->last_heard)
            tap_take_frame(intake->last_heard, &frame);
        link_release(link, &frame);
        intake->is_readable = link_has_buffered(link);
    }
}

static void serve_link(struct intake *intake, bool may_read)
{
    struct link *link = intake->link;

    if (may_read && !intake->is_reading)
        event_add(intake->readable, NULL);
    if (!may_read && intake->is_reading)
        event_del(intake->readable);
    intake->is_reading = may_read;

    /* The library sends heartbeats, and misses the broker's, only while it is reading. */
    if (intake->pulse_is_due && !may_read)
        link_check(link, amqp_send_frame(link->state, &(amqp_frame_t){ .frame_type = AMQP_FRAME_HEARTBEAT }),
                   &intake->fault);
    intake->is_readable |= intake->pulse_is_due;
    intake->pulse_is_due = false;
    if (may_read)
        read_frames(intake);
}

void intake_poll(struct intake *intake, bool may_read)
{
    if (intake->dialling && intake->dialling->has_ended)
        finish_dialling(intake);
    if (intake->link && !intake->link->is_broken)
        serve_link(intake, may_read);
    if (intake->link && intake->link->is_broken)
        lose_link(intake);
}
