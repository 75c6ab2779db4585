#include "http/workers.h"

#include <stdbool.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/thread.h"

struct workers {
    pthread_mutex_t lock;
    pthread_cond_t queue_changed;
    struct job *first;
    struct job *last;
    size_t unfinished; /* Queued, or being run. */
    bool is_closing;
    pthread_t *threads;
    size_t thread_count;
    size_t most_threads;
};

struct workers *workers_create(size_t most_threads)
{
    struct workers *workers = memory_alloc(1, sizeof *workers);

    workers->threads = memory_alloc(most_threads, sizeof *workers->threads);
    workers->most_threads = most_threads;
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->queue_changed, NULL);
    return workers;
}

static void *run_worker(void *argument)
{
    struct workers *workers = argument;

    pthread_mutex_lock(&workers->lock);
    while (!workers->is_closing) {
        struct job *job = workers->first;

        if (!job) {
            pthread_cond_wait(&workers->queue_changed, &workers->lock);
            continue;
        }
        workers->first = job->next;
        pthread_mutex_unlock(&workers->lock);
        job->run(job);
        pthread_mutex_lock(&workers->lock);
        workers->unfinished--;
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

void workers_submit(struct workers *workers, struct job *job)
{
    pthread_mutex_lock(&workers->lock);
    job->next = NULL;
    *(workers->first ? &workers->last->next : &workers->first) = job;
    workers->last = job;
    if (++workers->unfinished > workers->thread_count &&
        workers->thread_count < workers->most_threads) {
        thread_start(&workers->threads[workers->thread_count++], "http worker", run_worker,
                     workers);
    }
    pthread_cond_signal(&workers->queue_changed);
    pthread_mutex_unlock(&workers->lock);
}

void workers_destroy(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    workers->is_closing = true;
    pthread_cond_broadcast(&workers->queue_changed);
    pthread_mutex_unlock(&workers->lock);
    for (size_t i = 0; i < workers->thread_count; i++) {
        pthread_join(workers->threads[i], NULL);
    }
    free(workers->threads);
    free(workers);
}
