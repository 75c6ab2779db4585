#include "base/thread.h"

#include <stdlib.h>
#include <string.h>

#include "base/logger.h"

void thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    int problem = pthread_create(thread, NULL, run, argument);

    if (problem) {
        logger_write(LOGGER_ERROR, "could not start thread \"%s\": %s", name, strerror(problem));
        abort();
    }
    pthread_setname_np(*thread, name);
}
