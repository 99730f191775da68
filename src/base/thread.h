/* Threads for work that blocks. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* The thread takes no signal, and has the stack for the most deeply nested header that a frame can hold. */
pthread_t thread_start(void *(*run)(void *context), void *context);

/* False if the thread is still at work after timeout_ms, in which case all that it uses must be left alone.
 */
bool thread_join(pthread_t thread, int64_t timeout_ms);
