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

/* All that the broker leaves alone between two looks. */
static struct buffer essence_of(const struct letter *job, const void *body_digest, size_t digest_size)
{
    struct buffer essence = { 0 };
    uint64_t headers = hash_headers(table_of_headers(&job->properties), &essence);

    add_raw(&essence, body_digest, digest_size);
    add_raw(&essence, &headers, sizeof headers);
    add_sized(&essence, job->facts.id);
    add_sized(&essence, job->facts.queue);
    add_sized(&essence, job->facts.dead_at);
    add_sized(&essence, job->routing_key);
    add_properties(&essence, &job->properties);
    return essence;
}

/* A quick hash will do, since it only has to tell apart letters that share an id. */
struct dead_letter_digest dead_letter_digest(const struct dead_letter *letter)
{
    uint64_t body = bytes_hash_long(letter->job.body);
    struct buffer essence = essence_of(&letter->job, &body, sizeof body);
    struct dead_letter_digest digest = { .job = body ^ bytes_hash(dead_letter_message_id(letter)),
                                         .letter = bytes_hash_long(buffer_bytes(&essence)) };

    buffer_fini(&essence);
    return digest;
}

static struct bytes id_from_content(struct letter *job)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    char *id = letter_allocate(job, 2 * ID_SIZE + 1);

    SHA256(to_amqp(job->body).bytes, job->body.size, digest);

    struct buffer essence = essence_of(job, digest, sizeof digest);
    SHA256((unsigned char *)essence.data, essence.size, digest);
    buffer_fini(&essence);
    text_to_hex(id, (struct bytes){ (const char *)digest, ID_SIZE });
    return bytes_of(id);
}

void dead_letter_complete(struct dead_letter *letter)
{
    struct facts *facts = &letter->job.facts;

    if (!moment_parse(facts->dead_at, &letter->died_ms))
        letter->died_ms = 0;
    if (facts->id.size == 0)
        facts->id = id_from_content(&letter->job);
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
