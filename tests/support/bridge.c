/* Starts and stops `nixie run`. */
#include "support/bridge.h"

#include "support/expect.h"

#include <signal.h>

struct process *bridge_spawn(const char *const *command)
{
    struct process *bridge = process_spawn(command, NULL);
    bridge_wait_serving(bridge, command[2]);
    return bridge;
}

void bridge_wait_serving(struct process *bridge, const char *queue)
{
    process_wait_log(bridge, "serving", queue);
}

void bridge_stop(struct process *bridge)
{
    process_signal(bridge, SIGTERM);
    expect_number(process_wait(bridge), 0);
}

const char *bridge_endpoint(void)
{
    return text_format("ipc://%s", scene_path("workers.sock"));
}
