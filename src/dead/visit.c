/* Taking turns at a queue, and reading it to the end. */
#include "dead/visit.h"

#include "base/clock.h"

enum {
    TURN_WAIT_MS = 15000
};

static int explain(const struct visit *visit, int code, struct error *err)
{
    const char *queue = visit->queue.text;

    if (code == AMQP_NOT_FOUND && !visit->scope->from_queue)
        return error_set(err,
                         "there is no queue %s, so nixie has never served %s in this vhost; to read another "
                         "dead-letter queue, use --from-queue",
                         queue, visit->scope->queue);
    if (code == AMQP_NOT_FOUND)
        return error_set(err, "there is no queue %s in this vhost", queue);
    return code > 0 ? error_prefix(err, "cannot read %s", queue) : code;
}

int visit_open(struct visit *visit, const struct scope *scope, uint32_t batch_size, struct error *err)
{
    *visit = (struct visit){ scope, .queue = scope_holder(scope) };
    if (!(visit->reader = reader_new(scope->access, visit->queue.text, batch_size, err)))
        return -1;

    int64_t deadline_ms = clock_now_ms() + TURN_WAIT_MS;
    int status = wear_init(&visit->wear, scope, visit->reader, err);
    if (status)
        return explain(visit, status, err);
    while ((status = reader_claim(visit->reader, err)) == READER_BUSY) {
        if (wear_check(&visit->wear, visit->reader, err) < 0 ||
            task_pause(scope->task, "waiting for another reader of the queue", err) < 0)
            return -1;
        if (clock_now_ms() > deadline_ms)
            return error_set(
                err,
                "%s has another consumer, such as a second \"nixie dead\", so a view of it would "
                "be partial; try again when that has finished",
                visit->queue.text);
    }
    return status ? explain(visit, status, err) : wear_check(&visit->wear, visit->reader, err);
}

int visit_poll(struct visit *visit, int64_t timeout_ms, int other_fd, struct error *err)
{
    if (task_check(visit->scope->task, err) < 0 || reader_poll(visit->reader, timeout_ms, other_fd, err) < 0)
        return -1;
    return wear_check(&visit->wear, visit->reader, err);
}

int visit_finish(struct visit *visit, int status, struct error *err)
{
    struct reader *reader = visit->reader;

    if (!reader || reader->link->is_broken)
        return status;
    if (reader_finish(reader, err) < 0)
        return -1;
    if (wear_rescue(visit->scope, reader, err) < 0)
        status = -1;
    return reader_finish(reader, err) < 0 ? -1 : status;
}

void visit_close(struct visit *visit)
{
    reader_free(visit->reader);
    visit->reader = NULL;
    wear_fini(&visit->wear);
}

static int take_all(struct visit *visit, visit_letter *take, void *context, struct error *err)
{
    struct reader *reader = visit->reader;
    struct dead_letter letter;
    struct ticket ticket;
    int status = 0;

    letter_init(&letter.job);
    while (status == 0 && !reader_is_exhausted(reader)) {
        status = visit_poll(visit, TASK_STEP_MS, -1, err);
        for (struct message *message; status == 0 && (message = reader_take(reader, &ticket));) {
            dead_letter_open(&letter, message);
            if (selection_matches(visit->scope->selection, &letter))
                status = take(&letter, message, context, err);
            message_release(message);
        }
        task_report(visit->scope->task, "reading", reader->received, reader->total);
    }
    letter_fini(&letter.job);
    if (status == 0 && reader->has_lapsed)
        return error_set(err, "the reading of %s was cut short: %s", reader->queue, reader->lapse.text);
    return status;
}

int visit_each(const struct scope *scope, visit_letter *take, void *context, struct error *err)
{
    struct visit visit;
    int status = visit_open(&visit, scope, VISIT_BATCH_SIZE, err);

    if (status == 0)
        status = take_all(&visit, take, context, err);
    status = visit_finish(&visit, status, err);
    visit_close(&visit);
    return status;
}
