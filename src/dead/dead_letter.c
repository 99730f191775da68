/* Opening a dead letter, and telling it from the others. */
#include "dead/dead_letter.h"

#include "amqp/field.h"
#include "amqp/property.h"
#include "amqp/table.h"
#include "base/text.h"
#include "dead/moment.h"
#include "dead/origin.h"

#include <openssl/sha.h>

enum {
    ID_SIZE = 16
};

static void add_raw(struct buffer *out, const void *data, size_t size)
{
    buffer_add(out, (struct bytes){ data, size });
}

static void add_sized(struct buffer *out, struct bytes text)
{
    add_raw(out, &text.size, sizeof text.size);
    buffer_add(out, text);
}

/* A sum, because the broker sorts the headers when it adds its counter to them. */
static uint64_t hash_headers(const amqp_table_t *headers, struct buffer *scratch)
{
    uint64_t sum = 0;

    for (int i = 0; i < headers->num_entries; i++) {
        scratch->size = 0;
        add_sized(scratch, from_amqp(headers->entries[i].key));
        field_add_text(scratch, &headers->entries[i].value);

        uint64_t hash = bytes_hash(buffer_bytes(scratch));
        sum += (hash ^ hash >> 32) * (hash | 1);
    }
    scratch->size = 0;
    return sum;
}

static void add_properties(struct buffer *out, const amqp_basic_properties_t *properties)
{
    for (const struct property *property = property_table; property->name; property++) {
        buffer_add_byte(out, ',');
        if (properties->_flags & property->flag && property->type == PROPERTY_TEXT)
            add_sized(out, property_text(property, properties));
        else if (properties->_flags & property->flag)
            buffer_add_number(out, property_number(property, properties));
    }
}

/* All that the broker leaves alone between two looks. It starts with a digest of the body. */
static struct buffer essence_of(const struct letter *job)
{
    struct buffer essence = { 0 };
    unsigned char body[SHA256_DIGEST_LENGTH];
    uint64_t headers = hash_headers(table_of_headers(&job->properties), &essence);

    SHA256(to_amqp(job->body).bytes, job->body.size, body);
    add_raw(&essence, body, sizeof body);
    add_raw(&essence, &headers, sizeof headers);
    add_sized(&essence, job->facts.id);
    add_sized(&essence, job->facts.queue);
    add_sized(&essence, job->facts.dead_at);
    add_sized(&essence, job->routing_key);
    add_properties(&essence, &job->properties);
    return essence;
}

struct dead_letter_digest dead_letter_digest(const struct dead_letter *letter)
{
    struct buffer essence = essence_of(&letter->job);
    struct dead_letter_digest digest = { .letter = bytes_hash(buffer_bytes(&essence)) };

    memcpy(&digest.job, essence.data, sizeof digest.job);
    digest.job ^= bytes_hash(dead_letter_message_id(letter));
    buffer_fini(&essence);
    return digest;
}

void dead_letter_complete(struct dead_letter *letter)
{
    struct facts *facts = &letter->job.facts;

    if (!moment_parse(facts->dead_at, &letter->died_ms))
        letter->died_ms = 0;
    if (facts->id.size)
        return;

    struct buffer essence = essence_of(&letter->job);
    unsigned char digest[SHA256_DIGEST_LENGTH];
    char *id = letter_allocate(&letter->job, 2 * ID_SIZE + 1);

    SHA256((unsigned char *)essence.data, essence.size, digest);
    text_to_hex(id, (struct bytes){ (const char *)digest, ID_SIZE });
    facts->id = bytes_of(id);
    buffer_fini(&essence);
}

void dead_letter_open(struct dead_letter *letter, const struct message *message)
{
    letter_open(&letter->job, message, LETTER_AS_STORED);
    letter->is_foreign = letter->job.facts.queue.size == 0;
    if (letter->is_foreign) {
        letter_drop_delivery_counters(&letter->job);
        origin_read(&letter->job);
    }
    dead_letter_complete(letter);
}

struct bytes dead_letter_message_id(const struct dead_letter *letter)
{
    const amqp_basic_properties_t *properties = &letter->job.properties;

    return properties->_flags & AMQP_BASIC_MESSAGE_ID_FLAG ? from_amqp(properties->message_id) : bytes_of("");
}

bool dead_letter_header(const struct dead_letter *letter, const char *name, struct buffer *value)
{
    const amqp_field_value_t *found = table_find(table_of_headers(&letter->job.properties), name);

    value->size = 0;
    if (found)
        field_add_text(value, found);
    return found != NULL;
}
