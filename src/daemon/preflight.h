/* Checking settings against the broker before a bridge runs. It takes no job and changes nothing. */
#pragma once

#include "amqp/link.h"
#include "amqp/management.h"
#include "daemon/settings.h"

enum finding_result {
    FINDING_PASSED,
    FINDING_FAILED,
    FINDING_NOT_CHECKABLE,
    FINDING_RESULT_COUNT
};

struct finding {
    const char *queue; /* or NULL */
    const char *check;
    enum finding_result result;
    const char *detail;
    const char *cure; /* or NULL */
};

/* The caller sets the first three. */
struct preflight {
    const struct settings *settings;
    void (*tell)(const struct finding *finding, void *context);
    void *context;

    const struct queue_settings *queue; /* the one being checked, or NULL */
    struct link *link;                  /* or NULL */
    struct management *management;      /* NULL unless it answers */
    json_t *policies[2];                /* the users', and the operator's */
};

/* Offline, it checks what needs no broker. */
void preflight_run(struct preflight *preflight, bool is_offline);

/* The rest is shared by the preflight's files. */

__attribute__((format(printf, 5, 6))) void preflight_say(const struct preflight *preflight, const char *check,
                                                         enum finding_result result, const char *cure,
                                                         const char *format, ...);

/* A bit for each of nixie's queues that the policy leads to. */
uint32_t preflight_places(const struct policy *policy);

/* A member of an answer of the management API; empty if it is no text. */
const char *preflight_text(const json_t *object, const char *key);

void preflight_check_source(const struct preflight *preflight);
void preflight_check_rights(const struct preflight *preflight);
void preflight_check_route(const struct preflight *preflight);
void preflight_check_policies(const struct preflight *preflight);
void preflight_check_consumer_timeout(const struct preflight *preflight);

#define PREFLIGHT_NEEDS_MANAGEMENT "give the management API's address with --management-url"
