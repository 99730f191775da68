/* The simulator's clock, dice, memory and trace. */
#include "sim/world.h"

#include "support/dice.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    ORDER_BITS = 24, /* below the time in a timer's key */
    HAPPENINGS_MAX = 4000000,
    ARENA_BLOCK_SIZE = 16384,
    SETTLE_MAX_MS = 8 * 24 * HOUR,
};

struct appointment {
    struct timer timer;
    struct sim *sim;
    happening *happen;
    void *subject;
};

struct sim *sim_new(uint64_t seed)
{
    struct sim *sim = memory_new(sizeof *sim);

    sim->dice = seed;
    sim->consumer_timeout_ms = 30 * MINUTE;
    sim->memory_budget = 256 << 20;
    for (int i = 0; i < SIM_HOSTS_MAX; i++)
        sim->hosts[i].sim = sim;
    return sim;
}

struct error sim_free(struct sim *sim)
{
    for (int i = 0; i < SIM_HOSTS_MAX; i++)
        host_crash(&sim->hosts[i]);

    struct error fault = sim->fault;
    for (struct list_node *block; (block = list_pop(&sim->arena));)
        free(block);
    timers_fini(&sim->agenda);
    buffer_fini(&sim->trace);
    buffer_fini(&sim->answer);
    free(sim);
    return fault;
}

int sim_add_queue(struct sim *sim, struct policy policy)
{
    sim->queues[sim->queue_count].lowest_cap = policy.max_attempts;
    host_change_policy(sim, sim->queue_count, policy);
    return sim->queue_count++;
}

int64_t sim_roll(struct sim *sim, int64_t limit)
{
    return (int64_t)dice_below(&sim->dice, (uint64_t)limit);
}

int64_t world_latency_ms(struct sim *sim)
{
    return sim_roll(sim, sim->latency_ms + 1);
}

void *world_allocate(struct sim *sim, size_t size)
{
    size = (size + 7) / 8 * 8;
    if (size > sim->arena_left) {
        list_append(&sim->arena, memory_new(ARENA_BLOCK_SIZE));
        sim->arena_left = ARENA_BLOCK_SIZE - sizeof(struct list_node);
    }
    sim->arena_left -= size;
    return (char *)(sim->arena.last + 1) + sim->arena_left;
}

void world_set_timer(struct sim *sim, struct timer *timer, int64_t at_ms)
{
    timers_set(&sim->agenda, timer, number_max(at_ms, sim->now_ms) << ORDER_BITS | ++sim->happenings);
}

static void keep_appointment(struct timer *timer)
{
    struct appointment *appointment = OWNER_OF(timer, struct appointment, timer);

    appointment->happen(appointment->sim, appointment->subject);
}

void world_after(struct sim *sim, int64_t delay_ms, happening *happen, void *subject)
{
    struct appointment *appointment = world_allocate(sim, sizeof *appointment);

    *appointment = (struct appointment){ { .ring = keep_appointment }, sim, happen, subject };
    world_set_timer(sim, &appointment->timer, sim->now_ms + delay_ms);
}

/* False if nothing more happens by then. */
static bool advance(struct sim *sim, int64_t end_ms)
{
    for (int i = 0; i < SIM_HOSTS_MAX; i++)
        host_finish_stopping(&sim->hosts[i]);
    broker_deliver(sim);
    DEMAND(sim, sim->happenings < HAPPENINGS_MAX, "the run is busy without end");

    int64_t key = timers_next_ms(&sim->agenda);
    if (sim->fault.text[0] || key >> ORDER_BITS > end_ms)
        return false;
    sim->now_ms = key >> ORDER_BITS;
    timers_ring(&sim->agenda, key);
    return true;
}

void sim_run(struct sim *sim, int64_t duration_ms)
{
    int64_t end_ms = sim->now_ms + duration_ms;

    while (advance(sim, end_ms))
        continue;
    sim->now_ms = end_ms;
}

void sim_settle(struct sim *sim)
{
    int64_t end_ms = sim->now_ms + SETTLE_MAX_MS;

    while (sim->messages && advance(sim, end_ms))
        continue;
    judge_end(sim);
}

void world_trace(struct sim *sim, const char *format, ...)
{
    char text[200];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (sim->keeps_trace)
        buffer_add_format(&sim->trace, "%" PRId64 " %s\n", sim->now_ms, text);
    if (sim->prints_trace && !sim->fault.text[0])
        fprintf(stderr, "%10.3f %c %s\n", (double)sim->now_ms / SECOND,
                sim->acting ? (int)('A' + (sim->acting - sim->hosts)) : ' ', text);
}

void world_fail(struct sim *sim, const char *format, ...)
{
    va_list arguments;

    if (sim->fault.text[0])
        return;
    va_start(arguments, format);
    vsnprintf(sim->fault.text, sizeof sim->fault.text, format, arguments);
    va_end(arguments);
}
