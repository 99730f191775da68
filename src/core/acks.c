/* Folding acknowledgements. One with "multiple" covers every earlier tag, so it never crosses an unfinished
 * job. */
#include "core/acks.h"

#include "core/job.h"
#include "core/lane.h"

enum {
    FOLD_MS = 2,
    /* Jobs that finished behind an unfinished one cost a frame each, so they wait a little for it. */
    STRAGGLER_MS = 50,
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

static void flush_stragglers(struct lane *lane)
{
    struct bridge *bridge = lane->queue->bridge;
    bool starves_window = 2 * lane->finished.count >= lane->window && !lane->queue->is_stopping;

    LIST_EACH (job, &lane->finished, struct job, by_state) {
        if (!starves_window && job->since_ms + STRAGGLER_MS > bridge->now_ms) {
            timers_set(&bridge->timers, &lane->ack_timer, job->since_ms + STRAGGLER_MS);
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
