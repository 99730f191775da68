/* Probes, the ramp back up, benched workers, and the breaker. */
#include "core/outage.h"

bool outage_admits(struct queue *queue)
{
    const struct outage *outage = &queue->outage;

    if (!outage->is_on)
        return outage->ramp == 0 || queue->running.count < outage->ramp;
    if (outage->probe_is_out)
        return false;
    if (queue->bridge->now_ms >= outage->next_probe_ms)
        return true;
    model_wake_queue(queue, outage->next_probe_ms);
    return false;
}

void outage_note_start(struct attempt *attempt)
{
    struct outage *outage = &attempt->seat->queue->outage;

    attempt->to_ailing_seat = attempt->seat->bench_ms != 0;
    attempt->is_probe = outage->is_on;
    outage->probe_is_out |= attempt->is_probe;
}

void outage_note_end(const struct attempt *attempt)
{
    struct queue *queue = attempt->seat->queue;

    if (!attempt->is_probe)
        return;
    queue->outage.probe_is_out = false;
    queue->outage.next_probe_ms = queue->bridge->now_ms + queue->outage.gap_ms;
}

/* Jobs that were already out when the outage began do not lengthen the gap. */
static void begin_or_prolong(struct queue *queue, const struct attempt *attempt)
{
    struct outage *outage = &queue->outage;

    if (outage->is_on && !attempt->is_probe)
        return;
    outage->gap_ms =
        number_doubled(outage->is_on ? outage->gap_ms : 0, OUTAGE_GAP_FIRST_MS, OUTAGE_GAP_MAX_MS);
    outage->next_probe_ms = queue->bridge->now_ms + outage->gap_ms;
    outage->is_on = true;
}

static void end(struct queue *queue)
{
    queue->outage.is_on = false;
    queue->outage.ramp = 1;
}

void outage_note_success(struct seat *seat)
{
    struct queue *queue = seat->queue;
    struct outage *outage = &queue->outage;

    seat->done_stamp = model_stamp(queue->bridge);
    seat->bench_ms = 0;
    timers_cancel(&queue->bridge->timers, &seat->bench_timer);
    outage->breaker = BREAKER_ARMED;
    outage->failure_streak = 0;
    if (outage->is_on) {
        end(queue);
        model_report(queue, NULL, REPORT_RECOVERED);
    }
    /* One more for each success doubles it each round. */
    if (outage->ramp && ++outage->ramp > queue->credit)
        outage->ramp = 0;
}

static void leave_bench(struct timer *timer)
{
    struct seat *seat = OWNER_OF(timer, struct seat, bench_timer);

    model_stir_worker(seat->worker);
    model_stir_queue(seat->queue);
}

static bool has_healthy_seat(const struct queue *queue)
{
    LIST_EACH (seat, &queue->seats, struct seat, of_queue)
        if (seat->credit && seat->bench_ms == 0)
            return true;
    return false;
}

void outage_note_unavailable(const struct attempt *attempt)
{
    struct seat *seat = attempt->seat;
    struct queue *queue = seat->queue;
    bool is_news = seat->bench_ms == 0;

    if (is_news || attempt->to_ailing_seat) {
        seat->bench_ms = number_doubled(seat->bench_ms, OUTAGE_GAP_FIRST_MS, OUTAGE_GAP_MAX_MS);
        seat->bench_timer.ring = leave_bench;
        timers_set(&queue->bridge->timers, &seat->bench_timer, queue->bridge->now_ms + seat->bench_ms);
    }
    if (!is_news && has_healthy_seat(queue))
        return;
    if (!queue->outage.is_on)
        model_report(queue, NULL, REPORT_OUTAGE);
    begin_or_prolong(queue, attempt);
}

void outage_stamp_job(struct job *job)
{
    struct queue *queue = job->lane->queue;

    queue->outage.last_stamp = job->fate.record.counts.outage_stamp = model_stamp(queue->bridge);
}

bool outage_is_disproved(const struct job *job, const struct seat *seat)
{
    int64_t stamp = job->fate.record.counts.outage_stamp;

    return stamp && seat->done_stamp > stamp && seat->queue->outage.last_stamp <= stamp;
}

static void count_towards_breaker(const struct job *job, const struct attempt *attempt)
{
    struct queue *queue = job->lane->queue;
    const struct counts *counts = &job->fate.record.counts;

    /* Only a job's first failure counts, so the failures are of different jobs, and poison trips it once at
     * most. */
    if (counts->attempts || counts->outage_stamp ||
        ++queue->outage.failure_streak < queue->policy.breaker_failures)
        return;
    queue->outage.breaker = BREAKER_OPEN;
    queue->outage.breaker_opened_ms = queue->bridge->now_ms;
    model_report(queue, NULL, REPORT_BREAKER_OPEN);
    begin_or_prolong(queue, attempt);
}

bool outage_breaker_spares(const struct job *job, const struct attempt *attempt)
{
    struct queue *queue = job->lane->queue;
    struct outage *outage = &queue->outage;
    bool is_enabled = queue->policy.breaker_failures > 0;

    if (outage->breaker == BREAKER_ARMED && is_enabled) {
        count_towards_breaker(job, attempt);
        return false;
    }
    if (outage->breaker != BREAKER_OPEN)
        return false;
    if (is_enabled && queue->bridge->now_ms < outage->breaker_opened_ms + queue->policy.breaker_limit_ms) {
        begin_or_prolong(queue, attempt);
        return true;
    }
    outage->breaker = BREAKER_DISARMED;
    end(queue);
    outage->ramp = 0;
    model_report(queue, NULL, REPORT_BREAKER_GAVE_UP);
    return false;
}
