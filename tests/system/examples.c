/* The workers in docs/examples, run as a reader would run them. */
#include "support/support.h"

#include <signal.h>

typedef struct process *example_start(const char *queue);

static const char *example(const char *name)
{
    return text_format(SOURCE_DIR "/docs/examples/%s", name);
}

/* Debian's python3-zmq serves this interpreter, whichever other one is first on PATH. */
static struct process *python(const char *queue)
{
    return process_start("/usr/bin/python3", example("worker.py"), bridge_endpoint(), queue);
}

static struct process *javascript(const char *queue)
{
    setenv("NODE_PATH", BUILD_DIR "/test-modules/node_modules", 1);
    return process_start("node", example("worker.js"), bridge_endpoint(), queue);
}

static int begun(const struct process *worker)
{
    return text_count_file_lines(worker->output_path, WORDS("working on"));
}

static void serve_a_batch(example_start *start)
{
    const char *queue = queue_new("jobs");
    queue_publish(queue, "{ \"id\": 1 }");
    queue_publish(queue, "{ \"id\": ");
    queue_publish(queue, "{ \"id\": 3 }");
    struct process *worker = start(queue);
    struct process *bridge = bridge_start(queue, "--max-attempts", "3", "--backoff", "0");

    const struct message *letter = queue_take(queue_dead(queue));
    expect_number(message_number(letter, "x-nixie-attempts"), 3);
    expect_contains(message_text(letter, "x-nixie-error"), "JSON");
    wait_for_number(begun(worker), 2);
    bridge_stop(bridge);
    expect_number(queue_unfinished(queue), 0);

    /* With the bridge gone, nobody answers its bye. */
    process_signal(worker, SIGTERM);
    expect_number(process_wait(worker), 0);
}

static void leave_in_the_middle_of_a_job(example_start *start)
{
    const char *queue = queue_new("jobs");
    for (int i = 0; i < 20; i++)
        queue_publish(queue, "{ \"id\": 1, \"seconds\": 0.5 }");
    struct process *bridge = bridge_start(queue, "--max-attempts", "1");
    struct process *worker = start(queue);
    wait_until(begun(worker) > 0);

    process_signal(worker, SIGTERM);
    expect_number(process_wait(worker), 0);
    bridge_stop(bridge);
    expect_at_most(begun(worker), 19);
    wait_for_number(queue_unfinished(queue), 20 - begun(worker));
    expect_number(queue_depth(queue_dead(queue)), 0);
}

SystemTest(examples, python_finishes_valid_jobs_and_fails_a_malformed_one)
{
    serve_a_batch(python);
}

SystemTest(examples, javascript_finishes_valid_jobs_and_fails_a_malformed_one)
{
    serve_a_batch(javascript);
}

SystemTest(examples, python_finishes_what_it_holds_on_sigterm)
{
    leave_in_the_middle_of_a_job(python);
}

SystemTest(examples, javascript_finishes_what_it_holds_on_sigterm)
{
    leave_in_the_middle_of_a_job(javascript);
}
