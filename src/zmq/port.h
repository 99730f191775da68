/* A bound ROUTER and the guests on it, with prompt and certain word of each one's departure. */
#pragma once

#include "base/list.h"
#include "base/local_socket.h"
#include "base/map.h"
#include "wire/curve.h"
#include "zmq/inlet.h"

/* A worker that has connected to a port and joined. */
struct guest {
    struct peer peer;
    struct map_node by_identity;
    struct list_node node; /* among the port's present or departed */
    struct port *port;
    void *notes; /* the dialect's, freed with the guest */
    int fd;
    bool was_heard; /* since it departed, or since the last sweep */
    int64_t noise_second;
    unsigned noise; /* useless messages in that second */
    size_t identity_size;
    char identity[];
};

/* What is known of one descriptor. */
struct connection {
    bool is_open;
    struct guest *guest;
};

struct port_dialect {
    bool greets_new_connections;
    /* The message is in port->router, identity first. The guest is NULL for a sender that has not joined. */
    void (*take)(struct port *port, struct guest *guest);
    void (*send_job)(struct peer *peer, const struct gateway_job *job, struct bytes token);
    /* Brings about a new ready for each queue that the guest serves. */
    void (*greet)(struct guest *guest);
};

struct port {
    const struct switchboard *board;
    const struct port_dialect *dialect;
    struct inlet router;
    struct inlet monitor;
    struct local_socket *local_sockets;
    size_t local_socket_count;

    struct map guests;
    struct list present;
    struct list departed; /* their last messages may be unread */
    struct connection *connections;
    size_t connection_count;
    int64_t refused_ms; /* for a dialect that paces its refusals */
};

void port_init(struct port *port, const struct switchboard *board, const struct port_dialect *dialect);

/* Does nothing to a zeroed port. */
void port_fini(struct port *port);

/* With a key, tcp endpoints use CURVE. */
int port_bind(struct port *port, struct texts endpoints, const struct curve_pair *key, struct error *err);

/* Has the dialect take a batch of messages. Then lets the departed leave. */
void port_poll(struct port *port);
bool port_has_input(const struct port *port);

/* The guest for the message in hand, joining it if it is new or on a new connection. NULL if there are too
 * many. */
struct guest *port_join(struct port *port, struct guest *known);

/* The sender's CURVE key, or NULL. */
const char *port_sender_key(struct port *port);

/* Starts a message to the guest. False if it has gone; the attempt, unless 0, is then noted as unsent. */
bool port_address(struct guest *guest, uint64_t attempt);

/* Starts an answer to the message in hand. False if its sender has gone. */
bool port_address_sender(struct port *port);

/* The guest is sent nothing more, and leaves once its last messages are read. */
void port_dismiss(struct guest *guest);

void port_greet_all(struct port *port);
