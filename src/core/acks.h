/* Acknowledging finished jobs in as few frames as is safe. */
#pragma once

#include "core/model.h"

/* Call it when a job of the lane has finished. */
void acks_schedule(struct lane *lane);
