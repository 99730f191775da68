/* Who is connected. The socket's monitor names connections by descriptor, and descriptors are reused at once,
 * so it is read to the end before a guest is matched to one. */
#include "zmq/port.h"

#include "base/memory.h"
#include "zmq/monitor.h"

void port_init(struct port *port, const struct switchboard *board, const struct port_dialect *dialect)
{
    *port = (struct port){ .board = board, .dialect = dialect };
    inlet_init(&port->router, board, ZMQ_ROUTER);
    inlet_face_outward(&port->router);
    inlet_set(&port->router, ZMQ_ROUTER_MANDATORY, 1);
    inlet_set(&port->router, ZMQ_BACKLOG, GATEWAY_WORKERS_MAX);
    inlet_set(&port->router, ZMQ_PROBE_ROUTER, dialect->greets_new_connections);
    monitor_init(&port->monitor, board, &port->router, ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_DISCONNECTED);
}

static struct bytes identity_of(const struct guest *guest)
{
    return (struct bytes){ guest->identity, guest->identity_size };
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

void port_dismiss(struct guest *guest)
{
    struct port *port = guest->port;

    if (guest->node.list == &port->departed)
        return;
    if (connection_at(port, guest->fd)->guest == guest)
        connection_at(port, guest->fd)->guest = NULL;
    guest->was_heard = true;
    list_append(&port->departed, &guest->node);
    port->router.may_have_input = true;
}

static void leave(struct guest *guest)
{
    port_dismiss(guest);
    list_remove(&guest->node);
    map_remove(&guest->port->guests, &guest->by_identity);
    peer_leave(&guest->peer);
    free(guest->notes);
    free(guest);
}

void port_fini(struct port *port)
{
    if (!port->board)
        return;
    LIST_EACH (guest, &port->present, struct guest, node)
        port_dismiss(guest);
    LIST_EACH (guest, &port->departed, struct guest, node)
        leave(guest);
    monitor_fini(&port->monitor, &port->router);
    inlet_fini(&port->router);
    for (size_t i = 0; i < port->local_socket_count; i++)
        local_socket_fini(&port->local_sockets[i]);
    free(port->local_sockets);
    free(port->connections);
    map_fini(&port->guests);
}

/* Whatever happens to a descriptor, the guest that had it is gone. */
static void read_monitor(struct port *port)
{
    for (struct monitor_report report; monitor_read(&port->monitor, &report);) {
        if (report.value < 0)
            continue;

        struct connection *connection = connection_at(port, report.value);
        connection->is_open = report.event == ZMQ_EVENT_ACCEPTED;
        if (connection->guest)
            port_dismiss(connection->guest);
    }
}

struct guest *port_join(struct port *port, struct guest *known)
{
    struct bytes identity = port->router.frames[0];
    int fd = zmq_msg_get(&port->router.parts[1], ZMQ_SRCFD);

    port->monitor.may_have_input = true;
    read_monitor(port);
    if (fd < 0)
        return NULL;

    struct connection *connection = connection_at(port, fd);
    if (known && known->fd == fd && (connection->guest == known || !connection->is_open))
        return known;
    if (known)
        leave(known);
    if (port->guests.count >= GATEWAY_WORKERS_MAX)
        return NULL;

    struct guest *guest = memory_new(sizeof *guest + identity.size);
    *guest = (struct guest){ .peer = { .board = port->board, .send_job = port->dialect->send_job },
                             .port = port,
                             .fd = fd,
                             .identity_size = identity.size };
    memcpy(guest->identity, identity.data, identity.size);
    map_add(&port->guests, &guest->by_identity, bytes_hash(identity));
    list_append(&port->present, &guest->node);
    if (connection->is_open)
        connection->guest = guest;
    else
        port_dismiss(guest);
    peer_join(&guest->peer, port_sender_key(port), false);
    return guest;
}

const char *port_sender_key(struct port *port)
{
    return zmq_msg_gets(&port->router.parts[1], "User-Id");
}

static struct guest *find_sender(const struct port *port)
{
    struct bytes identity = port->router.frames[0];

    MAP_EACH_WITH_HASH (guest, &port->guests, bytes_hash(identity), struct guest, by_identity)
        if (bytes_equal(identity_of(guest), identity))
            return guest;
    return NULL;
}

void port_poll(struct port *port)
{
    read_monitor(port);
    for (size_t left = INLET_MESSAGES_A_POLL + port->guests.count; left && inlet_read(&port->router);
         left--) {
        struct guest *guest = find_sender(port);
        if (guest)
            guest->was_heard = true;
        port->dialect->take(port, guest);
    }

    /* Guests are read in turn, so one that was not heard in a whole batch has nothing left to say. */
    bool is_drained = !port->router.may_have_input;
    size_t left = port->departed.count;
    for (struct guest *guest = LIST_FIRST_OF(&port->departed, struct guest, node), *next; guest && left--;
         guest = next) {
        next = LIST_AFTER(guest, struct guest, node);
        if (is_drained || !guest->was_heard)
            leave(guest);
        else
            guest->was_heard = false;
    }
}

bool port_has_input(const struct port *port)
{
    return port->router.may_have_input || port->departed.count;
}

bool port_address(struct guest *guest, uint64_t attempt)
{
    struct port *port = guest->port;

    if (guest->node.list == &port->present && inlet_send(&port->router, identity_of(guest), true))
        return true;
    port_dismiss(guest);
    peer_note_unsent(&guest->peer, attempt);
    return false;
}

bool port_address_sender(struct port *port)
{
    return inlet_send(&port->router, port->router.frames[0], true);
}

void port_greet_all(struct port *port)
{
    /* Greeting one guest can hand out jobs, and so dismiss any other; none is freed before the next poll. */
    struct guest **guests = memory_resize(NULL, port->present.count + 1, sizeof *guests);
    size_t count = 0;

    LIST_EACH (guest, &port->present, struct guest, node)
        guests[count++] = guest;
    for (size_t i = 0; i < count; i++)
        port->dialect->greet(guests[i]);
    free(guests);
}
