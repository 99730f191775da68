/* Hearing what happens to a socket's connections. */
#pragma once

#include "zmq/inlet.h"

struct monitor_report {
    uint16_t event; /* ZMQ_EVENT_* */
    int32_t value;  /* for most events, a descriptor */
};

void monitor_init(struct inlet *monitor, const struct switchboard *board, struct inlet *watched, int events);

/* Call it before the watched socket is closed. */
void monitor_fini(struct inlet *monitor, struct inlet *watched);

bool monitor_read(struct inlet *monitor, struct monitor_report *report);
