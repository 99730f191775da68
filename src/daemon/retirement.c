/* Emptying nixie's queues into the source, and deleting them.
 *
 * A quorum queue cannot be deleted "if empty", and a job on its way from a wait queue to due is counted in
 * neither. So a queue is deleted only after a quiet spell, and straight after a count of its own. */
#include "daemon/retirement.h"

#include "base/clock.h"
#include "dead/shipment.h"

#include <inttypes.h>

enum {
    BATCH_SIZE = 2048,
    STEP_SIZE = 256, /* jobs between two polls */
    QUIET_MS = 1500,
    IDLE_SWEEPS_MAX = 5,
};

struct course {
    struct retirement *result;
    const struct scope *scope;
    struct error *err;
    uint32_t places; /* a bit for each queue that exists */
    uint32_t source_consumers;
    uint64_t found; /* jobs, by this sweep */
};

static int refuse_busy(const struct course *course, const char *name)
{
    return error_set(course->err,
                     "%s has a consumer; stop every bridge that serves %s, and any \"nixie dead\"", name,
                     course->scope->queue);
}

static int survey_place(struct course *course, struct link *link, enum place place)
{
    struct topology_name name = topology_name(course->scope->queue, place);
    uint32_t consumers = 0;
    int status = topology_inspect(link, name.text, NULL, &consumers, course->err);

    if (status == AMQP_NOT_FOUND && topology_says_missing(course->err->text))
        return 0;
    if (status)
        return error_prefix(course->err, "cannot look at %s", name.text);
    course->places |= 1U << place;
    return consumers && place != PLACE_DEAD ? refuse_busy(course, name.text) : 0;
}

static int survey_with(struct course *course, struct link *link)
{
    const char *queue = course->scope->queue;

    for (enum place place = 0; place < PLACE_COUNT; place++)
        if (survey_place(course, link, place) < 0)
            return -1;

    /* Without its source, a queue can still be retired if no job has to go there. */
    int status = topology_inspect(link, queue, NULL, &course->source_consumers, course->err);
    if (status == AMQP_NOT_FOUND && !course->places)
        return error_set(course->err, "there is no queue %s in this vhost, and none of nixie's for it",
                         queue);
    if (status && status != AMQP_NOT_FOUND)
        return error_prefix(course->err, "cannot look at %s", queue);
    if (course->places >> PLACE_WAIT && !(course->places & 1U << PLACE_DUE))
        return error_set(
            course->err,
            "%s is missing, so the wait queues may hold jobs that cannot be seen; run the bridge "
            "for five minutes, which lets them out",
            topology_name(queue, PLACE_DUE).text);
    return 0;
}

static int survey(struct course *course)
{
    struct link_dial dial = { LINK_CONSUMES, .name = "nixie retire" };
    struct link *link = link_new(course->scope->access, &dial, course->err);
    int status = link ? survey_with(course, link) : -1;

    link_free(link);
    return status;
}

/* The reading of one queue. */
struct haul {
    struct course *course;
    struct reader *reader;
    struct courier *courier;
    bool has_failed;
    bool is_over;
};

static void send_some(struct haul *haul)
{
    struct course *course = haul->course;
    struct message *message;
    struct ticket ticket;

    for (int count = 0; count < STEP_SIZE && !haul->has_failed && courier_has_room(haul->courier) &&
                        (message = reader_take(haul->reader, &ticket));
         count++) {
        struct shipment *shipment = shipment_new();

        shipment->message = message;
        shipment->ticket = ticket;
        letter_open(&shipment->letter.job, message, LETTER_AS_STORED);
        if (shipment_send_plain(shipment, haul->courier, bytes_of(course->scope->queue), course->err) < 0) {
            error_prefix(course->err, "a job stays in %s", haul->reader->queue);
            haul->has_failed = true;
            shipment_free(shipment);
        }
    }
    courier_flush(haul->courier);
}

/* A job leaves nixie's queue only once the source has confirmed it. */
static void settle_some(struct haul *haul)
{
    for (struct shipment *shipment; (shipment = shipment_take(haul->courier)); shipment_free(shipment)) {
        if (shipment->consignment.posting.outcome == POSTING_STORED) {
            reader_remove(haul->reader, shipment->ticket, 0);
            haul->course->result->sent_home++;
        } else if (!haul->has_failed) {
            haul->has_failed = shipment_explain(shipment, haul->course->err) < 0;
        }
    }
}

static void take_step(struct haul *haul)
{
    struct course *course = haul->course;
    struct reader *reader = haul->reader;
    bool can_send = !haul->is_over && reader->inbox.count && courier_has_room(haul->courier);
    struct error cause;

    /* A reading also fails when jobs that it counted move on to due. The next sweep finds them. */
    if (haul->is_over)
        courier_wait(haul->courier, TASK_STEP_MS);
    else if (reader_poll(reader, can_send ? 0 : TASK_STEP_MS, courier_fd(haul->courier), &cause) < 0)
        haul->is_over = true;
    settle_some(haul);
    if (!haul->is_over)
        send_some(haul);
    shipment_watch(haul->courier, course->scope->task, "sending jobs home", reader->removed, reader->total);
    haul->has_failed |= task_check(course->scope->task, course->err) < 0;
    haul->is_over |= haul->has_failed || reader_is_exhausted(reader);
}

static int send_home(struct course *course, struct reader *reader)
{
    struct haul haul = { course, reader, .courier = courier_new(course->scope->access, course->err) };
    struct error cause;

    if (!haul.courier)
        return -1;
    while (!haul.is_over || courier_outstanding(haul.courier))
        take_step(&haul);
    courier_free(haul.courier);
    if (reader_finish(reader, &cause) < 0 && !haul.has_failed)
        return error_set(course->err, "%s", cause.text);
    return haul.has_failed ? -1 : 0;
}

static int delete_queue(struct course *course, struct reader *reader, enum place place)
{
    amqp_queue_delete_t order = { .queue = amqp_cstring_bytes(reader->queue) };

    if (link_chore(reader->link, AMQP_QUEUE_DELETE_METHOD, &order, NULL, course->err))
        return error_prefix(course->err, "%s is empty, but cannot be deleted", reader->queue);
    course->places &= ~(1U << place);
    course->result->deleted_queues++;
    return 0;
}

static int handle(struct course *course, struct reader *reader, enum place place, bool deletes)
{
    int status = reader_claim(reader, course->err);

    if (status == READER_BUSY)
        return refuse_busy(course, reader->queue);
    if (status)
        return error_prefix(course->err, "cannot read %s", reader->queue);
    if (reader->total == 0)
        return deletes ? delete_queue(course, reader, place) : 0;
    if (place == PLACE_DEAD) {
        course->result->dead_letters = reader->total;
        return 0;
    }
    course->found += reader->total;
    return send_home(course, reader);
}

/* The wait queues come first, since they feed due. Nothing more is deleted once a job has been found. */
static int sweep(struct course *course, bool deletes)
{
    int status = 0;

    course->found = 0;
    for (int place = PLACE_COUNT - 1; place >= 0 && status == 0; place--) {
        if (!(course->places & 1U << place))
            continue;

        struct topology_name name = topology_name(course->scope->queue, (enum place)place);
        struct reader *reader = reader_new(course->scope->access, name.text, BATCH_SIZE, course->err);
        status = reader ? handle(course, reader, (enum place)place, deletes && !course->found) : -1;
        reader_free(reader);
    }
    return status;
}

static int keep_quiet(const struct course *course)
{
    int status = 0;

    for (int64_t until_ms = clock_now_ms() + QUIET_MS; status == 0 && clock_now_ms() < until_ms;)
        status = task_pause(course->scope->task, "waiting for jobs that are between two queues", course->err);
    return status;
}

static int empty_and_delete(struct course *course, bool deletes)
{
    for (int idle_sweeps = 0; idle_sweeps < IDLE_SWEEPS_MAX;) {
        uint64_t before = course->result->sent_home;

        if (sweep(course, false) < 0 || keep_quiet(course) < 0 || sweep(course, deletes) < 0)
            return -1;
        if (course->found == 0)
            return 0;
        idle_sweeps = course->result->sent_home > before ? 0 : idle_sweeps + 1;
    }
    return error_set(course->err, "the broker counts %" PRIu64 " more jobs, but does not deliver them",
                     course->found);
}

int retirement_run(struct retirement *retirement, const struct scope *scope, struct error *err)
{
    struct course course = { retirement, scope, .err = err };

    if (survey(&course) < 0)
        return -1;
    if (!course.places)
        return 0;

    /* A bridge with no workers consumes only the source, where it looks like any other consumer. */
    bool deletes = course.source_consumers == 0 || retirement->trusts_consumers;
    if (empty_and_delete(&course, deletes) < 0)
        return -1;
    return deletes
               ? 0
               : error_set(err,
                           "nixie's queues are kept, because a consumer of %s may be a bridge; if none is, "
                           "add --no-bridge",
                           scope->queue);
}
