/* Counting the core's reports. */
#include "daemon/figures.h"

const int64_t figures_time_bounds_ms[HISTOGRAM_BOUNDS_MAX] = {
    1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10000, 30000, 120000, 600000, INT64_MAX,
};
const int64_t figures_try_bounds[HISTOGRAM_BOUNDS_MAX] = { 1, 2, 3, 4, 5, 10, 25, 100, INT64_MAX };

const char *figures_ending_name(int ending)
{
    static const char *const names[] = { "done", "unavailable", "uncharged" };

    return ending < ENDING_DONE ? record_reason_name((enum reason)ending) : names[ending - ENDING_DONE];
}

static void observe(struct histogram *histogram, const int64_t *bounds, int64_t value)
{
    size_t bucket = 0;

    while (value > bounds[bucket])
        bucket++;
    histogram->counts[bucket]++;
    histogram->sum += (uint64_t)value;
}

static void count_timed(struct figures *figures, int ending, const struct action *action)
{
    figures->tries[ending]++;
    observe(&figures->time_ms, figures_time_bounds_ms, action->duration_ms);
}

void figures_count_report(struct figures *figures, const struct action *action, int64_t max_attempts,
                          int64_t wall_ms)
{
    if (action->report == REPORT_DONE) {
        count_timed(figures, ENDING_DONE, action);
        observe(&figures->tries_needed, figures_try_bounds, action->count);
        figures->last_success_wall_ms = wall_ms;
    } else if (action->report == REPORT_CHARGED) {
        count_timed(figures, (int)action->reason, action);
        figures->retries += action->reason != REASON_REJECTED && action->count < max_attempts;
    } else if (action->report == REPORT_UNAVAILABLE) {
        count_timed(figures, ENDING_UNAVAILABLE, action);
    } else if (action->report == REPORT_SUSPECT || action->report == REPORT_WORKER_HUNG) {
        figures->tries[ENDING_UNCHARGED]++;
    } else if (action->report == REPORT_DROPPED) {
        figures->dropped++;
    }
}

uint64_t figures_total(const uint64_t by_reason[static REASON_COUNT])
{
    uint64_t total = 0;

    for (int reason = 0; reason < REASON_COUNT; reason++)
        total += by_reason[reason];
    return total;
}
