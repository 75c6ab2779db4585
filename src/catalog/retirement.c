#include "catalog/retirement.h"

#include <stdlib.h>
#include <string.h>

#include "base/logger.h"
#include "base/memory.h"
#include "base/thread.h"
#include "catalog/views.h"

struct retirement {
    struct catalog *catalog;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool has_work;
    bool is_stopping;
};

/* `previous` is before it in the list, where the newest view with a name comes first. */
static bool can_go(const struct catalog *catalog, const struct view_entry *previous,
                   const struct view_entry *view)
{
    if (view->is_marked || strcmp(previous->spec.name, view->spec.name) != 0) {
        return false;
    }
    for (const struct view_entry *other = catalog->views; other; other = other->next) {
        if (!other->is_marked && views_reads_table(other, view->spec.id)) {
            return false;
        }
    }
    return engine_view_role(catalog->engine, view->spec.id) == VIEW_RETIRED;
}

void retirement_sweep(struct catalog *catalog)
{
    bool has_any = false;
    struct error err;

    for (struct view_entry *view = catalog->views; view && view->next;) {
        bool is_going = can_go(catalog, view, view->next);

        view->next->is_marked |= is_going;
        has_any |= is_going;
        view = is_going ? catalog->views : view->next;
    }
    if (has_any && !views_drop_marked(catalog, &err)) {
        logger_report(LOGGER_WARNING, &err);
    }
}

static void *run_thread(void *argument)
{
    struct retirement *retirement = argument;
    struct catalog *catalog = retirement->catalog;

    pthread_mutex_lock(&retirement->lock);
    while (!retirement->is_stopping) {
        if (!retirement->has_work) {
            pthread_cond_wait(&retirement->changed, &retirement->lock);
            continue;
        }
        retirement->has_work = false;
        pthread_mutex_unlock(&retirement->lock);
        pthread_mutex_lock(&catalog->statement_lock);
        retirement_sweep(catalog);
        pthread_mutex_unlock(&catalog->statement_lock);
        pthread_mutex_lock(&retirement->lock);
    }
    pthread_mutex_unlock(&retirement->lock);
    return NULL;
}

void retirement_wake(void *context)
{
    struct retirement *retirement = context;

    pthread_mutex_lock(&retirement->lock);
    retirement->has_work = true;
    pthread_cond_signal(&retirement->changed);
    pthread_mutex_unlock(&retirement->lock);
}

struct retirement *retirement_start(struct catalog *catalog)
{
    struct retirement *retirement = memory_alloc(1, sizeof *retirement);

    retirement->catalog = catalog;
    retirement->has_work = true;
    pthread_mutex_init(&retirement->lock, NULL);
    pthread_cond_init(&retirement->changed, NULL);
    engine_watch_retirement(catalog->engine, retirement_wake, retirement);
    thread_start(&retirement->thread, "retirement", run_thread, retirement);
    return retirement;
}

void retirement_stop(struct retirement *retirement)
{
    engine_watch_retirement(retirement->catalog->engine, NULL, NULL);
    pthread_mutex_lock(&retirement->lock);
    retirement->is_stopping = true;
    pthread_cond_signal(&retirement->changed);
    pthread_mutex_unlock(&retirement->lock);
    pthread_join(retirement->thread, NULL);
    free(retirement);
}
