/* A ZeroMQ socket that is read from the event loop. */
#pragma once

#include "zmq/peer.h"

#include <zmq.h>

enum {
    INLET_FRAMES_MAX = 8,
    INLET_MESSAGES_A_POLL = 1024,
};

/* libzmq's threads, as affinity masks. Looking up a name blocks one, so that has a thread apart. */
enum {
    INLET_MAIN_THREAD = 1 << 0,
    INLET_LOOKUP_THREAD = 1 << 1,
    INLET_THREAD_COUNT = 2,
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

void inlet_init(struct inlet *inlet, const struct switchboard *board, int type);

/* Does nothing to a zeroed inlet. */
void inlet_fini(struct inlet *inlet);

void inlet_set(struct inlet *inlet, int option, int value);

/* Sets the options of a socket that faces other processes. */
void inlet_face_outward(struct inlet *inlet);

/* False if there is no message. */
bool inlet_read(struct inlet *inlet);

/* Never blocks. The last frame of a message has more false. */
bool inlet_send(struct inlet *inlet, struct bytes frame, bool more);

/* Ends a message. */
void inlet_send_payload(struct inlet *inlet, const struct gateway_payload *payload);

/* The same without a copy, whatever the size: release is called once libzmq has done with the bytes. */
void inlet_send_lent(struct inlet *inlet, struct bytes frame, zmq_free_fn *release, void *keeper);
