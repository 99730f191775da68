/* Adding newly spent tries to a job's facts and history. */
#include "amqp/letter.h"

#include "base/clock.h"
#include "base/utf8.h"

#include <jansson.h>

enum {
    HISTORY_ERROR_SIZE_MAX = 256,
    HISTORY_SIZE_MAX = 8192
};

static json_t *try_as_json(const struct spent_try *try)
{
    struct bytes error = utf8_cut(bytes_of(try->error), HISTORY_ERROR_SIZE_MAX);

    return json_pack("{sI ss ss sI ss ss%}", "attempt", (json_int_t)try->attempt, "time",
                     clock_format(try->started_wall_ms).text, "worker", try->worker, "duration_ms",
                     (json_int_t)try->duration_ms, "outcome", record_reason_name(try->reason), "error",
                     error.data, error.size);
}

static json_t *stored_tries(struct bytes history)
{
    json_t *tries = history.size ? json_loadb(history.data, history.size, 0, NULL) : NULL;

    if (json_is_array(tries))
        return tries;
    json_decref(tries);
    return json_array();
}

/* Over its limits, the history loses its second try: the first and the latest say the most. */
static struct bytes bounded_text(struct letter *letter, json_t *tries)
{
    char *text = letter_allocate(letter, HISTORY_SIZE_MAX);

    while (json_array_size(tries) > RECORD_TRIES_MAX)
        json_array_remove(tries, 1);
    for (;;) {
        size_t size = json_dumpb(tries, text, HISTORY_SIZE_MAX, JSON_COMPACT);
        if (size <= HISTORY_SIZE_MAX)
            return (struct bytes){ text, size };
        json_array_remove(tries, json_array_size(tries) > 2 ? 1 : 0);
    }
}

void letter_note(struct letter *letter, const struct record *record)
{
    const struct spent_try *last = record_last_try(record);
    struct facts *facts = &letter->facts;

    facts->counts = record->counts;
    if (!last)
        return;
    facts->reason = bytes_of(record_reason_name(last->reason));
    facts->error = letter_keep(letter, bytes_of(last->error));

    json_t *tries = stored_tries(facts->history);
    for (size_t i = 0; i < record->try_count; i++)
        json_array_append_new(tries, try_as_json(&record->tries[i]));
    facts->history = bounded_text(letter, tries);
    json_decref(tries);
}
