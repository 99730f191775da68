/* Where the server listens: HOST:PORT, with an IPv6 address in brackets. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct address {
    char host[UINT8_MAX + 1]; /* without brackets */
    uint16_t port;
};

int address_parse(struct address *address, const char *text, struct error *err);
int address_check(const char *text, struct error *err);
