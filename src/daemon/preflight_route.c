/* Checking where dead letters would go. */
#include "amqp/pattern.h"
#include "amqp/rights.h"
#include "amqp/topology.h"
#include "daemon/preflight.h"

#define CHECK "dead-letter route"
#define REBIND "bind a queue for dead letters there, or change --dead-letter-routing-key"

enum {
    HOPS_MAX = 32
};

/* Following a routing key through the exchanges. */
struct walk {
    const struct preflight *preflight;
    int hops;
    bool comes_home;
    struct error reached; /* a queue's name */
    struct error doubt;   /* why the walk is not complete */
};

static void walk_from(struct walk *walk, const char *exchange);

static bool routes(const char *type, const char *binding_key, const char *key)
{
    if (strcmp(type, "topic") == 0)
        return pattern_match_topic(binding_key, key);
    return strcmp(type, "fanout") == 0 || strcmp(binding_key, key) == 0;
}

/* Returns whether any binding takes the key. */
static bool follow_bindings(struct walk *walk, const char *type, const json_t *bindings)
{
    const struct queue_settings *queue = walk->preflight->queue;
    bool is_routed = false;

    for (size_t i = 0; i < json_array_size(bindings); i++) {
        const json_t *binding = json_array_get(bindings, i);
        const char *destination = preflight_text(binding, "destination");

        if (!routes(type, preflight_text(binding, "routing_key"), queue->dead_routing_key))
            continue;
        is_routed = true;
        if (strcmp(preflight_text(binding, "destination_type"), "queue") != 0)
            walk_from(walk, destination);
        else if (strcmp(destination, queue->name) == 0)
            walk->comes_home = true;
        else
            error_set(&walk->reached, "%s", destination);
    }
    return is_routed;
}

static void walk_from(struct walk *walk, const char *exchange)
{
    static const char *const known_types[] = { "direct", "fanout", "topic" };
    struct management *management = walk->preflight->management;

    if (++walk->hops > HOPS_MAX) {
        error_set(&walk->doubt, "it passes through more than %d exchanges", HOPS_MAX);
        return;
    }

    json_t *found = management_get(management, "exchanges", exchange, "", &walk->doubt);
    json_t *bindings = management_get(management, "exchanges", exchange, "/bindings/source", &walk->doubt);
    const char *type = preflight_text(found, "type");
    const char *alternate = preflight_text(json_object_get(found, "arguments"), "alternate-exchange");

    if (found && !texts_contain((struct texts){ known_types, 3 }, type))
        error_set(&walk->doubt, "%s is a %s exchange, whose choice depends on each letter", exchange, type);
    else if (!follow_bindings(walk, type, bindings) && *alternate)
        walk_from(walk, alternate);
    json_decref(found);
    json_decref(bindings);
}

static void report(const struct walk *walk)
{
    const struct preflight *preflight = walk->preflight;
    const struct queue_settings *queue = preflight->queue;
    struct error route;

    error_set(&route, "the exchange \"%s\" with the key \"%s\"", queue->dead_exchange,
              queue->dead_routing_key);
    if (walk->comes_home)
        preflight_say(preflight, CHECK, FINDING_FAILED,
                      "choose a key or an exchange that the queue is not bound to",
                      "%s leads back to the queue itself", route.text);
    else if (walk->reached.text[0])
        preflight_say(preflight, CHECK, FINDING_PASSED, NULL, "%s leads to %s", route.text,
                      walk->reached.text);
    else if (walk->doubt.text[0])
        preflight_say(preflight, CHECK, FINDING_NOT_CHECKABLE,
                      preflight->management ? NULL : PREFLIGHT_NEEDS_MANAGEMENT, "%s: %s", route.text,
                      walk->doubt.text);
    else
        preflight_say(preflight, CHECK, FINDING_FAILED, REBIND,
                      "%s leads to no queue, so letters would stay in %s", route.text,
                      topology_name(queue->name, PLACE_DEAD).text);
}

static void check_bindings(const struct preflight *preflight)
{
    const struct queue_settings *queue = preflight->queue;
    const char *key = queue->dead_routing_key;
    struct walk walk = { .preflight = preflight };
    struct error err;

    if (*queue->dead_exchange && preflight->management)
        walk_from(&walk, queue->dead_exchange);
    else if (*queue->dead_exchange)
        error_set(&walk.doubt, "it exists and the user may publish there, but AMQP does not show bindings");
    else if (strcmp(key, queue->name) == 0)
        walk.comes_home = true;
    else if (*key && topology_inspect(preflight->link, key, NULL, NULL, &err) != AMQP_NOT_FOUND)
        error_set(&walk.reached, "%s", key);
    report(&walk);
}

void preflight_check_route(const struct preflight *preflight)
{
    const struct queue_settings *queue = preflight->queue;
    const char *exchange = queue->dead_exchange;
    struct topology_name own = topology_name(queue->name, PLACE_DEAD);
    struct error err;

    if (queue->policy.drop_spent)
        preflight_say(preflight, CHECK, FINDING_PASSED, NULL, "none: jobs are DISCARDED at the cap, as set");
    else if (rights_write_exchange(preflight->link, exchange, &err))
        preflight_say(preflight, CHECK, FINDING_FAILED,
                      "add the exchange to the user's write pattern (rabbitmqctl set_permissions)", "%s",
                      err.text);
    else if (strcmp(exchange, TOPOLOGY_DEAD_EXCHANGE) == 0 &&
             strcmp(queue->dead_routing_key, queue->name) == 0)
        preflight_say(preflight, CHECK, FINDING_PASSED, NULL, "to %s, which the bridge binds", own.text);
    else if (*exchange && rights_find_exchange(preflight->link, exchange, &err) == AMQP_NOT_FOUND)
        preflight_say(preflight, CHECK, FINDING_FAILED, "declare it, and bind a queue for dead letters there",
                      "there is no exchange \"%s\", so letters would stay in %s", exchange, own.text);
    else
        check_bindings(preflight);
}
