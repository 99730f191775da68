/* Seeded storms: random set-ups, jobs and faults, then fair weather until every job is done or dead.
 * SIM_SEED=N replays one seed with its trace; SIM_SEEDS=N sets how many each test runs. */
#include "sim/world.h"
#include "support/expect.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    SEEDS_EACH = 2500,
    RUSH_JOBS = 40,
    RUSH_JOB_SIZE = 256 << 10, /* so that few make a rush */
    RUSH_CREDIT = 64,
    WORK_MAX_MS = 900, /* inside the shortest timeout */
    TIMEOUT_MAX_MS = 30 * SECOND,
};

/* Each brings the troubles of those before it. */
enum weather {
    POISON,  /* bad jobs, and nothing else */
    DEPLOYS, /* stops, pauses, byes, new settings, and a broker that refuses copies */
    LINKS,   /* cut lanes, lost confirms; workers that die, freeze or lose their database */
    CRASHES, /* of bridges */
};

#define PICK(sim, type, ...)                                                                                 \
    ((type[]){ __VA_ARGS__ }[sim_roll(sim, (int64_t)(sizeof((type[]){ __VA_ARGS__ }) / sizeof(type)))])

struct storm {
    struct sim *sim;
    enum weather weather;
    int host_count;
    int job_count;
    bool has_large_jobs;
    bool has_rushes;
    bool has_order; /* then nothing outlasts the consumer timeout, as an ordered queue requires */
};

static bool one_in(struct sim *sim, int64_t count)
{
    return sim_roll(sim, count) == 0;
}

static struct policy any_policy(const struct storm *storm)
{
    struct sim *sim = storm->sim;
    struct policy policy = { 0 };

    policy.max_attempts = 1 + sim_roll(sim, 4);
    policy.timeout_ms = PICK(sim, int64_t, SECOND, 5 * SECOND, TIMEOUT_MAX_MS);
    policy.breaker_failures = one_in(sim, 4) ? 1 + sim_roll(sim, 3) : 0;
    policy.breaker_limit_ms = PICK(sim, int64_t, 2 * SECOND, MINUTE);
    policy.ordered = storm->has_order && one_in(sim, 2);
    policy.drop_spent = one_in(sim, 8);
    policy.backoff.count = (size_t)sim_roll(sim, 4);
    for (size_t i = 0; i < policy.backoff.count; i++)
        policy.backoff.waits_ms[i] = PICK(sim, int64_t, 0, 10, 400, SECOND, 1001, 5 * SECOND, 2 * MINUTE);
    return policy;
}

static void make_bad(const struct storm *storm, struct sim_job *job)
{
    struct sim *sim = storm->sim;

    job->script = PICK(sim, const char *, FAILS, FAILS DONE, FAILS FAILS DONE, FAILS_WITH_AFTER, REJECTS,
                       FAILS REJECTS, UNAVAILABLE DONE, UNAVAILABLE UNAVAILABLE UNAVAILABLE FAILS, HANGS,
                       HANGS DONE, KILLS_WORKER, FAILS KILLS_WORKER DONE, DONE);
    job->after_ms = !storm->has_order && one_in(sim, 20) ? 2 * HOUR : PICK(sim, int64_t, 0, 700, 90 * SECOND);
    if (strcmp(job->script, DONE) == 0) /* but too late */
        job->work_ms = sim->queues[job->queue].policy.timeout_ms *
                       PICK(sim, int64_t, 11, 25, storm->has_order ? 30 : 150) / 10;
    if (sim->consumer_timeout_ms < 30 * MINUTE && one_in(sim, 10)) {
        job->script = WORKS_ON;
        job->work_ms = sim->consumer_timeout_ms + MINUTE;
    }
    /* An ordered queue has no solo, and forgets its counts in a crash. */
    if (storm->weather >= CRASHES && one_in(sim, 6))
        job->script =
            one_in(sim, 2) || sim->queues[job->queue].was_ordered ? KILLS_BRIDGE DONE : KILLS_BRIDGE;
}

static void publish(struct storm *storm, bool is_rush)
{
    struct sim *sim = storm->sim;
    char *name = world_allocate(sim, 16);
    struct sim_job job = { .name = name, .script = DONE };

    snprintf(name, 16, "j%d", ++storm->job_count);
    job.queue = (int)sim_roll(sim, sim->queue_count);
    job.work_ms = PICK(sim, int64_t, 0, 1, 20, 200, WORK_MAX_MS);
    job.size = storm->has_large_jobs && one_in(sim, 2) ? (size_t)sim_roll(sim, sim->memory_budget) : 100;
    if (is_rush) {
        job.queue = 0;
        job.work_ms %= 20;
        job.size = RUSH_JOB_SIZE;
    }
    if (one_in(sim, is_rush ? 20 : 4)) {
        make_bad(storm, &job);
    } else {
        job.is_valid = storm->weather <= DEPLOYS;
        if (one_in(sim, 12)) {
            job.script = WORKS_ON;
            job.work_ms = 2 * sim->queues[job.queue].policy.timeout_ms;
        }
    }
    broker_publish(sim, job);
}

static void hire(const struct storm *storm, int index)
{
    static const char *const names[] = { "w1", "w2", "w3", "w4", "w5" };
    struct sim *sim = storm->sim;
    struct staff staff = { .name = names[index], .host = index % storm->host_count };

    /* The first at each bridge serves every queue. */
    staff.queues = index < storm->host_count ? 0 : (unsigned)sim_roll(sim, 1 << sim->queue_count);
    staff.credit = storm->has_rushes ? RUSH_CREDIT : PICK(sim, uint32_t, 1, 1, 2, 5, 50);
    staff.fails_silently = one_in(sim, 6);
    staff.is_sequential = !staff.fails_silently && one_in(sim, 2);
    staff.repeats_verdicts = one_in(sim, 5);
    staff.restart_ms = PICK(sim, int64_t, 10, SECOND, 3 * MINUTE);
    staff.hung_ms = TIMEOUT_MAX_MS * (2 + sim_roll(sim, 4));
    staff_hire(sim, staff);
}

static void change_policy(const struct storm *storm, int queue)
{
    const struct policy *old = &storm->sim->queues[queue].policy;
    struct policy policy = any_policy(storm);

    /* A shorter timeout would make valid jobs slow ones. */
    if (storm->weather == DEPLOYS)
        policy.timeout_ms = old->timeout_ms;
    if (storm->weather == CRASHES)
        policy.ordered = old->ordered;
    host_change_policy(storm->sim, queue, policy);
}

static void make_trouble(const struct storm *storm)
{
    static const int64_t kinds[] = { [DEPLOYS] = 10, [LINKS] = 17, [CRASHES] = 20 };
    struct sim *sim = storm->sim;
    struct host *host = &sim->hosts[sim_roll(sim, storm->host_count)];
    struct staff *staff = &sim->staff[sim_roll(sim, sim->staff_count)];
    int queue = (int)sim_roll(sim, sim->queue_count);
    enum lane_kind lane = (enum lane_kind)sim_roll(sim, LANE_COUNT);
    int64_t span_ms = PICK(sim, int64_t, 0, 100, 3 * SECOND, 40 * SECOND);

    /* clang-format off */
    switch (sim_roll(sim, kinds[storm->weather])) {
    case 0: host_stop(host, span_ms); break;
    case 1: host_lose_queue(host, queue, span_ms); break;
    case 2: host_gain_queue(host, queue); break;
    case 3: host_pause(host, queue, one_in(sim, 2)); break;
    case 4: host_cancel_lane(host, queue, lane); break;
    case 5: staff_say_bye(staff); break;
    case 6: staff->credit = PICK(sim, uint32_t, 1, 3, 20); break;
    case 7: change_policy(storm, queue); break;
    case 8: sim->copy_faults_percent = PICK(sim, unsigned, 0, 30, 100); break;
    case 9: sim->confirm_ms = span_ms; break;
    case 10: case 11: host_cut_lane(host, queue, lane); break;
    case 12: staff_kill(staff); break;
    case 13: staff_freeze(staff, span_ms); break;
    case 14: staff->is_cut_off = !staff->is_cut_off; break;
    case 15: staff_set_credit(staff, PICK(sim, uint32_t, 1, 3, 20)); break;
    case 16: broker_mark_backlog(sim, queue); break;
    default: host_crash_and_restart(host); break;
    }
    /* clang-format on */
}

static void clear_up(const struct storm *storm)
{
    struct sim *sim = storm->sim;

    sim->copy_faults_percent = 0;
    sim->confirm_ms = 0;
    for (int i = 0; i < sim->staff_count; i++)
        sim->staff[i].is_cut_off = false;
    sim_run(sim, MINUTE); /* for stops to end */
    for (int queue = 0; queue < sim->queue_count; queue++) {
        for (int i = 0; i < storm->host_count; i++) {
            host_gain_queue(&sim->hosts[i], queue);
            host_pause(&sim->hosts[i], queue, false);
        }
    }
}

static void blow(struct sim *sim, enum weather weather)
{
    struct storm storm = { .sim = sim, .weather = weather };

    storm.host_count = one_in(sim, 3) ? 2 : 1;
    storm.has_large_jobs = one_in(sim, 5);
    storm.has_rushes = one_in(sim, 16);
    storm.has_order = one_in(sim, 4);
    sim->latency_ms = PICK(sim, int64_t, 0, 2, 30);
    sim->confirms_to_lose = weather >= LINKS ? 10 : 0;
    if (weather >= LINKS && !storm.has_order && one_in(sim, 4))
        sim->consumer_timeout_ms = 5 * MINUTE;
    for (int64_t left = 1 + sim_roll(sim, SIM_QUEUES_MAX); left; left--)
        sim->queues[sim_add_queue(sim, any_policy(&storm))].leads_home = one_in(sim, 10);
    for (int i = 0; i < storm.host_count; i++)
        host_start(&sim->hosts[i]);
    for (int64_t count = storm.host_count + sim_roll(sim, 4); sim->staff_count < count;)
        hire(&storm, sim->staff_count);

    for (int64_t left = 4 + sim_roll(sim, 20); left; left--) {
        bool is_rush = storm.has_rushes && one_in(sim, 2);

        for (int64_t burst = is_rush ? RUSH_JOBS : PICK(sim, int64_t, 0, 0, 1, 1, 2, 8); burst; burst--)
            publish(&storm, is_rush);
        sim_run(sim, sim_roll(sim, PICK(sim, int64_t, 3, 50, 50, SECOND, SECOND, 20 * SECOND)));
        if (weather > POISON)
            make_trouble(&storm);
    }
    clear_up(&storm);
    sim_settle(sim);
}

static char replay_advice[200];

/* A failed assertion in the core must name its seed too. */
static void advise_and_die(int number)
{
    if (write(STDERR_FILENO, replay_advice, strlen(replay_advice)) < 0)
        _exit(1);
    raise(number);
}

static void weather_storms(enum weather weather)
{
    const char *chosen = getenv("SIM_SEED");
    const char *count = getenv("SIM_SEEDS");
    uint64_t first = chosen ? strtoull(chosen, NULL, 10) : 1;
    uint64_t last = chosen ? first : count ? strtoull(count, NULL, 10) : SEEDS_EACH;
    struct sigaction advise = { .sa_handler = advise_and_die, .sa_flags = SA_RESETHAND };

    sigaction(SIGABRT, &advise, NULL);
    sigaction(SIGSEGV, &advise, NULL);
    for (uint64_t seed = first; seed <= last; seed++) {
        struct sim *sim = sim_new(seed << 2 | weather);

        snprintf(replay_advice, sizeof replay_advice,
                 "Replay: SIM_SEED=%llu tests/sim/sim --filter storm/%s\n", (unsigned long long)seed,
                 criterion_current_test->name);
        sim->prints_trace = chosen != NULL;
        blow(sim, weather);

        struct error fault = sim_free(sim);
        if (fault.text[0])
            cr_assert_fail("%s\n%s", fault.text, replay_advice);
    }
}

Test(storm, bad_jobs_cost_valid_ones_nothing)
{
    weather_storms(POISON);
}

Test(storm, deploys_cost_valid_jobs_nothing)
{
    weather_storms(DEPLOYS);
}

Test(storm, broken_links_and_workers_lose_nothing)
{
    weather_storms(LINKS);
}

Test(storm, crashing_bridges_lose_nothing)
{
    weather_storms(CRASHES);
}

Test(storm, a_seed_replays_exactly)
{
    for (uint64_t seed = 1; seed <= 20; seed++) {
        struct sim *runs[] = { sim_new(seed), sim_new(seed) };

        for (size_t i = 0; i < COUNT_OF(runs); i++) {
            runs[i]->keeps_trace = true;
            blow(runs[i], CRASHES);
        }
        expect_contains(buffer_text(&runs[0]->trace), "start A");
        expect_text(buffer_text(&runs[1]->trace), buffer_text(&runs[0]->trace));
        for (size_t i = 0; i < COUNT_OF(runs); i++)
            sim_free(runs[i]);
    }
}
