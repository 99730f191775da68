/* Recognising a message that the broker delivers again. */
#include "amqp/letter.h"

#include "amqp/envelope.h"
#include "amqp/table.h"

static void drop_delivery_counters(amqp_table_t *headers)
{
    int kept = 0;

    for (int i = 0; i < headers->num_entries; i++)
        if (!letter_is_delivery_counter(from_amqp(headers->entries[i].key)))
            headers->entries[kept++] = headers->entries[i];
    headers->num_entries = kept;
}

uint64_t letter_fingerprint(struct letter *letter)
{
    struct buffer lines = { 0 };
    uint64_t hash = bytes_hash(letter->body) + 31 * bytes_hash(letter->routing_key);

    if (table_of_headers(&letter->properties)->num_entries)
        drop_delivery_counters(&letter->properties.headers);
    envelope_add_job(&lines, letter);
    /* A sum, because the broker may sort the headers when it adds its counter. */
    for (struct bytes rest = buffer_bytes(&lines); rest.size;)
        hash += bytes_hash(bytes_split(&rest, '\n'));
    buffer_fini(&lines);
    return hash;
}
