/* Fetching from solo. It is polled, not consumed: a quorum queue marks as redelivered whatever is on its way
 * to a consumer that is cancelled, and here that mark costs a try. */
#include "core/solo.h"

enum {
    QUIET_MS = 10000, /* a job that has not brought the bridge down by then holds no other up */
    RECHECK_MS = 10,
    /* For jobs that another bridge left, or that the broker has yet to take back from one that died. */
    POLL_FIRST_MS = 250,
    POLL_MAX_MS = 30000,
    ACK_TRAVEL_MS = 100,
};

static void look_again(struct queue *queue)
{
    /* A fetch under way may miss the job, so its answer is followed by another look. */
    if (queue->solo == SOLO_FETCHING)
        timers_set(&queue->bridge->timers, &queue->solo_timer, queue->bridge->now_ms + RECHECK_MS);
    else
        queue->solo = SOLO_WORTH_A_LOOK;
    model_stir_queue(queue);
}

void solo_expect(struct queue *queue)
{
    queue->solo_poll_ms = 0;
    look_again(queue);
}

static void poll_again(struct timer *timer)
{
    look_again(OWNER_OF(timer, struct queue, solo_timer));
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
    queue->solo_poll_ms = number_doubled(queue->solo_poll_ms, POLL_FIRST_MS, POLL_MAX_MS);
    timers_set(&bridge->timers, &queue->solo_timer, bridge->now_ms + queue->solo_poll_ms);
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

/* If a copy brought the bridge down before its original was acknowledged, there would be two of it. */
static bool original_may_remain(const struct job *job)
{
    struct queue *queue = job->lane->queue;
    const struct job *moving = LIST_FIRST_OF(&queue->moves, struct job, of_moves);

    if (moving && moving->by_copy.key <= job->copies_before)
        return true;
    /* A whole backlog can be marked once, and must not be slowed; few jobs are marked twice. */
    int64_t safe_ms = number_min(job->fetched_ms, queue->moved_ms) + ACK_TRAVEL_MS;
    if (job->fate.record.counts.redeliveries == 1 || queue->bridge->now_ms >= safe_ms)
        return false;
    model_wake_queue(queue, safe_ms);
    return true;
}

bool solo_admits(const struct job *job)
{
    struct queue *queue = job->lane->queue;

    if (job->fate.record.counts.redeliveries && original_may_remain(job))
        return false;
    if (!solo_is_risky(job) || !soloist_needs_quiet(queue->bridge))
        return true;
    model_wake_queue(queue, queue->bridge->now_ms + RECHECK_MS);
    return false;
}
