/* Dialling, and knowing when the other end is there. */
#include "zmq/dial.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/memory.h"
#include "zmq/endpoint.h"
#include "zmq/monitor.h"

#include <errno.h>
#include <sys/socket.h>

enum {
    RECONNECT_MAX_MS = 500,
    REDIAL_MS = 1000,
};

static void open_socket(struct dial *dial)
{
    struct inlet *inlet = &dial->inlet;

    inlet_init(inlet, dial->board, dial->type);
    inlet_face_outward(inlet);
    inlet_set(inlet, ZMQ_IMMEDIATE, 1);
    inlet_set(inlet, ZMQ_RECONNECT_IVL_MAX, RECONNECT_MAX_MS);
    inlet_set(inlet, ZMQ_IPV6, strchr(dial->endpoint, '[') != NULL);
    inlet_set(inlet, ZMQ_SNDHWM, dial->queue_max);
    if (endpoint_needs_lookup(dial->endpoint))
        zmq_setsockopt(inlet->socket, ZMQ_AFFINITY, &(uint64_t){ INLET_LOOKUP_THREAD }, sizeof(uint64_t));
    monitor_init(&dial->monitor, dial->board, inlet,
                 ZMQ_EVENT_CONNECTED | ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED);
    if (zmq_connect(inlet->socket, dial->endpoint) < 0)
        log_error(NULL, "cannot dial %s: %s", dial->endpoint, zmq_strerror(errno));
}

static void close_socket(struct dial *dial)
{
    monitor_fini(&dial->monitor, &dial->inlet);
    inlet_fini(&dial->inlet);
}

void dial_init(struct dial *dial, const struct switchboard *board, int type, const char *endpoint,
               int queue_max)
{
    *dial = (struct dial){
        .board = board, .endpoint = memory_text(bytes_of(endpoint)), .type = type, .queue_max = queue_max
    };
    open_socket(dial);
}

void dial_limit_queue(struct dial *dial, int queue_max)
{
    dial->queue_max = queue_max;
    inlet_set(&dial->inlet, ZMQ_SNDHWM, queue_max);
}

void dial_fini(struct dial *dial)
{
    close_socket(dial);
    free(dial->endpoint);
}

/* Dialling an unused local port in the kernel's own range sooner or later connects a socket to itself. Each
 * request would then come back as its own reply. */
static bool has_reached_itself(const struct dial *dial)
{
    struct sockaddr_storage near = { 0 };
    struct sockaddr_storage far = { 0 };
    socklen_t size = sizeof near;

    return getsockname(dial->fd, (struct sockaddr *)&near, &size) == 0 &&
           getpeername(dial->fd, (struct sockaddr *)&far, &(socklen_t){ sizeof far }) == 0 &&
           near.ss_family != AF_UNIX && memcmp(&near, &far, size) == 0;
}

static void redial(struct dial *dial)
{
    close_socket(dial);
    open_socket(dial);
    dial->redial_at_ms = 0;
}

/* Returns whether the connection had got past its handshake. */
static bool take_disconnection(struct dial *dial)
{
    if (!dial->is_connected)
        log_warning(NULL, "the handshake with %s failed; a %s socket without CURVE should bind there",
                    dial->endpoint, dial->type == ZMQ_PUSH ? "PULL" : "ROUTER or REP");
    /* libzmq gives up for good after a socket of the wrong type or a frame over the limit, and does not say
     * so. */
    dial->redial_at_ms = clock_now_ms() + REDIAL_MS;
    return loop_take(&dial->is_connected);
}

bool dial_poll(struct dial *dial)
{
    bool was_lost = false;

    for (struct monitor_report report; monitor_read(&dial->monitor, &report);) {
        dial->inlet.may_have_input = true;
        if (report.event == ZMQ_EVENT_CONNECTED) {
            dial->fd = report.value;
            dial->redial_at_ms = 0;
        } else if (report.event == ZMQ_EVENT_DISCONNECTED) {
            was_lost |= take_disconnection(dial);
        } else if (has_reached_itself(dial)) {
            redial(dial);
        } else {
            dial->is_connected = true;
        }
    }
    if (dial->redial_at_ms && dial->redial_at_ms <= clock_now_ms())
        redial(dial);
    return was_lost;
}

bool dial_has_room(struct dial *dial)
{
    int events = 0;

    while (zmq_getsockopt(dial->inlet.socket, ZMQ_EVENTS, &events, &(size_t){ sizeof events }) < 0 &&
           errno == EINTR)
        continue;
    dial->inlet.may_have_input = events & ZMQ_POLLIN;
    return events & ZMQ_POLLOUT;
}
