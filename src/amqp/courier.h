/* Confirmed publishing on a thread and a connection of its own, so that a resource alarm blocks nobody else.
 * All calls are for one other thread. */
#pragma once

#include "amqp/outbox.h"
#include "amqp/topology.h"

/* Lives inside something of the caller's, which keeps it and its parcel unchanged until it comes back. */
struct consignment {
    struct posting posting;
    const char *exchange;
    struct topology_name routing_key;
    struct parcel parcel;
    char cause[UINT8_MAX + 1]; /* unless stored */
};

struct courier;

struct courier *courier_new(const struct access *access, struct error *err);

/* Every consignment must have been taken back. Takes NULL. */
void courier_free(struct courier *courier);

size_t courier_frame_max(const struct courier *courier);

/* The account that publishes; empty if only the broker knows it. */
const char *courier_user(const struct courier *courier);

/* There is room for one at first, and for more with each that is answered, so that little is in doubt if the
 * broker takes nothing. */
bool courier_has_room(const struct courier *courier);
size_t courier_outstanding(const struct courier *courier);

/* What is added goes out at the next courier_flush. */
void courier_add(struct courier *courier, struct consignment *consignment);
void courier_flush(struct courier *courier);

/* Readable when courier_take, having returned NULL, has more. */
int courier_fd(const struct courier *courier);
void courier_wait(const struct courier *courier, int64_t timeout_ms);

/* The next settled consignment, or NULL. */
struct consignment *courier_take(struct courier *courier);

/* For how long the broker has left consignments unanswered. */
int64_t courier_silence_ms(const struct courier *courier);

/* Breaks the connection, which ends any wait: what is outstanding comes back as POSTING_UNKNOWN. */
void courier_abort(struct courier *courier);
