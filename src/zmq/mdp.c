/* Playing the Majordomo broker. The service is the queue, and the client is the token. */
#include "zmq/mdp.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "wire/majordomo.h"

#include <assert.h>
#include <stdio.h>

static_assert(1 + MAJORDOMO_FRAMES_READ <= INLET_FRAMES_MAX, "an inlet keeps every frame that is parsed");

enum {
    HEARTBEAT_GAP_MIN_MS = 20, /* so that a worker that also answers heartbeats starts no rally */
    REFUSAL_GAP_MIN_MS = 1000,
};

struct notes {
    enum majordomo_form form;
    bool sends_heartbeats;
    int64_t addressed_ms;
    char key[CURVE_KEY_TEXT_SIZE + 1]; /* or empty */
    char service[];
};

static void send_head(struct port *port, enum majordomo_form form, enum majordomo_command command)
{
    struct bytes frames[MAJORDOMO_HEAD_FRAMES_MAX];
    size_t count = majordomo_head(form, command, frames);

    for (size_t i = 0; i < count; i++)
        inlet_send(&port->router, frames[i], i + 1 < count || command == MAJORDOMO_REQUEST);
}

static bool start_command(struct guest *guest, enum majordomo_command command, uint64_t attempt)
{
    struct notes *notes = guest->notes;

    if (!port_address(guest, attempt))
        return false;
    notes->addressed_ms = clock_now_ms();
    send_head(guest->port, notes->form, command);
    return true;
}

static void send_job(struct peer *peer, const struct gateway_job *job, struct bytes token)
{
    struct guest *guest = OWNER_OF(peer, struct guest, peer);
    struct inlet *router = &guest->port->router;

    if (!start_command(guest, MAJORDOMO_REQUEST, job->attempt))
        return;
    inlet_send(router, token, true);
    inlet_send(router, bytes_of(""), true);
    inlet_send_payload(router, &job->payload);
}

/* The worker's answer to this is to connect and register again. */
static void disconnect_sender(struct port *port, const struct majordomo_message *message)
{
    if (port_address_sender(port))
        send_head(port, message->form, MAJORDOMO_DISCONNECT);
}

/* Most workers come back the moment that they are refused. One that is left unanswered here is refused at its
 * next heartbeat instead, which sets the pace. */
static void refuse(struct port *port, const struct majordomo_message *message)
{
    int64_t now_ms = clock_now_ms();

    if (now_ms - port->refused_ms < REFUSAL_GAP_MIN_MS)
        return;
    port->refused_ms = now_ms;
    disconnect_sender(port, message);
}

static void *find_queue(const struct port *port, struct bytes service, const char *key)
{
    const struct gateway_handlers *handlers = &port->board->handlers;
    struct error ignored;

    return handlers->find_queue(handlers->context, service, key, &ignored);
}

static void tell_ready(struct guest *guest, void *queue)
{
    peer_tell_ready(&guest->peer, queue, 1, "majordomo");
}

/* The protocol has no way to ask, so the READY is remembered. */
static void greet(struct guest *guest)
{
    const struct notes *notes = guest->notes;
    void *queue = find_queue(guest->port, bytes_of(notes->service), notes->key[0] ? notes->key : NULL);

    if (queue)
        tell_ready(guest, queue);
}

static struct notes *notes_new(const struct majordomo_message *message, const char *key)
{
    struct notes *notes = memory_new(sizeof *notes + message->subject.size + 1);

    notes->form = message->form;
    snprintf(notes->key, sizeof notes->key, "%s", key ? key : "");
    memcpy(notes->service, message->subject.data, message->subject.size);
    return notes;
}

static void take_ready(struct port *port, struct guest *guest, const struct majordomo_message *message)
{
    const char *key = port_sender_key(port);
    void *queue = find_queue(port, message->subject, key);

    if (!queue || !(guest = port_join(port, guest))) {
        refuse(port, message);
        return;
    }
    if (!guest->notes)
        guest->notes = notes_new(message, key);
    if (bytes_are(message->subject, ((const struct notes *)guest->notes)->service)) {
        tell_ready(guest, queue);
        return;
    }
    log_warning(NULL, "dismissed a Majordomo worker that offered a second service");
    disconnect_sender(port, message);
    port_dismiss(guest);
}

static void take_reply(struct guest *guest, const struct majordomo_message *message, uint64_t attempt)
{
    const struct gateway_handlers *handlers = &guest->port->board->handlers;
    const struct notes *notes = guest->notes;
    struct remark remark = { .verb = VERB_WORKING };

    if (message->command == MAJORDOMO_FINAL)
        remark = reply_read_body(message->subject, message->body, message->body_count,
                                 handlers->find_prefixes(handlers->context, notes->service));
    peer_tell(&guest->peer, &remark, NULL, attempt);
}

/* Answering the worker's heartbeats keeps to whatever interval it was set up with, and sends none to a worker
 * that would take one for a request. A reply is answered too, for the worker that counts a long job as the
 * broker's silence. */
static void keep_alive(struct guest *guest)
{
    const struct notes *notes = guest->notes;

    if (notes->sends_heartbeats && clock_now_ms() - notes->addressed_ms >= HEARTBEAT_GAP_MIN_MS)
        start_command(guest, MAJORDOMO_HEARTBEAT, 0);
}

static void take_sign_of_life(struct port *port, struct guest *guest, const struct majordomo_message *message)
{
    bool is_heartbeat = message->command == MAJORDOMO_HEARTBEAT;
    uint64_t attempt = 0;

    if (!is_heartbeat && !peer_read_token(port->board, message->subject, &attempt)) {
        log_warning(NULL, "ignored a Majordomo reply whose client frame is not that of a request");
        return;
    }
    if (!guest) {
        disconnect_sender(port, message);
        return;
    }
    ((struct notes *)guest->notes)->sends_heartbeats |= is_heartbeat;
    /* A heartbeat shows that the worker is not hung, but not that it is getting on with its job. */
    if (is_heartbeat)
        peer_tell(&guest->peer, &(struct remark){ .verb = VERB_GREETING }, NULL, 0);
    else
        take_reply(guest, message, attempt);
    keep_alive(guest);
}

static void take_message(struct port *port, struct guest *guest)
{
    struct majordomo_message message;
    struct error err;

    if (majordomo_parse(port->router.frames + 1, port->router.frame_count - 1, &message, &err) < 0)
        log_warning(NULL, "ignored a message on a Majordomo endpoint: %s", err.text);
    else if (message.command == MAJORDOMO_READY)
        take_ready(port, guest, &message);
    else if (message.command != MAJORDOMO_DISCONNECT)
        take_sign_of_life(port, guest, &message);
    /* This is a death and not a bye, since libraries also send it when a job's exception unwinds them. */
    else if (guest)
        port_dismiss(guest);
}

const struct port_dialect mdp_dialect = { false, take_message, send_job, greet };
