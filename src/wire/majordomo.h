/* The worker's side of the Majordomo protocol: ZeroMQ RFC 7 and RFC 18. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

enum majordomo_form {
    MAJORDOMO_01,
    MAJORDOMO_02,
    MAJORDOMO_02_DELIMITED, /* 0.2 behind an empty frame, as majortomo speaks it */
};

enum majordomo_command {
    MAJORDOMO_READY,
    MAJORDOMO_REQUEST,
    MAJORDOMO_PARTIAL, /* 0.2 only */
    MAJORDOMO_FINAL,   /* which 0.1 calls REPLY */
    MAJORDOMO_HEARTBEAT,
    MAJORDOMO_DISCONNECT,
};

enum {
    MAJORDOMO_HEAD_FRAMES_MAX = 3,
    MAJORDOMO_FRAMES_READ = 7,
};

/* Its bytes are loans from the frames. */
struct majordomo_message {
    enum majordomo_form form;
    enum majordomo_command command;
    struct bytes subject; /* the service for READY, the client for a reply */
    const struct bytes *body;
    size_t body_count;
};

/* Reads what a worker sends. The count may exceed MAJORDOMO_FRAMES_READ; frames past that are not read.
 * The error quotes nothing. */
int majordomo_parse(const struct bytes *frames, size_t count, struct majordomo_message *message,
                    struct error *err);

/* Writes the frames that a command begins with, and returns their count. */
size_t majordomo_head(enum majordomo_form form, enum majordomo_command command,
                      struct bytes frames[static MAJORDOMO_HEAD_FRAMES_MAX]);
