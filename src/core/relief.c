/* A queue that cannot run its jobs still has to consume. It passes them to another bridge if there is one
 * with workers, and in any case moves them to due before the broker's consumer timeout. */
#include "core/relief.h"

#include "core/job.h"

enum {
    HAND_BACK_AFTER_MS = 2 * 60 * 1000, /* the consumer timeout is 30 minutes by default */
    ASK_GAP_FIRST_MS = 250,
    ASK_GAP_MAX_MS = 5000,
};

/* Returns when the oldest of the jobs that are left became ready, or TIMERS_NEVER. */
static int64_t hand_back_until(struct queue *queue, int64_t ready_by_ms)
{
    int64_t oldest_ms = TIMERS_NEVER;

    for (enum shelf shelf = 0; shelf < SHELF_COUNT && !queue->policy.ordered; shelf++) {
        LIST_EACH (job, &queue->ready[shelf], struct job, by_state) {
            if (job->since_ms > ready_by_ms) {
                oldest_ms = number_min(oldest_ms, job->since_ms);
                break;
            }
            job_hand_back(job);
        }
    }
    return oldest_ms;
}

static int64_t ask_if_due(struct queue *queue)
{
    int64_t now_ms = queue->bridge->now_ms;

    if (queue->ask_gap_ms && now_ms < queue->next_ask_ms)
        return queue->next_ask_ms;
    if (queue->ask_gap_ms)
        model_act(queue, ACTION_SEEK_RELIEF);
    queue->ask_gap_ms = number_doubled(queue->ask_gap_ms, ASK_GAP_FIRST_MS, ASK_GAP_MAX_MS);
    return queue->next_ask_ms = now_ms + queue->ask_gap_ms;
}

int64_t relief_review(struct queue *queue)
{
    int64_t oldest_ms = hand_back_until(queue, queue->bridge->now_ms - HAND_BACK_AFTER_MS);

    if (oldest_ms != TIMERS_NEVER && model_is_idle(queue))
        return ask_if_due(queue);
    queue->ask_gap_ms = 0;
    return oldest_ms == TIMERS_NEVER ? oldest_ms : oldest_ms + HAND_BACK_AFTER_MS;
}

void relief_take_offer(struct queue *queue)
{
    if (model_is_idle(queue))
        hand_back_until(queue, queue->bridge->now_ms);
    queue->ask_gap_ms = 0;
}
