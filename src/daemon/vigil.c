/* A classic queue puts a requeued job back in its place and counts nothing, so its job is requeued now and
 * then. A quorum queue shows itself by counting the first of those. It cannot be auto-delete, so it can be
 * left. */
#include "daemon/vigil.h"

#include "amqp/table.h"
#include "base/number.h"
#include "core/view.h"
#include "daemon/feed.h"

enum {
    HOLD_TIMEOUTS = 4,
    HOLD_MAX_MS = 10 * 60 * 1000
};

static bool is_kept(const struct feed *feed)
{
    return feed->settings->policy.ordered && !feed->is_stopping && view_is_idle(feed->queue);
}

void vigil_take_delivery(struct feed *feed, const struct message *message)
{
    if (!message->redelivered || !feed->settings->policy.ordered)
        return;

    const amqp_table_t *headers = table_of_headers(&wiring_open(feed->daemon, message)->properties);
    feed->vigil.queue_counts_deliveries = false;
    for (int i = 0; i < headers->num_entries; i++)
        feed->vigil.queue_counts_deliveries |= letter_is_delivery_counter(from_amqp(headers->entries[i].key));
}

void vigil_take_timeout(struct feed *feed)
{
    feed->vigil.is_suspended = is_kept(feed);
}

static void requeue(struct feed *feed)
{
    struct bridge_event event = { EVENT_LANE_LOST, .queue = feed->queue, .lane = LANE_SOURCE };

    wiring_step(feed->daemon, event);
    event.kind = EVENT_LANE_OPEN;
    wiring_step(feed->daemon, event);
    tap_requeue_all(feed->lanes[LANE_SOURCE].tap);
}

void vigil_review(struct feed *feed)
{
    int64_t hold_ms = number_min(HOLD_TIMEOUTS * feed->settings->policy.timeout_ms, HOLD_MAX_MS);

    if (is_kept(feed)) {
        if (!feed->vigil.queue_counts_deliveries &&
            view_sole_job_held_ms(feed->queue, feed->daemon->now_ms) >= hold_ms)
            requeue(feed);
    } else if (feed->vigil.is_suspended) {
        feed->vigil.is_suspended = false;
        feed_mend(feed);
    }
}
