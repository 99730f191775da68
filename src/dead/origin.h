/* Reading where and why a job died from what other programs write. */
#pragma once

#include "amqp/letter.h"

/* Fills in the facts, exchange and routing key as far as the headers of RabbitMQ, Spring AMQP, MassTransit or
 * NServiceBus give them. The headers stay as they are. */
void origin_read(struct letter *letter);
