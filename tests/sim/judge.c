/* The promises, checked against each action from what the model broker and workers saw. */
#include "sim/world.h"

enum {
    REMEMBERED_MS = 4 * MINUTE /* how long a bridge must know the jobs of a lane that it lost */
};

static struct memo *memo_of(const struct cargo *cargo)
{
    return &cargo->stored->memos[cargo->channel->post->host - world_of(cargo->channel)->hosts];
}

static void judge_memory(struct sim *sim, const struct host *host)
{
    int64_t most = 3 * sim->memory_budget / 2 + (int64_t)sim->largest_size * 4 * sim->queue_count;

    for (int queue = 0; queue < sim->queue_count; queue++)
        if (sim->queues[queue].was_ordered)
            return;
    DEMAND(sim, host->bytes <= most, "the bridge holds %lld bytes", (long long)host->bytes);
}

void judge_delivery(struct cargo *cargo)
{
    struct channel *channel = cargo->channel;
    struct sim *sim = world_of(channel);
    struct memo *memo = memo_of(cargo);
    bool was_held = memo->post == channel->post;

    TRACE(sim, "deliver %s from %s%s", world_name(cargo), broker_lane_name(channel->lane),
          cargo->redelivered ? " again" : "");
    cargo->has_arrived = true;
    cargo->is_unexplained = cargo->redelivered && !was_held;
    cargo->truth =
        was_held && sim->now_ms < memo->lost_ms + REMEMBERED_MS ? memo->truth : cargo->stored->truth;
    memo->post = NULL;
    channel->post->host->bytes += (int64_t)cargo->stored->job->size;
    if (!channel->is_cancelled)
        judge_memory(sim, channel->post->host);
}

static bool is_overdue(const struct sim *sim, const struct handout *handout)
{
    return sim->now_ms > handout->deadline_ms;
}

static bool is_lost(const struct cargo *cargo)
{
    return cargo->channel->post->channels[cargo->channel->lane] != cargo->channel;
}

/* The core has stopped waiting for the job's worker, and needs a reason. */
static void end_handout(struct cargo *cargo)
{
    struct sim *sim = world_of(cargo->channel);
    const struct handout *handout = cargo->handout;

    if (!handout)
        return;
    DEMAND(sim,
           handout->is_answered || !handout->session->worker || is_overdue(sim, handout) || is_lost(cargo) ||
               sim->now_ms >= cargo->channel->post->grace_end_ms,
           "%s is taken from its worker before its time", world_name(cargo));
    cargo->stored->job->may_repeat |= !handout->is_answered;
    cargo->handout = NULL;
}

static void judge_count(struct cargo *cargo, uint32_t attempts)
{
    struct sim *sim = world_of(cargo->channel);

    DEMAND(sim, !cargo->is_released && !cargo->is_safe, "%s is used after its end", world_name(cargo));
    DEMAND(sim, attempts >= cargo->truth.attempts, "the count of %s falls", world_name(cargo));
    DEMAND(sim, attempts <= (cargo->count_is_known ? cargo->truth.attempts : cargo->stored->most_attempts),
           "the count of %s rises with no charge", world_name(cargo));
    cargo->truth.attempts = attempts;
    cargo->count_is_known = true;
}

static void judge_order(const struct cargo *cargo)
{
    struct sim *sim = world_of(cargo->channel);
    const struct sim_queue *queue = world_queue(cargo->channel);

    if (queue->was_unordered)
        return;
    LIST_EACH (job, &queue->jobs, struct sim_job, of_queue) {
        if (job == cargo->stored->job)
            break;
        DEMAND(sim, job->ends || job->is_spent, "%s overtakes %s in an ordered queue", world_name(cargo),
               job->name);
    }
}

/* Whether the same bridge has yet to acknowledge the redelivered job of which this is the copy. */
static bool original_is_held(const struct cargo *cargo)
{
    const struct cargo *original = cargo->stored->original;

    return original && original->is_unexplained && original->unacknowledged.list &&
           !original->channel->is_cut && original->channel->post == cargo->channel->post;
}

static void judge_may_run(const struct cargo *cargo, const struct counts *counts)
{
    const struct channel *channel = cargo->channel;
    const struct sim_queue *queue = world_queue(channel);
    const struct sim_job *job = cargo->stored->job;
    struct sim *sim = world_of(channel);

    DEMAND(sim, counts->attempts < queue->policy.max_attempts, "%s runs past the cap", job->name);
    DEMAND(sim, !cargo->truth.is_rejected && !cargo->stored->came_home, "%s runs though it is dead",
           job->name);
    DEMAND(sim, sim->now_ms >= cargo->truth.not_before_ms, "the wait of %s is cut short", job->name);
    DEMAND(sim, job->may_repeat || !job->ends, "%s runs again for no reason", job->name);
    DEMAND(sim, !channel->post->is_paused && channel->post->grace_end_ms == TIMERS_NEVER,
           "%s starts in a pause or a stop", job->name);
    if (queue->was_ordered)
        return;
    DEMAND(sim, !original_is_held(cargo) || !counts->redeliveries, "%s would multiply in a crash", job->name);
    DEMAND(sim, !cargo->is_unexplained, "%s runs before its redelivery is stored", job->name);
    DEMAND(sim, counts->redeliveries < BRIDGE_REDELIVERIES_MAX || channel->lane == LANE_SOLO,
           "%s belongs in solo", job->name);
}

static void judge_worker(struct sim *sim, struct handout *handout)
{
    struct session *session = handout->session;
    const struct post *post = handout->cargo->channel->post;
    const char *name = session->staff->name;
    uint32_t held = 0;

    LIST_EACH (other, &session->unanswered, struct handout, unanswered) {
        if (is_overdue(sim, other))
            continue;
        DEMAND(sim, !other->runs_alone && !handout->runs_alone, "a suspect has company at %s", name);
        other->had_company = handout->had_company = true;
        held++;
    }
    DEMAND(sim, held < session->credit, "%s is given more than its credit", name);
    DEMAND(sim, session->ready_at[post->index] == post && !session->is_leaving, "%s did not ask for a job",
           name);
    list_append(&session->unanswered, &handout->unanswered);
}

struct handout *judge_send(struct cargo *cargo, const struct action *action)
{
    struct sim *sim = world_of(cargo->channel);
    const struct counts *counts = &action->record->counts;
    int64_t timeout_ms = world_queue(cargo->channel)->policy.timeout_ms;
    struct handout *handout = world_allocate(sim, sizeof *handout);

    *handout = (struct handout){ .session = action->worker,
                                 .cargo = cargo,
                                 .id = action->id,
                                 .timeout_ms = timeout_ms,
                                 .deadline_ms = sim->now_ms + timeout_ms,
                                 .outage_stamp = counts->outage_stamp,
                                 .runs_alone = counts->runs_alone };
    TRACE(sim, "try %s #%u on %s", world_name(cargo), counts->attempts + 1, handout->session->staff->name);
    end_handout(cargo);
    judge_count(cargo, counts->attempts);
    judge_may_run(cargo, counts);
    judge_order(cargo);
    judge_worker(sim, handout);
    return cargo->handout = handout;
}

static void judge_is_spent(const struct cargo *cargo)
{
    DEMAND(world_of(cargo->channel),
           cargo->truth.attempts >= world_queue(cargo->channel)->lowest_cap || cargo->stored->was_rejected ||
               cargo->truth.is_rejected,
           "%s dies below the cap", world_name(cargo));
}

void judge_copy(struct cargo *cargo, const struct action *action)
{
    struct sim *sim = world_of(cargo->channel);
    const struct counts *counts = &action->record->counts;
    const struct counts *before = &cargo->stored->counts;

    end_handout(cargo);
    judge_count(cargo, counts->attempts);
    DEMAND(sim, counts->redeliveries >= before->redeliveries && counts->runs_alone >= before->runs_alone,
           "what was known against %s is forgotten", world_name(cargo));
    DEMAND(sim, cargo->redelivered || counts->redeliveries == before->redeliveries,
           "%s is counted as redelivered, and was not", world_name(cargo));
    DEMAND(sim, action->duration_ms <= BRIDGE_STAY_MAX_MS, "no wait queue holds %s that long",
           world_name(cargo));
    DEMAND(sim, cargo->stored->came_home == (action->destination == TO_OWN_DEAD), "%s goes round in a circle",
           world_name(cargo));
    if (action->destination == TO_DEAD) {
        judge_is_spent(cargo);
        cargo->truth.not_before_ms = 0; /* should a raised cap bring it back */
    }
}

static bool said(const struct handout *handout, enum verb verb)
{
    return handout && handout->is_answered && handout->verdict == verb;
}

static bool is_guilty(const struct cargo *cargo, enum reason reason)
{
    const struct handout *handout = cargo->handout;

    if (!handout)
        return reason == REASON_CRASHED && cargo->redelivered && cargo->channel->lane == LANE_SOLO;

    const struct session *session = handout->session;
    if (said(handout, VERB_UNAVAILABLE))
        return handout->outage_stamp && WALL_START_MS + session->done_ms >= handout->outage_stamp / 1000;
    if (handout->is_answered)
        return said(handout, reason == REASON_REJECTED ? VERB_REJECT : VERB_RETRY);
    if (reason == REASON_CRASHED &&
        (session->is_leaving || (session->first_unsent && handout->id >= session->first_unsent)))
        return false;
    return !handout->had_company && reason == (session->worker ? REASON_TIMEOUT : REASON_CRASHED);
}

static void judge_charge(struct cargo *cargo, const struct action *action)
{
    struct sim *sim = world_of(cargo->channel);
    struct stored *stored = cargo->stored;
    bool chose_wait = said(cargo->handout, VERB_RETRY) && cargo->handout->deed == *FAILS_WITH_AFTER;

    TRACE(sim, "charge %s #%u %s", world_name(cargo), action->count, record_reason_name(action->reason));
    DEMAND(sim, is_guilty(cargo, action->reason) && !stored->job->is_valid, "%s is wrongly charged",
           world_name(cargo));
    judge_count(cargo, action->count - 1);
    cargo->truth = (struct truth){
        .attempts = action->count,
        .is_rejected = action->reason == REASON_REJECTED,
        .not_before_ms =
            sim->now_ms +
            (chose_wait ? stored->job->after_ms
                        : backoff_wait_ms(&world_queue(cargo->channel)->policy.backoff, action->count)),
    };
    stored->most_attempts = (uint32_t)number_max(stored->most_attempts, action->count);
    stored->job->is_spent |=
        cargo->truth.is_rejected || action->count >= world_queue(cargo->channel)->lowest_cap;
    stored->was_rejected |= cargo->truth.is_rejected;
}

static void judge_job_report(struct sim *sim, struct cargo *cargo, const struct action *action)
{
    const char *name = world_name(cargo);

    if (action->report == REPORT_CHARGED) {
        judge_charge(cargo, action);
    } else if (action->report == REPORT_DONE) {
        TRACE(sim, "finish %s", name);
        DEMAND(sim, said(cargo->handout, VERB_DONE), "%s is done, and its worker did not say so", name);
    } else if (action->report == REPORT_DROPPED) {
        TRACE(sim, "drop %s", name);
        DEMAND(sim, world_queue(cargo->channel)->policy.drop_spent, "%s is dropped unasked", name);
        judge_count(cargo, action->count);
        judge_is_spent(cargo);
    } else if (action->report != REPORT_SOLO) {
        TRACE(sim, "spare %s %s", name,
              action->report == REPORT_SUSPECT       ? "company"
              : action->report == REPORT_WORKER_HUNG ? "hung"
                                                     : "outage");
        DEMAND(sim, !said(cargo->handout, VERB_RETRY) || world_queue(cargo->channel)->policy.breaker_failures,
               "the failure of %s is not counted", name);
    }
    if (action->report == REPORT_DONE || action->report == REPORT_DROPPED) {
        cargo->is_safe = true;
        cargo->stored->job->ends++;
    }
    end_handout(cargo);
}

void judge_report(struct post *post, const struct action *action)
{
    static const char *const news[] = { "begins", "trips the breaker", "outlasts the breaker", "ends" };

    if (action->cargo)
        judge_job_report(post->host->sim, action->cargo, action);
    else
        TRACE(post->host->sim, "outage %s", news[action->report - REPORT_OUTAGE]);
}

void judge_release(struct cargo *cargo)
{
    struct sim *sim = world_of(cargo->channel);

    DEMAND(sim, !cargo->is_released, "%s is released twice", world_name(cargo));
    DEMAND(sim, cargo->is_safe || is_lost(cargo), "%s is released unfinished", world_name(cargo));
    end_handout(cargo);
    cargo->is_released = true;
    cargo->channel->post->host->bytes -= (int64_t)cargo->stored->job->size;
    if (!cargo->is_safe)
        *memo_of(cargo) = (struct memo){ cargo->channel->post, sim->now_ms, cargo->truth };
}

void judge_verdict(struct handout *handout, enum verb verb)
{
    struct sim *sim = handout->session->staff->sim;

    for (struct handout *later = handout; later; later = LIST_AFTER(later, struct handout, unanswered))
        if (!is_overdue(sim, later))
            later->deadline_ms = sim->now_ms + later->timeout_ms;
    if (verb == VERB_WORKING)
        return;
    if (verb == VERB_DONE)
        handout->session->done_ms = sim->now_ms;
    handout->is_answered = true;
    handout->verdict = verb;
    list_remove(&handout->unanswered);
}

void judge_verdict_taken(const struct handout *handout)
{
    struct sim *sim = handout->session->staff->sim;

    DEMAND(sim,
           !handout->is_answered || handout->cargo->handout != handout || is_overdue(sim, handout) ||
               handout->cargo->channel->post->grace_end_ms <= sim->now_ms,
           "the verdict on %s is ignored", world_name(handout->cargo));
}

void judge_end(struct sim *sim)
{
    for (int queue = 0; queue < sim->queue_count; queue++) {
        LIST_EACH (job, &sim->queues[queue].jobs, struct sim_job, of_queue) {
            DEMAND(sim, job->ends, "%s is %s", job->name, sim->messages ? "stalled" : "lost");
            DEMAND(sim, job->ends < 2 || job->may_repeat, "%s ends twice for no reason", job->name);
        }
    }
    DEMAND(sim, sim->messages == 0, "%zu messages are stalled", sim->messages);
}
