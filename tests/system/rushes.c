/* A rushed queue is read on two channels, and keeps every promise on both. */
#include "support/support.h"

enum {
    CREDIT = 64,
    JOB_SIZE = 128 << 10, /* so that one burst of verdicts is a rush on any machine */
    JOBS_AFTER = 200,
};

/* Finishes jobs in bursts until the bridge logs these words. */
static struct worker *rush_until(struct process *bridge, const char *queue, const char *words)
{
    struct worker *worker = worker_new(queue, CREDIT);
    const struct job *jobs[CREDIT];

    for (int burst = 0; !process_count_log(bridge, words); burst++) {
        expect_at_most(burst, 20);
        queue_publish_large(queue, "rush", CREDIT, JOB_SIZE);
        for (int i = 0; i < CREDIT; i++)
            jobs[i] = worker_take(worker);
        for (int i = 0; i < CREDIT; i++)
            worker_say(worker, "done", jobs[i]->token);
        worker_poll(worker, 150);
    }
    return worker;
}

/* Leaves the worker holding jobs, and more waiting behind them, from both channels. */
static struct worker *fill_both_channels(struct process *bridge, const char *queue)
{
    struct worker *worker = rush_until(bridge, queue, "on a second channel");

    queue_publish_many(queue, "job", JOBS_AFTER);
    for (int i = 0; i < CREDIT; i++)
        worker_take(worker);
    return worker;
}

static void expect_the_rest_to_run_once(struct process *bridge, const char *queue)
{
    struct tally *tally = tally_new(JOBS_AFTER);

    actor_start(queue, 5);
    tally_expect(tally, JOBS_AFTER);
    bridge_stop_with_all_done(bridge, queue);
    expect_number(actor_tries(NULL), JOBS_AFTER);
}

QueueTest(rushes, a_stop_hands_back_the_jobs_of_both_channels)
{
    const char *queue = queue_new("jobs");
    struct process *bridge = bridge_start(queue, "--max-attempts", "1", "--grace", "0");
    struct worker *worker = fill_both_channels(bridge, queue);

    bridge_stop(bridge);
    worker_close(worker);
    expect_the_rest_to_run_once(bridge_start(queue, "--max-attempts", "1"), queue);
}

QueueTest(rushes, the_second_consumer_leaves_when_the_rush_is_over)
{
    const char *queue = queue_new("jobs");
    struct process *bridge = bridge_start(queue, "--max-attempts", "1");
    struct worker *worker = rush_until(bridge, queue, "on a second channel");

    wait_for_number(queue_consumers(queue), 1);
    worker_close(worker);
    queue_publish_many(queue, "job", JOBS_AFTER);
    expect_the_rest_to_run_once(bridge, queue);
}

QueueTest(rushes, a_lost_link_costs_the_jobs_of_both_channels_no_try)
{
    const char *queue = queue_new("jobs");
    struct relay *relay = relay_new();
    struct process *bridge = bridge_start(queue, "--max-attempts", "1");
    struct worker *worker = fill_both_channels(bridge, queue);

    relay_cut(relay);
    process_wait_log(bridge, "lost the connection");
    worker_close(worker);
    actor_start(queue, 5);
    tally_expect(tally_new(JOBS_AFTER), JOBS_AFTER);
    bridge_stop(bridge);
    expect_number(queue_depth(queue_dead(queue)), 0);
}

SystemTest(rushes, a_user_with_no_channel_to_spare_is_served_on_one)
{
    const char *queue = queue_new("jobs");
    const char *url = broker_add_user(broker_shared(), ".*", ".*", ".*");
    const char *name = url + strlen("amqp://");
    const char *user = text_format("%.*s", (int)strcspn(name, ":"), name);
    struct process *bridge = bridge_start(queue, "--max-attempts", "1", "--url", url);

    broker_ctl(broker_shared(), "set_user_limits", user, "{\"max-channels\": 4}");
    worker_close(rush_until(bridge, queue, "one will have to do"));
    broker_ctl(broker_shared(), "clear_user_limits", user, "all");
    queue_publish_many(queue, "job", JOBS_AFTER);
    actor_start(queue, CREDIT);
    tally_expect(tally_new(JOBS_AFTER), JOBS_AFTER);
    bridge_stop(bridge);
    expect_number(queue_depth(queue_dead(queue)), 0);
}
