/* Owning the sockets of every dialect, and giving each its turn. */
#include "zmq/gateway.h"

#include "base/memory.h"
#include "base/random.h"
#include "zmq/doorman.h"
#include "zmq/endpoint.h"
#include "zmq/mdp.h"
#include "zmq/native.h"
#include "zmq/pusher.h"
#include "zmq/responder.h"

#include <errno.h>

enum {
    PUSH_BUDGET = 32 << 20, /* bytes, shared equally by the queues that push */
    /* Each dial takes three with its monitor, and a reload may replace every one. */
    SOCKETS_MAX = 8 * GATEWAY_DIALLED_MAX,
};

struct gateway {
    struct switchboard board;
    struct inlet doorman;
    struct port native;
    struct port majordomo; /* zeroed unless it is listened for */
    struct list responders;
    struct list pushers;
};

static int check_exposure(const struct gateway_options *options, struct texts endpoints, struct error *err)
{
    for (size_t i = 0; i < endpoints.count; i++)
        if (!endpoint_is_local(endpoints.items[i]) && !options->curve_key_file && !options->trust_network)
            return error_set(
                err,
                "anyone who can reach %s could read and settle jobs; use CURVE (--curve-key-file, "
                "--allow-key), or say that the network is trusted (--trust-network)",
                endpoints.items[i]);
    return 0;
}

int gateway_check(const struct gateway_options *options, struct error *err)
{
    if (check_exposure(options, options->endpoints, err) < 0)
        return -1;
    return check_exposure(options, options->majordomo_endpoints, err);
}

static int open_ports(struct gateway *gateway, const struct gateway_options *options,
                      const struct curve_pair *key, struct error *err)
{
    if (key)
        doorman_init(&gateway->doorman, &gateway->board);
    port_init(&gateway->native, &gateway->board, &native_dialect);
    if (port_bind(&gateway->native, options->endpoints, key, err) < 0)
        return -1;
    if (options->majordomo_endpoints.count == 0)
        return 0;
    port_init(&gateway->majordomo, &gateway->board, &mdp_dialect);
    return port_bind(&gateway->majordomo, options->majordomo_endpoints, key, err);
}

struct gateway *gateway_new(struct event_base *base, const struct gateway_options *options,
                            const struct gateway_handlers *handlers, struct error *err)
{
    struct curve_pair key;

    if (gateway_check(options, err) < 0 ||
        (options->curve_key_file && curve_read_pair(options->curve_key_file, &key, err) < 0))
        return NULL;

    struct gateway *gateway = memory_new(sizeof *gateway);
    gateway->board = (struct switchboard){ *handlers, base, memory_checked(zmq_ctx_new()), random_number() };
    zmq_ctx_set(gateway->board.context, ZMQ_IO_THREADS, INLET_THREAD_COUNT);
    zmq_ctx_set(gateway->board.context, ZMQ_MAX_SOCKETS, SOCKETS_MAX);
    if (open_ports(gateway, options, options->curve_key_file ? &key : NULL, err) == 0)
        return gateway;
    gateway_free(gateway);
    return NULL;
}

void gateway_free(struct gateway *gateway)
{
    LIST_EACH (responder, &gateway->responders, struct responder, node)
        responder_free(responder);
    LIST_EACH (pusher, &gateway->pushers, struct pusher, node)
        pusher_free(pusher);
    port_fini(&gateway->majordomo);
    port_fini(&gateway->native);
    inlet_fini(&gateway->doorman);
    while (zmq_ctx_term(gateway->board.context) < 0 && errno == EINTR)
        continue;
    free(gateway);
}

void gateway_poll(struct gateway *gateway)
{
    doorman_poll(&gateway->doorman, &gateway->board.handlers);
    port_poll(&gateway->native);
    port_poll(&gateway->majordomo);
    LIST_EACH (responder, &gateway->responders, struct responder, node) {
        responder_poll(responder);
        if (responder_has_retired(responder))
            responder_free(responder);
    }
    LIST_EACH (pusher, &gateway->pushers, struct pusher, node)
        pusher_poll(pusher);
}

bool gateway_has_input(struct gateway *gateway)
{
    LIST_EACH (responder, &gateway->responders, struct responder, node)
        if (responder_has_input(responder))
            return true;
    return port_has_input(&gateway->native) || port_has_input(&gateway->majordomo);
}

static struct responder *find_responder(const struct list *responders, const struct gateway_responder *wanted)
{
    LIST_EACH (responder, responders, struct responder, node)
        if (responder_matches(responder, wanted))
            return responder;
    return NULL;
}

static struct pusher *find_pusher(const struct list *pushers, const char *queue)
{
    LIST_EACH (pusher, pushers, struct pusher, node)
        if (strcmp(pusher->queue, queue) == 0)
            return pusher;
    return NULL;
}

/* In both of these, what is wanted moves to the end of the list, which leaves the rest at its front. */
static void follow_responders(struct gateway *gateway, const struct gateway_plan *plan)
{
    for (size_t i = 0; i < plan->responder_count; i++) {
        const struct gateway_responder *wanted = &plan->responders[i];
        struct responder *responder = find_responder(&gateway->responders, wanted);

        if (!responder)
            responder = responder_new(&gateway->board, wanted);
        list_append(&gateway->responders, &responder->node);
        responder_employ(responder, wanted->credit);
    }

    size_t unwanted_count = gateway->responders.count - plan->responder_count;
    LIST_EACH (responder, &gateway->responders, struct responder, node) {
        if (unwanted_count-- == 0)
            break;
        responder_retire(responder);
    }
}

static void follow_readers(struct gateway *gateway, const struct gateway_plan *plan)
{
    for (size_t i = 0; i < plan->reader_count; i++) {
        const struct gateway_reader *wanted = &plan->readers[i];
        struct pusher *pusher = find_pusher(&gateway->pushers, wanted->queue);

        if (!pusher)
            pusher = pusher_new(&gateway->board, wanted);
        list_append(&gateway->pushers, &pusher->node);
        pusher_aim(pusher, wanted->endpoint);
    }
    while (gateway->pushers.count > plan->reader_count)
        pusher_free(LIST_FIRST_OF(&gateway->pushers, struct pusher, node));
}

void gateway_follow(struct gateway *gateway, const struct gateway_plan *plan)
{
    follow_readers(gateway, plan);
    follow_responders(gateway, plan);
    port_greet_all(&gateway->native);
    port_greet_all(&gateway->majordomo);
}

void gateway_send_job(struct peer *peer, const struct gateway_job *job)
{
    char token[PROTOCOL_TOKEN_SIZE + 1];

    protocol_format_token(token, peer->board->run, job->attempt);
    peer->send_job(peer, job, (struct bytes){ token, PROTOCOL_TOKEN_SIZE });
}

void gateway_push(struct gateway *gateway, const char *queue, const struct gateway_letter *letter)
{
    struct pusher *pusher = find_pusher(&gateway->pushers, queue);

    if (pusher)
        pusher_add(pusher, letter, PUSH_BUDGET / gateway->pushers.count);
}

uint64_t gateway_skipped_copies(const struct gateway *gateway, const char *queue)
{
    const struct pusher *pusher = find_pusher(&gateway->pushers, queue);

    return pusher ? pusher->skipped : 0;
}
