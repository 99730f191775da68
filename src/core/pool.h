/* Workers, their seats, and finding one with room. */
#pragma once

#include "core/model.h"

/* A credit of 0, or an empty name, leaves that as it is. */
void pool_take_ready(struct worker *worker, struct queue *queue, uint32_t credit, const char *name);

void pool_take_bye(struct worker *worker);

/* No attempt of the seat may still have a job. */
void pool_remove_seat(struct seat *seat);

bool pool_worker_has_room(const struct worker *worker);

/* The seat that should get the queue's next ordinary job, or NULL. */
struct seat *pool_open_seat(struct queue *queue);

/* The seat that can soonest run a job alone, or NULL. */
struct seat *pool_emptiest_seat(struct queue *queue);

/* Puts the seat last in line: at its queue if it has room, else at its worker. */
void pool_requeue_seat(struct seat *seat);

/* Makes this the one seat that the queue keeps free for a suspect. NULL for none. */
void pool_drain_seat(struct queue *queue, struct seat *seat);
