/* Folding acknowledgements. One with "multiple" covers every earlier tag, so it never crosses an unfinished
 * job. */
#include "core/acks.h"

#include "core/job.h"
#include "core/lane.h"
#include "core/pace.h"

enum {
    FOLD_MS = 10,
    /* Jobs that finished behind an unfinished one cost a frame each, so they wait a little for it. */
    STRAGGLER_MS = 50,
    RUSHED_STRAGGLER_MS = 250,
};

static void acknowledge(struct lane *lane, uint64_t tag, bool multiple)
{
    struct action *action = model_act(lane->queue, ACTION_ACK);

    action->lane = lane->kind;
    action->id = tag;
    action->multiple = multiple;
}

static void flush_front(struct lane *lane)
{
    uint64_t last_tag = 0;
    size_t count = 0;

    LIST_EACH (job, &lane->jobs, struct job, of_lane) {
        if (job->state != JOB_FINISHED)
            break;
        last_tag = job->tag;
        count++;
        job_free(job);
    }
    if (count)
        acknowledge(lane, last_tag, count > 1);
}

/* In a rush, thousands finish while a failing job goes through its tries and its copy. As long as it keeps
 * moving, one frame after it is cheaper than a frame each. */
static int64_t worth_waiting_until_ms(const struct lane *lane)
{
    const struct job *front = LIST_FIRST_OF(&lane->jobs, struct job, of_lane);

    if (!front || front->state == JOB_RESTING || !pace_is_rushed(lane->queue))
        return 0;
    int64_t last_ms = front->fetched_ms + RUSHED_STRAGGLER_MS;
    return front->state == JOB_COPYING ? last_ms : number_min(front->since_ms + STRAGGLER_MS, last_ms);
}

static void flush_stragglers(struct lane *lane)
{
    struct bridge *bridge = lane->queue->bridge;
    bool starves_window = 2 * lane->finished.count >= lane->window && !lane->queue->is_stopping;
    int64_t earliest_ms = worth_waiting_until_ms(lane);

    LIST_EACH (job, &lane->finished, struct job, by_state) {
        int64_t due_ms = number_max(earliest_ms, starves_window ? 0 : job->since_ms + STRAGGLER_MS);

        if (due_ms > bridge->now_ms) {
            timers_set(&bridge->timers, &lane->ack_timer, due_ms);
            return;
        }
        acknowledge(lane, job->tag, false);
        job_free(job);
    }
}

static void flush(struct timer *timer)
{
    struct lane *lane = OWNER_OF(timer, struct lane, ack_timer);

    flush_front(lane);
    flush_stragglers(lane);
    if (lane->jobs.count == 0)
        lane_note_empty(lane);
}

void acks_schedule(struct lane *lane)
{
    struct bridge *bridge = lane->queue->bridge;
    bool is_urgent = 4 * lane->finished.count >= lane->window;

    lane->ack_timer.ring = flush;
    timers_set_by(&bridge->timers, &lane->ack_timer, bridge->now_ms + (is_urgent ? 0 : FOLD_MS));
}
