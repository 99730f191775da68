/* The model workers: they play each job's script, and come back after they end. */
#include "sim/world.h"

enum {
    BYE_GRACE_MS = 10 * SECOND,
    LONG_WORK_GRACE_MS = 7 * MINUTE
};

static struct host *host_of(const struct staff *staff)
{
    return &staff->sim->hosts[staff->host];
}

static void tell(struct session *session, struct remark remark, struct bridge_event event)
{
    event.kind = EVENT_REMARK;
    event.worker = session->worker;
    event.remark = &remark;
    host_step(host_of(session->staff), event);
}

static void say_ready(struct session *session, bool repeats)
{
    const struct staff *staff = session->staff;
    struct remark ready = { .verb = VERB_READY, .credit = staff->credit ? staff->credit : 1 };

    if (staff->is_sequential && session->busy)
        return;
    for (int queue = 0; queue < staff->sim->queue_count && !session->is_dead && !session->is_leaving;
         queue++) {
        const struct post *post = host_of(staff)->posts[queue];

        if (!post || (staff->queues && !(staff->queues >> queue & 1)) ||
            (session->ready_at[queue] == post && !repeats))
            continue;
        TRACE(staff->sim, "say %s ready q%d, credit %u", staff->name, queue, ready.credit);
        session->ready_at[queue] = post;
        session->credit = ready.credit;
        tell(session, ready, (struct bridge_event){ .queue = post->queue });
    }
}

static void connect_or_greet(struct sim *sim, void *subject)
{
    struct staff *staff = subject;

    if (!host_of(staff)->bridge)
        return;
    if (!staff->session) {
        TRACE(sim, "join %s%s%s", staff->name, staff->is_sequential ? ", sequential" : "",
              staff->fails_silently ? ", fails silently" : "");
        staff->session = world_allocate(sim, sizeof *staff->session);
        staff->session->staff = staff;
        staff->session->worker =
            bridge_add_worker(host_of(staff)->bridge, staff->fails_silently, staff->session);
    }
    say_ready(staff->session, false);
}

struct staff *staff_hire(struct sim *sim, struct staff staff)
{
    struct staff *hired = &sim->staff[sim->staff_count++];

    *hired = staff;
    hired->sim = sim;
    connect_or_greet(sim, hired);
    return hired;
}

void staff_greet_all(struct host *host)
{
    struct sim *sim = host->sim;

    for (struct staff *staff = sim->staff; staff < sim->staff + sim->staff_count; staff++)
        if (host_of(staff) == host)
            world_after(sim, world_latency_ms(sim), connect_or_greet, staff);
}

static void disconnect(struct sim *sim, void *subject)
{
    struct session *session = subject;
    struct staff *staff = session->staff;
    struct bridge_event gone = { EVENT_WORKER_GONE, .worker = session->worker, .id = session->first_unsent };

    if (!session->worker)
        return;
    session->is_dead = true;
    session->worker = NULL;
    staff->session = NULL;
    host_step(host_of(staff), gone);
    if (staff->restart_ms)
        world_after(sim, staff->restart_ms, connect_or_greet, staff);
}

void staff_disconnect_all(struct host *host)
{
    struct sim *sim = host->sim;

    for (struct staff *staff = sim->staff; staff < sim->staff + sim->staff_count; staff++)
        if (host_of(staff) == host && staff->session)
            disconnect(sim, staff->session);
}

static void die(struct sim *sim, void *subject)
{
    struct session *session = subject;

    if (session->is_dead)
        return;
    TRACE(sim, "die %s", session->staff->name);
    session->is_dead = true;
    world_after(sim, world_latency_ms(sim), disconnect, session);
}

static void leave(struct sim *sim, void *subject)
{
    struct session *session = subject;

    if (session->is_dead || session->is_leaving)
        return;
    TRACE(sim, "say %s bye", session->staff->name);
    session->is_leaving = true;
    tell(session, (struct remark){ .verb = VERB_BYE }, (struct bridge_event){ 0 });
    world_after(sim,
                session->has_long_work ? LONG_WORK_GRACE_MS
                : session->busy        ? BYE_GRACE_MS
                                       : 0,
                die, session);
}

void staff_kill(struct staff *staff)
{
    if (staff->session)
        die(staff->sim, staff->session);
}

void staff_say_bye(struct staff *staff)
{
    if (staff->session)
        leave(staff->sim, staff->session);
}

void staff_set_credit(struct staff *staff, uint32_t credit)
{
    staff->credit = credit;
    if (staff->session)
        say_ready(staff->session, true);
}

void staff_freeze(struct staff *staff, int64_t duration_ms)
{
    TRACE(staff->sim, "freeze %s for %lld ms", staff->name, (long long)duration_ms);
    if (staff->session)
        staff->session->frozen_until_ms = staff->sim->now_ms + duration_ms;
}

static void answer(struct handout *handout, enum verb verb)
{
    struct session *session = handout->session;
    const struct staff *staff = session->staff;
    const struct sim_job *job = handout->cargo->stored->job;
    struct remark remark = { .verb = verb,
                             .after_ms = handout->deed == *FAILS_WITH_AFTER ? job->after_ms : -1 };

    TRACE(staff->sim, "say %s %s %s", staff->name, protocol_verb_name(verb), job->name);
    judge_verdict(handout, verb);
    tell(session, remark, (struct bridge_event){ .id = handout->id });
    judge_verdict_taken(handout);
    if (staff->repeats_verdicts && verb != VERB_WORKING) {
        remark.verb = (enum verb)sim_roll(staff->sim, VERB_READY);
        tell(session, remark, (struct bridge_event){ .id = handout->id });
    }
}

static void start_next(struct session *session);

static void finish(struct sim *sim, struct handout *handout)
{
    struct session *session = handout->session;
    const struct staff *staff = session->staff;

    if (handout->deed == *KILLS_WORKER)
        die(sim, session);
    else if (handout->deed == *KILLS_BRIDGE)
        host_crash_and_restart(host_of(staff));
    else if (handout->deed == *DONE || handout->deed == *WORKS_ON)
        answer(handout, VERB_DONE);
    else if (handout->deed == *UNAVAILABLE)
        answer(handout, VERB_UNAVAILABLE);
    else if (handout->deed == *REJECTS)
        answer(handout, VERB_REJECT);
    else if (!staff->fails_silently)
        answer(handout, VERB_RETRY);
    session->busy--;
    start_next(session);
    say_ready(session, false);
}

static void work(struct sim *sim, void *subject)
{
    struct handout *handout = subject;
    struct session *session = handout->session;
    int64_t left_ms = handout->end_ms - sim->now_ms;

    if (session->is_dead)
        return;
    if (session->frozen_until_ms > sim->now_ms) {
        world_after(sim, session->frozen_until_ms - sim->now_ms, work, handout);
    } else if (left_ms <= 0) {
        finish(sim, handout);
    } else if (handout->deed == *WORKS_ON) {
        answer(handout, VERB_WORKING);
        world_after(sim, number_min(left_ms, handout->timeout_ms / 3), work, handout);
    } else {
        world_after(sim, left_ms, work, handout);
    }
}

static void start_next(struct session *session)
{
    const struct staff *staff = session->staff;
    struct sim *sim = staff->sim;

    if (session->is_dead || session->inbox.count == 0 || (staff->is_sequential && session->busy))
        return;

    struct handout *handout = LIST_POP(&session->inbox, struct handout, in_inbox);
    struct sim_job *job = handout->cargo->stored->job;
    if (staff->is_cut_off)
        handout->deed = *UNAVAILABLE;
    else
        handout->deed = job->script[number_min(job->runs++, (int64_t)strlen(job->script) - 1)];
    handout->end_ms = sim->now_ms + job->work_ms;
    session->busy++;
    session->has_long_work |= handout->deed == *WORKS_ON && job->work_ms > BYE_GRACE_MS;
    if (handout->deed != *HANGS)
        world_after(sim, 0, work, handout);
    else if (staff->hung_ms)
        world_after(sim, staff->hung_ms, staff->is_sequential ? die : leave, session);
}

void staff_take_job(struct handout *handout)
{
    struct session *session = handout->session;

    if (session->is_dead && !session->first_unsent)
        session->first_unsent = handout->id;
    list_append(&session->inbox, &handout->in_inbox);
    start_next(session);
}
