#include "format/registry/watch.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/thread.h"
#include "format/registry/client.h"

struct registry_watch {
    const struct registry_settings *plain;
    struct registry_settings watched;
    _Atomic bool is_silent;
    _Atomic bool is_closing;
    pthread_mutex_t lock; /* Guards these two. */
    pthread_t thread;
    bool has_thread;
};

struct registry_watch *registry_watch_open(const struct registry_settings *settings)
{
    struct registry_watch *watch = memory_alloc(1, sizeof *watch);

    pthread_mutex_init(&watch->lock, NULL);
    watch->plain = settings;
    watch->watched = *settings;
    watch->watched.watch = watch;
    return watch;
}

void registry_watch_close(struct registry_watch *watch)
{
    watch->is_closing = true;
    if (watch->has_thread) {
        pthread_join(watch->thread, NULL);
    }
    free(watch);
}

const struct registry_settings *registry_watch_settings(const struct registry_watch *watch)
{
    return &watch->watched;
}

bool registry_watch_is_silent(const struct registry_watch *watch)
{
    return watch->is_silent;
}

static void *await_answer(void *argument)
{
    struct registry_watch *watch = argument;
    struct registry *registry = registry_open(watch->plain);

    registry_await_answer(registry, &watch->is_closing);
    registry_close(registry);
    watch->is_silent = false;
    return NULL;
}

/* Needs the lock. */
static void start_waiting(struct registry_watch *watch)
{
    if (watch->has_thread) {
        pthread_join(watch->thread, NULL);
    }
    watch->is_silent = true;
    watch->has_thread = true;
    thread_start(&watch->thread, "registry watch", await_answer, watch);
}

void registry_watch_note_silence(struct registry_watch *watch)
{
    pthread_mutex_lock(&watch->lock);
    if (!watch->is_silent) {
        start_waiting(watch);
    }
    pthread_mutex_unlock(&watch->lock);
}
