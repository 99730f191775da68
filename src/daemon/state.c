/* Judging a queue's state. Of several that hold, the one that must be cured first is shown. */
#include "daemon/state.h"

#include "base/clock.h"
#include "base/log.h"
#include "core/view.h"
#include "daemon/feed.h"

#include <stdio.h>

enum {
    STANDBY_AFTER_MS = 1000
};

const char *const state_names[STATE_COUNT] = {
    "running", "no workers", "paused", "outage", "blocked", "missing", "standby", "stopping",
};

struct judgement {
    enum state_kind kind;
    const char *reason;
};

/* What keeps the bridge from reading or writing, or NULL. */
static const char *obstacle_of(const struct feed *feed, const struct queue_view *view)
{
    const struct daemon *daemon = feed->daemon;

    if (!intake_is_connected(daemon->intake))
        return daemon->broker_fault.text;
    if (feed->trouble != TROUBLE_NONE)
        return feed->trouble_text.text;
    if (!feed->is_serving)
        return "the queue is being opened";
    if (publisher_is_blocked(daemon->publisher))
        return "a resource alarm of the broker blocks publishing, so retries and dead letters are held";
    return view->unstored ? feed->state.copy_fault.text : NULL;
}

static struct judgement judge(const struct feed *feed)
{
    struct queue_view view = view_queue(feed->queue);
    const char *obstacle = obstacle_of(feed, &view);

    if (feed->is_stopping)
        return (struct judgement){ STATE_STOPPING, "running jobs may finish, and the rest go back" };
    if (obstacle) {
        bool is_missing = feed->trouble == TROUBLE_MISSING && intake_is_connected(feed->daemon->intake);
        return (struct judgement){ is_missing ? STATE_MISSING : STATE_BLOCKED, obstacle };
    }
    if (view.is_paused)
        return (struct judgement){ STATE_PAUSED, feed->state.pause_reason };
    if (feed->state.is_passed_over)
        return (struct judgement){ STATE_STANDBY, "jobs are ready, but the broker gives them to another "
                                                  "consumer, as on a single-active-consumer queue" };
    if (view.workers == 0)
        return (struct judgement){ STATE_NO_WORKERS, "no worker is ready for this queue" };
    if (view.breaker_is_open)
        return (struct judgement){ STATE_OUTAGE, "the breaker is open; single probes spend no tries" };
    if (view.is_in_outage)
        return (struct judgement){ STATE_OUTAGE, "a worker said unavailable; single probes spend no tries" };
    return (struct judgement){ STATE_RUNNING, "" };
}

const char *state_review(struct feed *feed)
{
    struct judgement judgement = judge(feed);

    if (judgement.kind != feed->state.kind || !feed->state.since_wall_ms)
        feed->state.since_wall_ms = clock_wall_ms();
    feed->state.kind = judgement.kind;
    return judgement.reason;
}

/* AMQP does not tell a consumer that it is not the active one. But the broker leaves no job ready while an
 * active consumer has room for it. */
void state_take_count(struct feed *feed, int64_t ready, uint32_t consumers)
{
    struct queue_view view = view_queue(feed->queue);
    size_t held = view.ready + view.running + view.resting + view.copying + view.unstored;

    /* A quorum queue counts only its active consumer, so there it takes a backlog to tell. */
    if (ready == 0 && consumers < 2)
        feed->state.is_passed_over = false;
    else if (ready > 0 && consumers > 0 && held < view.window && feed->is_serving &&
             bridge_wants_deliveries(feed->daemon->bridge) &&
             clock_now_ms() - feed->state.delivered_ms >= STANDBY_AFTER_MS)
        feed->state.is_passed_over = true;
}

int state_set_paused(struct daemon *daemon, const char *queue, bool is_paused, const char *who,
                     struct error *err)
{
    struct feed *feed = feed_require(daemon, queue, err);

    if (!feed)
        return -1;
    if (view_queue(feed->queue).is_paused == is_paused)
        return 0;
    log_info(feed->name, "%s by %s", is_paused ? "paused" : "resumed", who);
    snprintf(feed->state.pause_reason, sizeof feed->state.pause_reason, "paused by %s", who);
    wiring_read_clocks(daemon);
    wiring_step(daemon,
                (struct bridge_event){ is_paused ? EVENT_PAUSE : EVENT_RESUME, .queue = feed->queue });
    state_review(feed);
    return 0;
}
