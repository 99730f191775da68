/* Frames and calls on an open connection. */
#include "amqp/link.h"

#include "base/clock.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>

enum {
    GOODBYE_MS = 1000
};

void link_free(struct link *link)
{
    if (!link)
        return;
    if (!link->is_broken) {
        struct timeval limit = clock_timeval(GOODBYE_MS);
        link_cork(link, false);
        amqp_set_rpc_timeout(link->state, &limit);
        amqp_connection_close(link->state, AMQP_REPLY_SUCCESS);
    }
    amqp_destroy_connection(link->state);
    free(link->address);
    free(link);
}

int link_fd(const struct link *link)
{
    return amqp_get_sockfd(link->state);
}

void link_cork(struct link *link, bool is_corked)
{
    int value = is_corked;

    if (link->is_corked != is_corked)
        setsockopt(link_fd(link), IPPROTO_TCP, TCP_CORK, &value, sizeof value);
    link->is_corked = is_corked;
}

int link_check(struct link *link, int status, struct error *err)
{
    if (status >= 0)
        return 0;
    link->is_broken = true;
    link->is_garbled = status == AMQP_STATUS_BAD_AMQP_DATA;
    if (status == AMQP_STATUS_HEARTBEAT_TIMEOUT)
        return error_set(err, "the broker's heartbeats stopped");
    return error_set(err, "%s", amqp_error_string2(status));
}

int link_send(struct link *link, amqp_channel_t channel, amqp_method_number_t method, void *fields,
              struct error *err)
{
    return link_check(link, amqp_send_method(link->state, channel, method, fields), err);
}

static int accept_goodbye(struct link *link, const amqp_connection_close_t *close, struct error *err)
{
    link->is_broken = true;
    amqp_send_method(link->state, 0, AMQP_CONNECTION_CLOSE_OK_METHOD, &(amqp_connection_close_ok_t){ 0 });
    return error_set(err, "the broker closed the connection: %.*s",
                     BYTES_PRINT(from_amqp(close->reply_text)));
}

int link_read(struct link *link, int64_t timeout_ms, amqp_frame_t *frame, struct error *err)
{
    struct timeval timeout = clock_timeval(timeout_ms);
    int status = amqp_simple_wait_frame_noblock(link->state, frame, &timeout);

    if (status == AMQP_STATUS_TIMEOUT)
        return 0;
    if (link_check(link, status, err) < 0)
        return -1;
    if (frame->frame_type == AMQP_FRAME_METHOD && frame->payload.method.id == AMQP_CONNECTION_CLOSE_METHOD)
        return accept_goodbye(link, frame->payload.method.decoded, err);
    return 1;
}

void link_release(struct link *link, const amqp_frame_t *frame)
{
    amqp_maybe_release_buffers_on_channel(link->state, frame->channel);
}

bool link_has_buffered(const struct link *link)
{
    /* What OpenSSL has read ahead cannot be seen from here. */
    return link->is_secure || amqp_data_in_buffer(link->state) || amqp_frames_enqueued(link->state);
}

int link_accept_close(struct link *link, amqp_channel_t channel, const amqp_channel_close_t *close,
                      struct error *err)
{
    if (link_send(link, channel, AMQP_CHANNEL_CLOSE_OK_METHOD, &(amqp_channel_close_ok_t){ 0 }, err) < 0)
        return -1;
    error_set(err, "%.*s", BYTES_PRINT(from_amqp(close->reply_text)));
    return close->reply_code ? close->reply_code : AMQP_INTERNAL_ERROR;
}

int link_call(struct link *link, amqp_channel_t channel, amqp_method_number_t method, void *fields,
              void **reply, struct error *err)
{
    /* Each "-ok" is numbered one above its request. */
    amqp_method_number_t expected[] = { method + 1, 0 };

    link_cork(link, false);
    amqp_maybe_release_buffers_on_channel(link->state, channel);

    amqp_rpc_reply_t answer = amqp_simple_rpc(link->state, channel, method, expected, fields);
    if (answer.reply_type == AMQP_RESPONSE_NORMAL) {
        if (reply)
            *reply = answer.reply.decoded;
        return 0;
    }
    if (answer.reply_type != AMQP_RESPONSE_SERVER_EXCEPTION) {
        link_check(link, answer.library_error, err);
        return -1;
    }
    if (answer.reply.id == AMQP_CONNECTION_CLOSE_METHOD)
        return accept_goodbye(link, answer.reply.decoded, err);
    return link_accept_close(link, channel, answer.reply.decoded, err);
}

int link_open_channel(struct link *link, amqp_channel_t channel, struct error *err)
{
    amqp_channel_open_t open = { .out_of_band = amqp_cstring_bytes("") };

    return link_call(link, channel, AMQP_CHANNEL_OPEN_METHOD, &open, NULL, err) == 0 ? 0 : -1;
}

int link_chore(struct link *link, amqp_method_number_t method, void *fields, void **reply, struct error *err)
{
    if (!link->chores_are_open && link_open_channel(link, LINK_CHORES_CHANNEL, err) < 0)
        return -1;

    int status = link_call(link, LINK_CHORES_CHANNEL, method, fields, reply, err);
    link->chores_are_open = status == 0;
    return status;
}
