/* Starts actors and reads their record. The program itself is actor_main.c. */
#include "support/actor.h"

#include "support/bridge.h"
#include "support/expect.h"
#include "support/wait.h"

#include <signal.h>

#define PROGRAM (BUILD_DIR "/tests/support/actor")

static struct process *start(const char *queue, int credit, const char *mode)
{
    return process_start(PROGRAM, bridge_endpoint(), queue, text_format("credit: %d", credit),
                         actor_record_path(), mode);
}

struct process *actor_start(const char *queue, int credit)
{
    return start(queue, credit, "once");
}

struct process *actor_start_supervised(const char *queue, int credit)
{
    return start(queue, credit, "supervised");
}

void actor_stop(struct process *actor)
{
    wait_until(text_count_file_lines(actor->output_path, WORDS("greeted")) > 0);
    process_signal(actor, SIGTERM);
    expect_number(process_wait(actor), 0);
}

static int count(const char *event, const char *payload)
{
    return text_count_file_lines(actor_record_path(),
                                 WORDS(event, payload ? text_format("<%s>", payload) : ""));
}

int actor_tries(const char *payload)
{
    return count("try ", payload);
}

int actor_finished(const char *payload)
{
    return count("finished ", payload);
}

const char *actor_record(void)
{
    return text_read(actor_record_path());
}

const char *actor_record_path(void)
{
    return scene_path("actors.log");
}
