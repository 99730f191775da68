/* How fast a queue's jobs finish, and what follows from that. */
#pragma once

#include "core/model.h"

enum {
    PACE_PERIOD_MS = 50,
    PACE_CREDIT_DEEP = 64,
};

/* Ends a period of measurement, and starts the next. */
void pace_measure(struct queue *queue);

/* Call it whenever a job changes state. Returns how soon the period should end. */
int64_t pace_note_activity(struct queue *queue);

/* How many jobs to fetch beyond those that are running. */
int64_t pace_spare(const struct queue *queue);

/* Whether jobs finish so fast, on so much credit, that the broker may be what holds them up. */
bool pace_is_rushed(const struct queue *queue);
