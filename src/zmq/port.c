/* Who is connected. The socket's monitor names connections by descriptor, and descriptors are reused at once,
 * so it is read to the end before a peer is matched to one. */
#include "zmq/port.h"

#include "base/memory.h"

#include <stdio.h>

enum {
    MESSAGES_A_POLL = 1024,
    /* Well above the protocol's limit, so that a frame just over that gets an answer rather than a dropped
     * link. */
    FRAME_SIZE_CUT_OFF = 4 * PROTOCOL_FRAME_SIZE_MAX,
    KEEPALIVE_IDLE_S = 15,
    KEEPALIVE_INTERVAL_S = 5,
    KEEPALIVE_PROBES = 3,
};

static void set_options(struct inlet *router)
{
    zmq_setsockopt(router->socket, ZMQ_MAXMSGSIZE, &(int64_t){ FRAME_SIZE_CUT_OFF }, sizeof(int64_t));
    inlet_set(router, ZMQ_ROUTER_MANDATORY, 1);
    /* libzmq learns of progress only at each half of this, and a worker may hold all its credit beyond that.
     */
    inlet_set(router, ZMQ_SNDHWM, 4 * PROTOCOL_CREDIT_MAX);
    inlet_set(router, ZMQ_BACKLOG, GATEWAY_WORKERS_MAX);
    inlet_set(router, ZMQ_TCP_KEEPALIVE, 1);
    inlet_set(router, ZMQ_TCP_KEEPALIVE_IDLE, KEEPALIVE_IDLE_S);
    inlet_set(router, ZMQ_TCP_KEEPALIVE_INTVL, KEEPALIVE_INTERVAL_S);
    inlet_set(router, ZMQ_TCP_KEEPALIVE_CNT, KEEPALIVE_PROBES);
}

void port_init(struct port *port, struct event_base *base, void *context,
               const struct gateway_handlers *handlers)
{
    char address[64];

    *port = (struct port){ .handlers = handlers };
    inlet_init(&port->router, base, context, ZMQ_ROUTER);
    set_options(&port->router);

    snprintf(address, sizeof address, "inproc://monitor-%p", (void *)port);
    zmq_socket_monitor(port->router.socket, address, ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_DISCONNECTED);
    inlet_init(&port->monitor, base, context, ZMQ_PAIR);
    inlet_set(&port->monitor, ZMQ_RCVHWM, 0); /* a full monitor would freeze libzmq's thread */
    zmq_connect(port->monitor.socket, address);
}

static struct bytes identity_of(const struct peer *peer)
{
    return (struct bytes){ peer->identity, peer->identity_size };
}

static struct connection *connection_at(struct port *port, int fd)
{
    if ((size_t)fd >= port->connection_count) {
        size_t count = 2 * (size_t)fd + 1;
        port->connections = memory_resize(port->connections, count, sizeof *port->connections);
        while (port->connection_count < count)
            port->connections[port->connection_count++] = (struct connection){ 0 };
    }
    return &port->connections[fd];
}

static void depart(struct peer *peer)
{
    struct port *port = peer->port;

    if (peer->node.list == &port->departed)
        return;
    if (connection_at(port, peer->fd)->peer == peer)
        connection_at(port, peer->fd)->peer = NULL;
    peer->was_heard = true;
    list_append(&port->departed, &peer->node);
    port->router.may_have_input = true;
}

static void leave(struct peer *peer)
{
    depart(peer);
    list_remove(&peer->node);
    map_remove(&peer->port->peers, &peer->by_identity);
    peer->port->handlers->on_leave(peer->owner, peer->first_unsent);
    free(peer);
}

void port_fini(struct port *port)
{
    LIST_EACH (peer, &port->present, struct peer, node)
        depart(peer);
    LIST_EACH (peer, &port->departed, struct peer, node)
        leave(peer);
    zmq_socket_monitor(port->router.socket, NULL, 0);
    inlet_fini(&port->monitor);
    inlet_fini(&port->router);
    for (size_t i = 0; i < port->local_socket_count; i++)
        local_socket_fini(&port->local_sockets[i]);
    free(port->local_sockets);
    free(port->connections);
    map_fini(&port->peers);
}

/* Whatever happens to a descriptor, the peer that had it is gone. */
static void read_monitor(struct port *port)
{
    while (inlet_read(&port->monitor)) {
        const char *report = port->monitor.frames[0].data;
        uint16_t event;
        int32_t fd;

        memcpy(&event, report, sizeof event);
        memcpy(&fd, report + sizeof event, sizeof fd);
        if (fd < 0)
            continue;

        struct connection *connection = connection_at(port, fd);
        connection->is_open = event == ZMQ_EVENT_ACCEPTED;
        if (connection->peer)
            depart(connection->peer);
    }
}

struct peer *port_join(struct port *port, struct peer *known)
{
    struct bytes identity = port->router.frames[0];
    int fd = zmq_msg_get(&port->router.parts[1], ZMQ_SRCFD);

    port->monitor.may_have_input = true;
    read_monitor(port);
    if (fd < 0)
        return NULL;

    struct connection *connection = connection_at(port, fd);
    if (known && known->fd == fd && (connection->peer == known || !connection->is_open))
        return known;
    if (known)
        leave(known);
    if (port->peers.count >= GATEWAY_WORKERS_MAX)
        return NULL;

    struct peer *peer = memory_new(sizeof *peer + identity.size);
    *peer = (struct peer){ .port = port, .fd = fd, .identity_size = identity.size };
    memcpy(peer->identity, identity.data, identity.size);
    map_add(&port->peers, &peer->by_identity, bytes_hash(identity));
    list_append(&port->present, &peer->node);
    if (connection->is_open)
        connection->peer = peer;
    else
        depart(peer);
    peer->owner = port->handlers->on_join(port->handlers->context, peer);
    return peer;
}

const char *port_sender_key(struct port *port)
{
    return zmq_msg_gets(&port->router.parts[1], "User-Id");
}

static struct peer *find_sender(const struct port *port)
{
    struct bytes identity = port->router.frames[0];

    MAP_EACH_WITH_HASH (peer, &port->peers, bytes_hash(identity), struct peer, by_identity)
        if (bytes_equal(identity_of(peer), identity))
            return peer;
    return NULL;
}

void port_poll(struct port *port, void (*take)(void *context, struct peer *peer), void *context)
{
    read_monitor(port);
    for (size_t left = MESSAGES_A_POLL + port->peers.count; left && inlet_read(&port->router); left--) {
        struct peer *peer = find_sender(port);
        if (peer)
            peer->was_heard = true;
        take(context, peer);
    }

    /* Peers are read in turn, so one that was not heard in a whole batch has nothing left to say. */
    bool is_drained = !port->router.may_have_input;
    size_t left = port->departed.count;
    for (struct peer *peer = LIST_FIRST_OF(&port->departed, struct peer, node), *next; peer && left--;
         peer = next) {
        next = LIST_AFTER(peer, struct peer, node);
        if (is_drained || !peer->was_heard)
            leave(peer);
        else
            peer->was_heard = false;
    }
}

bool port_has_input(const struct port *port)
{
    return port->router.may_have_input || port->departed.count;
}

bool port_address(struct peer *peer, uint64_t attempt)
{
    struct port *port = peer->port;

    if (peer->node.list == &port->present && inlet_send(&port->router, identity_of(peer), true))
        return true;
    depart(peer);
    if (!peer->first_unsent)
        peer->first_unsent = attempt;
    return false;
}
