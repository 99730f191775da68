/* One reading of the queue by a move. Most moves need one; a confirmation, a canary, a count of returning
 * jobs and the broker's consumer timeout each call for another. */
#pragma once

#include "amqp/courier.h"
#include "dead/destinations.h"
#include "dead/move.h"
#include "dead/roster.h"

/* What lasts from round to round. */
struct move {
    const struct scope *scope;
    const struct move_order *order;
    struct move_totals *totals;
    struct error *err;
    struct courier *courier; /* while a redrive sends */
    struct destinations destinations;
    struct roster letters;
    struct roster sent_jobs;
    int64_t started_wall_ms;
    uint32_t round_count;

    /* Each letter of the start is one of these, or moved and removed, stuck, or passed over. */
    uint64_t unseen;
    uint64_t waiting;
    uint64_t copied;

    uint64_t depth;     /* of the queue after the last round, but for later arrivals */
    uint64_t suspicion; /* the fewest arrivals that are worth a count of returning jobs */
};

enum round_end {
    ROUND_FAILED = -1,
    ROUND_DONE,      /* the quota is met, or there is no more to do */
    ROUND_LAPSED,    /* the broker took the letters back */
    ROUND_SUSPICIOUS /* letters are arriving, and may be the jobs that were sent */
};

/* Moves letters until quota have been moved in all. */
enum round_end round_move(struct move *move, uint64_t quota);

/* Moves nothing: sees every letter, and counts the jobs that came back. */
enum round_end round_survey(struct move *move);

/* Whether so many returning jobs call for a stop. */
bool round_is_too_many(const struct move *move, uint64_t came_back);
