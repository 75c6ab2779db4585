#include "connect/capture/slot_watch.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/metrics.h"
#include "base/thread.h"

enum {
    FIRST_LOOK_MS = 1000,
    MOST_SERIES = 2 * INQUIRY_MOST_SLOTS
};

struct findings {
    const char *connector;
    struct series *series[MOST_SERIES];
    size_t count;
};

struct slot_watch {
    const char *connector;
    slot_look *look;
    void *context;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t stopped;
    bool is_stopping;
};

static void show(struct findings *findings, enum metric_id metric, const char *slot, int64_t value)
{
    struct series *series = series_open(metric, LABELS(findings->connector, slot));

    series_set(series, value);
    findings->series[findings->count++] = series;
}

static void show_slot(void *findings, const char *slot, int64_t held_bytes, int64_t budget_bytes)
{
    show(findings, METRIC_SLOT_WAL, slot, held_bytes);
    show(findings, METRIC_SLOT_BUDGET, slot, budget_bytes);
}

static void forget(const struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        series_close(findings->series[i]);
    }
}

static bool sleep_for(struct slot_watch *watch, int64_t duration_ms)
{
    int64_t deadline_ms = clock_steady_ms() + duration_ms;

    pthread_mutex_lock(&watch->lock);
    while (!watch->is_stopping && clock_steady_ms() < deadline_ms) {
        clock_wait_until(&watch->stopped, &watch->lock, deadline_ms);
    }
    bool goes_on = !watch->is_stopping;

    pthread_mutex_unlock(&watch->lock);
    return goes_on;
}

static void *run_thread(void *argument)
{
    struct slot_watch *watch = argument;
    struct findings shown = {0};

    for (int64_t pause_ms = FIRST_LOOK_MS; sleep_for(watch, pause_ms);) {
        struct findings found = {.connector = watch->connector};

        pause_ms = watch->look(watch->context, show_slot, &found);
        forget(&shown);
        shown = found;
    }
    forget(&shown);
    return NULL;
}

struct slot_watch *slot_watch_start(const char *connector, slot_look *look, void *context)
{
    struct slot_watch *watch = memory_alloc(1, sizeof *watch);

    watch->connector = connector;
    watch->look = look;
    watch->context = context;
    pthread_mutex_init(&watch->lock, NULL);
    pthread_cond_init(&watch->stopped, NULL);
    thread_start(&watch->thread, "slots", run_thread, watch);
    return watch;
}

void slot_watch_stop(struct slot_watch *watch)
{
    pthread_mutex_lock(&watch->lock);
    watch->is_stopping = true;
    pthread_cond_signal(&watch->stopped);
    pthread_mutex_unlock(&watch->lock);
    pthread_join(watch->thread, NULL);
    free(watch);
}
