/* Writing a job's properties and headers as lines. */
#include "amqp/envelope.h"

#include "amqp/field.h"
#include "amqp/property.h"
#include "amqp/table.h"
#include "wire/lines_writer.h"
#include "wire/protocol.h"

#include <ctype.h>

#define RENAMED_PREFIX "header-"

/* Blind to case and to _ for -, as some workers are and as the environment of "nixie work" is. */
static bool starts_like(struct bytes name, const char *start)
{
    for (size_t i = 0; start[i]; i++)
        if (i == name.size || (name.data[i] == '_' ? '-' : tolower((unsigned char)name.data[i])) != start[i])
            return false;
    return true;
}

static bool would_pass_for_ours(struct bytes name)
{
    if (name.size == 0 || starts_like(name, "nixie-") || starts_like(name, RENAMED_PREFIX))
        return true;
    for (const struct property *property = property_table; property->name; property++)
        if (starts_like(name, property->name) && name.size == strlen(property->name))
            return true;
    return false;
}

static void add_properties(struct buffer *out, const amqp_basic_properties_t *properties)
{
    for (const struct property *property = property_table; property->name; property++) {
        if (!(properties->_flags & property->flag))
            continue;
        if (property->type == PROPERTY_TEXT)
            lines_writer_add(out, property->name, property_text(property, properties));
        else
            lines_writer_add_number(out, property->name, property_number(property, properties));
    }
}

void envelope_add_job(struct buffer *out, const struct letter *letter)
{
    const amqp_table_t *headers = table_of_headers(&letter->properties);
    struct buffer value = { 0 };

    add_properties(out, &letter->properties);
    for (int i = 0; i < headers->num_entries; i++) {
        struct bytes name = from_amqp(headers->entries[i].key);

        value.size = 0;
        field_add_text(&value, &headers->entries[i].value);
        lines_writer_add_named(out, would_pass_for_ours(name) ? RENAMED_PREFIX : "", name,
                               buffer_bytes(&value));
    }
    buffer_fini(&value);
}

void envelope_add(struct buffer *out, const struct letter *letter, const struct envelope_try *try)
{
    lines_writer_add_number(out, PROTOCOL_ATTEMPT, try->attempt);
    lines_writer_add_number(out, PROTOCOL_MAX_ATTEMPTS, (uint64_t)try->max_attempts);
    lines_writer_add_number(out, PROTOCOL_TIMEOUT_MS, (uint64_t)try->timeout_ms);
    lines_writer_add(out, PROTOCOL_EXCHANGE, letter->exchange);
    lines_writer_add(out, PROTOCOL_ROUTING_KEY, letter->routing_key);
    if (try->last_error.size)
        lines_writer_add(out, PROTOCOL_LAST_ERROR, try->last_error);
    envelope_add_job(out, letter);
}
