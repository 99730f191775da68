/* The operations that are running or have lately ended, and the API's routes to them. */
#pragma once

#include "http/operation.h"

/* Start with the access, and the rest zeroed. */
struct docket {
    const struct access *access;
    struct list operations; /* oldest first */
    uint64_t last_id;
};

/* Each of these answers the request. The first takes over the order. */
void docket_start(struct docket *docket, struct evhttp_request *request, const struct caller *caller,
                  struct order *order);
void docket_list(struct docket *docket, struct evhttp_request *request);
void docket_show(struct docket *docket, struct evhttp_request *request, const char *id);
void docket_cancel(struct docket *docket, struct evhttp_request *request, const struct caller *caller,
                   const char *id);

/* Cancels every operation and waits briefly. False if a thread is stuck on the broker. */
bool docket_fini(struct docket *docket);
