/* Bytes that grow at the end. A zeroed buffer is empty, and setting size to 0 empties it for reuse. */
#pragma once

#include "base/bytes.h"

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
};

void buffer_fini(struct buffer *buffer);

/* Makes room for size more bytes and a NUL, and returns where they go. The caller raises buffer->size. */
char *buffer_reserve(struct buffer *buffer, size_t size);

static inline void buffer_add(struct buffer *buffer, struct bytes bytes)
{
    if (bytes.size == 0)
        return;
    if (buffer->capacity - buffer->size <= bytes.size)
        buffer_reserve(buffer, bytes.size);
    memcpy(buffer->data + buffer->size, bytes.data, bytes.size);
    buffer->size += bytes.size;
}

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, bytes_of(text));
}

static inline void buffer_add_byte(struct buffer *buffer, char byte)
{
    buffer_add(buffer, (struct bytes){ &byte, 1 });
}

void buffer_add_number(struct buffer *buffer, uint64_t number);
__attribute__((format(printf, 2, 3))) void buffer_add_format(struct buffer *buffer, const char *format, ...);

/* Both are loans until the buffer next changes. */
static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){ buffer->data, buffer->size };
}
char *buffer_text(struct buffer *buffer);
