#include "http/watchdog.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/thread.h"

enum {
    ROUNDS_IN_LIMIT = 8
};

/* Time is counted in rounds, so that a request reads no clock. */
struct watchdog {
    _Atomic uint64_t round;
    int round_ms;
    int stop;
    pthread_t thread;
    pthread_mutex_t lock;
    struct watch *first;
};

static void *patrol(void *argument)
{
    struct watchdog *watchdog = argument;

    while (poll(&(struct pollfd){watchdog->stop, POLLIN, 0}, 1, watchdog->round_ms) <= 0) {
        uint64_t round = ++watchdog->round;

        pthread_mutex_lock(&watchdog->lock);
        for (const struct watch *watch = watchdog->first; watch; watch = watch->next) {
            uint64_t since = watch->since;

            if (since && round - since > ROUNDS_IN_LIMIT) {
                shutdown(watch->socket, SHUT_RDWR);
            }
        }
        pthread_mutex_unlock(&watchdog->lock);
    }
    return NULL;
}

struct watchdog *watchdog_create(unsigned limit_seconds)
{
    struct watchdog *watchdog = memory_alloc(1, sizeof *watchdog);

    watchdog->round = 1;
    watchdog->round_ms = (int)limit_seconds * (1000 / ROUNDS_IN_LIMIT);
    watchdog->stop = eventfd(0, EFD_CLOEXEC);
    pthread_mutex_init(&watchdog->lock, NULL);
    thread_start(&watchdog->thread, "http watchdog", patrol, watchdog);
    return watchdog;
}

void watchdog_destroy(struct watchdog *watchdog)
{
    eventfd_write(watchdog->stop, 1);
    pthread_join(watchdog->thread, NULL);
    close(watchdog->stop);
    free(watchdog);
}

void watch_add(struct watch *watch, struct watchdog *watchdog, int socket)
{
    watch->watchdog = watchdog;
    watch->socket = socket;
    watch_start(watch);
    pthread_mutex_lock(&watchdog->lock);
    watch->link = &watchdog->first;
    watch->next = watchdog->first;
    if (watch->next) {
        watch->next->link = &watch->next;
    }
    watchdog->first = watch;
    pthread_mutex_unlock(&watchdog->lock);
}

void watch_remove(struct watch *watch)
{
    pthread_mutex_lock(&watch->watchdog->lock);
    *watch->link = watch->next;
    if (watch->next) {
        watch->next->link = watch->link;
    }
    pthread_mutex_unlock(&watch->watchdog->lock);
}

void watch_start(struct watch *watch)
{
    atomic_store_explicit(&watch->since, watch->watchdog->round, memory_order_relaxed);
}

void watch_stop(struct watch *watch)
{
    atomic_store_explicit(&watch->since, 0, memory_order_relaxed);
}
