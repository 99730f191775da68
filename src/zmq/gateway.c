/* The bridge's side of the worker protocol. */
#include "zmq/gateway.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/text.h"
#include "zmq/doorman.h"
#include "zmq/endpoint.h"
#include "zmq/port.h"

#include <errno.h>

enum {
    ZERO_COPY_SIZE_MIN = 4096,
    NOISE_MAX_A_SECOND = 1000
};

struct gateway {
    struct gateway_handlers handlers;
    void *context;
    struct inlet doorman;
    struct port port;
    uint64_t run; /* in each token, so that one from before a restart settles nothing */
};

int gateway_check(const struct gateway_options *options, struct error *err)
{
    for (size_t i = 0; i < options->endpoints.count; i++)
        if (!endpoint_is_local(options->endpoints.items[i]) && !options->curve_key_file &&
            !options->trust_network)
            return error_set(
                err,
                "anyone who can reach %s could read and settle jobs; use CURVE (--curve-key-file, "
                "--allow-key), or say that the network is trusted (--trust-network)",
                options->endpoints.items[i]);
    return 0;
}

struct gateway *gateway_new(struct event_base *base, const struct gateway_options *options,
                            const struct gateway_handlers *handlers, struct error *err)
{
    struct curve_pair key;

    if (gateway_check(options, err) < 0 ||
        (options->curve_key_file && curve_read_pair(options->curve_key_file, &key, err) < 0))
        return NULL;

    struct gateway *gateway = memory_new(sizeof *gateway);
    gateway->handlers = *handlers;
    gateway->context = memory_checked(zmq_ctx_new());
    gateway->run = random_number();
    if (options->curve_key_file)
        doorman_init(&gateway->doorman, base, gateway->context);
    port_init(&gateway->port, base, gateway->context, &gateway->handlers);
    inlet_set(&gateway->port.router, ZMQ_PROBE_ROUTER, 1);
    if (port_bind(&gateway->port, options->endpoints, options->curve_key_file ? &key : NULL, err) == 0)
        return gateway;
    gateway_free(gateway);
    return NULL;
}

void gateway_free(struct gateway *gateway)
{
    port_fini(&gateway->port);
    inlet_fini(&gateway->doorman);
    while (zmq_ctx_term(gateway->context) < 0 && errno == EINTR)
        continue;
    free(gateway);
}

/* Answers the message in hand. The text may be NULL. */
static void reply(struct gateway *gateway, const char *verb, const char *text)
{
    struct inlet *router = &gateway->port.router;

    if (inlet_send(router, router->frames[0], true) && inlet_send(router, bytes_of(verb), text != NULL) &&
        text)
        inlet_send(router, bytes_of(text), false);
}

/* Counts a useless message, and returns whether the peer has sent too many to be answered. */
static bool is_flooding(struct gateway *gateway, struct peer *peer)
{
    int64_t second = clock_now_ms() / 1000;

    if (!peer)
        return false;
    peer->noise = peer->noise_second == second ? peer->noise + 1 : 1;
    peer->noise_second = second;
    if (peer->noise == NOISE_MAX_A_SECOND + 1) {
        reply(gateway, "error", "too many messages that change nothing; the limit is 1000 a second");
        log_warning(NULL, "a worker is flooding the bridge with messages that change nothing");
    }
    return peer->noise > NOISE_MAX_A_SECOND;
}

/* The log is not told the cause, which may quote a payload that the worker put in the wrong frame. */
static void refuse(struct gateway *gateway, struct peer *peer, const struct error *err)
{
    struct buffer text = { 0 };

    if (is_flooding(gateway, peer))
        return;
    log_warning(NULL, "a worker sent a wrong message, and was told why");
    text_add_valid(&text, bytes_of(err->text));
    reply(gateway, "error", buffer_text(&text));
    buffer_fini(&text);
}

static void pass_on(struct gateway *gateway, struct peer *peer, const struct remark *remark, void *queue,
                    uint64_t attempt)
{
    if (!gateway->handlers.on_remark(peer->owner, remark, queue, attempt))
        is_flooding(gateway, peer);
}

static int take_ready(struct gateway *gateway, struct peer *peer, const struct remark *remark,
                      struct error *err)
{
    const struct gateway_handlers *handlers = &gateway->handlers;
    void *queue =
        handlers->find_queue(handlers->context, remark->subject, port_sender_key(&gateway->port), err);

    if (!queue)
        return -1;
    if ((peer = port_join(&gateway->port, peer)))
        pass_on(gateway, peer, remark, queue, 0);
    else
        reply(gateway, "error", "the bridge has reached its limit of 10000 workers");
    return 0;
}

static int take_verdict(struct gateway *gateway, struct peer *peer, const struct remark *remark,
                        struct error *err)
{
    uint64_t run;
    uint64_t attempt;

    if (!peer) {
        reply(gateway, "", NULL);
        return 0;
    }
    if (!protocol_parse_token(remark->subject, &run, &attempt))
        return error_set(err, "the frame after \"%s\" is not a token; send it back as it came with the job",
                         protocol_verb_name(remark->verb));
    pass_on(gateway, peer, remark, NULL, run == gateway->run ? attempt : 0);
    return 0;
}

static int take_remark(struct gateway *gateway, struct peer *peer, const struct remark *remark,
                       struct error *err)
{
    if (remark->verb == VERB_READY)
        return take_ready(gateway, peer, remark, err);
    if (remark->verb != VERB_BYE && remark->verb != VERB_GREETING)
        return take_verdict(gateway, peer, remark, err);
    if (peer)
        pass_on(gateway, peer, remark, NULL, 0);
    if (remark->verb == VERB_BYE)
        reply(gateway, "bye", NULL);
    return 0;
}

static void take_message(void *context, struct peer *peer)
{
    struct gateway *gateway = context;
    const struct inlet *router = &gateway->port.router;
    struct remark remark;
    struct error err;

    if (protocol_parse(router->frames + 1, router->frame_count - 1, &remark, &err) < 0 ||
        take_remark(gateway, peer, &remark, &err) < 0)
        refuse(gateway, peer, &err);
}

void gateway_poll(struct gateway *gateway)
{
    doorman_poll(&gateway->doorman, &gateway->handlers);
    port_poll(&gateway->port, take_message, gateway);
}

bool gateway_has_input(struct gateway *gateway)
{
    return port_has_input(&gateway->port);
}

void gateway_greet_all(struct gateway *gateway)
{
    LIST_EACH (peer, &gateway->port.present, struct peer, node)
        if (port_address(peer, 0))
            inlet_send(&gateway->port.router, bytes_of(""), false);
}

static void send_payload(struct inlet *router, const struct gateway_job *job)
{
    zmq_msg_t part;

    if (job->payload.size < ZERO_COPY_SIZE_MIN) {
        inlet_send(router, job->payload, false);
        return;
    }
    job->hold(job->keeper);
    zmq_msg_init_data(&part, (void *)job->payload.data, job->payload.size, job->release, job->keeper);
    while (zmq_msg_send(&part, router->socket, ZMQ_DONTWAIT) < 0 && errno == EINTR)
        continue;
    zmq_msg_close(&part);
}

void gateway_send_job(struct peer *peer, const struct gateway_job *job)
{
    struct gateway *gateway = OWNER_OF(peer->port, struct gateway, port);
    struct inlet *router = &peer->port->router;
    char token[PROTOCOL_TOKEN_SIZE + 1];

    if (!port_address(peer, job->attempt))
        return;
    protocol_format_token(token, gateway->run, job->attempt);
    inlet_send(router, bytes_of("job"), true);
    inlet_send(router, (struct bytes){ token, PROTOCOL_TOKEN_SIZE }, true);
    inlet_send(router, job->queue, true);
    inlet_send(router, job->headers, true);
    send_payload(router, job);
}
