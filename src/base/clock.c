/* Reading the clocks. */
#include "base/clock.h"

#include "base/number.h"

#include <stdio.h>
#include <time.h>

static int64_t read_us(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t clock_now_ms(void)
{
    return clock_now_us() / 1000;
}

int64_t clock_now_us(void)
{
    return read_us(CLOCK_MONOTONIC);
}

int64_t clock_wall_ms(void)
{
    return read_us(CLOCK_REALTIME) / 1000;
}

struct clock_text clock_format(int64_t wall_ms)
{
    struct clock_text out;
    struct tm fields = { 0 };
    time_t seconds = (time_t)(wall_ms / 1000);

    gmtime_r(&seconds, &fields);
    size_t size = strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", &fields);
    snprintf(out.text + size, sizeof out.text - size, ".%03dZ", (int)(wall_ms % 1000));
    return out;
}

struct timeval clock_timeval(int64_t duration_ms)
{
    duration_ms = number_max(duration_ms, 0);
    return (struct timeval){ .tv_sec = duration_ms / 1000, .tv_usec = duration_ms % 1000 * 1000 };
}
