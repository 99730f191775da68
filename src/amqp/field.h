/* AMQP header values as text. */
#pragma once

#include "amqp/rabbitmq.h"
#include "base/buffer.h"

/* A string's own bytes; anything else as JSON. Inside a table or an array, a string that is not UTF-8 is
 * {"hex": "..."}, and NaN and the infinities are strings. */
void field_add_text(struct buffer *out, const amqp_field_value_t *value);
