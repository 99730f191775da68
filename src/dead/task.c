/* Pacing reports, and noticing a cancellation. */
#include "dead/task.h"

#include "base/clock.h"
#include "base/random.h"

#include <poll.h>
#include <stddef.h>

void task_report(struct task *task, const char *stage, uint64_t done, uint64_t total)
{
    int64_t now_ms = task->report ? clock_now_ms() : 0;

    if (now_ms - task->reported_ms < TASK_STEP_MS || !task->report)
        return;
    task->reported_ms = now_ms;
    task->report(&(struct progress){ stage, done, total }, task->context);
}

int task_check(const struct task *task, struct error *err)
{
    return task->is_cancelled ? error_set(err, "interrupted") : 0;
}

int task_pause(struct task *task, const char *stage, struct error *err)
{
    task_report(task, stage, 0, 0);
    poll(NULL, 0, TASK_STEP_MS / 2 + (int)(random_number() % TASK_STEP_MS));
    return task_check(task, err);
}
