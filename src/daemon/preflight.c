/* The order of the checks, and those of the settings and the logins. */
#include "daemon/preflight.h"

#include "amqp/topology.h"
#include "base/buffer.h"
#include "base/number.h"
#include "base/quantity.h"
#include "core/bridge.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

void preflight_say(const struct preflight *preflight, const char *check, enum finding_result result,
                   const char *cure, const char *format, ...)
{
    struct error detail;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(detail.text, sizeof detail.text, format, arguments);
    va_end(arguments);
    preflight->tell(&(struct finding){ preflight->queue ? preflight->queue->name : NULL, check, result,
                                       detail.text, result == FINDING_PASSED ? NULL : cure },
                    preflight->context);
}

const char *preflight_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

/* How many steps of the backoff a job can meet. */
static size_t steps_used(const struct policy *policy)
{
    return (size_t)number_min((int64_t)policy->backoff.count, policy->max_attempts - 1);
}

uint32_t preflight_places(const struct policy *policy)
{
    uint32_t places = (1U << (PLACE_WAIT + 1)) - 1; /* an outage uses the shortest wait queue */

    for (size_t i = 0; i < steps_used(policy); i++)
        places |= 1U << topology_wait_place(number_min(policy->backoff.waits_ms[i], BRIDGE_STAY_MAX_MS));
    return places;
}

static void check_schedule(const struct preflight *preflight)
{
    const struct policy *policy = &preflight->queue->policy;
    struct buffer words = { 0 };

    if (policy->max_attempts == 1)
        buffer_add_text(&words, "1 try");
    else
        buffer_add_format(&words, "%" PRId64 " tries over %s", policy->max_attempts,
                          quantity_format_ms(policy_waits_ms(policy)).text);
    for (size_t i = 0; i < steps_used(policy); i++)
        buffer_add_format(&words, "%s%s", i ? ", " : ", waiting ",
                          quantity_format_ms(policy->backoff.waits_ms[i]).text);
    if ((int64_t)steps_used(policy) < policy->max_attempts - 1)
        buffer_add_text(&words, steps_used(policy) == 1 ? " each time" : " and so on");
    preflight_say(preflight, "schedule", FINDING_PASSED, NULL, "%s; a try times out after %s%s",
                  buffer_text(&words), quantity_format_ms(policy->timeout_ms).text,
                  policy->ordered ? "; the queue waits meanwhile" : "");
    buffer_fini(&words);
}

static void report_tls(const struct preflight *preflight, bool is_secure, bool has_shaken_hands)
{
    if (!is_secure)
        preflight_say(preflight, "TLS", FINDING_NOT_CHECKABLE, "use amqps:// unless the network is private",
                      "the URL is amqp://, so nothing is encrypted");
    else if (has_shaken_hands)
        preflight_say(preflight, "TLS", FINDING_PASSED, NULL, "the broker's certificate is verified");
    else
        preflight_say(preflight, "TLS", FINDING_NOT_CHECKABLE, NULL, "the broker was not reached");
}

/* Returns the link, or NULL. */
static struct link *check_login(const struct preflight *preflight, size_t index)
{
    struct access node = preflight->settings->access;
    struct link_dial dial = { LINK_CONSUMES, .name = "nixie check" };
    struct error err = { "" };

    node.urls = (struct texts){ &node.urls.items[index], 1 };

    struct link *link = link_new(&node, &dial, &err);
    bool is_secure = strncasecmp(node.urls.items[0], "amqps:", strlen("amqps:")) == 0;
    bool was_refused = strstr(err.text, "refused the login") != NULL;
    if (!link && is_secure && !was_refused &&
        (strstr(err.text, "TLS") || strstr(err.text, "certificate") || strstr(err.text, "cannot load"))) {
        preflight_say(preflight, "TLS", FINDING_FAILED,
                      "check --ca-file, --cert-file and --key-file, and the host and port in the URL", "%s",
                      err.text);
        preflight_say(preflight, "login", FINDING_NOT_CHECKABLE, NULL, "TLS comes first");
        return NULL;
    }
    report_tls(preflight, is_secure, link || was_refused);
    preflight_say(preflight, "login", link ? FINDING_PASSED : FINDING_FAILED,
                  dial.was_refused ? "check the user, password and vhost in --url, and any --password-file"
                                   : "check the host and port in --url, and that the broker runs",
                  "%s", link ? link->address : err.text);
    return link;
}

static void check_logins(struct preflight *preflight)
{
    for (size_t i = 0; i < preflight->settings->access.urls.count; i++) {
        struct link *link = check_login(preflight, i);

        /* The last one, which has not been idle while other nodes timed out. */
        if (link) {
            link_free(preflight->link);
            preflight->link = link;
        }
    }
}

static void check_management(struct preflight *preflight)
{
    const struct settings *settings = preflight->settings;
    struct management *management = NULL;
    struct error err;

    if (!settings->management_url)
        return;
    if ((management = management_new(settings->management_url, &settings->access, &err)) &&
        (preflight->policies[0] = management_get(management, "policies", NULL, NULL, &err)) &&
        (preflight->policies[1] = management_get(management, "operator-policies", NULL, NULL, &err))) {
        preflight_say(preflight, "management API", FINDING_PASSED, NULL, "the vhost's policies can be read");
        preflight->management = management;
        return;
    }
    preflight_say(preflight, "management API", FINDING_FAILED,
                  "check --management-url; its user needs the monitoring tag, and access to the vhost", "%s",
                  err.text);
    management_free(management);
}

static void check_in_broker(const struct preflight *preflight)
{
    if (!preflight->link || preflight->link->is_broken) {
        preflight_say(preflight, "queue", preflight->link ? FINDING_FAILED : FINDING_NOT_CHECKABLE, NULL,
                      "its rights and its dead-letter route need a connection to the broker");
    } else {
        preflight_check_source(preflight);
        preflight_check_rights(preflight);
        preflight_check_route(preflight);
    }
    preflight_check_policies(preflight);
    preflight_check_consumer_timeout(preflight);
}

void preflight_run(struct preflight *preflight, bool is_offline)
{
    const struct settings *settings = preflight->settings;

    preflight_say(preflight, "settings", FINDING_PASSED, NULL, "they are valid");
    if (!is_offline) {
        check_management(preflight);
        check_logins(preflight);
    }
    for (size_t i = 0; i < settings->queue_count; i++) {
        preflight->queue = &settings->queues[i];
        check_schedule(preflight);
        if (!is_offline)
            check_in_broker(preflight);
    }
    link_free(preflight->link);
    management_free(preflight->management);
    json_decref(preflight->policies[0]);
    json_decref(preflight->policies[1]);
}
