/* The stored form of a job: any job comes back as it was, and what earlier releases stored still opens. */
#include "amqp/envelope.h"
#include "amqp/property.h"
#include "amqp/table.h"
#include "base/memory.h"
#include "support/expect.h"
#include "unit/any.h"
#include "unit/round_trip.h"

#include <jansson.h>

static struct bytes any_kept(uint64_t *dice, struct letter *letter, size_t size_max)
{
    return any_text(dice, letter_allocate(letter, size_max), size_max);
}

/* Half of them are as long as AMQP allows. */
static struct bytes any_short_text(uint64_t *dice, struct letter *letter)
{
    if (dice_below(dice, 2))
        return any_kept(dice, letter, 20);
    return (struct bytes){ memset(letter_allocate(letter, UINT8_MAX), 's', UINT8_MAX), UINT8_MAX };
}

static amqp_table_entry_t any_header(uint64_t *dice, struct letter *letter, size_t size_max)
{
    static const char *const names[] = {
        "CC",
        "BCC",
        "x-death",
        "x-first-death-queue",
        "x-delivery-count",
        HEADER_ATTEMPTS,
        HEADER_QUEUE,
        HEADER_WRAPPED,
        HEADER_ORIGINAL_EXPIRATION,
        "expiration",
        "",
    };
    const char *name = names[dice_below(dice, COUNT_OF(names))];
    amqp_table_entry_t entry = table_text(name, any_kept(dice, letter, size_max));
    uint64_t kind = dice_below(dice, 24);

    if (dice_below(dice, 2))
        entry.key = to_amqp(any_short_text(dice, letter));
    if (entry.key.len == UINT8_MAX && dice_below(dice, 8) == 0)
        memcpy(entry.key.bytes, HEADER_PREFIX, strlen(HEADER_PREFIX));
    if (kind < strlen("bBsuIilfdDTV")) {
        entry.value = (amqp_field_value_t){ "bBsuIilfdDTV" [kind], { .u64 = dice_roll(dice) } };
    } else if (kind < 15) {
        amqp_table_entry_t *inner = letter_allocate(letter, sizeof *inner);
        *inner = any_header(dice, letter, size_max);
        entry.value = (amqp_field_value_t){ AMQP_FIELD_KIND_TABLE, { .table = { 1, inner } } };
    }
    return entry;
}

static void fill_any_job(uint64_t *dice, struct letter *letter, size_t frame_max)
{
    amqp_basic_properties_t *properties = &letter->properties;
    amqp_table_t *headers = &properties->headers;

    for (const struct property *property = property_table; property->name; property++) {
        properties->_flags |= dice_below(dice, 2) ? property->flag : 0;
        if (property->type == PROPERTY_TEXT)
            *(amqp_bytes_t *)(void *)((char *)properties + property->offset) =
                to_amqp(any_short_text(dice, letter));
    }
    properties->delivery_mode = (uint8_t)dice_below(dice, 4);
    properties->priority = (uint8_t)dice_roll(dice);
    properties->timestamp = dice_roll(dice);
    properties->_flags |= dice_below(dice, 8) ? AMQP_BASIC_HEADERS_FLAG : 0;
    headers->num_entries = (int)dice_below(dice, 8);
    headers->entries = letter_allocate(letter, 8 * sizeof *headers->entries);
    for (int i = 0; i < headers->num_entries; i++)
        headers->entries[i] = any_header(dice, letter, dice_below(dice, 4) ? 30 : frame_max);
    letter->body = any_kept(dice, letter, 10);
    letter->exchange = any_short_text(dice, letter);
    letter->routing_key = any_short_text(dice, letter);
}

static void note_any_tries(uint64_t *dice, struct letter *letter)
{
    struct record record = {
        .counts = { .redeliveries = 3, .runs_alone = true, .outage_stamp = 5, .due_wall_ms = 7 }
    };

    for (uint64_t left = dice_below(dice, 4); left; left--)
        record_charge(&record, REASON_FAILED, 0, 1, any_kept(dice, letter, 64), any_kept(dice, letter, 5000));
    letter_note(letter, &record);
    record_fini(&record);
    letter->facts.id = bytes_of("0123456789abcdef0123456789abcdef");
    letter->facts.queue = any_short_text(dice, letter);
    letter->facts.dead_at = bytes_of("2023-11-14T22:13:20.000Z");
}

Test(letter, any_job_comes_back_as_it_was_at_any_frame_size)
{
    struct letter letter;
    struct letter again;

    letter_init(&letter);
    letter_init(&again);
    for (uint64_t seed = 1; seed <= 1500; seed++) {
        uint64_t dice = seed;
        size_t frame_max = 4096 + (seed % 3 ? 0 : dice_below(&dice, 12000));

        letter_clear(&letter);
        fill_any_job(&dice, &letter, frame_max);
        note_any_tries(&dice, &letter);

        const char *loss = round_trip(&letter, seed % 2 ? LETTER_WAITING : LETTER_DEAD, frame_max, &again);
        cr_assert(!*loss, "with seed %d, %s", (int)seed, loss);
    }
    letter_fini(&letter);
    letter_fini(&again);
}

Test(letter, a_long_history_keeps_its_first_try_and_its_latest)
{
    struct record record = { 0 };
    struct letter letter;

    letter_init(&letter);
    for (int stay = 0; stay < 3; stay++) {
        for (int i = 0; i < 30; i++)
            record_charge(&record, REASON_TIMEOUT, 0, 1, bytes_of("w"), bytes_of("slow"));
        letter_note(&letter, &record);
        record_fini(&record);
        record.counts = letter.facts.counts;
    }

    json_t *tries = json_loadb(letter.facts.history.data, letter.facts.history.size, 0, NULL);
    expect_number(json_array_size(tries), RECORD_TRIES_MAX);
    expect_number(json_integer_value(json_object_get(json_array_get(tries, 0), "attempt")), 1);
    expect_number(json_integer_value(json_object_get(json_array_get(tries, RECORD_TRIES_MAX - 1), "attempt")),
                  90);
    json_decref(tries);
    letter_fini(&letter);
}
