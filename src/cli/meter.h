/* A progress bar on standard error. Where that is no terminal, only waits are mentioned, once each. */
#pragma once

#include "dead/task.h"

/* Start it zeroed. */
struct meter {
    const char *stage;
    int64_t started_ms;
    uint64_t done_at_start;
    bool is_drawn;
    bool is_mentioned;
};

/* A task's report, with a meter as its context. */
void meter_show(const struct progress *progress, void *context);

/* Makes way for other output. */
void meter_clear(struct meter *meter);
