/* Admitting CURVE workers by their keys. Until this is set up, libzmq admits any key. */
#pragma once

#include "zmq/gateway.h"
#include "zmq/inlet.h"

void doorman_init(struct inlet *doorman, const struct switchboard *board);

/* Answers libzmq's questions. An admitted key becomes the "User-Id" of that worker's messages. */
void doorman_poll(struct inlet *doorman, const struct gateway_handlers *handlers);
