/* Taking turns with jobs that may bring the bridge down. A job from solo is charged if the bridge dies while
 * holding it, so for its first seconds no other such job, and no risky one, starts anywhere in the bridge. */
#pragma once

#include "core/model.h"

/* A risky job has been redelivered before, but not often enough for solo. */
static inline bool solo_is_risky(const struct job *job)
{
    return job->fate.record.counts.redeliveries > 0 && job->lane->kind != LANE_SOLO;
}

/* There may be a job in solo. */
void solo_expect(struct queue *queue);

/* A worker is free: fetches from solo, if that is worth a look and safe. */
void solo_consider(struct queue *queue);

void solo_take_answer(struct queue *queue, bool has_job);

/* The queue holds no job from solo any more. */
void solo_release(struct queue *queue);

/* If not, the queue is woken to ask again. */
bool solo_admits(const struct job *job);
