/* Where an operator reaches the bridge: the control socket, and the HTTP server if there is one. */
#pragma once

#include "daemon/wiring.h"

struct desk;

/* The daemon must have its first settings. NULL on failure. */
struct desk *desk_new(struct daemon *daemon, struct error *err);

/* Takes NULL. False if a thread is stuck on the broker. */
bool desk_free(struct desk *desk);
