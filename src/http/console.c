/* The console's routes. */
#include "http/console.h"

#include "base/memory.h"

struct console {
    const struct service *service;
};

struct console *console_new(struct evhttp *http, const struct service *service, struct error *err)
{
    struct console *console = memory_new(sizeof *console);

    (void)http;
    (void)err;
    console->service = service;
    return console;
}

void console_free(struct console *console)
{
    free(console);
}
