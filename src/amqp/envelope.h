/* The header lines that a worker gets with a job. */
#pragma once

#include "amqp/letter.h"
#include "base/buffer.h"

struct envelope_try {
    uint32_t attempt;
    int64_t max_attempts;
    int64_t timeout_ms;
    struct bytes last_error;
};

/* Adds nixie's lines for this try, then the job's. */
void envelope_add(struct buffer *out, const struct letter *letter, const struct envelope_try *try);

/* Adds only the job's: each property that is set, then the producer's headers. */
void envelope_add_job(struct buffer *out, const struct letter *letter);
