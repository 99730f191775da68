/* The event loop between a worker and a runner. */
#include "worker/shift.h"

#include "base/clock.h"
#include "base/list.h"
#include "base/log.h"
#include "base/memory.h"
#include "worker/runner.h"

#include <event2/event.h>
#include <pthread.h>
#include <signal.h>

enum {
    /* A job that waited this long for its turn has the bridge's clock restarted, to match the runner's. */
    NOTICEABLE_WAIT_MS = 3,
};

static const int stop_signals[] = { SIGTERM, SIGINT, SIGHUP };

/* A restarted bridge knows nothing of the commands that still run, so jobs can outnumber the slots. */
struct waiting {
    struct list_node node;
    struct nixie_job *job;
    int64_t since_ms;
};

struct shift {
    struct nixie *worker;
    const char *queue;
    struct event_base *base;
    struct runner *runner;
    struct event *news; /* pending until no more jobs can come */
    struct event *signals[COUNT_OF(stop_signals)];
    struct list waiting;
    size_t slots;
    size_t running;
    int signal_count;
    struct error *err;
    int status;
};

static void fail(struct shift *shift)
{
    if (shift->status == 0)
        shift->status = error_set(shift->err, "%s", nixie_error(shift->worker));
    nixie_stop(shift->worker);
}

/* A service manager signals every process of the service, commands included. */
static bool was_stopped_with_us(const struct shift *shift, const struct runner_result *result)
{
    for (size_t i = 0; i < COUNT_OF(stop_signals) && shift->signal_count; i++)
        if (result->status == RUNNER_SIGNALLED + stop_signals[i])
            return true;
    return false;
}

static void on_result(const struct runner_result *result, void *tag, void *context)
{
    struct shift *shift = context;
    struct nixie_job *job = tag;

    shift->running--;
    if (was_stopped_with_us(shift, result))
        return;
    if (!result->started)
        log_error(shift->queue, "%s; the job spends no try", result->error);
    if (result->timed_out) {
        log_warning(shift->queue, "killed a command at its timeout");
        nixie_timed_out(job, result->error);
    } else if (result->verdict == VERB_DONE) {
        nixie_done(job);
    } else if (result->verdict == VERB_REJECT) {
        nixie_reject(job, result->error);
    } else if (result->verdict == VERB_UNAVAILABLE) {
        nixie_unavailable(job, result->error);
    } else {
        nixie_retry(job, result->error);
    }
}

static bool can_start(const struct shift *shift)
{
    return shift->waiting.count && shift->running < shift->slots;
}

static void start_next(struct shift *shift)
{
    struct waiting *next = LIST_POP(&shift->waiting, struct waiting, node);
    struct runner_job job = {
        .queue = bytes_of(nixie_queue(next->job)),
        .payload = { nixie_payload(next->job), nixie_payload_size(next->job) },
    };

    job.header_lines.data = nixie_header_lines(next->job, &job.header_lines.size);
    if (clock_now_ms() - next->since_ms >= NOTICEABLE_WAIT_MS)
        nixie_working(next->job);
    shift->running++;
    runner_start(shift->runner, &job, next->job);
    free(next);
}

static void add_waiting(struct shift *shift, struct nixie_job *job)
{
    struct waiting *waiting = memory_new(sizeof *waiting);

    waiting->job = job;
    waiting->since_ms = clock_now_ms();
    list_append(&shift->waiting, &waiting->node);
}

static bool is_listening(const struct shift *shift)
{
    return event_pending(shift->news, EV_READ, NULL);
}

static void receive_all(struct shift *shift)
{
    for (struct nixie_job *job; is_listening(shift);) {
        switch (nixie_receive(shift->worker, 0, &job)) {
        case NIXIE_IDLE:
            return;
        case NIXIE_JOB:
            add_waiting(shift, job);
            break;
        case NIXIE_CONNECTED:
            log_info(shift->queue, "connected to %s", nixie_endpoint(shift->worker));
            break;
        case NIXIE_DISCONNECTED:
            log_warning(shift->queue, "waiting: %s", nixie_error(shift->worker));
            break;
        case NIXIE_REFUSED:
            fail(shift);
            break;
        case NIXIE_FAILED:
            fail(shift);
            event_del(shift->news);
            break;
        case NIXIE_STOPPED:
            event_del(shift->news);
            break;
        }
    }
}

/* Only ends the sleep: the loop receives after whatever woke it. */
static void on_news(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
}

static void on_signal(evutil_socket_t number, short what, void *context)
{
    struct shift *shift = context;

    (void)number, (void)what;
    nixie_stop(shift->worker);
    if (shift->running && shift->signal_count == 0)
        log_info(shift->queue, "stopping when the running commands end; a second signal kills them");
    else if (shift->running)
        log_warning(shift->queue, "killing the running commands; their jobs spend no try");
    shift->signal_count++;
}

static void listen_for_signals(struct shift *shift)
{
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        struct sigaction inherited;

        shift->signals[i] = memory_checked(evsignal_new(shift->base, stop_signals[i], on_signal, shift));
        sigaction(stop_signals[i], NULL, &inherited);
        if (stop_signals[i] != SIGHUP || inherited.sa_handler != SIG_IGN) /* as under nohup */
            event_add(shift->signals[i], NULL);
    }
}

/* They stay blocked: one more must not end the process before its last verdicts and its bye have left. */
static void stop_listening_for_signals(struct shift *shift)
{
    sigset_t blocked;

    sigemptyset(&blocked);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        sigaddset(&blocked, stop_signals[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        event_free(shift->signals[i]);
}

static void serve(struct shift *shift)
{
    while (shift->signal_count < 2) {
        if (can_start(shift))
            start_next(shift);
        receive_all(shift);
        if (!is_listening(shift) && !shift->running && !shift->waiting.count)
            return;
        event_base_loop(shift->base, EVLOOP_ONCE | (can_start(shift) ? EVLOOP_NONBLOCK : 0));
        log_summarise();
    }
}

int shift_run(struct nixie *worker, const char *queue, char *const *arguments, size_t slots,
              struct error *err)
{
    struct shift shift = { .worker = worker, .queue = queue, .slots = slots, .err = err };

    shift.base = memory_checked(event_base_new());
    shift.runner =
        runner_new(shift.base, &(struct runner_command){ .arguments = arguments }, on_result, &shift);
    shift.news = memory_checked(event_new(shift.base, nixie_fd(worker), EV_READ | EV_PERSIST, on_news, NULL));
    event_add(shift.news, NULL);
    listen_for_signals(&shift);

    serve(&shift);

    runner_free(shift.runner);
    LIST_EACH (waiting, &shift.waiting, struct waiting, node)
        free(waiting);
    stop_listening_for_signals(&shift);
    event_free(shift.news);
    event_base_free(shift.base);
    log_flush();
    return shift.status;
}
