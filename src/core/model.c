/* What every part of the core does to its shared state. */
#include "core/model.h"

struct action *model_act(struct queue *queue, enum action_kind kind)
{
    struct bridge *bridge = queue->bridge;

    if (bridge->action_count == bridge->action_capacity) {
        bridge->action_capacity = 2 * bridge->action_capacity + 16;
        bridge->actions = memory_resize(bridge->actions, bridge->action_capacity, sizeof *bridge->actions);
    }

    struct action *action = &bridge->actions[bridge->action_count++];
    *action = (struct action){ .kind = kind, .queue = queue->owner };
    return action;
}

struct action *model_report(struct queue *queue, const struct job *job, enum report report)
{
    struct action *action = model_act(queue, ACTION_REPORT);

    action->report = report;
    if (job) {
        action->cargo = job->cargo;
        action->count = job->fate.record.counts.attempts;
    }
    return action;
}

int64_t model_stamp(struct bridge *bridge)
{
    return bridge->last_stamp = number_max(bridge->last_stamp + 1, bridge->wall_ms * 1000);
}

static void wake(struct timer *timer)
{
    model_stir_queue(OWNER_OF(timer, struct queue, wake_timer));
}

void model_wake_queue(struct queue *queue, int64_t at_ms)
{
    queue->wake_timer.ring = wake;
    timers_set_by(&queue->bridge->timers, &queue->wake_timer, at_ms);
}
