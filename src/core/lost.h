/* The jobs that a lane held when it was lost. When the broker redelivers one, the bridge knows why, and the
 * job keeps the tries that it has spent in memory. */
#pragma once

#include "core/model.h"

/* Takes the job's fate. */
void lost_remember(struct job *job);

/* Gives a redelivered job its fate back, if it is remembered. */
bool lost_recall(struct job *job);

/* Call it when a lane opens or closes. What has not come back after a few minutes of an open lane has gone to
 * another consumer. */
void lost_review_expiry(struct lane *lane);

void lost_forget_all(struct lane *lane);
