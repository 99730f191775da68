/* Other programs' dead-letter headers. */
#include "dead/origin.h"

#include "amqp/table.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/number.h"
#include "base/utf8.h"
#include "dead/moment.h"
#include "wire/lines.h"

#define LAST_SECOND INT64_C(253402300799) /* of the year 9999 */

static struct bytes text_at(const amqp_table_t *table, const char *name)
{
    return table_value_text(table_find(table, name));
}

static uint32_t count_at(const amqp_table_t *table, const char *name)
{
    int64_t number = 0;

    table_value_number(table_find(table, name), &number);
    return (uint32_t)number_max(0, number_min(number, INT32_MAX));
}

static void prefer(struct bytes *fact, struct bytes text)
{
    if (text.size)
        *fact = text;
}

static void set_error(struct letter *letter, struct bytes first, const char *joint, struct bytes second)
{
    struct buffer error = { 0 };

    buffer_add(&error, first);
    buffer_add_text(&error, first.size && second.size ? joint : "");
    buffer_add(&error, second);
    prefer(&letter->facts.error, letter_keep(letter, utf8_cut(buffer_bytes(&error), RECORD_ERROR_SIZE_MAX)));
    buffer_fini(&error);
}

static void set_time(struct letter *letter, int64_t wall_ms)
{
    letter->facts.dead_at = letter_keep(letter, bytes_of(clock_format(wall_ms).text));
}

static void read_time(struct letter *letter, struct bytes text)
{
    int64_t wall_ms;

    if (moment_parse(text, &wall_ms) && wall_ms > 0)
        set_time(letter, wall_ms);
}

static const amqp_array_t *array_at(const amqp_table_t *table, const char *name)
{
    const amqp_field_value_t *value = table_find(table, name);

    return value && value->kind == AMQP_FIELD_KIND_ARRAY ? &value->value.array : &amqp_empty_array;
}

/* The latest death comes first. An expiry is mostly a retry's wait, so any other death says more; and of
 * expiries, the earliest. */
static const amqp_table_t *telling_death(const amqp_array_t *deaths)
{
    const amqp_table_t *death = NULL;

    for (int i = 0; i < deaths->num_entries && (!death || bytes_are(text_at(death, "reason"), "expired"));
         i++)
        if (deaths->entries[i].kind == AMQP_FIELD_KIND_TABLE)
            death = &deaths->entries[i].value.table;
    return death;
}

static void read_broker(struct letter *letter, const amqp_table_t *headers)
{
    const amqp_table_t *death = telling_death(array_at(headers, "x-death"));
    int64_t seconds;

    if (!death)
        return;
    letter->facts.queue = text_at(death, "queue");
    letter->facts.reason = text_at(death, "reason");
    letter->facts.counts.attempts = count_at(death, "count");
    letter->exchange = text_at(death, "exchange");
    set_error(letter, letter->facts.reason, " in ", letter->facts.queue);
    if (array_at(death, "routing-keys")->num_entries)
        letter->routing_key = table_value_text(array_at(death, "routing-keys")->entries);
    if (table_value_number(table_find(death, "time"), &seconds) && seconds > 0 && seconds <= LAST_SECOND)
        set_time(letter, 1000 * seconds);
}

/* Spring names no queue, but the default exchange's routing key is one. */
static void read_spring(struct letter *letter, const amqp_table_t *headers)
{
    struct bytes trace = text_at(headers, "x-exception-stacktrace");
    struct bytes message = text_at(headers, "x-exception-message");

    if (!message.size && !trace.size)
        return;
    letter->facts.reason = bytes_of("failed");
    set_error(letter, message.size ? message : bytes_split(&trace, '\n'), "", bytes_of(""));
    if (!table_find(headers, "x-original-routingKey"))
        return;
    letter->exchange = text_at(headers, "x-original-exchange");
    letter->routing_key = text_at(headers, "x-original-routingKey");
    if (letter->exchange.size == 0)
        prefer(&letter->facts.queue, letter->routing_key);
}

/* "rabbitmq://host/vhost/QUEUE?options" */
static struct bytes queue_of_address(struct letter *letter, struct bytes address)
{
    struct bytes name = bytes_split(&address, '?');
    const char *slash = name.size ? memrchr(name.data, '/', name.size) : NULL;
    char *decoded = letter_allocate(letter, name.size);

    name = bytes_after(name, slash ? (size_t)(slash + 1 - name.data) : 0);
    return (struct bytes){ decoded, lines_decode(decoded, name) };
}

static void read_masstransit(struct letter *letter, const amqp_table_t *headers)
{
    struct bytes reason = text_at(headers, "MT-Reason");

    if (!reason.size && !table_find(headers, "MT-Fault-Message"))
        return;
    letter->facts.reason = !reason.size || bytes_are(reason, "fault") ? bytes_of("failed") : reason;
    letter->facts.counts.attempts = count_at(headers, "MT-Fault-RetryCount") + 1;
    prefer(&letter->facts.queue, queue_of_address(letter, text_at(headers, "MT-Fault-InputAddress")));
    set_error(letter, text_at(headers, "MT-Fault-ExceptionType"), ": ", text_at(headers, "MT-Fault-Message"));
    read_time(letter, text_at(headers, "MT-Fault-Timestamp"));

    /* Older versions give no address, but publish through an exchange called QUEUE_error or QUEUE_skipped. */
    const char *suffix =
        letter->exchange.size ? memrchr(letter->exchange.data, '_', letter->exchange.size) : 0;
    struct bytes stem = { letter->exchange.data, suffix ? (size_t)(suffix - letter->exchange.data) : 0 };
    struct bytes kind = bytes_after(letter->exchange, stem.size);
    if (!letter->facts.queue.size && (bytes_are(kind, "_error") || bytes_are(kind, "_skipped")))
        letter->facts.queue = stem;
}

static void read_nservicebus(struct letter *letter, const amqp_table_t *headers)
{
    if (!table_find(headers, "NServiceBus.FailedQ"))
        return;
    letter->facts.reason = bytes_of("failed");
    prefer(&letter->facts.queue, text_at(headers, "NServiceBus.FailedQ"));
    set_error(letter, text_at(headers, "NServiceBus.ExceptionInfo.ExceptionType"), ": ",
              text_at(headers, "NServiceBus.ExceptionInfo.Message"));
    read_time(letter, text_at(headers, "NServiceBus.TimeOfFailure"));
}

void origin_read(struct letter *letter)
{
    const amqp_table_t *headers = table_of_headers(&letter->properties);

    /* A framework knows more than the broker, so it comes later. */
    read_broker(letter, headers);
    read_spring(letter, headers);
    read_masstransit(letter, headers);
    read_nservicebus(letter, headers);
    letter->facts.redrives = count_at(headers, HEADER_REDRIVES);
}
