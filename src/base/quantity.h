/* Durations and sizes as people write them: 250ms, 1.5s, 1h30m, 7d; 512KiB, 256MiB. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

struct quantity_text {
    char text[48];
};

/* Only zero may go without a unit. */
int quantity_parse_ms(struct bytes text, int64_t *duration_ms, struct error *err);
int quantity_parse_size(struct bytes text, int64_t *size, struct error *err);

/* Exact, so that it parses back: "2m36s". */
struct quantity_text quantity_format_ms(int64_t duration_ms);
struct quantity_text quantity_format_size(int64_t size);
