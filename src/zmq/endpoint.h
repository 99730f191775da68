/* The forms of ZeroMQ endpoint that the bridge uses, and who can reach them. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* Accepts ipc://PATH and tcp://HOST:PORT. */
int endpoint_check(const char *endpoint, struct error *err);

/* The path of an ipc endpoint; NULL for tcp. */
const char *endpoint_path(const char *endpoint);

/* Whether it is ipc, or tcp on a loopback address. */
bool endpoint_is_local(const char *endpoint);
