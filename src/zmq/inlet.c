/* Reading whole messages without blocking. The socket's descriptor only says that something may have changed,
 * and any call on the socket can use that signal up, so the socket is read until it is empty. */
#include "zmq/inlet.h"

#include "base/loop.h"
#include "base/memory.h"

#include <errno.h>

enum {
    ZERO_COPY_SIZE_MIN = 4096,
    /* Well above the protocol's limit, so that a frame just over that gets an answer rather than a dropped
     * link. */
    FRAME_SIZE_CUT_OFF = 4 * PROTOCOL_FRAME_SIZE_MAX,
    KEEPALIVE_IDLE_S = 15,
    KEEPALIVE_INTERVAL_S = 5,
    KEEPALIVE_PROBES = 3,
};

void inlet_set(struct inlet *inlet, int option, int value)
{
    zmq_setsockopt(inlet->socket, option, &value, sizeof value);
}

void inlet_init(struct inlet *inlet, const struct switchboard *board, int type)
{
    int fd = -1;

    *inlet =
        (struct inlet){ .socket = memory_checked(zmq_socket(board->context, type)), .may_have_input = true };
    inlet_set(inlet, ZMQ_LINGER, 0);
    zmq_getsockopt(inlet->socket, ZMQ_FD, &fd, &(size_t){ sizeof fd });
    inlet->event = loop_watch(board->base, fd, &inlet->may_have_input);
    for (size_t i = 0; i < COUNT_OF(inlet->parts); i++)
        zmq_msg_init(&inlet->parts[i]);
}

void inlet_face_outward(struct inlet *inlet)
{
    zmq_setsockopt(inlet->socket, ZMQ_MAXMSGSIZE, &(int64_t){ FRAME_SIZE_CUT_OFF }, sizeof(int64_t));
    zmq_setsockopt(inlet->socket, ZMQ_AFFINITY, &(uint64_t){ INLET_MAIN_THREAD }, sizeof(uint64_t));
    /* libzmq learns of progress only at each half of this, and a worker may hold all its credit beyond that.
     */
    inlet_set(inlet, ZMQ_SNDHWM, 4 * PROTOCOL_CREDIT_MAX);
    inlet_set(inlet, ZMQ_TCP_KEEPALIVE, 1);
    inlet_set(inlet, ZMQ_TCP_KEEPALIVE_IDLE, KEEPALIVE_IDLE_S);
    inlet_set(inlet, ZMQ_TCP_KEEPALIVE_INTVL, KEEPALIVE_INTERVAL_S);
    inlet_set(inlet, ZMQ_TCP_KEEPALIVE_CNT, KEEPALIVE_PROBES);
}

void inlet_fini(struct inlet *inlet)
{
    if (!inlet->socket)
        return;
    for (size_t i = 0; i < COUNT_OF(inlet->parts); i++)
        zmq_msg_close(&inlet->parts[i]);
    event_free(inlet->event);
    zmq_close(inlet->socket);
    inlet->socket = NULL;
}

static void drop_parts(struct inlet *inlet)
{
    for (size_t i = 0; i < inlet->frame_count && i < COUNT_OF(inlet->parts); i++) {
        zmq_msg_close(&inlet->parts[i]);
        zmq_msg_init(&inlet->parts[i]);
    }
    inlet->frame_count = 0;
}

bool inlet_read(struct inlet *inlet)
{
    drop_parts(inlet);
    while (inlet->may_have_input) {
        size_t index = inlet->frame_count < INLET_FRAMES_MAX ? inlet->frame_count : INLET_FRAMES_MAX;
        zmq_msg_t *part = &inlet->parts[index];

        if (zmq_msg_recv(part, inlet->socket, ZMQ_DONTWAIT) < 0) {
            inlet->may_have_input = errno == EINTR;
            continue;
        }
        if (inlet->frame_count++ < INLET_FRAMES_MAX)
            inlet->frames[index] = (struct bytes){ zmq_msg_data(part), zmq_msg_size(part) };
        if (!zmq_msg_more(part))
            return true;
    }
    return false;
}

bool inlet_send(struct inlet *inlet, struct bytes frame, bool more)
{
    int status;

    inlet->may_have_input = true;
    do
        status = zmq_send(inlet->socket, frame.data, frame.size, ZMQ_DONTWAIT | (more ? ZMQ_SNDMORE : 0));
    while (status < 0 && errno == EINTR);
    return status >= 0;
}

void inlet_send_lent(struct inlet *inlet, struct bytes frame, zmq_free_fn *release, void *keeper)
{
    zmq_msg_t part;

    zmq_msg_init_data(&part, (void *)frame.data, frame.size, release, keeper);
    while (zmq_msg_send(&part, inlet->socket, ZMQ_DONTWAIT) < 0 && errno == EINTR)
        continue;
    zmq_msg_close(&part);
}

void inlet_send_payload(struct inlet *inlet, const struct gateway_payload *payload)
{
    if (payload->bytes.size < ZERO_COPY_SIZE_MIN) {
        inlet_send(inlet, payload->bytes, false);
        return;
    }
    payload->hold(payload->keeper);
    inlet_send_lent(inlet, payload->bytes, payload->release, payload->keeper);
}
