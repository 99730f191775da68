/* Answering the console's requests, always with the headers that confine a browser. */
#pragma once

#include "base/bytes.h"

#include <event2/http.h>
#include <jansson.h>

/* Those that libevent 2.1 has no name for. */
enum {
    REPLY_ACCEPTED = 202,
    REPLY_UNAUTHORIZED = 401,
    REPLY_FORBIDDEN = 403,
    REPLY_CONFLICT = 409,
    REPLY_TOO_MANY = 429,
    REPLY_BROKER_FAILED = 502,
};

void reply_add_header(struct evhttp_request *request, const char *name, const char *value);

/* For a body that the caller sends itself. */
void reply_prepare(struct evhttp_request *request, const char *content_type);

void reply_bytes(struct evhttp_request *request, int code, const char *content_type, struct bytes body);

/* Takes over the value. */
void reply_json(struct evhttp_request *request, int code, json_t *value);

/* {"error": TEXT}. The arguments may hold any bytes. */
__attribute__((format(printf, 3, 4))) void reply_error(struct evhttp_request *request, int code,
                                                       const char *format, ...);

void reply_wrong_method(struct evhttp_request *request, const char *allowed);
