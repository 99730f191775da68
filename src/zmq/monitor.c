/* Reading libzmq's socket monitor. */
#include "zmq/monitor.h"

#include "base/random.h"

#include <stdio.h>

void monitor_init(struct inlet *monitor, const struct switchboard *board, struct inlet *watched, int events)
{
    char address[64];

    /* A closed monitor gives up its name some time later, so none is used twice. */
    snprintf(address, sizeof address, "inproc://monitor-%s", random_id().text);
    zmq_socket_monitor(watched->socket, address, events);
    inlet_init(monitor, board, ZMQ_PAIR);
    inlet_set(monitor, ZMQ_RCVHWM, 0); /* a full monitor would freeze libzmq's thread */
    zmq_connect(monitor->socket, address);
}

void monitor_fini(struct inlet *monitor, struct inlet *watched)
{
    zmq_socket_monitor(watched->socket, NULL, 0);
    inlet_fini(monitor);
}

bool monitor_read(struct inlet *monitor, struct monitor_report *report)
{
    if (!inlet_read(monitor))
        return false;
    memcpy(&report->event, monitor->frames[0].data, sizeof report->event);
    memcpy(&report->value, monitor->frames[0].data + sizeof report->event, sizeof report->value);
    return true;
}
