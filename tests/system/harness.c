/* What the other tests take on trust: that the support measures the broker truly. */
#include "support/support.h"

QueueTest(harness, what_is_published_is_counted_and_read_back)
{
    const char *queue = queue_new("jobs");
    client_publish("", queue, HEADERS(TEXT_FIELD("tenant", "acme"), NUMBER_FIELD("order", 7)),
                   amqp_cstring_bytes("first"));
    queue_publish_many(queue, "job", 2500);
    wait_for_number(queue_unfinished(queue), 2501);

    const struct message *message = queue_take(queue);
    expect_text(message->body, "first");
    expect_text(message_text(message, "tenant"), "acme");
    expect_number(message_number(message, "order"), 7);
    expect_text(queue_take(queue)->body, "job 1");
    cr_assert(!queue_exists(queue_dead(queue)));
}

SystemTest(harness, a_private_broker_keeps_its_messages_through_a_kill)
{
    struct broker *broker = broker_new(NULL);
    const char *queue = queue_declare("jobs", "quorum", amqp_empty_table);
    queue_publish(queue, "kept");
    broker_kill(broker);
    broker_start(broker);
    expect_text(queue_take(queue)->body, "kept");
}
