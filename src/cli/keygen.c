/* nixie keygen */
#include "cli/command.h"
#include "wire/curve.h"

static enum status make_key(const struct invocation *invocation)
{
    const char *path = invocation->words.items[0];
    struct curve_pair pair;
    struct error err;

    if ((command_option(invocation, "show") ? curve_read_pair : curve_create_pair)(path, &pair, &err) < 0)
        return command_fail(STATUS_FAILED, "%s", err.text);
    puts(pair.public_key);
    return STATUS_OK;
}

static const struct command_option options[] = {
    { .name = "show", .help = "Print the public key of a file that exists." },
    { 0 },
};

const struct command keygen_commands[] = {
    { .name = "keygen",
      .synopsis = "FILE",
      .summary = "Write a new secret CURVE key to FILE, and print its public key.",
      .words_min = 1,
      .words_max = 1,
      .options = { options },
      .run = make_key },
    { 0 },
};
