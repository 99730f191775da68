/* Adding header lines to a buffer. */
#include "wire/lines_writer.h"

#include "wire/lines.h"

static void start_line(struct buffer *out, const char *name)
{
    if (out->size)
        buffer_add_byte(out, '\n');
    buffer_add_text(out, name);
}

static void add_encoded(struct buffer *out, struct bytes text, enum lines_part part)
{
    char *end = buffer_reserve(out, LINES_GROWTH * text.size);

    out->size += lines_encode(end, text, part);
}

void lines_writer_add(struct buffer *out, const char *name, struct bytes value)
{
    start_line(out, name);
    buffer_add_text(out, ": ");
    add_encoded(out, value, LINES_VALUE);
}

void lines_writer_add_number(struct buffer *out, const char *name, uint64_t value)
{
    start_line(out, name);
    buffer_add_text(out, ": ");
    buffer_add_number(out, value);
}

void lines_writer_add_named(struct buffer *out, const char *prefix, struct bytes name, struct bytes value)
{
    start_line(out, prefix);
    add_encoded(out, name, LINES_NAME);
    buffer_add_text(out, ": ");
    add_encoded(out, value, LINES_VALUE);
}
