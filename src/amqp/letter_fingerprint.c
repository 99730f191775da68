/* Recognising a message that the broker delivers again. */
#include "amqp/letter.h"

#include "amqp/envelope.h"

uint64_t letter_fingerprint(struct letter *letter)
{
    struct buffer lines = { 0 };
    uint64_t hash = bytes_hash(letter->body) + 31 * bytes_hash(letter->routing_key);

    letter_drop_delivery_counters(letter);
    envelope_add_job(&lines, letter);
    /* A sum, because the broker may sort the headers when it adds its counter. */
    for (struct bytes rest = buffer_bytes(&lines); rest.size;)
        hash += bytes_hash(bytes_split(&rest, '\n'));
    buffer_fini(&lines);
    return hash;
}
