/* The clock and the pause behind every wait. */
#include "support/wait.h"

#include <sys/param.h>
#include <time.h>
#include <unistd.h>

int64_t wait_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

bool wait_pause(int64_t began_ms, int64_t limit_ms)
{
    int64_t waited_ms = wait_now_ms() - began_ms;
    usleep((useconds_t)MIN(2 + waited_ms / 10, 50) * 1000);
    return waited_ms < limit_ms;
}
