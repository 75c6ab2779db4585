/*
 * c11_threads.c - starts librdkafka's threads where ThreadSanitizer sees it.
 *
 * glibc's thrd_create goes around pthread_create, and the sanitizer crashes on a thread that it
 * does not know. In glibc, a thrd_t is a pthread_t.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <threads.h>

struct start {
    thrd_start_t run;
    void *argument;
};

static void *run_thread(void *argument)
{
    struct start start = *(struct start *)argument;

    free(argument);
    return (void *)(intptr_t)start.run(start.argument); /* NOLINT(performance-no-int-to-ptr) */
}

int thrd_create(thrd_t *thread, thrd_start_t run, void *argument)
{
    struct start *start = malloc(sizeof *start);

    if (!start) {
        return thrd_nomem;
    }
    *start = (struct start){.run = run, .argument = argument};
    if (pthread_create(thread, NULL, run_thread, start) != 0) {
        free(start);
        return thrd_error;
    }
    return thrd_success;
}

int thrd_join(thrd_t thread, int *result)
{
    void *returned;

    if (pthread_join(thread, &returned) != 0) {
        return thrd_error;
    }
    if (result) {
        *result = (int)(intptr_t)returned;
    }
    return thrd_success;
}
