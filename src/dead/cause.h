/* Telling which errors are one cause. */
#pragma once

#include "amqp/letter.h"
#include "base/buffer.h"

enum {
    CAUSE_ID_SIZE = 10
};

struct cause_id {
    char text[CAUSE_ID_SIZE + 1];
};

/* Replaces the buffer's content with the error on one line, in which # stands for each number, id and
 * address. With no error, the reason stands in for it. */
void cause_of(const struct facts *facts, struct buffer *cause);

/* The same in every run, so that one command can select what another has shown. */
struct cause_id cause_id(struct bytes cause);
