/* The scheduling policy around a rush. Each test is a process of its own. */
#include "daemon/doze.h"
#include "support/expect.h"

#include <sched.h>

Test(doze, threads_take_turns_only_while_it_lasts)
{
    struct doze doze = { 0 };

    sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 });
    doze_take(&doze, true, true);
    expect_number(sched_getscheduler(0), SCHED_BATCH);
    doze_take(&doze, false, true);
    expect_number(sched_getscheduler(0), SCHED_OTHER);
}

Test(doze, a_policy_that_the_operator_chose_is_left_alone)
{
    struct doze doze = { 0 };

    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
    doze_take(&doze, true, true);
    doze_take(&doze, false, true);
    expect_number(sched_getscheduler(0), SCHED_BATCH);
}
