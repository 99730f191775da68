/* Binding a port's endpoints. libzmq gives each listener the options that the socket has at that moment. */
#include "zmq/port.h"

#include "base/memory.h"
#include "zmq/endpoint.h"

#include <errno.h>

#define LOCALHOST "tcp://localhost:"

static int bind_one(struct port *port, const char *endpoint, struct error *err)
{
    if (zmq_bind(port->router.socket, endpoint) == 0)
        return 0;
    return error_set(err, "cannot listen on %s: %s", endpoint,
                     errno == ENODEV ? "give an address of this machine, not a name" : zmq_strerror(errno));
}

/* The socket is made here, because libzmq would silently take a path from another bridge, and leave it open
 * to all. */
static int bind_ipc(struct port *port, const char *endpoint, struct error *err)
{
    int fd =
        local_socket_listen(&port->local_sockets[port->local_socket_count++], endpoint_path(endpoint), err);

    if (fd < 0)
        return -1;
    inlet_set(&port->router, ZMQ_USE_FD, fd);

    int status = bind_one(port, endpoint, err);
    inlet_set(&port->router, ZMQ_USE_FD, -1);
    return status;
}

static int bind_tcp(struct port *port, const char *endpoint, struct error *err)
{
    char *numeric = bytes_start_with(bytes_of(endpoint), LOCALHOST)
                        ? memory_format("tcp://127.0.0.1:%s", endpoint + strlen(LOCALHOST))
                        : NULL;

    inlet_set(&port->router, ZMQ_IPV6, strchr(endpoint, '[') != NULL);

    int status = bind_one(port, numeric ? numeric : endpoint, err);
    free(numeric);
    return status;
}

int port_bind(struct port *port, struct texts endpoints, const struct curve_pair *key, struct error *err)
{
    /* A worker that reconnects under a fixed routing id should be heard. With keys, though, taking over an id
     * would be a way to another worker's jobs. */
    inlet_set(&port->router, ZMQ_ROUTER_HANDOVER, key == NULL);
    port->local_sockets = memory_new(endpoints.count * sizeof *port->local_sockets);
    for (size_t i = 0; i < endpoints.count; i++)
        if (endpoint_path(endpoints.items[i]) && bind_ipc(port, endpoints.items[i], err) < 0)
            return -1;

    if (key && (zmq_setsockopt(port->router.socket, ZMQ_CURVE_SERVER, &(int){ 1 }, sizeof(int)) < 0 ||
                zmq_setsockopt(port->router.socket, ZMQ_CURVE_SECRETKEY, key->secret_key,
                               sizeof key->secret_key) < 0))
        return error_set(err, "cannot use CURVE: %s", zmq_strerror(errno));
    for (size_t i = 0; i < endpoints.count; i++)
        if (!endpoint_path(endpoints.items[i]) && bind_tcp(port, endpoints.items[i], err) < 0)
            return -1;
    return 0;
}
