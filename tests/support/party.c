/* Sockets of any type, driven by a test. */
#include "support/party.h"

void party_close(struct party *party)
{
    if (party->socket && zmq_close(party->socket) == 0)
        zmq_ctx_term(party->context);
    party->socket = NULL;
}

static void close_with_scene(void *party)
{
    party_close(party);
}

struct party *party_new(int type)
{
    struct party *party = scene_alloc(sizeof *party);
    const int options[][2] = {
        { ZMQ_LINGER, 0 },
        { ZMQ_RCVTIMEO, WAIT_LIMIT_MS },
        { ZMQ_RCVHWM, 1 }, /* so that what it does not read stays with the bridge */
    };

    party->context = zmq_ctx_new();
    party->socket = zmq_socket(party->context, type);
    for (size_t i = 0; i < sizeof options / sizeof options[0]; i++)
        zmq_setsockopt(party->socket, options[i][0], &options[i][1], sizeof(int));
    scene_defer(close_with_scene, party);
    return party;
}

struct party *party_bind(int type, const char *endpoint)
{
    struct party *party = party_new(type);
    cr_assert(zmq_bind(party->socket, endpoint) == 0, "cannot bind %s", endpoint);
    return party;
}

struct party *party_connect(const char *endpoint)
{
    struct party *party = party_new(ZMQ_DEALER);
    cr_assert(zmq_connect(party->socket, endpoint) == 0, "cannot connect to %s", endpoint);
    return party;
}

const char *party_ipc(const char *name)
{
    return text_format("ipc://%s", scene_path(name));
}

const char *party_tcp(void)
{
    return text_format("tcp://127.0.0.1:%d", scene_free_port());
}

void party_send(struct party *party, const char *const *texts)
{
    for (size_t i = 0; texts[i]; i++)
        expect_at_least(zmq_send(party->socket, texts[i], strlen(texts[i]), texts[i + 1] ? ZMQ_SNDMORE : 0),
                        0);
}

const struct frames *party_hear(struct party *party)
{
    struct frames *frames = scene_alloc(sizeof *frames);
    zmq_msg_t part;

    zmq_msg_init(&part);
    do {
        int size;
        while ((size = zmq_msg_recv(&part, party->socket, 0)) < 0)
            cr_assert(zmq_errno() == EINTR, "gave up waiting for a message: %s", zmq_strerror(zmq_errno()));
        expect_at_most(frames->count + 1, WORKER_FRAMES_MAX);
        frames->size[frames->count] = (size_t)size;
        frames->text[frames->count++] = text_copy(zmq_msg_data(&part), (size_t)size);
    } while (zmq_msg_more(&part));
    zmq_msg_close(&part);
    return frames;
}

const char *party_header(const char *headers, const char *name)
{
    return worker_header(&(struct job){ .headers = headers }, name);
}

const struct message *party_expect_letter(const char *queue, const char *body, const char *reason,
                                          int attempts)
{
    const struct message *letter = queue_take(queue_dead(queue));

    expect_text(letter->body, body);
    expect_text(message_text(letter, "x-nixie-reason"), reason);
    expect_number(message_number(letter, "x-nixie-attempts"), attempts);
    return letter;
}
