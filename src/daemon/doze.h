/* Letting work gather in a rush. A thread that is woken for each job spends more on waking than on the job,
 * so the loop sleeps between turns, and a woken thread waits for a processor instead of taking one. */
#pragma once

#include <stdbool.h>

struct doze {
    bool is_on;
    bool has_changed_policy;
};

/* Call it once before each wait, with whether the core allows a doze and whether work is known to be waiting.
 */
void doze_take(struct doze *doze, bool is_allowed, bool has_work);
