/* Sharing one count among all who ask for it. */
#include "daemon/stock.h"

#include "amqp/census.h"
#include "base/clock.h"
#include "base/loop.h"
#include "base/memory.h"
#include "daemon/feed.h"

#include <stdio.h>

enum {
    PATIENCE_MS = 2000,
    FRESH_MS_A_QUEUE = 10, /* a count of many queues serves for longer, to spare the broker */
    SEARCH_MS = 3600000,
};

#define ALL_PLACES ((1U << PLACE_COUNT) - 1)
struct waiter {
    struct list_node node;
    void (*then)(void *argument);
    void *argument;
};

struct stock {
    struct daemon *daemon;
    struct census *census;
    struct event *results;
    struct event *patience;
    struct list waiters;
    bool is_counting;
    int64_t fresh_until_ms;
};

static void answer_waiters(struct stock *stock)
{
    event_del(stock->patience);
    for (struct waiter *waiter; (waiter = LIST_POP(&stock->waiters, struct waiter, node));) {
        waiter->then(waiter->argument);
        free(waiter);
    }
}

static void note(struct feed *feed, const struct headcount *headcount)
{
    struct depths *depths = &feed->depths;

    depths->ready = headcount->source < 0 || headcount->due < 0 ? -1 : headcount->source + headcount->due;
    depths->waiting = headcount->waiting;
    depths->dead = headcount->dead;
    depths->dead_is_being_read = headcount->dead_consumers > 0;
    if (headcount->waiting >= 0) {
        depths->places |= headcount->places;
        if (depths->next_search_ms <= clock_now_ms())
            depths->next_search_ms = clock_now_ms() + SEARCH_MS;
    }
    state_take_count(feed, headcount->source, headcount->source_consumers);
}

static void take_results(evutil_socket_t fd, short what, void *context)
{
    struct stock *stock = context;
    struct list headcounts = { 0 };

    (void)fd;
    (void)what;
    census_collect(stock->census, &headcounts);
    if (headcounts.count == 0)
        return;
    for (struct headcount *headcount; (headcount = LIST_POP(&headcounts, struct headcount, node));) {
        struct feed *feed = feed_find(stock->daemon, bytes_of(headcount->queue.text));
        if (feed)
            note(feed, headcount);
        free(headcount);
    }
    stock->is_counting = false;
    stock->fresh_until_ms = clock_now_ms() + FRESH_MS_A_QUEUE * (int64_t)stock->daemon->feeds.count;
    answer_waiters(stock);
}

static void forget(struct stock *stock)
{
    LIST_EACH (feed, &stock->daemon->feeds, struct feed, node)
        feed->depths.ready = feed->depths.waiting = feed->depths.dead = -1;
}

/* The last figures will do while a count of many queues goes on, but not when the broker is silent. */
static void lose_patience(evutil_socket_t fd, short what, void *context)
{
    struct stock *stock = context;

    (void)fd;
    (void)what;
    if (census_silence_ms(stock->census) >= PATIENCE_MS / 2)
        forget(stock);
    answer_waiters(stock);
}

struct stock *stock_new(struct daemon *daemon)
{
    struct stock *stock = memory_new(sizeof *stock);

    stock->daemon = daemon;
    stock->census = census_new(&daemon->settings->access);
    stock->results = memory_checked(
        event_new(daemon->base, census_fd(stock->census), EV_READ | EV_PERSIST, take_results, stock));
    stock->patience = memory_checked(evtimer_new(daemon->base, lose_patience, stock));
    event_add(stock->results, NULL);
    return stock;
}

bool stock_free(struct stock *stock)
{
    answer_waiters(stock);
    event_free(stock->results);
    event_free(stock->patience);

    bool has_ended = census_free(stock->census);
    free(stock);
    return has_ended;
}

static void start_counting(struct stock *stock)
{
    struct list headcounts = { 0 };

    LIST_EACH (feed, &stock->daemon->feeds, struct feed, node) {
        if (!feed->is_prepared)
            continue;

        struct headcount *headcount = memory_new(sizeof *headcount);
        snprintf(headcount->queue.text, sizeof headcount->queue.text, "%s", feed->name);
        headcount->places = feed->depths.next_search_ms <= clock_now_ms()
                                ? ALL_PLACES
                                : feed->depths.places | TOPOLOGY_STANDING_PLACES;
        list_append(&headcounts, &headcount->node);
    }
    stock->is_counting = headcounts.count > 0;
    census_start(stock->census, &headcounts);
}

void stock_count(struct stock *stock, void (*then)(void *argument), void *argument)
{
    struct waiter *waiter = memory_new(sizeof *waiter);
    bool is_connected = intake_is_connected(stock->daemon->intake);

    *waiter = (struct waiter){ .then = then, .argument = argument };
    list_append(&stock->waiters, &waiter->node);
    if (!is_connected)
        forget(stock);
    else if (!stock->is_counting && clock_now_ms() >= stock->fresh_until_ms)
        start_counting(stock);

    if (!is_connected || !stock->is_counting)
        answer_waiters(stock);
    else if (stock->waiters.count == 1)
        loop_start_timer(stock->patience, PATIENCE_MS);
}
