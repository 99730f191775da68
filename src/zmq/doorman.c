/* The ZAP handler (ZeroMQ RFC 27). */
#include "zmq/doorman.h"

#include "base/log.h"
#include "base/memory.h"
#include "wire/curve.h"

enum {
    VERSION_FRAME,
    REQUEST_FRAME,
    ADDRESS_FRAME = 3,
    KEY_FRAME = 6,
    FRAME_COUNT
};

void doorman_init(struct inlet *doorman, const struct switchboard *board)
{
    inlet_init(doorman, board, ZMQ_REP);
    zmq_bind(doorman->socket, "inproc://zeromq.zap.01");
}

void doorman_poll(struct inlet *doorman, const struct gateway_handlers *handlers)
{
    while (inlet_read(doorman)) {
        const struct bytes *frames = doorman->frames;
        char key[CURVE_KEY_TEXT_SIZE + 1] = "";

        if (doorman->frame_count == FRAME_COUNT && frames[KEY_FRAME].size == CURVE_KEY_SIZE)
            zmq_z85_encode(key, (const uint8_t *)frames[KEY_FRAME].data, CURVE_KEY_SIZE);

        bool is_admitted = handlers->knows_key(handlers->context, key);
        if (!is_admitted)
            log_warning(NULL, "refused a worker at %.*s: no queue allows its public key %s",
                        BYTES_PRINT(frames[ADDRESS_FRAME]), key);

        struct bytes reply[] = {
            frames[VERSION_FRAME], frames[REQUEST_FRAME], bytes_of(is_admitted ? "200" : "400"),
            bytes_of(""),          bytes_of(key),         bytes_of(""),
        };
        for (size_t i = 0; i < COUNT_OF(reply); i++)
            inlet_send(doorman, reply[i], i + 1 < COUNT_OF(reply));
    }
}
