#include "cluster/standby.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/logger.h"
#include "base/memory.h"
#include "base/thread.h"
#include "cache/notices/echo.h"
#include "log/replica.h"

enum {
    RETRY_MS = 250,
    SLOW_RETRY_MS = 10000,
    IDLE_MS = 10000,
};

struct standby {
    struct standby_spec spec;
    struct echo *echo; /* NULL while it is stopped. */
    _Atomic bool is_ready;
    pthread_t thread;
    bool has_thread;
    _Atomic bool is_pausing;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool is_woken;
};

struct standby *standby_create(const struct standby_spec *spec)
{
    struct standby *standby = memory_alloc(1, sizeof *standby);

    standby->spec = *spec;
    pthread_mutex_init(&standby->lock, NULL);
    pthread_cond_init(&standby->changed, NULL);
    return standby;
}

static void wake(void *context)
{
    struct standby *standby = context;

    pthread_mutex_lock(&standby->lock);
    standby->is_woken = true;
    pthread_cond_signal(&standby->changed);
    pthread_mutex_unlock(&standby->lock);
}

static void rest(struct standby *standby, int64_t milliseconds)
{
    pthread_mutex_lock(&standby->lock);
    if (!standby->is_woken && !standby->is_pausing) {
        clock_wait_until(&standby->changed, &standby->lock, clock_steady_ms() + milliseconds);
    }
    standby->is_woken = false;
    pthread_mutex_unlock(&standby->lock);
}

static bool on_commit(void *context, bool is_watched_changed, struct error *err)
{
    struct standby *standby = context;
    bool is_watching = standby->spec.watched_prefix != NULL;

    if (!echo_refresh(standby->echo, err) ||
        (is_watching && is_watched_changed &&
         !standby->spec.on_change(standby->spec.context, err))) {
        return false;
    }
    if (!standby->is_ready) {
        standby->is_ready = true;
        standby->spec.on_ready(standby->spec.context);
    }
    return true;
}

/* True if it was paused. */
static bool replay(struct standby *standby, struct error *err)
{
    struct replica_spec spec = {wake, on_commit, standby, standby->spec.watched_prefix};
    struct replica *replica = replica_open(standby->spec.log, &spec, err);
    enum store_result result = replica ? STORE_FOUND : STORE_FAILED;

    while (result != STORE_FAILED && !standby->is_pausing) {
        result = replica_step(replica, err);
        if (result == STORE_MISSING) {
            rest(standby, IDLE_MS);
        }
    }
    if (replica) {
        replica_close(replica);
    }
    return standby->is_pausing;
}

static void *run_thread(void *argument)
{
    struct standby *standby = argument;
    struct error err;

    while (!replay(standby, &err)) {
        bool may_pass = err.code == ERROR_UNAVAILABLE;

        error_context(&err, "standing by");
        logger_report(may_pass ? LOGGER_DEBUG : LOGGER_ERROR, &err);
        rest(standby, may_pass ? RETRY_MS : SLOW_RETRY_MS);
    }
    return NULL;
}

void standby_start(struct standby *standby)
{
    if (!standby->echo) {
        standby->echo = echo_open(standby->spec.store, standby->spec.board);
    }
    standby->is_pausing = false;
    standby->has_thread = true;
    thread_start(&standby->thread, "standby", run_thread, standby);
}

void standby_pause(struct standby *standby)
{
    if (standby->has_thread) {
        standby->is_pausing = true;
        wake(standby);
        pthread_join(standby->thread, NULL);
        standby->has_thread = false;
    }
}

void standby_stop(struct standby *standby)
{
    standby_pause(standby);
    standby->is_ready = false;
    if (standby->echo) {
        echo_close(standby->echo);
        standby->echo = NULL;
    }
}

void standby_destroy(struct standby *standby)
{
    standby_stop(standby);
    free(standby);
}

bool standby_is_ready(const struct standby *standby)
{
    return standby->is_ready;
}
