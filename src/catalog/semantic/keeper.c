/*
 * The thread that ends, suspends and resumes running queries, and has batch answers fetched again.
 *
 * It looks at the wall clock a few times a second while any query runs, so it needs no foresight of
 * a zone's rules, and a clock that jumps does no harm. It takes the statement lock only for work.
 */
#include "base/clock.h"
#include "base/logger.h"
#include "base/thread.h"
#include "catalog/semantic/registry.h"
#include "catalog/views.h"

enum {
    TICK_MS = 200,
    /* A crash forgets no more than this share of a lifetime, of the time that a query was last
     * asked for. */
    STORES_IN_A_LIFETIME = 10,
    SHORTEST_STORE_MS = 1000,
};

static uint32_t view_id(struct catalog *catalog, const struct running_query *query)
{
    pthread_mutex_lock(&catalog->list_lock);
    const struct view_entry *entry = views_named(catalog, query->name);
    uint32_t id = entry ? entry->spec.id : 0;

    pthread_mutex_unlock(&catalog->list_lock);
    return id;
}

/* These need the registry's lock. */

static bool has_expired(const struct semantic_view *view, const struct running_query *query,
                        int64_t now_ms)
{
    int64_t lifetime_ms = view->model->options.lifetime_ms;

    return lifetime_ms && now_ms - query->asked_ms >= lifetime_ms;
}

static bool needs_storing(const struct semantic_view *view, const struct running_query *query,
                          bool is_last)
{
    int64_t lifetime_ms = view->model->options.lifetime_ms;
    int64_t unstored_ms = query->asked_ms - query->stored_ms;

    return lifetime_ms && (is_last ? unstored_ms != 0
                                   : unstored_ms > SHORTEST_STORE_MS &&
                                         unstored_ms > lifetime_ms / STORES_IN_A_LIFETIME);
}

/* A query that someone follows, or that its first request may still wait for, is being asked for.
 */
static void observe(struct semantics *semantics, const struct semantic_view *view,
                    struct running_query *query, int64_t now_ms)
{
    const struct semantic_options *options = &view->model->options;
    struct board *board = engine_board(semantics->catalog->engine);
    struct reading reading;
    struct error unused;

    if (!board_read(board, query->name, &reading, &unused)) {
        return;
    }
    if (query->follower_count || query->asked_ms > now_ms ||
        (reading.state == VIEW_BACKFILLING && query->ticket)) {
        query->asked_ms = now_ms;
    }
    if (options->history == HISTORY_ALONE && reading.state == VIEW_LIVE &&
        reading.ticket >= query->ticket &&
        now_ms - reading.as_of_ms >= options->refresh.gather_ms &&
        hours_include(&options->hours, now_ms) && !has_expired(view, query, now_ms)) {
        query->ticket = board_ask_barrier(board, query->name);
    }
    reading_release(&reading);
}

static bool look_for_work(struct semantics *semantics, bool *has_queries)
{
    int64_t now_ms = clock_wall_ms();
    bool has_work = false;

    *has_queries = false;
    for (const struct semantic_view *view = semantics->views; view; view = view->next) {
        bool is_off = !hours_include(&view->model->options.hours, now_ms);

        for (struct running_query *query = view->queries; query; query = query->next) {
            uint32_t id = view_id(semantics->catalog, query);

            observe(semantics, view, query, now_ms);
            *has_queries = true;
            has_work |= !id || id != query->paced_view || query->is_suspended != is_off ||
                        has_expired(view, query, now_ms) || needs_storing(view, query, false);
        }
    }
    return has_work;
}

/* These need the statement lock. */

static void tend(struct semantics *semantics, struct semantic_view *view, bool is_last)
{
    bool is_changed = false;
    struct running_query *next;
    struct error err;

    pthread_mutex_lock(&semantics->lock);
    int64_t now_ms = clock_wall_ms();

    for (struct running_query *query = view->queries; query; query = next) {
        next = query->next;
        observe(semantics, view, query, now_ms);
        if (has_expired(view, query, now_ms) || !views_named(semantics->catalog, query->name)) {
            registry_forget_query(view, query);
            is_changed = true;
        } else {
            is_changed |= needs_storing(view, query, is_last);
        }
    }
    pthread_mutex_unlock(&semantics->lock);
    for (struct running_query *query = view->queries; query; query = query->next) {
        registry_pace_query(semantics, view, query, now_ms);
    }
    if (is_changed && !registry_store(semantics, view, &err)) {
        logger_report(LOGGER_WARNING, &err);
    }
}

static void tend_all(struct semantics *semantics, bool is_last)
{
    pthread_mutex_lock(&semantics->catalog->statement_lock);
    for (struct semantic_view *view = semantics->views; view; view = view->next) {
        tend(semantics, view, is_last);
    }
    registry_sweep(semantics);
    pthread_mutex_unlock(&semantics->catalog->statement_lock);
}

static void *run_thread(void *argument)
{
    struct semantics *semantics = argument;
    bool has_queries;

    pthread_mutex_lock(&semantics->lock);
    while (!semantics->is_stopping) {
        if (look_for_work(semantics, &has_queries)) {
            pthread_mutex_unlock(&semantics->lock);
            tend_all(semantics, false);
            pthread_mutex_lock(&semantics->lock);
        }
        if (!semantics->is_stopping) {
            clock_wait_until(&semantics->changed, &semantics->lock,
                             has_queries ? clock_steady_ms() + TICK_MS : INT64_MAX);
        }
    }
    pthread_mutex_unlock(&semantics->lock);
    return NULL;
}

void semantics_run(struct semantics *semantics)
{
    tend_all(semantics, false);
    thread_start(&semantics->keeper, "semantic keeper", run_thread, semantics);
    semantics->has_keeper = true;
}

void semantics_stop(struct semantics *semantics)
{
    if (!semantics->has_keeper) {
        return;
    }
    pthread_mutex_lock(&semantics->lock);
    semantics->is_stopping = true;
    pthread_cond_signal(&semantics->changed);
    pthread_mutex_unlock(&semantics->lock);
    pthread_join(semantics->keeper, NULL);
    semantics->has_keeper = false;
    tend_all(semantics, true);
}
