/* The course of a move: the confirmation, the canaries, and as many rounds as it takes. */
#include "dead/move.h"

#include "dead/canary.h"

#include <inttypes.h>

enum {
    IDLE_ROUNDS_MAX = 3
};

static int check_returns(struct move *move)
{
    if (round_survey(move) == ROUND_FAILED)
        return -1;
    /* Innocent arrivals make the next survey wait for more of them. */
    move->suspicion = 2 * move->suspicion + 1;
    if (!round_is_too_many(move, move->totals->came_back))
        return 0;
    return error_set(move->err,
                     "stopped, because %" PRIu64 " of the %" PRIu64
                     " jobs sent have died again; fix the cause, or add --keep-going",
                     move->totals->came_back, move->totals->moved);
}

static int move_up_to(struct move *move, uint64_t quota)
{
    for (int idle_rounds = 0; idle_rounds < IDLE_ROUNDS_MAX;) {
        uint64_t before = move->totals->moved - move->copied + move->totals->stuck;
        uint64_t moved_before = move->totals->moved;
        enum round_end end = round_move(move, quota);

        if (end == ROUND_FAILED || (end == ROUND_SUSPICIOUS && check_returns(move) < 0))
            return -1;
        if (end == ROUND_DONE)
            return 0;

        bool has_advanced = move->totals->moved > moved_before ||
                            move->totals->moved - move->copied + move->totals->stuck > before;
        idle_rounds = has_advanced || end == ROUND_SUSPICIOUS ? 0 : idle_rounds + 1;
    }
    return error_prefix(move->err, "the broker keeps taking the letters back");
}

static uint64_t quota_of(const struct move_order *order)
{
    return order->limit ? order->limit : UINT64_MAX;
}

static void reconcile(struct move_totals *totals)
{
    totals->unfinished = totals->total - totals->moved - totals->stuck - totals->passed_over;
}

static int rehearse(struct move *move, struct move_totals *forecast)
{
    enum round_end end = ROUND_LAPSED;

    for (int i = 0; i < IDLE_ROUNDS_MAX && end == ROUND_LAPSED; i++)
        end = round_survey(move);

    int status = end == ROUND_DONE ? 0 : -1;
    *forecast = *move->totals;
    if (status == 0)
        forecast->moved = move->waiting < quota_of(move->order) ? move->waiting : quota_of(move->order);
    reconcile(forecast);
    return status;
}

static int carry_out(struct move *move)
{
    const struct move_order *order = move->order;
    const struct move_totals *totals = move->totals;
    uint64_t quota = quota_of(order);

    if (!order->is_purge && !(move->courier = courier_new(move->scope->access, move->err)))
        return -1;
    if (order->canary && (move_up_to(move, order->canary < quota ? order->canary : quota) < 0 ||
                          (totals->moved && canary_watch(move) < 0)))
        return -1;
    if ((move->round_count == 0 || (totals->moved < quota && move->unseen + move->waiting)) &&
        move_up_to(move, quota) < 0)
        return -1;
    if (totals->stuck)
        return error_set(move->err, "%" PRIu64 " could not be sent, and stay where they were", totals->stuck);
    if (totals->moved < quota && move->unseen + move->waiting)
        return error_set(move->err, "%" PRIu64 " were not found again; did somebody else move them?",
                         move->unseen + move->waiting);
    return 0;
}

static int conduct(struct move *move)
{
    const struct move_order *order = move->order;
    struct move_totals forecast;

    if (order->is_dry)
        return rehearse(move, move->totals);
    /* A slow move takes many rounds, so it learns its letters first; a fast one knows them by their place. */
    if (!order->confirm && !order->canary && order->rate == 0)
        return carry_out(move);
    if (rehearse(move, &forecast) < 0)
        return -1;
    if (forecast.moved == 0)
        return 0;
    if (order->confirm && !order->confirm(&forecast, order->context))
        return error_set(move->err, "not confirmed");
    return carry_out(move);
}

int move_run(const struct scope *scope, const struct move_order *order, struct move_totals *totals,
             struct error *err)
{
    struct move move = { scope, order, totals, err, .destinations = { scope, .to = order->to } };

    *totals = (struct move_totals){ 0 };

    int status = conduct(&move);
    totals->doubtful += move.copied;
    totals->is_unserved = move.destinations.is_unserved;
    reconcile(totals);
    courier_free(move.courier);
    destinations_fini(&move.destinations);
    roster_fini(&move.letters);
    roster_fini(&move.sent_jobs);
    return status;
}

json_t *move_totals_json(const struct move_totals *totals)
{
    return json_pack("{sI sI sI sI sI sI sI}", "total", (json_int_t)totals->total, "moved",
                     (json_int_t)totals->moved, "stuck", (json_int_t)totals->stuck, "passed_over",
                     (json_int_t)totals->passed_over, "unfinished", (json_int_t)totals->unfinished,
                     "doubtful", (json_int_t)totals->doubtful, "came_back", (json_int_t)totals->came_back);
}
