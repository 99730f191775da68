/* What a request asks to have done with a queue's dead letters: the API's form of a "nixie dead" command. */
#pragma once

#include "dead/move.h"

enum order_verb {
    ORDER_GROUPS,
    ORDER_LIST,
    ORDER_SHOW,
    ORDER_EXPORT,
    ORDER_REDRIVE,
    ORDER_PURGE,
    ORDER_VERB_COUNT
};

extern const char *const order_verb_names[ORDER_VERB_COUNT];

struct order {
    enum order_verb verb;
    json_t *request; /* which the texts below are part of */
    const char *queue;
    const char *by;
    const char *id;
    struct selection *selection;
    struct move_order move; /* its limit is also a list's */
};

static inline bool order_is_move(enum order_verb verb)
{
    return verb == ORDER_REDRIVE || verb == ORDER_PURGE;
}

/* Takes over the request. A member that the verb has no use for is an error, since a misspelt term would
 * widen the selection. Always call order_fini. */
int order_init(struct order *order, enum order_verb verb, json_t *request, struct error *err);
void order_fini(struct order *order);

/* The request as a line for the log, without the text that it seeks in bodies. For the caller to free. */
char *order_describe(const struct order *order);
