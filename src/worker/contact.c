/* Reading a socket's monitor. */
#include "worker/contact.h"

#include "base/bytes.h"

#include <errno.h>
#include <unistd.h>
#include <zmq.h>

#define MONITOR_ENDPOINT "inproc://contact"
#define IPC "ipc://"

int contact_init(struct contact *contact, void *context, void *socket)
{
    int events = ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_CONNECT_RETRIED |
                 ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL |
                 ZMQ_EVENT_HANDSHAKE_FAILED_AUTH;

    *contact = (struct contact){ .monitor = zmq_socket(context, ZMQ_PAIR), .is_stale = true };
    if (!contact->monitor || zmq_socket_monitor(socket, MONITOR_ENDPOINT, events) < 0)
        return -1;

    /* A full monitor would freeze ZeroMQ's thread while the worker is busy with a long job. */
    zmq_setsockopt(contact->monitor, ZMQ_RCVHWM, &(int){ 0 }, sizeof(int));
    return zmq_connect(contact->monitor, MONITOR_ENDPOINT);
}

void contact_fini(struct contact *contact, void *socket)
{
    if (!contact->monitor)
        return;
    zmq_socket_monitor(socket, NULL, 0);
    zmq_close(contact->monitor);
}

static enum contact_state state_after(enum contact_state state, uint16_t event)
{
    switch (event) {
    case ZMQ_EVENT_HANDSHAKE_SUCCEEDED:
        return CONTACT_UP;
    case ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL:
        return CONTACT_MISMATCHED;
    case ZMQ_EVENT_HANDSHAKE_FAILED_AUTH:
        return CONTACT_DENIED;
    case ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL:
        return state < CONTACT_HUNG_UP ? CONTACT_HUNG_UP : state;
    default: /* a disconnection follows each failed handshake, and says less */
        return state < CONTACT_ABSENT ? CONTACT_ABSENT : state;
    }
}

void contact_update(struct contact *contact)
{
    for (;;) {
        uint16_t event = 0;
        int has_more = 0;

        if (zmq_recv(contact->monitor, &event, sizeof event, ZMQ_DONTWAIT) < 0 && errno != EINTR)
            break;

        /* The event's number starts the first of its two frames. */
        zmq_getsockopt(contact->monitor, ZMQ_RCVMORE, &has_more, &(size_t){ sizeof has_more });
        if (has_more && event)
            contact->state = state_after(contact->state, event);
    }
    contact->is_stale = false;
}

static bool is_forbidden(const char *endpoint)
{
    return bytes_start_with(bytes_of(endpoint), IPC) && eaccess(endpoint + strlen(IPC), W_OK) < 0 &&
           errno == EACCES;
}

struct error contact_explain(const struct contact *contact, const char *endpoint)
{
    struct error why = { "" };

    switch (contact->state) {
    case CONTACT_UNTRIED:
    case CONTACT_UP:
        break;
    case CONTACT_ABSENT:
        error_set(&why, is_forbidden(endpoint) ? "this user may not open %s" : "no bridge answers at %s",
                  endpoint);
        break;
    case CONTACT_HUNG_UP:
        error_set(&why, "%s hung up during the handshake, as a bridge does if the CURVE keys do not fit",
                  endpoint);
        break;
    case CONTACT_MISMATCHED:
        error_set(&why, "the handshake with %s failed: use CURVE on both sides or on neither", endpoint);
        break;
    case CONTACT_DENIED:
        error_set(&why, "the bridge at %s does not allow this worker's CURVE key", endpoint);
        break;
    }
    return why;
}
