/* Handing a worker jobs from memory, with no broker: the most that libzmq carries. */
#include "load.h"

#include "base/memory.h"

#include <sched.h>
#include <zmq.h>

static void send_job(void *socket, struct bytes worker, struct bytes payload, long number)
{
    struct bytes frames[] = { worker,           bytes_of("job"), bytes_of("token"),
                              bytes_of("jobs"), bytes_of(""),    payload };
    struct stamp stamp = { (uint32_t)number, JOB_WORKS, load_now_ns() };

    memcpy((char *)payload.data, &stamp, sizeof stamp);
    load_send(socket, frames, COUNT_OF(frames));
}

/* Returns the sender. With a credit of 1 it polls, as the bridge does, since waking takes longer than a job.
 */
static struct bytes await_message(void *socket, bool polls)
{
    static char sender[UINT8_MAX];
    int size;

    while ((size = zmq_recv(socket, sender, sizeof sender, polls ? ZMQ_DONTWAIT : 0)) < 0)
        sched_yield();
    for (int more = 1; more; zmq_getsockopt(socket, ZMQ_RCVMORE, &more, &(size_t){ sizeof more }))
        zmq_recv(socket, NULL, 0, 0);
    return (struct bytes){ sender, (size_t)size };
}

void load_feed(void)
{
    void *socket = memory_checked(zmq_socket(zmq_ctx_new(), ZMQ_ROUTER));
    size_t size = (size_t)load_number("size", 256);
    struct bytes payload = { memory_new(size), size };
    long credit = load_number("credit", 1);
    long jobs = load_number("jobs", 1);

    zmq_setsockopt(socket, ZMQ_SNDHWM, &(int){ 0 }, sizeof(int));
    if (zmq_bind(socket, load_text("endpoint", "")) < 0)
        load_fail(zmq_strerror(zmq_errno()));
    for (long sent = 0, allowed = credit;; allowed++) {
        struct bytes worker = await_message(socket, credit == 1);

        for (; sent < allowed && sent < jobs; sent++)
            send_job(socket, worker, payload, sent);
    }
}
