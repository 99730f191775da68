/* A queue whose jobs finish so fast that it is read on two lanes. */
#include "sim/story.h"

static const struct sim_job quick = { "quick", .work_ms = 1, .size = 100 };

/* The rush is on when this returns, with jobs left for about as long again. */
static struct sim *begin_rush(struct policy policy, uint32_t credit)
{
    struct sim *sim = story_begin(policy);

    hire(sim, "w", .credit = credit);
    story_publish_many(sim, 300 * (int)credit, quick);
    sim_run(sim, 150);
    return sim;
}

Test(rush, the_twin_takes_its_share_and_stops_when_the_rush_is_over)
{
    struct sim *sim = begin_rush((struct policy){ 0 }, 64);

    sim_settle(sim);
    expect_at_least(story_count(sim, "deliver quick from twin"), 300 * 64 / 4);
    sim_run(sim, 4 * SECOND);
    expect_trace(sim, "window q0 twin 0", "window q0 twin 0");
    story_end(sim);
}

Test(rush, workers_with_little_credit_get_their_jobs_in_the_order_of_the_queue)
{
    struct sim *sim = begin_rush((struct policy){ 0 }, 63);

    sim_settle(sim);
    expect_trace(sim, "window q0 twin", "");
    story_end(sim);
}

Test(rush, a_pause_or_a_change_to_ordered_stops_the_twin_at_once)
{
    struct sim *sim = begin_rush((struct policy){ 0 }, 64);
    struct policy ordered = sim->queues[0].policy;

    story_forget(sim);
    host_pause(sim->hosts, 0, true);
    host_pause(sim->hosts, 0, false);
    sim_run(sim, 100);
    ordered.ordered = true;
    host_change_policy(sim, 0, ordered);
    expect_trace(sim, "window q0 twin", "window q0 twin 0; window q0 twin 2114; window q0 twin 0");
    story_end(sim);
}

Test(rush, jobs_lost_with_one_lane_keep_their_counts_on_the_other)
{
    struct sim *sim = story_begin((struct policy){ .max_attempts = 2, BACKOFF(SECOND) });

    hire(sim, "w", .credit = 64);
    story_publish_many(sim, 6400, quick);
    sim_run(sim, 200);
    publish(sim, "a", FAILS);
    publish(sim, "b", FAILS);
    sim_run(sim, 100);
    expect_trace(sim, "deliver a|deliver b", "deliver a from source; deliver b from twin");
    host_cut_lane(sim->hosts, 0, LANE_TWIN);
    sim_settle(sim);
    expect_trace(sim, "deliver b from source|try b",
                 "try b #1 on w; deliver b from source again; try b #2 on w");
    story_end(sim);
}

Test(rush, a_slow_job_holds_up_no_acknowledgement_for_long)
{
    struct sim *sim = story_begin((struct policy){ 0 });

    hire(sim, "w", .credit = 64);
    story_publish_many(sim, 6400, quick);
    publish(sim, "slow", DONE, .work_ms = 10 * SECOND);
    publish(sim, "slow", DONE, .work_ms = 10 * SECOND);
    story_publish_many(sim, 6400, quick);
    sim_run(sim, 400);
    expect_number(story_count(sim, "ack quick"), 12800);
    story_end(sim);
}

Test(rush, the_loop_dozes_only_while_no_worker_would_run_dry)
{
    struct sim *sim = story_begin((struct policy){ 0 });
    struct sim_job steady = { "steady", .work_ms = 10, .size = 100 };

    hire(sim, "deep", .credit = 300, .queues = 1);
    cr_assert_not(bridge_may_doze(sim->hosts->bridge));
    story_publish_many(sim, 15000, steady);
    sim_run(sim, 200);
    cr_assert(bridge_may_doze(sim->hosts->bridge));

    struct sim_job hurried = quick;
    hurried.queue = story_add_queue(sim, (struct policy){ 0 });
    hire(sim, "shallow", .credit = 1, .queues = 2);
    story_publish_many(sim, 200, hurried);
    sim_run(sim, 150);
    cr_assert_not(bridge_may_doze(sim->hosts->bridge));
    story_end(sim);
}

Test(rush, short_rushes_with_lulls_between_them_do_not_pile_jobs_up)
{
    struct sim *sim = story_begin((struct policy){ 0 });
    struct sim_job large = { "large", .work_ms = 2, .size = 128 << 10 };
    struct staff *worker = hire(sim, "w", .credit = 64, .is_sequential = true);

    story_publish_many(sim, 5000, large);
    for (int i = 0; i < 20; i++) {
        sim_run(sim, 110);
        staff_freeze(worker, 3500);
        sim_run(sim, 3500);
    }
    expect_at_least(story_count(sim, "deliver large from twin"), 1);
    expect_at_most(sim->hosts->bytes / (int64_t)large.size, 400);
    story_end(sim);
}

Test(rush, an_ordered_queue_is_never_in_one)
{
    struct sim *sim = story_begin((struct policy){ .ordered = true });

    hire(sim, "w", .credit = 64);
    story_publish_many(sim, 300, (struct sim_job){ "large", .work_ms = 1, .size = 128 << 10 });
    sim_run(sim, 200);
    cr_assert_not(bridge_may_doze(sim->hosts->bridge));
    story_end(sim);
}
