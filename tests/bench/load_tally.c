/* Checking that each job came as often as it should, and timing them. */
#include "load.h"

#include "base/memory.h"

#include <stdio.h>

enum {
    CAP = 3
};

static struct {
    long jobs;
    long finished;
    long surplus_tries;
    uint8_t *tries;
    int64_t *seen_ns;
    int64_t *delays_ns; /* from sending, or for a job that failed once from that failure */
    int64_t first_ns;
    int64_t last_ns;
} tally;

void tally_start(void)
{
    tally.jobs = load_number("jobs", 1);
    tally.tries = memory_new((size_t)tally.jobs);
    tally.seen_ns = memory_new((size_t)tally.jobs * sizeof *tally.seen_ns);
    tally.delays_ns = memory_new((size_t)tally.jobs * sizeof *tally.delays_ns);
}

enum job_kind tally_take(struct bytes payload)
{
    struct stamp stamp;

    if (payload.size < sizeof stamp)
        load_fail("a payload is too short");
    memcpy(&stamp, payload.data, sizeof stamp);
    if (stamp.number >= tally.jobs)
        load_fail("a job is not one of this run");

    int needed = stamp.kind == JOB_ALWAYS_FAILS ? CAP : stamp.kind == JOB_FAILS_ONCE ? 2 : 1;
    int tries = ++tally.tries[stamp.number];

    tally.last_ns = load_now_ns();
    tally.first_ns = tally.first_ns ? tally.first_ns : tally.last_ns;
    tally.surplus_tries += tries > needed;
    if (tries == needed)
        tally.delays_ns[tally.finished++] =
            tally.last_ns - (tries == 2 ? tally.seen_ns[stamp.number] : stamp.sent_ns);
    tally.seen_ns[stamp.number] = tally.last_ns;
    return stamp.kind == JOB_FAILS_ONCE && tries > 1 ? JOB_WORKS : stamp.kind;
}

bool tally_is_complete(void)
{
    return tally.finished == tally.jobs;
}

static int compare(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static double delay_ms_at(long percent)
{
    long index = (tally.jobs - 1) * percent / 100;

    return (double)tally.delays_ns[index] / 1e6;
}

void tally_print(void)
{
    qsort(tally.delays_ns, (size_t)tally.jobs, sizeof *tally.delays_ns, compare);
    printf("{\"seconds\": %f, \"surplus_tries\": %ld, \"min_ms\": %f, \"median_ms\": %f, \"p99_ms\": %f}\n",
           (double)(tally.last_ns - tally.first_ns) / 1e9, tally.surplus_tries, delay_ms_at(0),
           delay_ms_at(50), delay_ms_at(99));
    fflush(stdout);
}
