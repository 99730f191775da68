/* Keeping another program's quorum queue from deleting its letters.
 *
 * Such a queue counts each look at a letter, and deletes the letter past its delivery limit. The count shows
 * only in a look, so a refusal must be remembered, or refusing would wear out the first letter. */
#pragma once

#include "amqp/reader.h"
#include "dead/scope.h"

struct wear {
    const char *queue;
    int64_t limit;
    int64_t worn_looks; /* from here on, looks are refused */
    bool is_declared;   /* the limit is the queue's own argument, which no policy raises */
    char *vhost;
    char *note_path; /* or NULL */
};

/* Before reader_claim. Fails if the queue is known to be worn. Returns as link_call does; always call
 * wear_fini. */
int wear_init(struct wear *wear, const struct scope *scope, struct reader *reader, struct error *err);
void wear_fini(struct wear *wear);

/* Fails, with the cure, once the reader has met a worn letter. */
int wear_check(const struct wear *wear, const struct reader *reader, struct error *err);

/* Saves the letters that would not survive going back, by moving them to the end of their queue. */
int wear_rescue(const struct scope *scope, struct reader *reader, struct error *err);
