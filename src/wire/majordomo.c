/* Reading and beginning Majordomo messages. */
#include "wire/majordomo.h"

#include "base/memory.h"

static const struct form {
    bool is_delimited;
    const char *protocol;
    const char *codes[MAJORDOMO_DISCONNECT + 1];
} forms[] = {
    [MAJORDOMO_01] = { true, "MDPW01", { "\1", "\2", NULL, "\3", "\4", "\5" } },
    [MAJORDOMO_02] = { false, "MDPW02", { "\1", "\2", "\3", "\4", "\5", "\6" } },
    [MAJORDOMO_02_DELIMITED] = { true, "MDPW02", { "\1", "\2", "\3", "\4", "\5", "\6" } },
};

size_t majordomo_head(enum majordomo_form form, enum majordomo_command command,
                      struct bytes frames[static MAJORDOMO_HEAD_FRAMES_MAX])
{
    size_t count = 0;

    if (forms[form].is_delimited)
        frames[count++] = bytes_of("");
    frames[count++] = bytes_of(forms[form].protocol);
    frames[count++] = bytes_of(forms[form].codes[command]);
    return count;
}

/* Returns how many frames the head takes, or 0 if there is none. */
static size_t parse_head(const struct bytes *frames, size_t count, struct majordomo_message *message)
{
    bool is_delimited = count && frames[0].size == 0;
    size_t head_count = is_delimited ? 3 : 2;

    for (size_t form = 0; count >= head_count && form < COUNT_OF(forms); form++) {
        if (forms[form].is_delimited != is_delimited ||
            !bytes_are(frames[head_count - 2], forms[form].protocol))
            continue;
        for (size_t command = 0; command < COUNT_OF(forms[form].codes); command++) {
            if (forms[form].codes[command] && bytes_are(frames[head_count - 1], forms[form].codes[command])) {
                *message = (struct majordomo_message){ .form = form, .command = command };
                return head_count;
            }
        }
    }
    return 0;
}

int majordomo_parse(const struct bytes *frames, size_t count, struct majordomo_message *message,
                    struct error *err)
{
    count = count < MAJORDOMO_FRAMES_READ ? count : MAJORDOMO_FRAMES_READ;

    size_t head_count = parse_head(frames, count, message);
    if (head_count == 0 || message->command == MAJORDOMO_REQUEST)
        return error_set(err, "it does not begin with MDPW01 or MDPW02 and a worker's command");
    frames += head_count;
    count -= head_count;

    /* Frames after these two are let pass: the example worker of zeromq.js names its service as it leaves. */
    if (message->command == MAJORDOMO_HEARTBEAT || message->command == MAJORDOMO_DISCONNECT)
        return 0;
    if (message->command == MAJORDOMO_READY && count == 0)
        return error_set(err, "READY names no service");
    if (message->command != MAJORDOMO_READY) {
        if (count < 2 || frames[1].size)
            return error_set(err, "a reply must have the client frame and an empty frame before its body");
        message->body = frames + 2;
        message->body_count = count - 2;
    }
    message->subject = frames[0];
    return 0;
}
