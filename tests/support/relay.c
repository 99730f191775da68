/* Forwards connections, with a thread for each direction. */
#include "support/relay.h"

#include "support/broker.h"
#include "support/text.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PUMPS_MAX = 1000,
    CHUNK_BYTES = 65536,
};

struct pump {
    pthread_t thread;
    int from;
    int to;
    atomic_bool is_frozen;
};

struct relay {
    int port;
    int broker_port;
    int listener;
    pthread_t thread;
    atomic_bool refuses;
    atomic_int connection_count;
    atomic_int pump_count;
    struct pump pumps[PUMPS_MAX];
};

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){ .sin_family = AF_INET,
                                 .sin_port = htons((uint16_t)port),
                                 .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
}

static void *run_pump(void *argument)
{
    struct pump *pump = argument;
    char chunk[CHUNK_BYTES];
    for (;;) {
        ssize_t size = TEMP_FAILURE_RETRY(read(pump->from, chunk, sizeof chunk));
        if (pump->is_frozen)
            return NULL;
        if (size <= 0 || send(pump->to, chunk, (size_t)size, MSG_NOSIGNAL) != size)
            break;
    }
    shutdown(pump->to, SHUT_RDWR);
    return NULL;
}

static void start_pump(struct relay *relay, int from, int to)
{
    struct pump *pump = &relay->pumps[relay->pump_count];
    pump->from = from;
    pump->to = to;
    relay->pump_count++;
    setsockopt(to, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    if (pthread_create(&pump->thread, NULL, run_pump, pump) != 0)
        abort();
}

static void forward(struct relay *relay, int client)
{
    struct sockaddr_in address = loopback(relay->broker_port);
    int broker = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (relay->refuses || relay->pump_count == PUMPS_MAX ||
        connect(broker, (struct sockaddr *)&address, sizeof address) != 0) {
        close(broker);
        close(client);
        return;
    }
    start_pump(relay, client, broker);
    start_pump(relay, broker, client);
}

static void *run_listener(void *argument)
{
    struct relay *relay = argument;
    int client;
    while ((client = TEMP_FAILURE_RETRY(accept(relay->listener, NULL, NULL))) >= 0) {
        relay->connection_count++;
        forward(relay, client);
    }
    return NULL;
}

static void close_at_last(void *argument)
{
    struct relay *relay = argument;
    shutdown(relay->listener, SHUT_RDWR);
    pthread_join(relay->thread, NULL);
    close(relay->listener);
    relay_cut(relay);
    for (int i = 0; i < relay->pump_count; i++)
        pthread_join(relay->pumps[i].thread, NULL);
    for (int i = 0; i < relay->pump_count; i++)
        close(relay->pumps[i].from);
}

struct relay *relay_new(void)
{
    struct relay *relay = scene_alloc(sizeof *relay);
    relay->port = scene_free_port();
    relay->broker_port = broker_current()->port;
    relay->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    struct sockaddr_in address = loopback(relay->port);
    setsockopt(relay->listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    cr_assert(bind(relay->listener, (struct sockaddr *)&address, sizeof address) == 0 &&
                  listen(relay->listener, SOMAXCONN) == 0 &&
                  pthread_create(&relay->thread, NULL, run_listener, relay) == 0,
              "cannot start a relay");
    scene_defer(close_at_last, relay);
    setenv("NIXIE_URL", text_format("amqp://127.0.0.1:%d", relay->port), 1);
    return relay;
}

int relay_port(const struct relay *relay)
{
    return relay->port;
}

void relay_cut(struct relay *relay)
{
    for (int i = relay->pump_count - 1; i >= 0; i--)
        shutdown(relay->pumps[i].from, SHUT_RDWR);
}

void relay_freeze(struct relay *relay)
{
    for (int i = relay->pump_count - 1; i >= 0; i--)
        relay->pumps[i].is_frozen = true;
}

void relay_refuse(struct relay *relay, bool refuses)
{
    relay->refuses = refuses;
}

int relay_connections(const struct relay *relay)
{
    return relay->connection_count;
}
