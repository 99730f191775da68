/* Checking the source queue, and each right that the bridge needs. */
#include "amqp/rights.h"
#include "amqp/topology.h"
#include "base/buffer.h"
#include "daemon/preflight.h"

void preflight_check_source(const struct preflight *preflight)
{
    const char *queue = preflight->queue->name;
    struct error read_words;
    struct error err;
    uint32_t ready = 0;
    uint32_t consumers = 0;
    int right = rights_read_queue(preflight->link, queue, &read_words);
    int status = topology_inspect(preflight->link, queue, &ready, &consumers, &err);

    if (rights_found_stream(&read_words))
        preflight_say(preflight, "queue", FINDING_FAILED, "name a classic or a quorum queue",
                      "it is a stream");
    else if (status == 0)
        preflight_say(preflight, "queue", FINDING_PASSED, NULL, "it exists; ready jobs: %u, consumers: %u",
                      ready, consumers);
    else
        preflight_say(
            preflight, "queue", status == AMQP_ACCESS_REFUSED ? FINDING_NOT_CHECKABLE : FINDING_FAILED,
            status == AMQP_NOT_FOUND ? "check its name and the vhost; nixie never declares a source" : NULL,
            "%s", err.text);
    preflight_say(preflight, "read the queue", right ? FINDING_FAILED : FINDING_PASSED,
                  "add its name to the user's read pattern (rabbitmqctl set_permissions)", "%s",
                  right ? read_words.text : "the user may consume it");
}

/* The names on which each right is lacking. */
struct lacks {
    struct buffer configure;
    struct buffer write;
    struct buffer read;
    bool needs_declaring;
    bool is_hidden; /* the broker would not say whether something exists */
};

static void note(struct buffer *names, const char *name, int status)
{
    if (status)
        buffer_add_format(names, "%s%s", names->size ? ", " : "", name);
}

/* What exists is used as it is, and needs no right to configure. */
static void note_existence(struct lacks *lacks, struct link *link, const char *name, int status,
                           rights_question *may_configure)
{
    struct error err;

    lacks->is_hidden |= status == AMQP_ACCESS_REFUSED;
    if (status == 0 || status == AMQP_ACCESS_REFUSED)
        return;
    lacks->needs_declaring = true;
    note(&lacks->configure, name, may_configure(link, name, &err));
}

static void try_queue(struct lacks *lacks, struct link *link, const char *name)
{
    struct error err;

    note_existence(lacks, link, name, topology_inspect(link, name, NULL, NULL, &err), rights_configure_queue);
    note(&lacks->write, name, rights_write_queue(link, name, &err));
    note(&lacks->read, name, rights_read_queue(link, name, &err));
}

static void try_exchange(struct lacks *lacks, struct link *link, const char *name, const char *own_queue)
{
    struct error err;

    note_existence(lacks, link, name, rights_find_exchange(link, name, &err), rights_configure_exchange);
    note(&lacks->write, name, rights_write_exchange(link, name, &err));
    if (rights_write_queue(link, own_queue, &err) == 0)
        note(&lacks->read, name, rights_read_exchange(link, name, own_queue, &err));
}

static void report(const struct preflight *preflight, const char *right, struct buffer *names,
                   const char *all_is_well)
{
    struct error check;
    struct error cure;

    error_set(&check, "%s nixie.*", right);
    error_set(&cure, "add ^nixie to the user's %s pattern (rabbitmqctl set_permissions)%s", right,
              strcmp(right, "configure") == 0 ? ", or import the output of \"nixie topology\"" : "");
    if (preflight->link->is_broken)
        preflight_say(preflight, check.text, FINDING_FAILED, "run the check again",
                      "the connection was lost");
    else if (names->size)
        preflight_say(preflight, check.text, FINDING_FAILED, cure.text, "the user may not %s %s", right,
                      buffer_text(names));
    else if (all_is_well)
        preflight_say(preflight, check.text, FINDING_PASSED, NULL, "%s", all_is_well);
    else
        preflight_say(preflight, check.text, FINDING_NOT_CHECKABLE, cure.text,
                      "the user may not ask whether nixie's queues exist, nor declare them");
    buffer_fini(names);
}

void preflight_check_rights(const struct preflight *preflight)
{
    const char *queue = preflight->queue->name;
    uint32_t places = preflight_places(&preflight->queue->policy);
    struct topology_name due = topology_name(queue, PLACE_DUE);
    struct lacks lacks = { 0 };

    try_exchange(&lacks, preflight->link, TOPOLOGY_EXCHANGE, due.text);
    try_exchange(&lacks, preflight->link, TOPOLOGY_DEAD_EXCHANGE, due.text);
    for (enum place place = 0; place < PLACE_COUNT; place++)
        if (places & 1U << place)
            try_queue(&lacks, preflight->link, topology_name(queue, place).text);
    report(preflight, "configure", &lacks.configure,
           lacks.is_hidden         ? NULL
           : lacks.needs_declaring ? "the user may declare what is missing"
                                   : "all that the schedule needs exists");
    report(preflight, "write", &lacks.write, "the user may bind and publish");
    report(preflight, "read", &lacks.read, "the user may bind and consume");
}
