/* Fetching from solo. It is polled, not consumed: a quorum queue marks as redelivered whatever is on its way
 * to a consumer that is cancelled, and here that mark costs a try. */
#include "core/solo.h"

enum {
    QUIET_MS = 10000, /* a job that has not brought the bridge down by then holds no other up */
    RECHECK_MS = 10,
    POLL_MS = 30000, /* for jobs that another bridge left */
};

void solo_expect(struct queue *queue)
{
    /* A fetch under way may miss the job, so its answer is followed by another look. */
    if (queue->solo == SOLO_FETCHING)
        timers_set(&queue->bridge->timers, &queue->solo_timer, queue->bridge->now_ms + RECHECK_MS);
    else
        queue->solo = SOLO_WORTH_A_LOOK;
    model_stir_queue(queue);
}

static void poll_again(struct timer *timer)
{
    solo_expect(OWNER_OF(timer, struct queue, solo_timer));
}

static bool soloist_needs_quiet(const struct bridge *bridge)
{
    return bridge->soloist && bridge->now_ms < bridge->solo_fetched_ms + QUIET_MS;
}

void solo_consider(struct queue *queue)
{
    struct bridge *bridge = queue->bridge;
    const struct lane *lane = &queue->lanes[LANE_SOLO];

    if (queue->solo != SOLO_WORTH_A_LOOK || lane->state != LANE_OPEN || lane->jobs.count)
        return;
    if (soloist_needs_quiet(bridge) ||
        (bridge->risky_running && bridge->now_ms < bridge->risky_started_ms + QUIET_MS)) {
        model_wake_queue(queue, bridge->now_ms + RECHECK_MS);
        return;
    }
    queue->solo = SOLO_FETCHING;
    queue->solo_timer.ring = poll_again;
    timers_set(&bridge->timers, &queue->solo_timer, bridge->now_ms + POLL_MS);
    bridge->soloist = queue;
    bridge->solo_fetched_ms = bridge->now_ms;
    model_act(queue, ACTION_FETCH_SOLO);
}

void solo_take_answer(struct queue *queue, bool has_job)
{
    queue->solo = has_job ? SOLO_WORTH_A_LOOK : SOLO_EMPTY;
    if (!has_job)
        solo_release(queue);
}

void solo_release(struct queue *queue)
{
    if (queue->bridge->soloist == queue)
        queue->bridge->soloist = NULL;
    model_stir_queue(queue);
}

bool solo_admits(const struct job *job)
{
    struct queue *queue = job->lane->queue;

    if (!solo_is_risky(job) || !soloist_needs_quiet(queue->bridge))
        return true;
    model_wake_queue(queue, queue->bridge->now_ms + RECHECK_MS);
    return false;
}
