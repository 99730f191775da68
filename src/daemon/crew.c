/* Passing what workers say to the core. */
#include "daemon/crew.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "core/view.h"
#include "daemon/dialling.h"
#include "daemon/feed.h"

static void *find_queue(void *context, struct bytes name, const char *key, struct error *err)
{
    struct feed *feed = feed_find(context, name);

    if (feed && (!key || texts_contain(feed->settings->allow_keys, key)))
        return feed;
    /* One answer for both, so that a key learns nothing of the queues that it may not use. */
    name = utf8_cut(name, UINT8_MAX);
    error_set(err, "this bridge does not serve the queue \"%.*s\"%s", BYTES_PRINT(name),
              key ? " to your key" : "");
    log_warning(NULL, "refused a worker: %s", err->text);
    return NULL;
}

static struct reply_prefixes find_prefixes(void *context, const char *queue)
{
    const struct feed *feed = feed_find(context, bytes_of(queue));

    if (!feed)
        return (struct reply_prefixes){ 0 };
    return (struct reply_prefixes){ feed->settings->retry_prefix, feed->settings->reject_prefix };
}

static bool knows_key(void *context, const char *key)
{
    const struct daemon *daemon = context;

    LIST_EACH (feed, &daemon->feeds, struct feed, node)
        if (texts_contain(feed->settings->allow_keys, key))
            return true;
    return false;
}

static void *take_join(void *context, struct peer *peer, const char *key, bool fails_silently)
{
    struct daemon *daemon = context;
    struct hand *hand = memory_new(sizeof *hand);

    hand->daemon = daemon;
    hand->peer = peer;
    hand->key = key ? memory_text(bytes_of(key)) : NULL;
    hand->worker = bridge_add_worker(daemon->bridge, fails_silently, hand);
    list_append(&daemon->hands, &hand->node);
    return hand;
}

static const char *name_of(const struct worker_view *view)
{
    return view->name[0] ? view->name : "(unnamed)";
}

static bool take_remark(void *owner, const struct remark *remark, void *queue, uint64_t attempt)
{
    struct hand *hand = owner;
    const struct feed *feed = queue;
    bool is_useful = bridge_worker_holds(hand->worker, attempt);

    if (feed && hand->is_barred)
        return false;

    wiring_step(hand->daemon, (struct bridge_event){ EVENT_REMARK, .worker = hand->worker, .remark = remark,
                                                     .id = attempt, .queue = feed ? feed->queue : NULL });
    if (feed && !hand->is_announced) {
        struct worker_view view = view_worker(hand->worker);
        log_info(feed->name, "worker %s joined with a credit of %u", name_of(&view), view.credit);
        hand->is_announced = true;
    }
    return is_useful;
}

static void take_leave(void *owner, uint64_t first_unsent)
{
    struct hand *hand = owner;
    struct worker_view view = view_worker(hand->worker);

    if (view.held && !view.is_leaving && hand->daemon->feeds.count)
        log_warning(NULL, "worker %s is gone; jobs it held: %zu", name_of(&view), view.held);
    else if (hand->daemon->feeds.count)
        log_info(NULL, "worker %s left", name_of(&view));
    wiring_step(hand->daemon,
                (struct bridge_event){ EVENT_WORKER_GONE, .worker = hand->worker, .id = first_unsent });
    list_remove(&hand->node);
    free(hand->key);
    free(hand);
}

static size_t count_held(void *owner)
{
    return view_worker(((const struct hand *)owner)->worker).held;
}

static struct gateway_options gateway_options_of(const struct settings *settings)
{
    return (struct gateway_options){ settings->listen, settings->listen_mdp, settings->curve_key_file,
                                     settings->trust_network };
}

int crew_check(const struct settings *settings, struct error *err)
{
    struct gateway_options options = gateway_options_of(settings);
    size_t key_count = 0;

    for (size_t i = 0; i < settings->queue_count; i++)
        key_count += settings->queues[i].allow_keys.count;
    if (settings->curve_key_file && settings->queue_count && key_count == 0)
        return error_set(err,
                         "with CURVE on, no worker could connect: list their public keys with --allow-key");
    if (!settings->curve_key_file && key_count)
        return error_set(err,
                         "allowed keys mean nothing without CURVE: give the bridge its --curve-key-file");
    return dialling_check(settings, err) < 0 ? -1 : gateway_check(&options, err);
}

int crew_start(struct daemon *daemon, struct error *err)
{
    const struct settings *settings = daemon->settings;
    struct gateway_options options = gateway_options_of(settings);
    struct gateway_handlers handlers = {
        daemon, find_queue, find_prefixes, knows_key, take_join, take_remark, take_leave, count_held,
    };

    if (!(daemon->gateway = gateway_new(daemon->base, &options, &handlers, err)))
        return -1;
    for (size_t i = 0; i < settings->listen.count; i++)
        log_info(NULL, PACKAGE_STRING " takes workers on %s", settings->listen.items[i]);
    for (size_t i = 0; i < settings->listen_mdp.count; i++)
        log_info(NULL, "taking Majordomo workers on %s", settings->listen_mdp.items[i]);
    return 0;
}

static void check_key(void *queue, void *context)
{
    const struct feed *feed = queue;
    struct hand *hand = context;

    hand->is_barred |= hand->key && !texts_contain(feed->settings->allow_keys, hand->key);
}

/* A barred worker finishes what it holds, as if it had said bye. */
static void review_key(struct hand *hand)
{
    struct worker_view view = view_worker(hand->worker);

    hand->is_barred = false;
    view_worker_queues(hand->worker, check_key, hand);
    if (!hand->is_barred)
        return;
    log_warning(NULL, "the key of worker %s is no longer allowed; it gets no more jobs", name_of(&view));
    take_remark(hand, &(struct remark){ .verb = VERB_BYE }, NULL, 0);
}

void crew_follow_settings(struct daemon *daemon)
{
    struct gateway_plan plan = { 0 };

    LIST_EACH (hand, &daemon->hands, struct hand, node)
        review_key(hand);

    LIST_EACH (feed, &daemon->feeds, struct feed, node) {
        if (!feed->is_stopping)
            dialling_add_responders(&plan, feed->settings);
        dialling_add_reader(&plan, feed->settings);
    }
    gateway_follow(daemon->gateway, &plan);
    dialling_fini(&plan);
}

static void hold_message(void *message)
{
    message_hold(message);
}

static void release_message(void *data, void *message)
{
    (void)data;
    message_release(message);
}

struct gateway_payload crew_payload(const struct letter *letter, struct message *message)
{
    return (struct gateway_payload){ letter->body, message, hold_message, release_message };
}

void crew_take_dead_letter(struct feed *feed, const struct errand *errand)
{
    struct message *message = errand->message;

    if (!errand->wants_lines)
        return;
    gateway_push(feed->daemon->gateway, feed->name,
                 &(struct gateway_letter){
                     .name = bytes_of(feed->settings->dead_name),
                     .headers = buffer_bytes(&errand->lines),
                     .payload = crew_payload(wiring_open(feed->daemon, message), message),
                     .kept_size = sizeof *message + message->properties.size + message->body.size,
                 });
}

uint64_t crew_skipped_copies(const struct feed *feed)
{
    return gateway_skipped_copies(feed->daemon->gateway, feed->name);
}
