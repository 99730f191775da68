/* Matching credit to queues in constant time. A seat waits at its queue for a job or, once it is found to
 * have no room, at its worker for a credit. Both lines are first come, first served, which is what makes
 * serving fair. */
#include "core/pool.h"

#include "core/window.h"

#include <stdio.h>

static void set_credit(struct seat *seat, uint32_t credit)
{
    struct queue *queue = seat->queue;
    bool was_idle = queue->credit == 0;

    queue->credit = queue->credit - seat->credit + credit;
    seat->credit = credit;
    if (credit == 0 && queue->draining == seat)
        pool_drain_seat(queue, NULL);
    if (was_idle && credit)
        window_review(queue);
    else
        window_note_activity(queue);
    model_stir_queue(queue);
}

static struct seat *seat_at(struct worker *worker, struct queue *queue)
{
    LIST_EACH (seat, &worker->seats, struct seat, of_worker)
        if (seat->queue == queue)
            return seat;

    struct seat *seat = memory_new(sizeof *seat);
    seat->queue = queue;
    seat->worker = worker;
    list_append(&queue->seats, &seat->of_queue);
    list_append(&worker->seats, &seat->of_worker);
    list_append(&worker->parked_seats, &seat->place);
    return seat;
}

static void set_every_credit(struct worker *worker, uint32_t credit)
{
    LIST_EACH (seat, &worker->seats, struct seat, of_worker)
        set_credit(seat, credit);
}

void pool_take_ready(struct worker *worker, struct queue *queue, uint32_t credit, const char *name)
{
    struct seat *seat = seat_at(worker, queue);

    /* It is back at its socket, whatever it has left unanswered. */
    worker->last_answered = worker->last_written_off;
    worker->patience_ms = 0;
    if (*name)
        snprintf(worker->name, sizeof worker->name, "%s", name);
    if (worker->is_leaving || (credit && credit != worker->credit)) {
        worker->is_leaving = false;
        worker->credit = credit ? credit : worker->credit;
        set_every_credit(worker, worker->credit);
    } else if (seat->credit == 0) {
        set_credit(seat, worker->credit);
    }
}

void pool_take_bye(struct worker *worker)
{
    worker->is_leaving = true;
    set_every_credit(worker, 0);
}

void pool_remove_seat(struct seat *seat)
{
    assert(seat->running == 0);
    set_credit(seat, 0);
    timers_cancel(&seat->queue->bridge->timers, &seat->bench_timer);
    list_remove(&seat->place);
    list_remove(&seat->of_queue);
    list_remove(&seat->of_worker);
    free(seat);
}

bool pool_worker_has_room(const struct worker *worker)
{
    /* A worker that may be hung gets one job at a time, so that it cannot swallow the queue. */
    return !worker->is_leaving && worker->attempts.count < (worker->is_silent ? 1 : worker->credit);
}

static bool is_benched(const struct seat *seat)
{
    return seat->bench_ms && (seat->running || timers_is_set(&seat->bench_timer));
}

static bool is_open(const struct seat *seat)
{
    return pool_worker_has_room(seat->worker) && seat->worker->holds == 0 && !is_benched(seat);
}

static enum tier tier_of(const struct seat *seat)
{
    return seat->worker->is_silent || seat->bench_ms ? TIER_RELUCTANT : TIER_WILLING;
}

void pool_requeue_seat(struct seat *seat)
{
    list_append(is_open(seat) ? &seat->queue->open_seats[tier_of(seat)] : &seat->worker->parked_seats,
                &seat->place);
}

struct seat *pool_open_seat(struct queue *queue)
{
    for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
        LIST_EACH (seat, &queue->open_seats[tier], struct seat, place) {
            if (is_open(seat) && tier_of(seat) <= tier)
                return seat;
            pool_requeue_seat(seat);
        }
    }
    return NULL;
}

static bool is_emptier(const struct seat *seat, const struct seat *other)
{
    if (tier_of(seat) != tier_of(other))
        return tier_of(seat) < tier_of(other);
    return seat->worker->attempts.count < other->worker->attempts.count;
}

struct seat *pool_emptiest_seat(struct queue *queue)
{
    struct seat *best = queue->draining && !is_benched(queue->draining) ? queue->draining : NULL;

    LIST_EACH (seat, &queue->seats, struct seat, of_queue)
        if (seat->credit && !is_benched(seat) && (!best || is_emptier(seat, best)))
            best = seat;
    return best;
}

void pool_drain_seat(struct queue *queue, struct seat *seat)
{
    if (queue->draining == seat)
        return;
    if (queue->draining) {
        queue->draining->worker->holds--;
        model_stir_worker(queue->draining->worker);
    }
    queue->draining = seat;
    if (seat) {
        seat->worker->holds++;
        pool_requeue_seat(seat);
    }
}
