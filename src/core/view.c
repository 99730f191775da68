/* Summaries of queues and workers. */
#include "core/view.h"

#include "core/model.h"

struct queue_view view_queue(const struct queue *queue)
{
    struct queue_view view = {
        .is_paused = queue->is_paused,
        .is_stopping = queue->is_stopping,
        .is_in_outage = queue->outage.is_on,
        .breaker_is_open = queue->outage.breaker == BREAKER_OPEN,
        .running = queue->running.count,
        .resting = queue->resting.count,
        .copying = queue->copying.count,
        .unstored = queue->unstored.count,
        .window = queue->lanes[LANE_SOURCE].window,
    };

    for (enum shelf shelf = 0; shelf < SHELF_COUNT; shelf++)
        view.ready += queue->ready[shelf].count;
    LIST_EACH (seat, &queue->seats, struct seat, of_queue) {
        view.workers += seat->credit > 0;
        view.free_credit +=
            (size_t)number_max(0, (int64_t)seat->credit - (int64_t)seat->worker->attempts.count);
    }
    return view;
}

bool view_is_idle(const struct queue *queue)
{
    return model_is_idle(queue);
}

int64_t view_sole_job_held_ms(const struct queue *queue, int64_t now_ms)
{
    const struct lane *lane = &queue->lanes[LANE_SOURCE];
    const struct job *job = LIST_FIRST_OF(&lane->jobs, struct job, of_lane);

    if (!job || lane->jobs.count > 1 || lane->window != 1 ||
        (job->state != JOB_READY && job->state != JOB_RESTING))
        return 0;
    return now_ms - job->fetched_ms;
}

struct worker_view view_worker(const struct worker *worker)
{
    return (struct worker_view){
        .name = worker->name,
        .credit = worker->credit,
        .held = worker->attempts.count,
        .is_leaving = worker->is_leaving,
        .is_silent = worker->is_silent,
    };
}

void view_worker_queues(const struct worker *worker, void (*visit)(void *queue, void *context), void *context)
{
    LIST_EACH (seat, &worker->seats, struct seat, of_worker)
        visit(seat->queue->owner, context);
}

void view_worker_jobs(const struct worker *worker,
                      void (*visit)(void *queue, void *cargo, uint32_t attempt, int64_t started_ms,
                                    void *context),
                      void *context)
{
    LIST_EACH (attempt, &worker->attempts, struct attempt, of_worker) {
        const struct job *job = attempt->job;
        if (job)
            visit(job->lane->queue->owner, job->cargo, job->fate.record.counts.attempts + 1,
                  attempt->started_ms, context);
    }
}
