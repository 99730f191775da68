/* Building AMQP tables, and looking into a message that queue_take() returned. */
#pragma once

#ifdef HAVE_RABBITMQ_C_AMQP_H
#include <rabbitmq-c/amqp.h>
#else
#include <amqp.h>
#endif

#include <stdbool.h>
#include <stdint.h>

struct message {
    const char *body; /* with a NUL after it */
    size_t size;
    const char *exchange;
    const char *routing_key;
    bool redelivered;
    amqp_basic_properties_t properties;
};

/* TABLE(TEXT_FIELD("tenant", "acme"), NUMBER_FIELD("x-max-length", 5)) lasts until its block ends. */
#define TABLE(...)                                                                                           \
    ((amqp_table_t){ sizeof((amqp_table_entry_t[]){ __VA_ARGS__ }) / sizeof(amqp_table_entry_t),             \
                     (amqp_table_entry_t[]){ __VA_ARGS__ } })
#define FIELD(name, type, member, content)                                                                   \
    ((amqp_table_entry_t){ amqp_cstring_bytes(name),                                                         \
                           { .kind = AMQP_FIELD_KIND_##type, .value.member = (content) } })
#define TEXT_FIELD(name, text) FIELD(name, UTF8, bytes, amqp_cstring_bytes(text))
#define NUMBER_FIELD(name, number) FIELD(name, I64, i64, number)

/* The properties of a persistent message with these fields as its headers. */
#define HEADERS(...)                                                                                         \
    (&(amqp_basic_properties_t){ ._flags = AMQP_BASIC_HEADERS_FLAG | AMQP_BASIC_DELIVERY_MODE_FLAG,          \
                                 .delivery_mode = AMQP_DELIVERY_PERSISTENT,                                  \
                                 .headers = TABLE(__VA_ARGS__) })

/* A header, or NULL. */
const amqp_field_value_t *message_header(const struct message *message, const char *name);

/* A header that must be there, as a string or as an integer of any width. */
const char *message_text(const struct message *message, const char *name);
int64_t message_number(const struct message *message, const char *name);

/* A property such as message->properties.message_id, as a string. */
const char *message_string(amqp_bytes_t bytes);

/* Properties from their form on the wire. They last until the test ends. */
amqp_basic_properties_t message_decode_properties(amqp_bytes_t encoded);
