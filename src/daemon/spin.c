/* When to poll rather than sleep. */
#include "daemon/spin.h"

#include "base/clock.h"

#include <sched.h>

enum {
    QUICK_US = 250,
    RELAYED_MAX = 2, /* more at once is a pipeline, which keeps the processors awake by itself */
};

bool spin_is_worthwhile(struct spin *spin)
{
    if (spin->relayed == 0 && spin->until_us == 0)
        return false;

    int64_t now_us = clock_now_us();
    if (spin->relayed) {
        bool is_quick = spin->relayed <= RELAYED_MAX && now_us - spin->relayed_us < QUICK_US;
        *spin = (struct spin){ .relayed_us = now_us, .until_us = is_quick ? now_us + QUICK_US : 0 };
    }
    if (now_us >= spin->until_us) {
        spin->until_us = 0;
        return false;
    }
    /* The threads that carry the job and its verdict may need this processor. */
    sched_yield();
    return true;
}
