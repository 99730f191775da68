/* The bridge's side of nixie's own worker protocol. */
#include "zmq/native.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"

enum {
    NOISE_MAX_A_SECOND = 1000
};

/* Answers the message in hand. The text may be NULL. */
static void reply(struct port *port, const char *verb, const char *text)
{
    struct inlet *router = &port->router;

    if (port_address_sender(port) && inlet_send(router, bytes_of(verb), text != NULL) && text)
        inlet_send(router, bytes_of(text), false);
}

/* Counts a useless message, and returns whether the guest has sent too many to be answered. */
static bool is_flooding(struct port *port, struct guest *guest)
{
    int64_t second = clock_now_ms() / 1000;

    if (!guest)
        return false;
    guest->noise = guest->noise_second == second ? guest->noise + 1 : 1;
    guest->noise_second = second;
    if (guest->noise == NOISE_MAX_A_SECOND + 1) {
        reply(port, "error", "too many messages that change nothing; the limit is 1000 a second");
        log_warning(NULL, "a worker is flooding the bridge with messages that change nothing");
    }
    return guest->noise > NOISE_MAX_A_SECOND;
}

/* The log is not told the cause, which may quote a payload that the worker put in the wrong frame. */
static void refuse(struct port *port, struct guest *guest, const struct error *err)
{
    struct buffer text = { 0 };

    if (is_flooding(port, guest))
        return;
    log_warning(NULL, "a worker sent a wrong message, and was told why");
    text_add_valid(&text, bytes_of(err->text));
    reply(port, "error", buffer_text(&text));
    buffer_fini(&text);
}

static void pass_on(struct port *port, struct guest *guest, const struct remark *remark, void *queue,
                    uint64_t attempt)
{
    if (!peer_tell(&guest->peer, remark, queue, attempt))
        is_flooding(port, guest);
}

static int take_ready(struct port *port, struct guest *guest, const struct remark *remark, struct error *err)
{
    const struct gateway_handlers *handlers = &port->board->handlers;
    void *queue = handlers->find_queue(handlers->context, remark->subject, port_sender_key(port), err);

    if (!queue)
        return -1;
    if ((guest = port_join(port, guest)))
        pass_on(port, guest, remark, queue, 0);
    else
        reply(port, "error", "the bridge has reached its limit of 10000 workers");
    return 0;
}

static int take_verdict(struct port *port, struct guest *guest, const struct remark *remark,
                        struct error *err)
{
    uint64_t attempt;

    if (!guest) {
        reply(port, "", NULL);
        return 0;
    }
    if (!peer_read_token(port->board, remark->subject, &attempt))
        return error_set(err, "the frame after \"%s\" is not a token; send it back as it came with the job",
                         protocol_verb_name(remark->verb));
    pass_on(port, guest, remark, NULL, attempt);
    return 0;
}

static int take_remark(struct port *port, struct guest *guest, const struct remark *remark, struct error *err)
{
    if (remark->verb == VERB_READY)
        return take_ready(port, guest, remark, err);
    if (remark->verb != VERB_BYE && remark->verb != VERB_GREETING)
        return take_verdict(port, guest, remark, err);
    if (guest)
        pass_on(port, guest, remark, NULL, 0);
    if (remark->verb == VERB_BYE)
        reply(port, "bye", NULL);
    return 0;
}

static void take_message(struct port *port, struct guest *guest)
{
    const struct inlet *router = &port->router;
    struct remark remark;
    struct error err;

    if (protocol_parse(router->frames + 1, router->frame_count - 1, &remark, &err) < 0 ||
        take_remark(port, guest, &remark, &err) < 0)
        refuse(port, guest, &err);
}

static void greet(struct guest *guest)
{
    if (port_address(guest, 0))
        inlet_send(&guest->port->router, bytes_of(""), false);
}

static void send_job(struct peer *peer, const struct gateway_job *job, struct bytes token)
{
    struct guest *guest = OWNER_OF(peer, struct guest, peer);
    struct inlet *router = &guest->port->router;

    if (!port_address(guest, job->attempt))
        return;
    inlet_send(router, bytes_of("job"), true);
    inlet_send(router, token, true);
    inlet_send(router, job->queue, true);
    inlet_send(router, job->headers, true);
    inlet_send_payload(router, &job->payload);
}

const struct port_dialect native_dialect = { true, take_message, send_job, greet };
