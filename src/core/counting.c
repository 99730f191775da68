/* The rules of blame: a try is spent only when the evidence points at that job and no other. */
#include "core/counting.h"

#include "base/quantity.h"
#include "core/attempt.h"
#include "core/job.h"
#include "core/outage.h"

/* Spends a try. The attempt is NULL if no worker was involved. */
static void charge(struct job *job, const struct attempt *attempt, enum reason reason, struct bytes error)
{
    struct queue *queue = job->lane->queue;
    struct record *record = &job->fate.record;
    int64_t duration_ms = attempt ? queue->bridge->now_ms - attempt->started_ms : 0;

    record_charge(record, reason, queue->bridge->wall_ms - duration_ms, duration_ms,
                  bytes_of(attempt ? attempt->worker->name : ""), error);

    struct action *report = model_report(queue, job, REPORT_CHARGED);
    report->reason = reason;
    report->duration_ms = duration_ms;
}

static int64_t backoff_of(const struct job *job)
{
    return backoff_wait_ms(&job->lane->queue->policy.backoff, job->fate.record.counts.attempts);
}

static void spare_for_outage(struct job *job, const struct attempt *attempt)
{
    struct queue *queue = job->lane->queue;

    outage_stamp_job(job);
    model_report(queue, job, REPORT_UNAVAILABLE)->duration_ms = queue->bridge->now_ms - attempt->started_ms;
    job_retry(job, OUTAGE_GAP_FIRST_MS);
}

/* A failure that the breaker may take for an outage. A negative after_ms leaves the wait to the backoff. */
static void fail(struct job *job, const struct attempt *attempt, enum reason reason, struct bytes error,
                 int64_t after_ms)
{
    if (outage_breaker_spares(job, attempt)) {
        spare_for_outage(job, attempt);
        return;
    }
    charge(job, attempt, reason, error);
    job_retry(job, after_ms >= 0 ? after_ms : backoff_of(job));
}

static void take_done(struct job *job, const struct attempt *attempt)
{
    struct queue *queue = job->lane->queue;
    struct action *report = model_report(queue, job, REPORT_DONE);

    report->count++;
    report->duration_ms = queue->bridge->now_ms - attempt->started_ms;
    job_finish(job);
    outage_note_success(attempt->seat);
}

static void take_unavailable(struct job *job, const struct attempt *attempt, struct bytes error)
{
    if (!outage_is_disproved(job, attempt->seat)) {
        outage_note_unavailable(attempt);
        spare_for_outage(job, attempt);
        return;
    }
    outage_stamp_job(job);
    charge(job, attempt, REASON_FAILED, error);
    job_retry(job, backoff_of(job));
}

void counting_take_verdict(struct attempt *attempt, const struct remark *remark)
{
    struct job *job = attempt_detach(attempt);

    if (remark->verb == VERB_DONE) {
        take_done(job, attempt);
    } else if (remark->verb == VERB_UNAVAILABLE) {
        take_unavailable(job, attempt, remark->error);
    } else if (remark->verb == VERB_REJECT) {
        charge(job, attempt, REASON_REJECTED, remark->error);
        job_proceed(job);
    } else {
        fail(job, attempt, remark->timed_out ? REASON_TIMEOUT : REASON_FAILED, remark->error,
             remark->after_ms);
    }
}

/* Whether something other than the job can explain the silence. If that is its company, the job runs alone
 * from now on, so that the next silence says whose fault it is. */
static bool is_excused(struct job *job, const struct attempt *attempt, enum reason reason)
{
    bool worker_is_hung = attempt->to_silent_worker && attempt->worker->is_silent;

    /* A job handed to a silent worker shares it with the one that went unanswered. */
    if (!attempt->had_company && !attempt->to_silent_worker)
        return false;
    job->fate.record.counts.runs_alone |= !worker_is_hung;
    model_report(job->lane->queue, job, worker_is_hung ? REPORT_WORKER_HUNG : REPORT_SUSPECT)->reason =
        reason;
    return true;
}

void counting_take_silence(struct attempt *attempt, enum silence silence)
{
    struct job *job = attempt_detach(attempt);
    struct error words;

    if (is_excused(job, attempt, silence == SILENCE_TIMEOUT ? REASON_TIMEOUT : REASON_CRASHED)) {
        job_proceed(job);
    } else if (silence == SILENCE_TIMEOUT) {
        error_set(&words, "the worker gave no verdict within %s",
                  quantity_format_ms(attempt->timeout_ms).text);
        fail(job, attempt, REASON_TIMEOUT, bytes_of(words.text), -1);
    } else {
        charge(job, attempt, REASON_CRASHED,
               bytes_of("the worker died or lost its connection while running the job"));
        job_retry(job, backoff_of(job));
    }
}

void counting_take_consumer_timeout(struct lane *lane)
{
    int64_t now_ms = lane->queue->bridge->now_ms;
    struct job *job = LIST_FIRST_OF(&lane->jobs, struct job, of_lane);
    struct attempt *attempt = job ? job->attempt : NULL;

    /* A job that spent most of that time waiting for a worker is not the slow one. */
    if (!attempt || 2 * (now_ms - attempt->started_ms) < now_ms - job->fetched_ms)
        return;
    if (is_excused(job, attempt, REASON_TIMEOUT))
        return;
    charge(job, attempt, REASON_TIMEOUT, bytes_of("the job ran past the broker's consumer timeout"));
    job->fate.not_before_ms = now_ms + backoff_of(job);
}

void counting_charge_bridge_crash(struct job *job)
{
    charge(job, NULL, REASON_CRASHED, bytes_of("the bridge went down while it held the job"));
    job_retry(job, backoff_of(job));
}
