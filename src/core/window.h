/* How many jobs to fetch ahead. */
#pragma once

#include "core/model.h"

/* Resizes the queue's windows now, and hands back jobs that have waited too long. */
void window_review(struct queue *queue);

/* Has it reviewed soon. An idle queue is left alone. */
void window_note_activity(struct queue *queue);

/* Learns from a new job's size. A job that comes in over the memory budget is marked to go back. */
void window_take_measure(struct job *job);
