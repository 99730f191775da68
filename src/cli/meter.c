/* Drawing progress, with its rate and the time left. */
#include "cli/meter.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/number.h"
#include "base/quantity.h"
#include "cli/terminal.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define ERASE_LINE "\r\x1b[K"

enum {
    BAR_WIDTH = 20,
    DRAW_AFTER_MS = 200,
    MENTION_AFTER_MS = 1000,
};

static void add_bar(struct buffer *line, const struct meter *meter, const struct progress *progress,
                    int64_t elapsed_ms)
{
    uint64_t done = progress->done < progress->total ? progress->done : progress->total;
    uint64_t filled = BAR_WIDTH * done / progress->total;
    double rate = 1000 * ((double)done - (double)meter->done_at_start) / (double)elapsed_ms;

    buffer_add_text(line, " [");
    for (uint64_t i = 0; i < BAR_WIDTH; i++)
        buffer_add_byte(line, i < filled ? '#' : '.');
    buffer_add_format(line, "] %" PRIu64 "/%" PRIu64, done, progress->total);
    if (rate > 0)
        buffer_add_format(
            line, "  %.*f/s  %s left", rate < 10, rate,
            quantity_format_ms(1000 * (int64_t)((double)(progress->total - done) / rate + 1)).text);
}

static void draw(struct meter *meter, const struct progress *progress, int64_t elapsed_ms)
{
    struct buffer line = { 0 };

    buffer_add_text(&line, progress->stage);
    if (progress->total)
        add_bar(&line, meter, progress, elapsed_ms);
    else if (progress->done)
        buffer_add_format(&line, " %" PRIu64, progress->done);
    else
        buffer_add_format(&line, " (%s)", quantity_format_ms(elapsed_ms / 1000 * 1000).text);
    fprintf(stderr, ERASE_LINE "%.*s", (int)number_min((int64_t)line.size, terminal_width(STDERR_FILENO) - 1),
            line.data);
    meter->is_drawn = true;
    buffer_fini(&line);
}

void meter_show(const struct progress *progress, void *context)
{
    struct meter *meter = context;
    int64_t now_ms = clock_now_ms();

    if (!meter->stage || strcmp(meter->stage, progress->stage) != 0)
        *meter = (struct meter){ progress->stage, now_ms, progress->done, .is_drawn = meter->is_drawn };

    int64_t elapsed_ms = now_ms - meter->started_ms;
    if (isatty(STDERR_FILENO)) {
        if (elapsed_ms >= DRAW_AFTER_MS)
            draw(meter, progress, elapsed_ms);
    } else if (!progress->total && !progress->done && elapsed_ms >= MENTION_AFTER_MS &&
               !meter->is_mentioned) {
        fprintf(stderr, "nixie: %s\n", progress->stage);
        meter->is_mentioned = true;
    }
}

void meter_clear(struct meter *meter)
{
    if (meter->is_drawn)
        fputs(ERASE_LINE, stderr);
    meter->is_drawn = false;
}
