/* `nixie run`, the process under test. Use process.h to signal it or read its log. */
#pragma once

#include "support/process.h"

/* bridge_start(queue, flags...) runs `nixie run` and waits until it serves that queue. */
#define bridge_start(...) bridge_spawn(WORDS(PROCESS_NIXIE, "run", __VA_ARGS__))
struct process *bridge_spawn(const char *const *command);

void bridge_wait_serving(struct process *bridge, const char *queue);

/* SIGTERM; it must exit 0. Only a bridge that exits is checked for leaks. */
void bridge_stop(struct process *bridge);

/* The default worker socket of this test's runtime directory. */
const char *bridge_endpoint(void);
