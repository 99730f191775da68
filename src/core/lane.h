/* Jobs coming in, and lanes opening and closing under them. */
#pragma once

#include "core/model.h"

void lane_open(struct lane *lane);
void lane_take_delivery(struct lane *lane, const struct delivery *delivery);

/* Hands back what is not running, and closes the lane once it is empty. Its tags are not used with a new
 * consumer, because a queue of the same name may be a new queue. */
void lane_drain(struct lane *lane);

/* Calls job_proceed for each job that is waiting in memory, because something it depends on has changed. */
void lane_reconsider(struct lane *lane);

void lane_note_empty(struct lane *lane);
void lane_lose(struct lane *lane);
