/* Taking each letter through copy, confirm and acknowledge. */
#include "dead/round.h"

#include "base/clock.h"
#include "base/number.h"
#include "dead/export.h"
#include "dead/shipment.h"
#include "dead/visit.h"

#include <errno.h>
#include <unistd.h>

enum {
    BATCH_SIZE = 2048,
    BATCH_SIZE_MIN = 16,
    STEP_SIZE = 256, /* letters between two polls */
    SAVE_STEP = 2048,
    ARRIVALS_STEP_MS = 500,
    CATCH_UP_MS = 10,
    RETURNS_MIN = 10,
    RETURNS_SHARE = 4, /* one in so many */
};

struct round {
    struct move *move;
    struct visit visit;
    bool is_survey;
    uint64_t quota;
    uint64_t in_flight; /* sent or written, and not yet known to be safe */
    uint64_t came_back;
    struct buffer unsynced; /* of struct purged */
    double next_send_ms;
    int64_t counted_ms;
    bool is_suspicious;
    bool has_failed;
};

struct purged {
    struct ticket ticket;
    uint64_t key;
};

bool round_is_too_many(const struct move *move, uint64_t came_back)
{
    return !move->order->keeps_going && came_back >= RETURNS_MIN &&
           came_back * RETURNS_SHARE >= move->totals->moved;
}

static void fail(struct round *round, const struct error *cause)
{
    if (!round->has_failed)
        *round->move->err = *cause;
    round->has_failed = true;
}

/* A letter's place tells whether it was there at the start, unless it may have overtaken others. */
static bool may_have_overtaken(const struct move *move, const struct dead_letter *letter)
{
    const amqp_basic_properties_t *properties = &letter->job.properties;
    bool has_priority = properties->_flags & AMQP_BASIC_PRIORITY_FLAG && properties->priority;

    /* A death in the future is only a wrong clock. */
    return (has_priority || move->round_count > 1) && letter->died_ms > move->started_wall_ms &&
           letter->died_ms <= clock_wall_ms();
}

/* The letter's entry; NULL if it came after the start. */
static struct roster_entry *identify(struct round *round, const struct shipment *shipment)
{
    struct move *move = round->move;
    struct roster_entry *entry = roster_find(&move->letters, shipment->digest.letter);

    if (entry && roster_meet(entry, move->round_count))
        return entry;
    if (move->unseen == 0 || may_have_overtaken(move, &shipment->letter)) {
        round->came_back += roster_find(&move->sent_jobs, shipment->digest.job) != NULL;
        return NULL;
    }
    entry = roster_enter(&move->letters, shipment->digest.letter);
    entry->round = move->round_count;
    move->unseen--;
    if (selection_matches(move->scope->selection, &shipment->letter)) {
        entry->waiting++;
        move->waiting++;
    } else {
        entry->staying++;
        move->totals->passed_over++;
    }
    return entry;
}

static void finish_moving(struct round *round, struct ticket ticket, uint64_t key)
{
    round->move->totals->moved++;
    reader_remove(round->visit.reader, ticket, key);
}

static void leave_stuck(struct move *move, const struct shipment *shipment, const struct error *cause)
{
    roster_enter(&move->letters, shipment->digest.letter)->staying++;
    move->totals->stuck++;
    if (move->order->stuck)
        move->order->stuck(shipment->letter.job.facts.id, cause->text, move->order->context);
}

static void purge(struct round *round, const struct shipment *shipment)
{
    struct purged purged = { shipment->ticket, shipment->digest.letter };
    FILE *save = round->move->order->save;
    struct error cause;

    if (!save) {
        finish_moving(round, purged.ticket, purged.key);
    } else if (export_write(&shipment->letter, save, &cause) < 0) {
        fail(round, &cause);
    } else {
        buffer_add(&round->unsynced, (struct bytes){ (const char *)&purged, sizeof purged });
        round->in_flight++;
    }
}

static void sync_saved(struct round *round)
{
    const struct purged *purged = (const void *)round->unsynced.data;
    FILE *save = round->move->order->save;
    struct error cause;

    if (round->unsynced.size == 0)
        return;
    if (ferror(save) || fflush(save) != 0 || fdatasync(fileno(save)) < 0) {
        error_set(&cause, "cannot save the letters: %s", strerror(errno));
        fail(round, &cause);
    } else {
        for (size_t i = 0; i < round->unsynced.size / sizeof *purged; i++)
            finish_moving(round, purged[i].ticket, purged[i].key);
    }
    round->unsynced.size = round->in_flight = 0;
}

/* True if the courier has taken the shipment. */
static bool redrive(struct round *round, struct shipment *shipment)
{
    struct move *move = round->move;
    struct letter *job = &shipment->letter.job;
    struct error cause;
    const struct destination *destination =
        destinations_choose(&move->destinations, &shipment->letter, round->visit.reader->link, &cause);

    job->facts = (struct facts){ .redrives = job->facts.redrives + (job->facts.redrives < INT32_MAX),
                                 .id = job->facts.id };
    if (destination && destination->is_served_by_nixie) {
        shipment_send_stored(shipment, move->courier, destination->queue.text, PLACE_DUE);
    } else if (!destination ||
               shipment_send_plain(shipment, move->courier, bytes_of(destination->queue.text), &cause) < 0) {
        leave_stuck(move, shipment, &cause);
        return false;
    }
    round->in_flight++;
    return true;
}

static void settle(struct round *round, const struct shipment *shipment)
{
    const struct posting *posting = &shipment->consignment.posting;
    struct move *move = round->move;
    struct error cause;

    round->in_flight--;
    if (posting->outcome == POSTING_STORED) {
        roster_enter(&move->sent_jobs, shipment->digest.job);
        finish_moving(round, shipment->ticket, shipment->digest.letter);
        return;
    }
    shipment_explain(shipment, &cause);
    task_check(move->scope->task, &cause);
    /* A closed channel or link fails the letter's neighbours too, whose copies may have been stored. */
    if (posting->outcome == POSTING_UNKNOWN || posting->close_code) {
        move->totals->doubtful +=
            posting->close_code != AMQP_ACCESS_REFUSED && posting->close_code != AMQP_NOT_FOUND;
        fail(round, &cause);
    } else {
        leave_stuck(move, shipment, &cause);
    }
}

/* A pause is not made up for by a burst. */
static void pace(struct round *round)
{
    double rate = round->move->order->rate;
    if (rate <= 0)
        return;

    double earliest_ms = (double)(clock_now_ms() - CATCH_UP_MS);
    round->next_send_ms =
        (round->next_send_ms > earliest_ms ? round->next_send_ms : earliest_ms) + 1000 / rate;
}

static bool has_quota(const struct round *round)
{
    return round->move->totals->moved + round->in_flight < round->quota;
}

/* True if the courier has taken the shipment. */
static bool handle(struct round *round, struct shipment *shipment)
{
    struct move *move = round->move;

    dead_letter_open(&shipment->letter, shipment->message);
    shipment->digest = dead_letter_digest(&shipment->letter);

    struct roster_entry *entry = identify(round, shipment);
    if (entry && entry->copied) {
        entry->copied--;
        move->copied--;
        reader_remove(round->visit.reader, shipment->ticket, shipment->digest.letter);
        return false;
    }
    if (!entry || !entry->waiting || !has_quota(round) ||
        !selection_matches(move->scope->selection, &shipment->letter))
        return false;
    entry->waiting--;
    move->waiting--;
    pace(round);
    if (!move->order->is_purge)
        return redrive(round, shipment);
    purge(round, shipment);
    return false;
}

static bool wants_letters(const struct round *round)
{
    const struct move *move = round->move;

    if (round->has_failed || round->is_suspicious || reader_is_exhausted(round->visit.reader))
        return false;
    return round->is_survey || move->copied ||
           (move->totals->moved < round->quota && move->unseen + move->waiting > 0);
}

/* How long until the next letter may be taken. With the quota in flight, a letter must wait to see whether
 * those are stored. */
static int64_t delay_ms(const struct round *round)
{
    const struct courier *courier = round->move->courier;

    if (!wants_letters(round) || round->visit.reader->inbox.count == 0 ||
        (round->in_flight && !has_quota(round)) || (courier && !courier_has_room(courier)))
        return TASK_STEP_MS;
    if (round->next_send_ms == 0)
        return 0;
    return number_min(number_max((int64_t)round->next_send_ms - clock_now_ms(), 0), TASK_STEP_MS);
}

static void take_letters(struct round *round)
{
    for (int i = 0; i < STEP_SIZE && delay_ms(round) == 0; i++) {
        struct shipment *shipment = shipment_new();

        shipment->message = reader_take(round->visit.reader, &shipment->ticket);
        if (!handle(round, shipment))
            shipment_free(shipment);
    }
}

/* Only counts: to see whether the arrivals are the jobs that were sent takes a survey. */
static void count_arrivals(struct round *round)
{
    struct move *move = round->move;
    struct reader *reader = round->visit.reader;
    uint32_t ready = 0;
    struct error cause;

    if (round->is_survey || move->order->is_purge || !wants_letters(round) ||
        clock_now_ms() - round->counted_ms < ARRIVALS_STEP_MS)
        return;

    int64_t unfetched = (int64_t)reader->total - (int64_t)reader->received;
    if (topology_inspect(reader->link, reader->queue, &ready, NULL, &cause))
        fail(round, &cause);
    round->counted_ms = clock_now_ms();

    uint64_t arrivals =
        (uint64_t)number_max(ready - unfetched + (int64_t)reader->total - (int64_t)move->depth, 0);
    round->is_suspicious =
        arrivals >= move->suspicion && round_is_too_many(move, move->totals->came_back + arrivals);
}

static void report(const struct round *round)
{
    const struct move *move = round->move;
    const struct move_totals *totals = move->totals;
    const struct reader *reader = round->visit.reader;
    const char *stage = move->order->is_purge ? "purging" : "redriving";
    uint64_t left = move->unseen + move->waiting + round->in_flight;

    if (round->is_survey)
        task_report(move->scope->task, "reading", reader->received, reader->total);
    else if (round->quota < totals->moved + left)
        shipment_watch(move->courier, move->scope->task, stage, totals->moved, round->quota);
    else
        shipment_watch(move->courier, move->scope->task, stage, totals->moved, totals->moved + left);
}

static void step(struct round *round)
{
    struct courier *courier = round->move->courier;
    struct reader *reader = round->visit.reader;
    struct error cause;

    take_letters(round);
    if (courier)
        courier_flush(courier);
    if (round->in_flight >= SAVE_STEP || !wants_letters(round) || !has_quota(round) ||
        round->next_send_ms > 0)
        sync_saved(round);

    int64_t timeout_ms = wants_letters(round) || round->in_flight ? delay_ms(round) : 0;
    int other_fd = courier ? courier_fd(courier) : -1;
    if (!round->has_failed && visit_poll(&round->visit, timeout_ms, other_fd, &cause) < 0)
        fail(round, &cause);
    else if (round->has_failed && courier &&
             (reader->link->is_broken || reader_poll(reader, timeout_ms, other_fd, &cause) < 0))
        courier_wait(courier, timeout_ms);
    for (struct shipment *shipment; courier && (shipment = shipment_take(courier)); shipment_free(shipment))
        settle(round, shipment);
    count_arrivals(round);
    report(round);
}

static void owe_removal(uint64_t key, void *context)
{
    struct move *move = context;

    roster_enter(&move->letters, key)->copied++;
    move->copied++;
}

static uint32_t batch_size_for(const struct round *round)
{
    double rate = round->move->order->rate;
    uint64_t left = round->quota - round->move->totals->moved;

    if (round->is_survey)
        return VISIT_BATCH_SIZE;
    left = rate > 0 && rate / 4 < (double)left ? (uint64_t)(rate / 4) : left;
    return left > BATCH_SIZE ? BATCH_SIZE : (uint32_t)number_max((int64_t)left, BATCH_SIZE_MIN);
}

static void conclude(struct round *round)
{
    struct move *move = round->move;
    const struct reader *reader = round->visit.reader;
    uint64_t unremoved = move->copied;

    reader_each_unremoved(reader, owe_removal, move);
    unremoved = move->copied - unremoved;
    if (round->is_survey && !reader->has_lapsed && !round->has_failed) {
        move->totals->came_back = round->came_back;
        move->depth = reader->total;
    }
    move->depth -= (uint64_t)number_min((int64_t)(reader->removed - unremoved), (int64_t)move->depth);
}

static enum round_end run(struct round *round)
{
    struct move *move = round->move;
    int status = visit_open(&round->visit, move->scope, batch_size_for(round), move->err);
    const struct reader *reader = round->visit.reader;

    if (status == 0 && move->round_count++ == 0) {
        move->totals->total = move->unseen = move->depth = reader->total;
        move->started_wall_ms = clock_wall_ms();
    }
    round->counted_ms = clock_now_ms();
    round->has_failed = status < 0;
    while (wants_letters(round) || round->in_flight)
        step(round);
    round->has_failed = visit_finish(&round->visit, round->has_failed ? -1 : 0, move->err) < 0;
    if (status == 0)
        conclude(round);

    enum round_end end = round->has_failed      ? ROUND_FAILED
                         : round->is_suspicious ? ROUND_SUSPICIOUS
                         : reader->has_lapsed   ? ROUND_LAPSED
                                                : ROUND_DONE;
    if (end == ROUND_LAPSED)
        *move->err = reader->lapse;
    visit_close(&round->visit);
    buffer_fini(&round->unsynced);
    return end;
}

enum round_end round_move(struct move *move, uint64_t quota)
{
    return run(&(struct round){ move, .quota = quota });
}

enum round_end round_survey(struct move *move)
{
    return run(&(struct round){ move, .is_survey = true });
}
