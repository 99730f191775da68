/* Describing the queues and the workers. */
#include "daemon/status.h"

#include "base/clock.h"
#include "base/number.h"
#include "core/view.h"
#include "daemon/crew.h"
#include "dead/shown.h"

#include <unistd.h>

enum {
    JOBS_LISTED_MAX = 10 /* of each worker */
};

static json_t *text_json(struct bytes text)
{
    return shown_text(text, sizeof(struct error));
}

static json_t *count_json(int64_t count)
{
    return count < 0 ? json_null() : json_integer(count);
}

struct status_counts status_counts(const struct feed *feed)
{
    const struct depths *depths = &feed->depths;
    struct queue_view view = view_queue(feed->queue);
    int64_t held = (int64_t)(view.resting + view.copying + view.unstored);

    return (struct status_counts){
        .ready = depths->ready < 0 ? -1 : depths->ready + (int64_t)view.ready,
        .running = (int64_t)view.running,
        .waiting = depths->waiting < 0 ? -1 : depths->waiting + held,
        .dead = depths->dead,
    };
}

static json_t *totals_json(const struct figures *figures)
{
    return json_pack("{sI sI sI sI}", "done", (json_int_t)figures->tries[ENDING_DONE], "retries",
                     (json_int_t)figures->retries, "dead_lettered",
                     (json_int_t)figures_total(figures->dead_lettered), "dropped",
                     (json_int_t)figures->dropped);
}

static json_t *queue_json(struct feed *feed)
{
    const char *reason = state_review(feed);
    struct queue_view view = view_queue(feed->queue);
    struct status_counts counts = status_counts(feed);
    json_t *queue = json_pack("{ss ss}", "name", feed->name, "state", state_names[feed->state.kind]);

    json_object_set_new(queue, "reason", text_json(bytes_of(reason)));
    json_object_set_new(queue, "since", shown_time(feed->state.since_wall_ms));
    json_object_set_new(queue, "for_ms",
                        json_integer(number_max(0, clock_wall_ms() - feed->state.since_wall_ms)));
    json_object_set_new(queue, "paused", json_boolean(view.is_paused));
    json_object_set_new(queue, "ready", count_json(counts.ready));
    json_object_set_new(queue, "running", count_json(counts.running));
    json_object_set_new(queue, "waiting", count_json(counts.waiting));
    json_object_set_new(queue, "dead", count_json(counts.dead));
    json_object_set_new(queue, "dead_is_being_read", json_boolean(feed->depths.dead_is_being_read));
    json_object_set_new(queue, "workers", json_integer((json_int_t)view.workers));
    json_object_set_new(queue, "free_credit", json_integer((json_int_t)view.free_credit));
    json_object_set_new(queue, "max_attempts", json_integer(feed->settings->policy.max_attempts));
    json_object_set_new(queue, "totals", totals_json(&feed->figures));
    json_object_set_new(queue, "last_success_at", shown_time(feed->figures.last_success_wall_ms));
    json_object_set_new(queue, "last_dead_letter_at", shown_time(feed->figures.last_dead_letter_wall_ms));
    return queue;
}

static void add_queue_name(void *feed, void *names)
{
    json_array_append_new(names, json_string(((struct feed *)feed)->name));
}

static void add_job(void *owner, void *cargo, uint32_t attempt, int64_t started_ms, void *jobs)
{
    const struct feed *feed = owner;

    if (json_array_size(jobs) == JOBS_LISTED_MAX)
        return;

    const amqp_basic_properties_t *properties = &wiring_open(feed->daemon, cargo)->properties;
    json_t *id = properties->_flags & AMQP_BASIC_MESSAGE_ID_FLAG
                     ? text_json(from_amqp(properties->message_id))
                     : json_null();
    json_array_append_new(jobs, json_pack("{ss so sI sI}", "queue", feed->name, "message_id", id, "attempt",
                                          (json_int_t)attempt, "held_ms",
                                          (json_int_t)(clock_now_ms() - started_ms)));
}

static json_t *worker_json(const struct worker *worker)
{
    struct worker_view view = view_worker(worker);
    const char *state = view.is_silent ? "silent" : view.is_leaving ? "leaving" : view.held ? "busy" : "idle";
    json_t *queues = json_array();
    json_t *jobs = json_array();

    view_worker_queues(worker, add_queue_name, queues);
    view_worker_jobs(worker, add_job, jobs);
    return json_pack("{so ss so sI sI so}", "name", text_json(bytes_of(view.name)), "state", state, "queues",
                     queues, "credit", (json_int_t)view.credit, "held", (json_int_t)view.held, "jobs", jobs);
}

static json_t *broker_json(const struct daemon *daemon)
{
    bool is_connected = intake_is_connected(daemon->intake);

    return json_pack("{sb so so sI}", "connected", is_connected, "address",
                     is_connected ? text_json(bytes_of(daemon->broker_address)) : json_null(), "reason",
                     text_json(bytes_of(is_connected ? "" : daemon->broker_fault.text)), "reconnects",
                     (json_int_t)daemon->reconnects);
}

json_t *status_json(struct daemon *daemon)
{
    json_t *queues = json_array();
    json_t *workers = json_array();

    LIST_EACH (feed, &daemon->feeds, struct feed, node)
        json_array_append_new(queues, queue_json(feed));
    LIST_EACH (hand, &daemon->hands, struct hand, node)
        json_array_append_new(workers, worker_json(hand->worker));
    return json_pack("{ss si so sI so so so so so}", "version", PACKAGE_VERSION, "pid", (int)getpid(),
                     "started_at", shown_time(daemon->started_wall_ms), "up_ms",
                     (json_int_t)number_max(0, clock_wall_ms() - daemon->started_wall_ms), "now",
                     shown_time(clock_wall_ms()), "reload_error",
                     daemon->reload_fault.text[0] ? text_json(bytes_of(daemon->reload_fault.text))
                                                  : json_null(),
                     "broker", broker_json(daemon), "queues", queues, "workers", workers);
}
