/* Finding out what the user may do, without doing it.
 *
 * The broker checks a right before it checks the rest of a request. So each question is a request that cannot
 * succeed or has no effect, and the answer is in how it is refused. The broker logs those refusals. */
#pragma once

#include "amqp/link.h"

/* Each returns 0 if the user has the right, AMQP_ACCESS_REFUSED if not, or -1 for a broken link. None needs
 * the queue or the exchange to exist. */
typedef int rights_question(struct link *link, const char *name, struct error *err);

rights_question rights_configure_queue, rights_write_queue, rights_read_queue;
rights_question rights_configure_exchange, rights_write_exchange;

/* Needs a queue that the user may write. */
int rights_read_exchange(struct link *link, const char *name, const char *queue, struct error *err);

/* Whether the words that rights_read_queue left in its error say that the queue is a stream. */
bool rights_found_stream(const struct error *err);

/* As topology_inspect. */
int rights_find_exchange(struct link *link, const char *name, struct error *err);
