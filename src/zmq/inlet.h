/* A ZeroMQ socket that is read from the event loop. */
#pragma once

#include "base/bytes.h"

#include <event2/event.h>
#include <zmq.h>

enum {
    INLET_FRAMES_MAX = 8
};

struct inlet {
    void *socket;
    struct event *event;
    bool may_have_input; /* until a read finds nothing; set it again after any other call on the socket */

    /* The last message read. Frames past the limit are counted and dropped. */
    zmq_msg_t parts[INLET_FRAMES_MAX + 1];
    struct bytes frames[INLET_FRAMES_MAX];
    size_t frame_count;
};

void inlet_init(struct inlet *inlet, struct event_base *base, void *context, int type);

/* Does nothing to a zeroed inlet. */
void inlet_fini(struct inlet *inlet);

void inlet_set(struct inlet *inlet, int option, int value);

/* False if there is no message. */
bool inlet_read(struct inlet *inlet);

/* Never blocks. The last frame of a message has more false. */
bool inlet_send(struct inlet *inlet, struct bytes frame, bool more);
