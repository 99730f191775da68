/* Where a copy goes, and what is tried next when the broker does not take it. */
#include "amqp/errand.h"

#include "amqp/envelope.h"
#include "amqp/field.h"
#include "amqp/topology.h"
#include "base/clock.h"
#include "base/memory.h"
#include "wire/lines_writer.h"
#include "wire/relabel.h"

#include <inttypes.h>
#include <stdio.h>

struct route *route_new(const char *queue, const char *dead_exchange, const char *dead_routing_key)
{
    struct route *route = memory_new(sizeof *route);

    route->holders = 1;
    route->queue = memory_text(bytes_of(queue));
    route->dead_exchange = memory_text(bytes_of(dead_exchange));
    route->dead_routing_key = memory_text(bytes_of(dead_routing_key));
    return route;
}

void route_release(struct route *route)
{
    if (--route->holders)
        return;
    free(route->queue);
    free(route->dead_exchange);
    free(route->dead_routing_key);
    free(route);
}

struct errand *errand_new(enum errand_kind kind, struct route *route)
{
    struct errand *errand = memory_new(sizeof *errand);

    errand->kind = kind;
    errand->route = route;
    route->holders++;
    return errand;
}

void errand_free(struct errand *errand)
{
    message_release(errand->message);
    record_fini(&errand->record);
    route_release(errand->route);
    buffer_fini(&errand->lines);
    free(errand->cause);
    free(errand->detour);
    free(errand);
}

void errand_fail(struct errand *errand, struct errand_tools *tools, int status, const char *cause)
{
    errand->status = status;
    errand->cause = memory_text(bytes_of(cause));
    list_append(&tools->finished, &errand->posting.node);
}

static void forget_declared(struct route *route)
{
    route->declared = 0;
    route->doubts++;
}

/* A wait queue is of no use without due, so the standing queues always come first. */
static int ensure_declared(struct route *route, enum place place, struct errand_tools *tools,
                           struct error *err)
{
    int status = 0;

    if (route->link_number != tools->link_number)
        forget_declared(route);
    route->link_number = tools->link_number;
    if (route->declared & 1U << place)
        return 0;
    /* A declaration blocks under an alarm, so word of one is read first. */
    if (outbox_poll(tools->outbox, 0, err) < 0)
        return -1;
    if (!route->declared && (status = topology_declare_standing(tools->link, route->queue, err)) == 0)
        route->declared = TOPOLOGY_STANDING_PLACES;
    if (status == 0 && place >= PLACE_WAIT &&
        (status = topology_declare(tools->link, route->queue, place, err)) == 0)
        route->declared |= 1U << place;
    return status;
}

static void declare(struct errand *errand, struct errand_tools *tools)
{
    struct route *route = errand->route;
    struct error err;
    int status = outbox_poll(tools->outbox, 0, &err);

    /* So that a mistyped name leaves no queues behind. A refusal says nothing: some brokers want a right for
     * the look that consuming does not need. */
    if (status == 0 && errand->kind == ERRAND_PREPARE)
        status = topology_inspect(tools->link, route->queue, NULL, NULL, &err);
    errand->source_is_missing = status == AMQP_NOT_FOUND;
    if (status == 0 || status == AMQP_ACCESS_REFUSED) {
        route->declared = 0;
        status = ensure_declared(route, PLACE_DUE, tools, &err);
    }
    if (status)
        errand_fail(errand, tools, status, err.text);
    else
        list_append(&tools->finished, &errand->posting.node);
}

static void survey(struct errand *errand, struct errand_tools *tools)
{
    struct error err;

    topology_inspect(tools->link, topology_name(errand->route->queue, PLACE_DUE).text, NULL,
                     &errand->consumers, &err);
    list_append(&tools->finished, &errand->posting.node);
}

static enum place place_of(const struct errand *errand)
{
    switch (errand->destination) {
    case TO_DUE:
        return PLACE_DUE;
    case TO_SOLO:
        return PLACE_SOLO;
    case TO_WAIT:
        return topology_wait_place(errand->wait_ms);
    case TO_DEAD:
    case TO_OWN_DEAD:
        break;
    }
    return PLACE_DEAD;
}

static bool goes_by_dead_exchange(const struct errand *errand)
{
    return errand->destination == TO_DEAD && !errand->detour;
}

static bool goes_abroad(const struct errand *errand)
{
    const struct route *route = errand->route;

    return goes_by_dead_exchange(errand) && (strcmp(route->dead_exchange, TOPOLOGY_DEAD_EXCHANGE) != 0 ||
                                             strcmp(route->dead_routing_key, route->queue) != 0);
}

static void update_facts(struct errand *errand, struct letter *letter)
{
    struct facts *facts = &letter->facts;

    letter_note(letter, &errand->record);
    errand->letter_id = random_id();
    facts->id = bytes_of(errand->letter_id.text);
    facts->queue = bytes_of(errand->route->queue);
    facts->dead_at = letter_keep(letter, bytes_of(clock_format(clock_wall_ms()).text));
}

static void write_lines(struct buffer *lines, const struct letter *letter, const amqp_table_t *stored)
{
    struct buffer text = { 0 };

    lines->size = 0;
    envelope_add_job(&text, letter);
    relabel_add(lines, buffer_bytes(&text), HEADER_PREFIX, HEADER_ORIGINAL);
    for (int i = 0; i < stored->num_entries; i++) {
        struct bytes name = from_amqp(stored->entries[i].key);

        if (!bytes_start_with(name, HEADER_PREFIX) || bytes_start_with(name, HEADER_ORIGINAL) ||
            bytes_are(name, HEADER_WRAPPED))
            continue;
        text.size = 0;
        field_add_text(&text, &stored->entries[i].value);
        lines_writer_add_named(lines, "", name, buffer_bytes(&text));
    }
    buffer_fini(&text);
}

static void pack(struct errand *errand, struct errand_tools *tools, struct parcel *parcel)
{
    struct letter *letter = &tools->letter;
    bool came_home = errand->destination == TO_OWN_DEAD;

    letter_open(letter, errand->message, came_home ? LETTER_AS_STORED : errand->trust);
    if (!came_home)
        update_facts(errand, letter);
    letter_seal(letter, place_of(errand) == PLACE_DEAD ? LETTER_DEAD : LETTER_WAITING, tools->link->frame_max,
                parcel);
    if (errand->wants_lines)
        write_lines(&errand->lines, letter, &parcel->properties.headers);
    if (errand->destination == TO_WAIT) {
        char expiration[24];
        uint64_t wait_ms = (uint64_t)errand->wait_ms;
        /* At least one more, because the broker's clock drops fractions too. */
        snprintf(expiration, sizeof expiration, "%" PRIu64, wait_ms + 1 + random_below(wait_ms / 10 + 1));
        parcel->properties._flags |= AMQP_BASIC_EXPIRATION_FLAG;
        parcel->properties.expiration = to_amqp(letter_keep(letter, bytes_of(expiration)));
    }
}

static void send_copy(struct errand *errand, struct errand_tools *tools)
{
    struct route *route = errand->route;
    enum place place = place_of(errand);
    struct parcel parcel;
    struct error err;
    int status = goes_abroad(errand) ? 0 : ensure_declared(route, place, tools, &err);

    if (status) {
        errand_fail(errand, tools, status, err.text);
        return;
    }
    pack(errand, tools, &parcel);
    errand->doubts_when_sent = route->doubts;
    if (goes_by_dead_exchange(errand))
        outbox_send(tools->outbox, &errand->posting, route->dead_exchange, bytes_of(route->dead_routing_key),
                    &parcel, &err);
    else
        outbox_send(tools->outbox, &errand->posting, TOPOLOGY_EXCHANGE,
                    bytes_of(topology_name(route->queue, place).text), &parcel, &err);
}

void errand_start(struct errand *errand, struct errand_tools *tools)
{
    if (errand->kind == ERRAND_COPY)
        send_copy(errand, tools);
    else if (errand->kind == ERRAND_SURVEY)
        survey(errand, tools);
    else
        declare(errand, tools);
}

void errand_take_outcome(struct errand *errand, struct errand_tools *tools)
{
    const struct posting *posting = &errand->posting;
    struct route *route = errand->route;
    bool has_vanished = posting->outcome == POSTING_UNROUTED || posting->close_code == AMQP_NOT_FOUND;
    struct error cause;

    if (posting->outcome == POSTING_STORED) {
        list_append(&tools->finished, &errand->posting.node);
    } else if (has_vanished && !goes_abroad(errand) && !errand->has_redeclared) {
        /* Of many copies that miss the same queue, the first has it declared again. */
        if (errand->doubts_when_sent == route->doubts)
            forget_declared(route);
        errand->has_redeclared = true;
        send_copy(errand, tools);
    } else if (posting->outcome != POSTING_UNKNOWN && goes_by_dead_exchange(errand)) {
        errand->detour = memory_text(bytes_of(posting->cause));
        send_copy(errand, tools);
    } else {
        error_set(&cause, "%s: %s", topology_name(route->queue, place_of(errand)).text, posting->cause);
        errand_fail(errand, tools, -1, cause.text);
    }
}
