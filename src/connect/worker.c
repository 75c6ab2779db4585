#include "connect/worker.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/thread.h"
#include "connect/runtime/source_offsets.h"

enum {
    LAST_STEPS_MS = 500 /* For threads that have said that they are done. */
};

struct worker {
    const struct worker_config *config;
    struct store *store;
    struct log *log;
    struct source_offsets *offsets;
    struct view_source views;
    const struct cluster_link *link;

    pthread_mutex_t lock;
    pthread_cond_t thread_ended;
    size_t thread_count;
};

struct worker *worker_open(const struct worker_config *config, struct store *store, struct log *log)
{
    struct worker *worker = memory_alloc(1, sizeof *worker);

    worker->config = config;
    worker->store = store;
    worker->log = log;
    worker->offsets = source_offsets_create(config, log);
    pthread_mutex_init(&worker->lock, NULL);
    pthread_cond_init(&worker->thread_ended, NULL);
    return worker;
}

bool worker_close(struct worker *worker)
{
    int64_t deadline_ms = clock_steady_ms() + LAST_STEPS_MS;

    pthread_mutex_lock(&worker->lock);
    while (worker->thread_count > 0 && clock_steady_ms() < deadline_ms) {
        clock_wait_until(&worker->thread_ended, &worker->lock, deadline_ms);
    }
    bool is_free = worker->thread_count == 0;

    pthread_mutex_unlock(&worker->lock);
    if (is_free && worker->views.release) {
        worker->views.release(worker->views.context);
    }
    if (is_free) {
        source_offsets_destroy(worker->offsets);
        free(worker);
    }
    return is_free;
}

const struct worker_config *worker_config_of(const struct worker *worker)
{
    return worker->config;
}

struct store *worker_store(const struct worker *worker)
{
    return worker->store;
}

struct log *worker_log(const struct worker *worker)
{
    return worker->log;
}

struct source_offsets *worker_offsets(const struct worker *worker)
{
    return worker->offsets;
}

void worker_set_views(struct worker *worker, struct view_source views)
{
    worker->views = views;
}

const struct view_source *worker_views(const struct worker *worker)
{
    return worker->views.watch ? &worker->views : NULL;
}

void worker_set_link(struct worker *worker, const struct cluster_link *link)
{
    worker->link = link;
}

const struct cluster_link *worker_link(const struct worker *worker)
{
    return worker->link;
}

void worker_start_thread(struct worker *worker, const char *name, void *(*run)(void *),
                         void *argument)
{
    pthread_t thread;

    pthread_mutex_lock(&worker->lock);
    worker->thread_count++;
    pthread_mutex_unlock(&worker->lock);
    thread_start(&thread, name, run, argument);
    pthread_detach(thread);
}

void *worker_thread_ended(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    worker->thread_count--;
    pthread_cond_broadcast(&worker->thread_ended);
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}
