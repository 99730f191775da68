/* Unpredictable values. */
#include "base/random.h"

#include "base/text.h"

#include <stdlib.h>
#include <unistd.h>

static void fill(void *out, size_t size)
{
    if (getentropy(out, size) < 0)
        abort();
}

uint64_t random_number(void)
{
    uint64_t number;

    fill(&number, sizeof number);
    return number;
}

struct random_id random_id(void)
{
    struct random_id id;
    char bits[16];

    fill(bits, sizeof bits);
    text_to_hex(id.text, (struct bytes){ bits, sizeof bits });
    return id;
}
