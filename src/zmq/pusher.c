/* Pushing copies within a budget of bytes. */
#include "zmq/pusher.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"

#include <stdatomic.h>

enum {
    ABSENCE_MAX_MS = 3000, /* long enough for a reader to restart */
    LINGER_MS = 1000,
    QUEUE_MAX = 64, /* what waits in the socket is lost uncounted with its connection */
};

/* The bytes of the copies on their way, and one for the pusher. libzmq's thread lets copies go, perhaps after
 * the pusher has gone, so whoever brings it to zero frees it. */
struct account {
    atomic_size_t size;
};

struct copy {
    struct list_node node;
    struct account *account;
    size_t size;
    int64_t made_ms;
    struct gateway_payload payload;
    size_t name_size;
    size_t headers_size;
    char text[]; /* the name, then the headers */
};

static void refund(struct account *account, size_t size)
{
    if (atomic_fetch_sub(&account->size, size) == size)
        free(account);
}

static void copy_free(void *data, void *keeper)
{
    struct copy *copy = keeper;

    copy->payload.release(data, copy->payload.keeper);
    refund(copy->account, copy->size);
    free(copy);
}

static struct copy *copy_new(struct account *account, const struct gateway_letter *letter)
{
    size_t own_size = sizeof(struct copy) + letter->name.size + letter->headers.size;
    struct copy *copy = memory_new(own_size);

    *copy = (struct copy){ .account = account,
                           .size = own_size + letter->kept_size,
                           .made_ms = clock_now_ms(),
                           .payload = letter->payload,
                           .name_size = letter->name.size,
                           .headers_size = letter->headers.size };
    memcpy(mempcpy(copy->text, letter->name.data, letter->name.size), letter->headers.data,
           letter->headers.size);
    copy->payload.hold(copy->payload.keeper);
    atomic_fetch_add(&account->size, copy->size);
    return copy;
}

static void skip(struct pusher *pusher)
{
    pusher->skipped++;
    log_warning(pusher->queue, "skipped the copy of a dead letter: the reader at %s is %s",
                pusher->dial.endpoint, pusher->dial.is_connected ? "too slow" : "not connected");
}

static void skip_made_by(struct pusher *pusher, int64_t limit_ms)
{
    LIST_EACH (copy, &pusher->waiting, struct copy, node) {
        if (copy->made_ms > limit_ms)
            break;
        list_remove(&copy->node);
        copy_free(NULL, copy);
        skip(pusher);
    }
}

/* Ends on a look at the socket, so that its descriptor announces the next change. */
static void flush(struct pusher *pusher)
{
    struct inlet *inlet = &pusher->dial.inlet;

    while (dial_has_room(&pusher->dial) && pusher->waiting.first) {
        struct copy *copy = LIST_FIRST_OF(&pusher->waiting, struct copy, node);

        if (!inlet_send(inlet, (struct bytes){ copy->text, copy->name_size }, true))
            continue;
        list_remove(&copy->node);
        inlet_send(inlet, (struct bytes){ copy->text + copy->name_size, copy->headers_size }, true);
        inlet_send_lent(inlet, copy->payload.bytes, copy_free, copy);
    }
}

struct pusher *pusher_new(const struct switchboard *board, const struct gateway_reader *wanted)
{
    struct pusher *pusher = memory_new(sizeof *pusher);

    pusher->queue = memory_text(bytes_of(wanted->queue));
    pusher->account = memory_new(sizeof *pusher->account);
    pusher->account->size = 1;
    dial_init(&pusher->dial, board, ZMQ_PUSH, wanted->endpoint, QUEUE_MAX);
    pusher_poll(pusher);
    return pusher;
}

static void hang_up(struct pusher *pusher)
{
    dial_limit_queue(&pusher->dial, 0);
    inlet_set(&pusher->dial.inlet, ZMQ_LINGER, LINGER_MS);
    flush(pusher);
    skip_made_by(pusher, INT64_MAX);
    dial_fini(&pusher->dial);
}

void pusher_free(struct pusher *pusher)
{
    list_remove(&pusher->node);
    hang_up(pusher);
    refund(pusher->account, 1);
    free(pusher->queue);
    free(pusher);
}

void pusher_aim(struct pusher *pusher, const char *endpoint)
{
    const struct switchboard *board = pusher->dial.board;

    if (strcmp(pusher->dial.endpoint, endpoint) == 0)
        return;
    hang_up(pusher);
    dial_init(&pusher->dial, board, ZMQ_PUSH, endpoint, QUEUE_MAX);
    pusher_poll(pusher);
}

void pusher_add(struct pusher *pusher, const struct gateway_letter *letter, size_t size_max)
{
    if (pusher->account->size > size_max) {
        skip(pusher);
        return;
    }
    list_append(&pusher->waiting, &copy_new(pusher->account, letter)->node);
    flush(pusher);
}

void pusher_poll(struct pusher *pusher)
{
    struct dial *dial = &pusher->dial;
    bool was_connected = dial->is_connected;

    if (dial_poll(dial))
        log_warning(pusher->queue, "lost the reader of dead letters at %s", dial->endpoint);
    if (dial->is_connected && !was_connected)
        log_info(pusher->queue, "pushing copies of dead letters to %s", dial->endpoint);
    if (dial->inlet.may_have_input)
        flush(pusher);
    if (!dial->is_connected && pusher->waiting.count)
        skip_made_by(pusher, clock_now_ms() - ABSENCE_MAX_MS);
}
