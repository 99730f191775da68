/* One logged-in connection to the broker. A link belongs to one thread at a time, and its calls may block. */
#pragma once

#include "amqp/access.h"
#include "amqp/rabbitmq.h"
#include "amqp/tls.h"
#include "base/error.h"

enum {
    LINK_FRAME_MAX = 128 << 10,    /* what a link asks for; the broker may agree to less */
    LINK_READ_FRAME_MAX = 1 << 20, /* what it reads, since the broker sends headers above the agreed size */
};

enum link_use {
    LINK_PUBLISHES, /* a resource alarm blocks it, so it should not acknowledge */
    LINK_CONSUMES,  /* must never publish: it would send frames that are too large */
};

struct link {
    amqp_connection_state_t state;
    char *address;    /* "amqp://user@host:port/vhost", fit for a log */
    size_t frame_max; /* as agreed */
    bool is_broken;   /* it can only be freed */
    bool is_garbled;  /* it broke on a frame that rabbitmq-c cannot decode */
    bool is_secure;
    bool is_corked;
    bool chores_are_open;
    struct tls_findings tls;
};

struct link_dial {
    enum link_use use;
    const char *name; /* shown by the broker's tools */
    size_t first_url; /* is left at the one that answered */
    bool was_refused; /* after a failure: a node refused the login, or its TLS is wrong */
};

/* Tries each URL once. The error names what went wrong with each. */
struct link *link_new(const struct access *access, struct link_dial *dial, struct error *err);

/* Says goodbye, waiting a moment at most, unless the link is broken. Takes NULL. */
void link_free(struct link *link);

int link_fd(const struct link *link);

/* 1 and the next frame, 0 after timeout_ms, or -1 when the link breaks or the broker closes it.
 * The frame is a loan until link_release. Heartbeats go out only inside this and link_call. */
int link_read(struct link *link, int64_t timeout_ms, amqp_frame_t *frame, struct error *err);
void link_release(struct link *link, const amqp_frame_t *frame);

/* Whether link_read may have a frame even though the descriptor is not readable. */
bool link_has_buffered(const struct link *link);

/* Sends a method and does not wait for the answer. */
int link_send(struct link *link, amqp_channel_t channel, amqp_method_number_t method, void *fields,
              struct error *err);

/* The library makes a write of each frame. Corked, a batch of them reaches the broker in full packets. */
void link_cork(struct link *link, bool is_corked);

/* Marks the link broken if one of the library's statuses is a failure. */
int link_check(struct link *link, int status, struct error *err);

/* Answers the broker's channel.close, words it, and returns its code, such as AMQP_NOT_FOUND. */
int link_accept_close(struct link *link, amqp_channel_t channel, const amqp_channel_close_t *close,
                      struct error *err);

/* Sends a method and waits for its "-ok". Returns 0; or the code with which the broker closed the channel; or
 * -1 when the link breaks. The reply, if wanted, is a loan until the next call or release on that channel. */
int link_call(struct link *link, amqp_channel_t channel, amqp_method_number_t method, void *fields,
              void **reply, struct error *err);

int link_open_channel(struct link *link, amqp_channel_t channel, struct error *err);

/* As link_call, on a channel kept for declarations and the like, which is opened again after a refusal. */
enum {
    LINK_CHORES_CHANNEL = 1
};
int link_chore(struct link *link, amqp_method_number_t method, void *fields, void **reply, struct error *err);
