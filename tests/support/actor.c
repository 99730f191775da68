/* Starts actors and reads their record. The program itself is actor_main.c. */
#include "support/actor.h"

#include "support/bridge.h"

#define PROGRAM (BUILD_DIR "/tests/support/actor")
#define RECORD "actors.log"

static struct process *start(const char *queue, int credit, const char *mode)
{
    return process_start(PROGRAM, bridge_endpoint(), queue, text_format("credit: %d", credit),
                         scene_path(RECORD), mode);
}

struct process *actor_start(const char *queue, int credit)
{
    return start(queue, credit, "once");
}

struct process *actor_start_supervised(const char *queue, int credit)
{
    return start(queue, credit, "supervised");
}

static int count(const char *event, const char *payload)
{
    return text_count_file_lines(scene_path(RECORD),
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
    return text_read(scene_path(RECORD));
}
