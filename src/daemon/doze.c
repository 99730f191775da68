/* Sleeping between turns, and the scheduling policy that goes with it. */
#include "daemon/doze.h"

#include "core/bridge.h"

#include <dirent.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

/* It matters most for libzmq's threads, which only /proc can name. A refusal costs nothing but speed. */
static void set_policy_of_all_threads(int policy)
{
    DIR *threads = opendir("/proc/self/task");

    if (!threads)
        return;
    for (const struct dirent *thread; (thread = readdir(threads));)
        sched_setscheduler((pid_t)strtol(thread->d_name, NULL, 10), policy, &(struct sched_param){ 0 });
    closedir(threads);
}

void doze_take(struct doze *doze, bool is_allowed, bool has_work)
{
    /* A policy that the operator chose is left alone. */
    if (is_allowed != doze->is_on && (doze->has_changed_policy || sched_getscheduler(0) == SCHED_OTHER)) {
        set_policy_of_all_threads(is_allowed ? SCHED_BATCH : SCHED_OTHER);
        doze->has_changed_policy = is_allowed;
    }
    doze->is_on = is_allowed;
    if (is_allowed && !has_work)
        usleep(BRIDGE_DOZE_US);
}
