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

struct digests {
    unsigned char job[SHA256_DIGEST_LENGTH];
    unsigned char letter[SHA256_DIGEST_LENGTH];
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

static struct digests digests_of(const struct dead_letter *letter)
{
    const struct letter *job = &letter->job;
    struct buffer parts = { 0 };
    struct digests digests;
    uint64_t headers = hash_headers(table_of_headers(&job->properties), &parts);

    SHA256(to_amqp(job->body).bytes, job->body.size, digests.job);
    add_raw(&parts, digests.job, sizeof digests.job);
    add_raw(&parts, &headers, sizeof headers);
    add_sized(&parts, job->facts.id);
    add_sized(&parts, job->facts.queue);
    add_sized(&parts, job->facts.dead_at);
    add_sized(&parts, job->routing_key);
    add_properties(&parts, &job->properties);
    SHA256((unsigned char *)parts.data, parts.size, digests.letter);
    buffer_fini(&parts);
    return digests;
}

struct dead_letter_digest dead_letter_digest(const struct dead_letter *letter)
{
    struct digests digests = digests_of(letter);
    struct dead_letter_digest digest;

    memcpy(&digest.job, digests.job, sizeof digest.job);
    memcpy(&digest.letter, digests.letter, sizeof digest.letter);
    digest.job ^= bytes_hash(dead_letter_message_id(letter));
    return digest;
}

void dead_letter_complete(struct dead_letter *letter)
{
    struct facts *facts = &letter->job.facts;

    if (!moment_parse(facts->dead_at, &letter->died_ms))
        letter->died_ms = 0;
    if (facts->id.size)
        return;

    struct digests digests = digests_of(letter);
    char *id = letter_allocate(&letter->job, 2 * ID_SIZE + 1);
    text_to_hex(id, (struct bytes){ (const char *)digests.letter, ID_SIZE });
    facts->id = bytes_of(id);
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
