/* The counting thread. */
#include "amqp/census.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/mailbox.h"
#include "base/memory.h"
#include "base/thread.h"

#include <poll.h>
#include <stdatomic.h>

enum {
    LINGER_MS = 90000, /* the connection outlasts the gap between two scrapes */
    GOODBYE_MS = 300,
};

struct census {
    const struct access *access;
    pthread_t thread;
    struct mailbox requests;
    struct mailbox results;
    struct list_node stop_request;
    atomic_bool is_stopping;
    _Atomic int64_t heard_ms;

    /* The thread's own. */
    struct link *link;
    struct link_dial dial;
    int64_t used_ms;
};

static void hang_up(struct census *census)
{
    link_free(census->link);
    census->link = NULL;
}

/* Adds a queue's depth to the sum, and returns false if it is known not to exist. */
static bool look(struct census *census, const char *name, int64_t *sum, uint32_t *consumers)
{
    struct error err;
    uint32_t ready = 0;
    bool may_ask = census->link && !census->link->is_broken && !census->is_stopping;
    int status = may_ask ? topology_inspect(census->link, name, &ready, consumers, &err) : -1;
    bool is_missing = status == AMQP_NOT_FOUND && topology_says_missing(err.text);

    if (status >= 0)
        census->heard_ms = clock_now_ms();
    *sum = *sum < 0 || (status != 0 && !is_missing) ? -1 : *sum + ready;
    return !is_missing;
}

static void count(struct census *census, struct headcount *headcount)
{
    look(census, headcount->queue.text, &headcount->source, &headcount->source_consumers);
    for (enum place place = 0; place < PLACE_COUNT; place++) {
        int64_t *sum = place == PLACE_DEAD   ? &headcount->dead
                       : place >= PLACE_WAIT ? &headcount->waiting
                                             : &headcount->due;

        if (headcount->places & 1U << place &&
            !look(census, topology_name(headcount->queue.text, place).text, sum,
                  place == PLACE_DEAD ? &headcount->dead_consumers : NULL))
            headcount->places &= ~(1U << place);
    }
}

static void count_all(struct census *census, struct list *headcounts)
{
    struct error err;

    if (!census->link && !(census->link = link_new(census->access, &census->dial, &err)))
        log_warning(NULL, "cannot count the queues: %s", err.text);
    LIST_EACH (headcount, headcounts, struct headcount, node)
        count(census, headcount);
    census->used_ms = clock_now_ms();
}

static void tend_link(struct census *census)
{
    struct error err;
    amqp_frame_t frame;

    while (!census->link->is_broken && link_read(census->link, 0, &frame, &err) > 0)
        link_release(census->link, &frame);
    if (census->link->is_broken || clock_now_ms() - census->used_ms > LINGER_MS)
        hang_up(census);
}

static void *run(void *context)
{
    struct census *census = context;
    struct pollfd watched = { census->requests.fd, POLLIN, 0 };

    for (bool goes_on = true; goes_on;) {
        struct list headcounts = { 0 };

        poll(&watched, 1, census->link ? (int)(census->access->heartbeat_ms / 2) : -1);
        if (census->link)
            tend_link(census);
        mailbox_collect(&census->requests, &headcounts);
        goes_on = headcounts.last != &census->stop_request;
        if (!goes_on)
            list_remove(&census->stop_request);
        else if (headcounts.count)
            count_all(census, &headcounts);
        mailbox_post(&census->results, &headcounts);
    }
    hang_up(census);
    return NULL;
}

struct census *census_new(const struct access *access)
{
    struct census *census = memory_new(sizeof *census);

    census->access = access;
    census->dial = (struct link_dial){ .use = LINK_CONSUMES, .name = "nixie census" };
    mailbox_init(&census->requests);
    mailbox_init(&census->results);
    census->thread = thread_start(run, census);
    return census;
}

bool census_free(struct census *census)
{
    struct list left = { 0 };

    census->is_stopping = true;
    mailbox_post_one(&census->requests, &census->stop_request);
    if (!thread_join(census->thread, GOODBYE_MS))
        return false;
    census_collect(census, &left);
    while (left.count)
        free(LIST_POP(&left, struct headcount, node));
    mailbox_fini(&census->requests);
    mailbox_fini(&census->results);
    free(census);
    return true;
}

void census_start(struct census *census, struct list *headcounts)
{
    mailbox_post(&census->requests, headcounts);
}

int64_t census_silence_ms(const struct census *census)
{
    return clock_now_ms() - census->heard_ms;
}

int census_fd(const struct census *census)
{
    return census->results.fd;
}

void census_collect(struct census *census, struct list *headcounts)
{
    mailbox_collect(&census->results, headcounts);
}
