/* When a job runs: waits, turns between lanes and queues, order, and what is fetched ahead. */
#include "sim/story.h"

Test(waits, they_follow_the_backoff_and_the_last_repeats)
{
    struct sim *sim = story_begin((struct policy){ .max_attempts = 5, BACKOFF(0, 500, MINUTE) });

    hire(sim, "w");
    publish(sim, "a", FAILS);
    sim_settle(sim);
    expect_gaps(sim, "try", "0s 500ms 1m 1m");
    story_end(sim);
}

Test(waits, a_short_one_is_served_from_memory)
{
    struct sim *sim = story_begin((struct policy){ BACKOFF(SECOND) });

    hire(sim, "w");
    publish(sim, "a", FAILS DONE, .work_ms = 100);
    sim_settle(sim);
    expect_trace(sim, "try|copy", "try a #1 on w; try a #2 on w");
    story_end(sim);
}

Test(waits, jobs_that_rest_in_memory_leave_room_for_valid_ones)
{
    struct sim *sim = story_begin((struct policy){ BACKOFF(SECOND) });

    hire(sim, "w");
    for (int i = 0; i < 100; i++)
        publish(sim, "bad", FAILS);
    publish(sim, "valid", DONE);
    sim_settle(sim);
    expect_at_most(story_time_ms(sim, "finish valid"), 40);
    story_end(sim);
}

Test(waits, one_above_4096_s_parks_again_even_across_a_crash)
{
    struct sim *sim = story_begin((struct policy){ BACKOFF(SECOND) });

    hire(sim, "w");
    publish(sim, "a", FAILS_WITH_AFTER DONE, .after_ms = 3 * HOUR);
    sim_run(sim, HOUR);
    host_crash(sim->hosts);
    host_start(sim->hosts);
    sim_settle(sim);
    expect_trace(sim, "copy|try a #2",
                 "copy a to wait 1h8m16s; copy a to wait 1h8m16s; copy a to wait 43m28s; try a #2 on w");
    expect_gaps(sim, "try", "3h");
    story_end(sim);
}

Test(waits, a_job_fetched_minutes_ago_is_handed_back_with_its_count_unchanged)
{
    struct sim *sim = story_begin((struct policy){ .max_attempts = 1 });

    publish(sim, "a", DONE);
    sim_run(sim, HOUR);
    hire(sim, "w");
    sim_settle(sim);
    expect_trace(sim, "copy|overstay|try", "copy a to due; try a #1 on w");
    expect_at_least(story_time_ms(sim, "copy"), MINUTE);
    expect_at_most(story_time_ms(sim, "copy"), 5 * MINUTE);
    story_end(sim);
}

Test(turns, a_due_retry_goes_ahead_of_the_backlog)
{
    struct sim *sim = story_begin((struct policy){ BACKOFF(2 * SECOND) });

    hire(sim, "w");
    publish(sim, "a", FAILS DONE);
    story_publish_many(sim, 1000, (struct sim_job){ "valid", .work_ms = 10 });
    sim_settle(sim);
    expect_at_most(story_time_ms(sim, "try a #2"), 2 * SECOND + 10);
    story_end(sim);
}

Test(turns, due_retries_do_not_starve_the_source)
{
    struct sim *sim = story_begin((struct policy){ BACKOFF(MINUTE) });

    hire(sim, "w");
    for (int i = 0; i < 200; i++)
        publish(sim, "retried", FAILS DONE, .work_ms = 100);
    sim_run(sim, 50 * SECOND);
    host_pause(sim->hosts, 0, true);
    story_publish_many(sim, 200, (struct sim_job){ "fresh", .work_ms = 100 });
    sim_run(sim, 40 * SECOND);
    host_pause(sim->hosts, 0, false);
    sim_run(sim, 10 * SECOND);
    expect_at_least(story_count(sim, "finish retried"), 60);
    expect_at_least(story_count(sim, "finish fresh"), 20);
    story_end(sim);
}

Test(turns, queues_share_a_worker_evenly)
{
    struct sim *sim = story_begin((struct policy){ 0 });
    int other = story_add_queue(sim, (struct policy){ 0 });

    hire(sim, "w", .credit = 3);
    story_publish_many(sim, 1000, (struct sim_job){ "a", .work_ms = 100 });
    story_publish_many(sim, 1000, (struct sim_job){ "b", .work_ms = 100, .queue = other });
    sim_run(sim, 10 * SECOND);
    expect_at_least(story_count(sim, "finish a"), 140);
    expect_at_least(story_count(sim, "finish b"), 140);
    story_end(sim);
}

Test(turns, a_pause_lets_running_jobs_finish_and_starts_no_other)
{
    struct sim *sim = story_begin((struct policy){ 0 });

    hire(sim, "w");
    publish(sim, "a", DONE, .work_ms = SECOND);
    publish(sim, "b", DONE);
    sim_run(sim, 500);
    host_pause(sim->hosts, 0, true);
    sim_run(sim, HOUR);
    host_pause(sim->hosts, 0, false);
    sim_settle(sim);
    expect_trace(sim, "pause|resume|finish", "pause q0; finish a; resume q0; finish b");
    story_end(sim);
}

Test(turns, workers_share_a_queue_in_turn)
{
    struct sim *sim = story_begin((struct policy){ 0 });

    hire(sim, "w1", .credit = 10);
    hire(sim, "w2", .credit = 10);
    story_publish_many(sim, 4, (struct sim_job){ "a", .work_ms = SECOND });
    sim_settle(sim);
    expect_number(story_count(sim, "try a #1 on w1"), 2);
    story_end(sim);
}

Test(ordered, a_job_is_retried_in_place_before_the_next_starts)
{
    struct sim *sim = story_begin((struct policy){ BACKOFF(MINUTE), .ordered = true });

    hire(sim, "w", .credit = 5);
    publish(sim, "a", FAILS DONE);
    publish(sim, "b", DONE);
    sim_settle(sim);
    expect_trace(sim, "try|copy", "try a #1 on w; try a #2 on w; try b #1 on w");
    expect_gaps(sim, "try a", "1m");
    story_end(sim);
}

Test(ordered, jobs_that_were_fetched_before_it_was_ordered_run_one_at_a_time)
{
    struct sim *sim = story_begin((struct policy){ 0 });
    struct policy policy = sim->queues[0].policy;
    struct staff *worker = hire(sim, "w");

    story_publish_many(sim, 3, (struct sim_job){ "a", .work_ms = SECOND });
    sim_run(sim, 500);
    policy.ordered = true;
    host_change_policy(sim, 0, policy);
    sim_run(sim, SECOND);
    staff_set_credit(worker, 5);
    sim_settle(sim);
    expect_gaps(sim, "try", "1s 1s");
    story_end(sim);
}

Test(ordered, its_counts_outlive_a_lost_link_and_not_the_bridge)
{
    struct sim *sim = story_begin((struct policy){ BACKOFF(MINUTE), .ordered = true });

    hire(sim, "w");
    publish(sim, "a", FAILS FAILS DONE);
    sim_run(sim, SECOND);
    host_cut_lane(sim->hosts, 0, LANE_SOURCE);
    sim_run(sim, MINUTE);
    host_stop(sim->hosts, 0);
    sim_settle(sim);
    expect_trace(sim, "try|copy", "try a #1 on w; try a #2 on w; try a #1 on w");
    story_end(sim);
}

Test(memory, large_jobs_behind_small_ones_go_back_and_do_not_circle)
{
    struct sim *sim = story_begin((struct policy){ 0 });

    hire(sim, "w", .credit = 4);
    story_publish_many(sim, 2000, (struct sim_job){ "small", .work_ms = 1, .size = 100 });
    story_publish_many(sim, 40, (struct sim_job){ "large", .work_ms = SECOND, .size = 100 << 20 });
    sim_settle(sim);
    expect_number(story_count(sim, "try large"), 40);
    expect_at_most(story_count(sim, "copy large"), 400);
    story_end(sim);
}
