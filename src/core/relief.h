/* Handing back jobs that were fetched in vain. An ordered queue keeps its jobs in place. */
#pragma once

#include "core/model.h"

/* Returns when it wants to be called again, or TIMERS_NEVER. */
int64_t relief_review(struct queue *queue);

/* Another bridge is taking jobs from due. */
void relief_take_offer(struct queue *queue);
