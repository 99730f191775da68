/* One job in each stored form, byte for byte as a content header carries it. Such letters lie in users'
 * brokers, so these must open in every release: add samples, and never change one. */
#include "amqp/envelope.h"
#include "support/expect.h"

#define SAMPLE(array) ((struct bytes){ array, sizeof(array) - 1 })

/* With the expiration, x-death and x-delivery-count of its own stay in a wait queue. */
static const char waiting_1[] = "1\200\000\000\002P"
                                "\006tenantS\000\000\000\003ann"
                                "\023x-nixie-original-CCS\000\000\000\005audit"
                                "\033x-nixie-original-expirationS\000\000\000\00560000"
                                "\030x-nixie-original-user-idS\000\000\000\004shop"
                                "\036x-nixie-original-delivery-model\000\000\000\000\000\000\000\001"
                                "\030x-nixie-original-x-deathS\000\000\000\004ours"
                                "\012x-nixie-idS\000\000\000\0021d"
                                "\015x-nixie-queueS\000\000\000\004jobs"
                                "\020x-nixie-exchangeS\000\000\000\004shop"
                                "\023x-nixie-routing-keyS\000\000\000\011order.new"
                                "\020x-nixie-attemptsl\000\000\000\000\000\000\000\002"
                                "\020x-nixie-redrivesl\000\000\000\000\000\000\000\001"
                                "\016x-nixie-reasonS\000\000\000\007timeout"
                                "\024x-nixie-redeliveriesl\000\000\000\000\000\000\000\003"
                                "\022x-nixie-runs-alonel\000\000\000\000\000\000\000\001"
                                "\024x-nixie-outage-stampl\000\000\000\000\000\000\000\005"
                                "\021x-nixie-due-at-msl\000\000\000\000\000\000\000\007"
                                "\015x-nixie-errorS\000\000\000\010no stock"
                                "\017x-nixie-historyS\000\000\000\017[{\"attempt\":2}]"
                                "\007x-deathS\000\000\000\004wait"
                                "\020x-delivery-countl\000\000\000\000\000\000\000\000"
                                "\002\0045000\002m1";

static const char dead_1[] = "0\200\000\000\001\317"
                             "\006tenantS\000\000\000\003ann"
                             "\023x-nixie-original-CCS\000\000\000\005audit"
                             "\033x-nixie-original-expirationS\000\000\000\00560000"
                             "\030x-nixie-original-user-idS\000\000\000\004shop"
                             "\036x-nixie-original-delivery-model\000\000\000\000\000\000\000\001"
                             "\007x-deathS\000\000\000\004ours"
                             "\012x-nixie-idS\000\000\000\0021d"
                             "\015x-nixie-queueS\000\000\000\004jobs"
                             "\020x-nixie-exchangeS\000\000\000\004shop"
                             "\023x-nixie-routing-keyS\000\000\000\011order.new"
                             "\020x-nixie-attemptsl\000\000\000\000\000\000\000\002"
                             "\020x-nixie-redrivesl\000\000\000\000\000\000\000\001"
                             "\016x-nixie-reasonS\000\000\000\010rejected"
                             "\017x-nixie-dead-atS\000\000\000\0302023-11-14T22:13:20.000Z"
                             "\015x-nixie-errorS\000\000\000\010no stock"
                             "\017x-nixie-historyS\000\000\000\017[{\"attempt\":2}]"
                             "\002\002m1";

static const char wrapped_1[] = "\260\200\033application/x-nixie-wrapped\000\000\001:"
                                "\017x-nixie-wrappedl\000\000\000\000\000\000\000B"
                                "\012x-nixie-idS\000\000\000\0021d"
                                "\015x-nixie-queueS\000\000\000\004jobs"
                                "\020x-nixie-exchangeS\000\000\000\004shop"
                                "\023x-nixie-routing-keyS\000\000\000\011order.new"
                                "\020x-nixie-attemptsl\000\000\000\000\000\000\000\002"
                                "\020x-nixie-redrivesl\000\000\000\000\000\000\000\001"
                                "\016x-nixie-reasonS\000\000\000\010rejected"
                                "\017x-nixie-dead-atS\000\000\000\0302023-11-14T22:13:20.000Z"
                                "\015x-nixie-errorS\000\000\000\010no stock"
                                "\017x-nixie-historyS\000\000\000\017[{\"attempt\":2}]"
                                "\002\002m1";

static const char wrapped_1_body[] = "1\220\000\000\000-"
                                     "\006tenantS\000\000\000\003ann"
                                     "\002CCS\000\000\000\005audit"
                                     "\007x-deathS\000\000\000\004ours"
                                     "\001\00560000\002m1\004shop"
                                     "payload";

static struct facts open_sample(struct letter *letter, struct bytes properties, struct bytes body)
{
    struct buffer lines = { 0 };

    letter_init(letter);
    letter_open(letter, &(struct message){ .properties = properties, .body = body }, LETTER_AS_STORED);
    envelope_add_job(&lines, letter);
    expect_text(buffer_text(&lines), "delivery-mode: 1\nexpiration: 60000\nmessage-id: m1\nuser-id: shop\n"
                                     "tenant: ann\nCC: audit\nx-death: ours");
    buffer_fini(&lines);

    struct facts facts = letter->facts;
    cr_assert(bytes_are(letter->body, "payload"));
    cr_assert(bytes_are(letter->exchange, "shop") && bytes_are(letter->routing_key, "order.new"));
    cr_assert(bytes_are(facts.id, "1d") && bytes_are(facts.queue, "jobs"));
    cr_assert(bytes_are(facts.error, "no stock") && bytes_are(facts.history, "[{\"attempt\":2}]"));
    cr_assert(facts.counts.attempts == 2 && facts.redrives == 1);
    return facts;
}

Test(samples, a_waiting_job_of_format_1_opens)
{
    struct letter letter;
    struct facts facts = open_sample(&letter, SAMPLE(waiting_1), bytes_of("payload"));

    cr_assert(bytes_are(facts.reason, "timeout") && !facts.counts.is_rejected);
    cr_assert(facts.counts.redeliveries == 3 && facts.counts.runs_alone);
    cr_assert(facts.counts.outage_stamp == 5 && facts.counts.due_wall_ms == 7);
    letter_fini(&letter);
}

static void expect_dead(struct bytes properties, struct bytes body)
{
    struct letter letter;
    struct facts facts = open_sample(&letter, properties, body);

    cr_assert(bytes_are(facts.reason, "rejected") && facts.counts.is_rejected);
    cr_assert(bytes_are(facts.dead_at, "2023-11-14T22:13:20.000Z"));
    letter_fini(&letter);
}

Test(samples, a_dead_letter_of_format_1_opens)
{
    expect_dead(SAMPLE(dead_1), bytes_of("payload"));
}

Test(samples, a_wrapped_letter_of_format_1_opens)
{
    expect_dead(SAMPLE(wrapped_1), SAMPLE(wrapped_1_body));
}

Test(samples, on_a_source_queue_their_counts_mean_nothing)
{
    struct letter letter;

    letter_init(&letter);
    letter_open(&letter, &(struct message){ .properties = SAMPLE(waiting_1) }, LETTER_AS_PUBLISHED);
    expect_number(letter.facts.counts.attempts + letter.facts.counts.redeliveries, 0);
    letter_fini(&letter);
}
