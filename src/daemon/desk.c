/* The daemon as a service, for those who may not include its headers. */
#include "daemon/desk.h"

#include "base/log.h"
#include "base/memory.h"
#include "daemon/control.h"
#include "daemon/metrics.h"
#include "daemon/status.h"
#include "http/server.h"

struct desk {
    struct daemon *daemon;
    struct service service;
    struct stock *stock;
    struct control *control;
    struct server *server;
};

static struct daemon *daemon_of(void *desk)
{
    return ((struct desk *)desk)->daemon;
}

static void count(void *desk, void (*then)(void *argument), void *argument)
{
    stock_count(((struct desk *)desk)->stock, then, argument);
}

static json_t *status(void *desk)
{
    return status_json(daemon_of(desk));
}

static void add_metrics(void *desk, struct buffer *out)
{
    metrics_add(daemon_of(desk), out);
}

/* The answer needs no token, so it leaves the broker's address and words to the status. */
static int check_ready(void *desk, struct error *err)
{
    if (daemon_of(desk)->is_stopping)
        return error_set(err, "the bridge is stopping");
    if (!intake_is_connected(daemon_of(desk)->intake))
        return error_set(err, "the bridge is not connected to the broker");
    return 0;
}

static int set_paused(void *desk, const char *queue, bool is_paused, const char *who, struct error *err)
{
    return state_set_paused(daemon_of(desk), queue, is_paused, who, err);
}

static int find_queue(void *desk, const char *queue, struct service_queue *found, struct error *err)
{
    const struct feed *feed = feed_require(daemon_of(desk), queue, err);

    if (!feed)
        return -1;
    *found = (struct service_queue){ &feed->settings->policy, feed->settings->dead_exchange,
                                     feed->settings->dead_routing_key };
    return 0;
}

struct desk *desk_new(struct daemon *daemon, struct error *err)
{
    const struct settings *settings = daemon->settings;
    struct desk *desk = memory_new(sizeof *desk);

    desk->daemon = daemon;
    desk->service = (struct service){
        .access = &settings->access,
        .runtime_dir = settings->runtime_dir,
        .address = settings->http,
        .base = daemon->base,
        .context = desk,
        .count = count,
        .status = status,
        .add_metrics = add_metrics,
        .check_ready = check_ready,
        .set_paused = set_paused,
        .find_queue = find_queue,
    };
    desk->stock = stock_new(daemon);
    /* Jobs matter more than the means to look at them. */
    if (!(desk->control = control_new(&desk->service, err)))
        log_warning(NULL, "nixie status, pause and resume will not reach this bridge: %s", err->text);
    if (!settings->http)
        return desk;
    if (!(desk->server = server_new(&desk->service, err))) {
        desk_free(desk);
        return NULL;
    }
    log_info(NULL, "answering HTTP on %s", settings->http);
    return desk;
}

bool desk_free(struct desk *desk)
{
    if (!desk)
        return true;

    bool has_ended = stock_free(desk->stock);
    has_ended &= server_free(desk->server);
    control_free(desk->control);
    free(desk);
    return has_ended;
}
