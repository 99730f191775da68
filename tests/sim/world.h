/* What the parts of the simulator share. All of it lives until the run ends, so no pointer dangles. */
#pragma once

#include "base/memory.h"
#include "base/number.h"
#include "sim/sim.h"

#define WALL_START_MS 1700000000000

/* What is true of a job at one point of its way, to hold against what the core says. */
struct truth {
    uint32_t attempts;
    int64_t not_before_ms;
    bool is_rejected;
};

/* One copy of a job in the broker. */
struct stored {
    struct list_node place;
    struct sim_job *job;
    const struct cargo *original; /* of which it is a copy */
    struct counts counts;
    struct truth truth;
    int64_t expires_ms;
    uint32_t most_attempts; /* that any bridge has counted for it */
    bool redelivered;
    bool came_home;
    bool was_rejected; /* at any bridge */
    struct memo {
        const struct post *post; /* which held it when its lane was lost */
        int64_t lost_ms;
        struct truth truth;
    } memos[SIM_HOSTS_MAX];
};

struct cargo {
    struct list_node unacknowledged;
    struct list_node on_the_way;
    struct channel *channel;
    struct stored *stored;
    struct handout *handout; /* that the core is waiting for */
    uint64_t tag;
    unsigned consumer;
    struct truth truth;
    bool count_is_known; /* else truth.attempts is only the least it can be */
    bool redelivered;
    bool is_unexplained;
    bool has_arrived;
    bool is_safe; /* done, copied or dropped */
    bool is_released;
};

/* One opening of a lane. */
struct channel {
    struct post *post;
    enum lane_kind lane;
    struct list unacknowledged;
    struct list on_the_way;
    uint64_t last_tag;
    unsigned consumer; /* each new prefetch takes a new one */
    uint32_t room;     /* in its prefetch */
    bool is_fetching;
    bool is_cancelled;
    bool is_cut; /* the broker has closed it, whether or not the bridge knows */
};

/* One queue at one run of a bridge. */
struct post {
    struct host *host;
    int index;
    struct queue *queue; /* NULL once it is removed */
    struct channel *channels[LANE_COUNT];
    bool is_paused;
    int64_t grace_end_ms; /* TIMERS_NEVER unless it is stopping */
};

/* One connection of a worker. */
struct session {
    struct staff *staff;
    struct worker *worker; /* NULL once the bridge knows that it is gone */
    struct list unanswered;
    struct list inbox;
    const struct post *ready_at[SIM_QUEUES_MAX];
    uint32_t credit;
    size_t busy;
    uint64_t first_unsent;
    int64_t frozen_until_ms;
    int64_t done_ms;
    bool has_long_work;
    bool is_leaving;
    bool is_dead;
};

struct handout {
    struct list_node unanswered;
    struct list_node in_inbox;
    struct session *session;
    struct cargo *cargo;
    uint64_t id;
    int64_t timeout_ms;
    int64_t deadline_ms;
    int64_t end_ms;
    int64_t outage_stamp;
    char deed;
    bool had_company;
    bool runs_alone;
    bool is_answered;
    enum verb verdict;
};

typedef void happening(struct sim *sim, void *subject);

/* Happenings of one millisecond keep their order. */
void world_after(struct sim *sim, int64_t delay_ms, happening *happen, void *subject);
void world_set_timer(struct sim *sim, struct timer *timer, int64_t at_ms);
int64_t world_latency_ms(struct sim *sim);

/* Zeroed. */
void *world_allocate(struct sim *sim, size_t size);

#define TRACE(sim, ...) ((sim)->keeps_trace || (sim)->prints_trace ? world_trace(sim, __VA_ARGS__) : (void)0)
#define DEMAND(sim, holds, ...) ((holds) ? (void)0 : world_fail(sim, __VA_ARGS__))
__attribute__((format(printf, 2, 3))) void world_trace(struct sim *sim, const char *format, ...);
__attribute__((format(printf, 2, 3))) void world_fail(struct sim *sim, const char *format, ...);

const char *broker_lane_name(enum lane_kind lane);
void broker_deliver(struct sim *sim);
void broker_flush(struct channel *channel);
void broker_fetch(struct channel *channel);
void broker_acknowledge(struct channel *channel, uint64_t tag, bool multiple);
void broker_copy(struct cargo *cargo, const struct action *action);
void broker_cut(struct channel *channel);

void host_step(struct host *host, struct bridge_event event);
void host_take_delivery(struct cargo *cargo);
void host_lose_channel(struct channel *channel, enum event_kind how);
void host_finish_stopping(struct host *host);
void host_crash_and_restart(struct host *host);

void staff_greet_all(struct host *host);
void staff_disconnect_all(struct host *host);
void staff_take_job(struct handout *handout);

void judge_delivery(struct cargo *cargo);
struct handout *judge_send(struct cargo *cargo, const struct action *action);
void judge_copy(struct cargo *cargo, const struct action *action);
void judge_report(struct post *post, const struct action *action);
void judge_release(struct cargo *cargo);

/* Before and after the core hears it. */
void judge_verdict(struct handout *handout, enum verb verb);
void judge_verdict_taken(const struct handout *handout);

void judge_end(struct sim *sim);

static inline struct sim *world_of(const struct channel *channel)
{
    return channel->post->host->sim;
}

static inline struct sim_queue *world_queue(const struct channel *channel)
{
    return &world_of(channel)->queues[channel->post->index];
}

static inline const char *world_name(const struct cargo *cargo)
{
    return cargo->stored->job->name;
}
