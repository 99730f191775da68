/* One reading of a dead-letter queue, alone and without harm. */
#pragma once

#include "dead/wear.h"

struct visit {
    const struct scope *scope;
    struct topology_name queue;
    struct reader *reader;
    struct wear wear;
};

enum {
    VISIT_BATCH_SIZE = 8192 /* for reading at full speed */
};

/* Waits a while for any other reader to finish. Whatever it returns, call visit_close. */
int visit_open(struct visit *visit, const struct scope *scope, uint32_t batch_size, struct error *err);

/* As reader_poll; it also fails if the task is cancelled or the queue is worn. */
int visit_poll(struct visit *visit, int64_t timeout_ms, int other_fd, struct error *err);

/* Completes the removals. Returns the status that it is given, unless it fails itself. */
int visit_finish(struct visit *visit, int status, struct error *err);

/* Gives back all that was not removed. */
void visit_close(struct visit *visit);

/* Calls back with each selected letter, until that fails. Succeeds only if every letter was read. */
typedef int visit_letter(const struct dead_letter *letter, struct message *message, void *context,
                         struct error *err);
int visit_each(const struct scope *scope, visit_letter *take, void *context, struct error *err);
