/* A letter on its way to a queue. */
#pragma once

#include "amqp/courier.h"
#include "amqp/reader.h"
#include "dead/dead_letter.h"
#include "dead/task.h"

struct shipment {
    struct consignment consignment;
    struct dead_letter letter;
    struct message *message; /* what the letter borrows from, released with it: a message or a line */
    json_t *line;
    struct ticket ticket;
    struct dead_letter_digest digest;
    uint64_t line_number;
};

struct shipment *shipment_new(void);
void shipment_free(struct shipment *shipment);

/* Each adds the shipment to the courier's. The first goes through nixie's exchange, the others through the
 * default one; those fail if the name cannot be a queue's or the job cannot be published. */
void shipment_send_stored(struct shipment *shipment, struct courier *courier, const char *queue,
                          enum place place);
int shipment_send_sealed(struct shipment *shipment, struct courier *courier, struct bytes queue,
                         struct error *err);
int shipment_send_plain(struct shipment *shipment, struct courier *courier, struct bytes queue,
                        struct error *err);

/* The next one that is settled, or NULL. */
struct shipment *shipment_take(struct courier *courier);

/* Words why one was not stored, and returns -1. */
int shipment_explain(const struct shipment *shipment, struct error *err);

/* Copies a name out of a header; fails if it cannot be a queue's. */
int shipment_name_queue(struct bytes text, struct topology_name *name, struct error *err);

/* Reports progress, or that the broker is silent; and ends such a wait if the task is cancelled. */
void shipment_watch(struct courier *courier, struct task *task, const char *stage, uint64_t done,
                    uint64_t total);
