/* Addressing and packing a letter. */
#include "dead/shipment.h"

#include "amqp/plain.h"
#include "base/memory.h"

enum {
    PATIENCE_MS = 2000
};

struct shipment *shipment_new(void)
{
    struct shipment *shipment = memory_new(sizeof *shipment);

    letter_init(&shipment->letter.job);
    return shipment;
}

void shipment_free(struct shipment *shipment)
{
    letter_fini(&shipment->letter.job);
    message_release(shipment->message);
    json_decref(shipment->line);
    free(shipment);
}

int shipment_name_queue(struct bytes text, struct topology_name *name, struct error *err)
{
    if (text.size == 0)
        return error_set(err, "its headers name no queue of origin; give one with --to");
    if (text.size >= sizeof name->text || memchr(text.data, '\0', text.size))
        return error_set(err, "its queue of origin has an impossible name; give one with --to");
    *(char *)mempcpy(name->text, text.data, text.size) = '\0';
    return 0;
}

void shipment_send_stored(struct shipment *shipment, struct courier *courier, const char *queue,
                          enum place place)
{
    struct consignment *consignment = &shipment->consignment;
    struct letter *job = &shipment->letter.job;

    consignment->exchange = TOPOLOGY_EXCHANGE;
    consignment->routing_key = topology_name(queue, place);
    job->facts.queue = letter_keep(job, bytes_of(queue));
    letter_seal(job, place == PLACE_DEAD ? LETTER_DEAD : LETTER_WAITING, courier_frame_max(courier),
                &consignment->parcel);
    courier_add(courier, consignment);
}

int shipment_send_sealed(struct shipment *shipment, struct courier *courier, struct bytes queue,
                         struct error *err)
{
    struct consignment *consignment = &shipment->consignment;

    consignment->exchange = "";
    if (shipment_name_queue(queue, &consignment->routing_key, err) < 0)
        return -1;
    letter_seal(&shipment->letter.job, LETTER_DEAD, courier_frame_max(courier), &consignment->parcel);
    courier_add(courier, consignment);
    return 0;
}

int shipment_send_plain(struct shipment *shipment, struct courier *courier, struct bytes queue,
                        struct error *err)
{
    struct consignment *consignment = &shipment->consignment;

    consignment->exchange = "";
    if (shipment_name_queue(queue, &consignment->routing_key, err) < 0 ||
        plain_pack(&shipment->letter.job, courier_user(courier), courier_frame_max(courier),
                   &consignment->parcel, err) < 0)
        return -1;
    courier_add(courier, consignment);
    return 0;
}

struct shipment *shipment_take(struct courier *courier)
{
    struct consignment *consignment = courier_take(courier);

    return consignment ? OWNER_OF(consignment, struct shipment, consignment) : NULL;
}

int shipment_explain(const struct shipment *shipment, struct error *err)
{
    const struct consignment *consignment = &shipment->consignment;
    const char *queue = consignment->routing_key.text;
    bool is_direct = !*consignment->exchange;

    if (consignment->posting.close_code == AMQP_ACCESS_REFUSED && is_direct)
        return error_set(err,
                         "sending straight to %s needs write permission on the default exchange: add "
                         "^amq\\.default$ to the user's write pattern",
                         queue);
    if (consignment->posting.outcome == POSTING_UNROUTED)
        return error_set(err, "the queue %s is gone%s", queue,
                         is_direct ? "" : "; \"nixie run\" declares it, and --to sends elsewhere");
    return error_set(err, "%s did not take it: %s", queue, consignment->cause);
}

void shipment_watch(struct courier *courier, struct task *task, const char *stage, uint64_t done,
                    uint64_t total)
{
    if (!courier || courier_silence_ms(courier) < PATIENCE_MS)
        task_report(task, stage, done, total);
    else if (task->is_cancelled)
        courier_abort(courier);
    else
        task_report(task, "waiting for the broker to confirm; is it blocked by a memory or disk alarm?", 0,
                    0);
}
