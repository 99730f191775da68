/* Keeping a job's spent tries. */
#include "core/record.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/utf8.h"

const char *record_reason_name(enum reason reason)
{
    static const char *const names[] = { "failed", "rejected", "timeout", "crashed" };

    return names[reason];
}

static void try_fini(struct spent_try *try)
{
    free(try->worker);
    free(try->error);
}

void record_fini(struct record *record)
{
    for (size_t i = 0; i < record->try_count; i++)
        try_fini(&record->tries[i]);
    free(record->tries);
    *record = (struct record){ 0 };
}

struct record record_clone(const struct record *record)
{
    struct record clone = *record;

    clone.tries = record->try_count ? memory_resize(NULL, record->try_count, sizeof *clone.tries) : NULL;
    for (size_t i = 0; i < record->try_count; i++) {
        clone.tries[i] = record->tries[i];
        clone.tries[i].worker = memory_text(bytes_of(record->tries[i].worker));
        clone.tries[i].error = memory_text(bytes_of(record->tries[i].error));
    }
    return clone;
}

/* Cut twice: first so that the work is bounded, then because a replaced byte grows to three. */
static char *valid_text(struct bytes text)
{
    struct buffer valid = { 0 };

    text_add_valid(&valid, utf8_cut(text, RECORD_ERROR_SIZE_MAX));
    valid.size = utf8_cut(buffer_bytes(&valid), RECORD_ERROR_SIZE_MAX).size;
    return buffer_text(&valid);
}

void record_charge(struct record *record, enum reason reason, int64_t started_wall_ms, int64_t duration_ms,
                   struct bytes worker, struct bytes error)
{
    if (record->try_count == RECORD_TRIES_MAX) {
        try_fini(&record->tries[1]);
        memmove(&record->tries[1], &record->tries[2], (--record->try_count - 1) * sizeof *record->tries);
    }
    record->counts.is_rejected = reason == REASON_REJECTED;
    record->tries = memory_resize(record->tries, record->try_count + 1, sizeof *record->tries);
    record->tries[record->try_count++] = (struct spent_try){
        .attempt = ++record->counts.attempts,
        .reason = reason,
        .started_wall_ms = started_wall_ms,
        .duration_ms = duration_ms,
        .worker = valid_text(worker),
        .error = valid_text(error),
    };
}

const struct spent_try *record_last_try(const struct record *record)
{
    return record->try_count ? &record->tries[record->try_count - 1] : NULL;
}
