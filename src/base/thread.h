/* thread.h - starting threads. */
#pragma once

#include <pthread.h>

/* Like allocation, it aborts rather than fail. The name has at most 15 bytes. */
void thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);
