/* A bound ROUTER and the peers on it, with prompt and certain word of each one's departure. */
#pragma once

#include "base/list.h"
#include "base/local_socket.h"
#include "base/map.h"
#include "wire/curve.h"
#include "zmq/gateway.h"
#include "zmq/inlet.h"

struct peer {
    struct map_node by_identity;
    struct list_node node; /* among the port's present or departed */
    struct port *port;
    void *owner;
    int fd;
    uint64_t first_unsent;
    bool was_heard; /* since it departed, or since the last sweep */
    int64_t noise_second;
    unsigned noise; /* useless messages in that second */
    size_t identity_size;
    char identity[];
};

/* What is known of one descriptor. */
struct connection {
    bool is_open;
    struct peer *peer;
};

struct port {
    const struct gateway_handlers *handlers;
    struct inlet router;
    struct inlet monitor;
    struct local_socket *local_sockets;
    size_t local_socket_count;

    struct map peers;
    struct list present;
    struct list departed; /* their last messages may be unread */
    struct connection *connections;
    size_t connection_count;
};

/* Set any further options on the router, then bind. */
void port_init(struct port *port, struct event_base *base, void *context,
               const struct gateway_handlers *handlers);
void port_fini(struct port *port);

/* With a key, tcp endpoints use CURVE. */
int port_bind(struct port *port, struct texts endpoints, const struct curve_pair *key, struct error *err);

/* Calls take for each of a batch of messages, which is in port->router, identity first. The peer is NULL for
 * one that has not joined. Then lets the departed leave. */
void port_poll(struct port *port, void (*take)(void *context, struct peer *peer), void *context);
bool port_has_input(const struct port *port);

/* The peer for the message in hand, joining it if it is new or on a new connection. NULL if there are too
 * many. */
struct peer *port_join(struct port *port, struct peer *known);

/* The sender's CURVE key, or NULL. */
const char *port_sender_key(struct port *port);

/* Starts a message to the peer. False if it has gone; the attempt, unless 0, is then noted as unsent. */
bool port_address(struct peer *peer, uint64_t attempt);
