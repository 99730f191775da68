/* Who is charged. Each function detaches the job from its attempt and sends it on. */
#pragma once

#include "core/model.h"

void counting_take_verdict(struct attempt *attempt, const struct remark *remark);

enum silence {
    SILENCE_TIMEOUT,
    SILENCE_WORKER_DIED
};

void counting_take_silence(struct attempt *attempt, enum silence silence);

/* The broker is taking the lane away over its oldest job. This changes that job's fate, and sends it nowhere.
 */
void counting_take_consumer_timeout(struct lane *lane);

/* A job from solo was redelivered, so a bridge died while holding it. */
void counting_charge_bridge_crash(struct job *job);
