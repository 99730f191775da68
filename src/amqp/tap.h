/* What intake.c and tap.c share. */
#pragma once

#include "amqp/intake.h"
#include "base/mailbox.h"

struct intake {
    struct event_base *base;
    const struct access *access;
    struct intake_handlers handlers;

    struct link *link;
    struct error fault; /* why the link broke */
    struct event *readable;
    struct event *pulse;
    bool is_readable;
    bool is_reading;
    bool pulse_is_due;
    size_t unflushed_count;

    struct tap **taps; /* by channel; NULL where there is none */
    size_t tap_count;
    struct tap *last_heard;

    struct dialling *dialling;
    struct event *dial_timer;
    int64_t dial_delay_ms;
    int64_t connected_ms;
    size_t next_url;
};

void tap_take_frame(struct tap *tap, const amqp_frame_t *frame);

/* The link is gone. The tap may be freed by this. */
void tap_unlink(struct tap *tap, bool link_was_garbled);
