/* Refusing to look at a worn queue. */
#include "dead/wear.h"

#include "amqp/scout.h"
#include "amqp/url.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/number.h"
#include "dead/shipment.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DEFAULT_LIMIT = 20, /* RabbitMQ 4's */
    RESCUE_SILENCE_MS = 30000,
};

/* Inside single quotes, for a shell; as a pattern, it matches only itself. */
static void add_quoted(struct buffer *out, const char *text, bool is_pattern)
{
    for (; *text; text++) {
        if (is_pattern && strchr("\\^$.|?*+()[]{}", *text))
            buffer_add_byte(out, '\\');
        buffer_add(out, *text == '\'' ? bytes_of("'\\''") : (struct bytes){ text, 1 });
    }
}

static int refuse(const struct wear *wear, int64_t looks, struct error *err)
{
    struct buffer cure = { 0 };

    if (wear->is_declared)
        buffer_add_text(&cure,
                        "The limit is its x-delivery-limit argument, which no policy raises: shovel the "
                        "letters to a queue without one. For a queue with no such argument, run: ");
    else
        buffer_add_text(&cure, "To make looking safe, run: ");
    buffer_add_text(&cure, "rabbitmqctl set_policy -p '");
    add_quoted(&cure, wear->vhost, false);
    buffer_add_text(&cure, "' --apply-to queues --priority 100 'keep-");
    add_quoted(&cure, wear->queue, false);
    buffer_add_text(&cure, "' '^");
    add_quoted(&cure, wear->queue, true);
    buffer_add_format(&cure, "$' '{\"delivery-limit\":%d}' ; then add --delivery-limit %d", INT32_MAX,
                      INT32_MAX);
    error_set(err,
              "refusing to read %s: it is a quorum queue that may delete a letter after %" PRId64
              " looks, and some have had %" PRId64 ". %s",
              wear->queue, wear->limit, looks, buffer_text(&cure));
    buffer_fini(&cure);
    return -1;
}

static int64_t noted_looks(const struct wear *wear)
{
    char *line = wear->note_path ? file_read_line(wear->note_path, &(struct error){ "" }) : NULL;
    uint64_t looks = 0;

    if (line)
        bytes_to_number(bytes_of(line), INT64_MAX, &looks);
    free(line);
    return (int64_t)looks;
}

/* Without the note the next look is refused all the same, at the cost of one more count. */
static void note_looks(const struct wear *wear, int64_t looks)
{
    FILE *note = wear->note_path ? fopen(wear->note_path, "we") : NULL;

    if (note) {
        fprintf(note, "%" PRId64 "\n", looks);
        fclose(note);
    }
}

static void locate(struct wear *wear, const struct scope *scope)
{
    struct url url;

    url_parse(&url, scope->access->urls.items[0], &(struct error){ "" });
    wear->vhost = memory_text(bytes_of(url.vhost));
    if (scope->notes_dir) {
        char *name = memory_format("%s:%d/%s/%s", url.host, url.port, url.vhost, wear->queue);

        mkdir(scope->notes_dir, S_IRWXU | S_IRGRP | S_IXGRP);
        wear->note_path = memory_format("%s/worn-%016" PRIx64, scope->notes_dir, bytes_hash(bytes_of(name)));
        free(name);
    }
    url_fini(&url);
}

int wear_init(struct wear *wear, const struct scope *scope, struct reader *reader, struct error *err)
{
    struct scouting found = { 0 };
    uint32_t ready = 0;
    int status = scope->from_queue ? scout_queue(reader->link, scope->from_queue, &found, err) : 0;

    *wear = (struct wear){ scope->from_queue, .worn_looks = INT64_MAX };
    if (status || !found.counts_looks ||
        (status = topology_inspect(reader->link, wear->queue, &ready, NULL, err)))
        return status;
    wear->limit = scope->delivery_limit ? scope->delivery_limit : DEFAULT_LIMIT;
    wear->is_declared =
        found.declared_limit >= 0 && (!scope->delivery_limit || found.declared_limit < wear->limit);
    if (wear->is_declared)
        wear->limit = found.declared_limit;
    wear->worn_looks = wear->limit - number_max(wear->limit / 4, 1);
    reader->fatal_looks = wear->limit;
    locate(wear, scope);
    if (ready == 0 && wear->note_path)
        unlink(wear->note_path);

    int64_t looks = noted_looks(wear);
    return looks >= wear->worn_looks ? refuse(wear, looks, err) : 0;
}

void wear_fini(struct wear *wear)
{
    free(wear->vhost);
    free(wear->note_path);
}

int wear_check(const struct wear *wear, const struct reader *reader, struct error *err)
{
    if (reader->most_looks < wear->worn_looks)
        return 0;
    note_looks(wear, reader->most_looks + 1);
    return refuse(wear, reader->most_looks + 1, err);
}

static int rescue_one(struct reader *reader, struct courier *courier, const struct reading *reading,
                      struct error *err)
{
    struct shipment *shipment = shipment_new();

    letter_open(&shipment->letter.job, reading->message, LETTER_AS_PUBLISHED);

    int status = shipment_send_plain(shipment, courier, bytes_of(reader->queue), err);
    courier_flush(courier);
    while (status == 0 && !shipment_take(courier)) {
        courier_wait(courier, TASK_STEP_MS);
        if (courier_silence_ms(courier) > RESCUE_SILENCE_MS)
            courier_abort(courier);
    }
    if (status == 0 && shipment->consignment.posting.outcome != POSTING_STORED)
        status = shipment_explain(shipment, err);
    if (status == 0)
        reader_remove(reader, reading->ticket, 0);
    shipment_free(shipment);
    return status;
}

int wear_rescue(const struct scope *scope, struct reader *reader, struct error *err)
{
    if (reader->doomed.count == 0)
        return 0;

    struct courier *courier = reader_halt(reader, err) < 0 ? NULL : courier_new(scope->access, err);
    int status = courier ? 0 : -1;
    LIST_EACH (reading, &reader->doomed, struct reading, node)
        if (status == 0)
            status = rescue_one(reader, courier, reading, err);
    courier_free(courier);
    if (status < 0)
        error_prefix(
            err,
            "earlier looks had used up the delivery limit of %zu letter(s) in %s, which the broker may now "
            "delete or dead-letter; copying them failed",
            reader->doomed.count, reader->queue);
    return status;
}
