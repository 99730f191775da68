/* Reading and writing numbers with units. */
#include "base/quantity.h"

#include <inttypes.h>
#include <stdio.h>

struct unit {
    const char *name;
    int64_t scale;
};

/* Largest first. Those after the unit of scale 1 are read but never written. */
static const struct unit time_units[] = {
    { "d", 86400000 }, { "h", 3600000 }, { "m", 60000 }, { "s", 1000 }, { "ms", 1 }, { "min", 60000 }, { 0 },
};
static const struct unit size_units[] = {
    { "GiB", 1 << 30 }, { "MiB", 1 << 20 }, { "KiB", 1 << 10 }, { "B", 1 },
    { "G", 1 << 30 },   { "M", 1 << 20 },   { "K", 1 << 10 },   { "GB", 1000000000 },
    { "MB", 1000000 },  { "kB", 1000 },     { "KB", 1000 },     { 0 },
};

enum {
    DIGITS_MAX = 999999999,
    FRACTION_DIGITS_MAX = 6,
    QUOTED_MAX = 40
};

static struct bytes take_run(struct bytes *text, char low, char high)
{
    struct bytes run = { text->data, 0 };

    while (run.size < text->size && text->data[run.size] >= low && text->data[run.size] <= high)
        run.size++;
    *text = bytes_after(*text, run.size);
    return run;
}

/* One number and its unit. */
static bool take_term(struct bytes *text, const struct unit *unit, int64_t *value)
{
    uint64_t whole;
    uint64_t fraction = 0;
    int64_t divisor = 1;

    if (!bytes_to_number(take_run(text, '0', '9'), DIGITS_MAX, &whole))
        return false;
    if (take_run(text, '.', '.').size == 1) {
        struct bytes digits = take_run(text, '0', '9');
        if (digits.size > FRACTION_DIGITS_MAX || !bytes_to_number(digits, DIGITS_MAX, &fraction))
            return false;
        while (digits.size--)
            divisor *= 10;
    } else if (text->data[-1] == '.') {
        return false;
    }
    take_run(text, ' ', ' ');

    struct bytes name = take_run(text, 'A', 'z');
    while (unit->name && !bytes_are(name, unit->name))
        unit++;
    take_run(text, ' ', ' ');
    *value = (int64_t)whole * unit->scale + ((int64_t)fraction * unit->scale + divisor - 1) / divisor;
    return unit->name != NULL;
}

static int parse(struct bytes text, const struct unit *units, const char *wanted, int64_t *value,
                 struct error *err)
{
    struct bytes rest = bytes_trim(text);
    int64_t total = 0;
    int64_t term;

    if (!bytes_are(rest, "0")) {
        do {
            if (!take_term(&rest, units, &term) || __builtin_add_overflow(total, term, &total)) {
                text.size = text.size < QUOTED_MAX ? text.size : QUOTED_MAX;
                return error_set(err, "\"%.*s\" is not %s", BYTES_PRINT(text), wanted);
            }
        } while (rest.size);
    }
    *value = total;
    return 0;
}

int quantity_parse_ms(struct bytes text, int64_t *duration_ms, struct error *err)
{
    return parse(text, time_units, "a duration with a unit, such as 500ms, 30s, 2m, 1h or 7d", duration_ms,
                 err);
}

int quantity_parse_size(struct bytes text, int64_t *size, struct error *err)
{
    return parse(text, size_units, "a size with a unit, such as 512KiB, 256MiB or 1GiB", size, err);
}

struct quantity_text quantity_format_ms(int64_t duration_ms)
{
    struct quantity_text out = { "0s" };
    size_t size = 0;

    for (const struct unit *unit = time_units; duration_ms > 0; unit++) {
        if (duration_ms >= unit->scale)
            size += (size_t)snprintf(out.text + size, sizeof out.text - size, "%" PRId64 "%s",
                                     duration_ms / unit->scale, unit->name);
        duration_ms %= unit->scale;
    }
    return out;
}

struct quantity_text quantity_format_size(int64_t size)
{
    struct quantity_text out;
    const struct unit *unit = size_units;

    while (unit->scale > 1 && (size == 0 || size % unit->scale))
        unit++;
    snprintf(out.text, sizeof out.text, "%" PRId64 "%s", size / unit->scale, unit->name);
    return out;
}
