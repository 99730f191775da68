/* The log lines about jobs, and their counts. */
#include "daemon/report.h"

#include "amqp/topology.h"
#include "base/log.h"
#include "daemon/herald.h"

#include <stdio.h>

struct job_name {
    char text[UINT8_MAX + 16];
};

static struct job_name name_of(const struct feed *feed, const struct message *message)
{
    const amqp_basic_properties_t *properties = &wiring_open(feed->daemon, message)->properties;
    struct job_name name = { "a job" };

    if (properties->_flags & AMQP_BASIC_MESSAGE_ID_FLAG)
        snprintf(name.text, sizeof name.text, "job \"%.*s\"", BYTES_PRINT(from_amqp(properties->message_id)));
    return name;
}

static void report_job(const struct feed *feed, const struct action *action)
{
    const char *queue = feed->name;
    const char *reason = record_reason_name(action->reason);
    struct job_name job = name_of(feed, action->cargo);

    if (action->report == REPORT_CHARGED)
        log_info(queue, "%s spent try %u of %lld: %s", job.text, action->count,
                 (long long)feed->settings->policy.max_attempts, reason);
    else if (action->report == REPORT_SUSPECT)
        log_info(queue, "%s ended in company (%s); it spends no try, and runs alone from now on", job.text,
                 reason);
    else if (action->report == REPORT_WORKER_HUNG)
        log_warning(queue, "%s got no answer from a worker that was already hung; it spends no try",
                    job.text);
    else if (action->report == REPORT_SOLO)
        log_warning(queue,
                    "%s has been redelivered %d times and may be what stops the bridge; it goes to solo",
                    job.text, BRIDGE_REDELIVERIES_MAX);
    else
        log_warning(queue, "dropped %s after try %u, as drop-spent asks", job.text, action->count);
}

void report_action(struct feed *feed, const struct action *action)
{
    figures_count_report(&feed->figures, action, feed->settings->policy.max_attempts, feed->daemon->wall_ms);
    switch (action->report) {
    case REPORT_DONE:
    case REPORT_UNAVAILABLE:
        break;
    case REPORT_CHARGED:
    case REPORT_SUSPECT:
    case REPORT_WORKER_HUNG:
    case REPORT_SOLO:
    case REPORT_DROPPED:
        report_job(feed, action);
        break;
    case REPORT_OUTAGE:
        log_warning(feed->name, "a worker reports an outage; slowing to single probes, which spend no tries");
        break;
    case REPORT_BREAKER_OPEN:
        log_warning(feed->name,
                    "the breaker is open: %lld jobs failed in a row; slowing to single probes, which spend "
                    "no tries",
                    (long long)feed->settings->policy.breaker_failures);
        break;
    case REPORT_BREAKER_GAVE_UP:
        log_warning(feed->name,
                    "the breaker has reached its limit with no success; failures spend tries again");
        break;
    case REPORT_RECOVERED:
        log_info(feed->name, "a job succeeded, so the outage is over");
        break;
    }
}

static void report_dead_letter(const struct feed *feed, const struct errand *errand)
{
    const struct spent_try *last = record_last_try(&errand->record);

    if (errand->detour)
        log_error(feed->name,
                  "the dead-letter exchange \"%s\" did not take a letter (%s); keeping the letter in %s",
                  errand->route->dead_exchange, errand->detour, topology_name(feed->name, PLACE_DEAD).text);
    log_warning(feed->name, "%s is dead after try %u (%s); its letter is %s",
                name_of(feed, errand->message).text, errand->record.counts.attempts,
                last ? record_reason_name(last->reason) : "the cap was lowered", errand->letter_id.text);
}

static void count_dead_letter(struct feed *feed, const struct errand *errand)
{
    struct daemon *daemon = feed->daemon;
    const struct spent_try *last = record_last_try(&errand->record);
    const struct facts *stored = &wiring_open(daemon, errand->message)->facts;
    enum reason reason = last ? last->reason : REASON_FAILED;

    /* A job can come from due with its last try already spent. */
    for (enum reason each = 0; each < REASON_COUNT && !last; each++)
        if (bytes_are(stored->reason, record_reason_name(each)))
            reason = each;
    feed->figures.dead_lettered[reason]++;
    feed->figures.last_dead_letter_wall_ms = daemon->wall_ms;
    if (daemon->settings->on_dead_letters)
        herald_note(daemon->herald, feed->name, reason, errand->letter_id.text,
                    last ? bytes_of(last->error) : stored->error);
}

static void count_copy(struct feed *feed, const struct errand *errand)
{
    if (errand->status) {
        feed->figures.failed_copies++;
        error_set(&feed->state.copy_fault, "cannot store retries or dead letters (%s)", errand->cause);
    } else if (errand->destination == TO_WAIT) {
        feed->depths.places |= 1U << topology_wait_place(errand->wait_ms);
    } else if (errand->destination == TO_DEAD) {
        count_dead_letter(feed, errand);
    }
}

void report_copy(struct feed *feed, const struct errand *errand)
{
    count_copy(feed, errand);
    if (errand->status && intake_is_connected(feed->daemon->intake))
        log_error(feed->name, "cannot store %s; holding it and trying again (%s)",
                  name_of(feed, errand->message).text, errand->cause);
    else if (errand->status == 0 && errand->destination == TO_DEAD)
        report_dead_letter(feed, errand);
    else if (errand->status == 0 && errand->destination == TO_OWN_DEAD)
        log_error(feed->name,
                  "a dead letter came home: the exchange \"%s\" routes back to the source; keeping the "
                  "letter in %s",
                  errand->route->dead_exchange, topology_name(feed->name, PLACE_DEAD).text);
}
