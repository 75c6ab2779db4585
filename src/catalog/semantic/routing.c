/* Chooses the running query that serves a request, or starts one. */
#include <inttypes.h>

#include "base/clock.h"
#include "catalog/ksql/state.h"
#include "catalog/semantic/registry.h"
#include "catalog/standby.h"

enum {
    /* Past this many rows, rolling a query up at each request costs more than keeping a coarser
     * one. */
    MOST_ROLLED_UP_ROWS = 20000
};

struct candidate {
    struct running_query *query;
    enum fitness fitness;
    struct reading reading; /* Released. Only its numbers are read. */
};

struct search {
    struct semantic_view *view;
    struct board *board;
    struct candidate best;
    struct outline outline; /* Of the query to start. */
};

static bool read_state(struct board *board, struct candidate *candidate)
{
    struct error unused;
    bool exists = board_read(board, candidate->query->name, &candidate->reading, &unused);

    if (exists) {
        reading_release(&candidate->reading);
    }
    return exists;
}

static bool is_better(const struct candidate *first, const struct candidate *second)
{
    if (!second->query || first->reading.state != second->reading.state) {
        return !second->query || first->reading.state == VIEW_LIVE;
    }
    return first->fitness != second->fitness ? first->fitness > second->fitness
                                             : first->reading.row_count < second->reading.row_count;
}

static bool is_too_large(const struct candidate *candidate)
{
    return candidate->fitness == FITS_FINER && candidate->reading.row_count > MOST_ROLLED_UP_ROWS;
}

/* A query that has failed may have done so for a metric that this request does not need. */
static void find_best(struct search *search, const struct recipe *recipe, bool takes_any_size,
                      struct arena *arena)
{
    for (struct running_query *query = search->view->queries; query; query = query->next) {
        struct candidate next = {
            query, .fitness = recipe_fitness(search->view->model, recipe, &query->outline, arena)};

        if (next.fitness && read_state(search->board, &next) && next.reading.state != VIEW_FAILED &&
            (takes_any_size || !is_too_large(&next)) && is_better(&next, &search->best)) {
            search->best = next;
        }
    }
}

static bool is_at_cap(const struct search *search)
{
    int64_t count = 0;

    for (struct running_query *query = search->view->queries; query; query = query->next) {
        count += read_state(search->board, &(struct candidate){.query = query});
    }
    return count >= search->view->model->options.most_queries;
}

/* A barrier keeps the query from sleeping until it is current, and has a history fetched. */
static void ask(const struct search *search, struct route *route)
{
    struct running_query *query = search->best.query;
    const struct reading *reading = &search->best.reading;
    bool is_retry = reading->state == VIEW_FAILED && search->view->model->options.history;

    query->asked_ms = clock_wall_ms();
    if (reading->state == VIEW_BACKFILLING || is_retry ||
        (reading->is_asleep && !route->is_suspended)) {
        if (query->ticket <= reading->ticket) {
            query->ticket = board_ask_barrier(search->board, query->name);
        }
        route->ticket = query->ticket;
    }
}

/* Needs the registry's lock. */
static bool find_route(struct catalog *catalog, const struct question *question,
                       struct arena *arena, struct search *search, struct route *out,
                       struct error *err)
{
    *search = (struct search){.view = registry_find(catalog->semantics, question->view, err),
                              .board = engine_board(catalog->engine)};
    *out = (struct route){0};
    if (!search->view || !recipe_draft(search->view->model, question, arena, &out->recipe, err)) {
        return false;
    }
    const struct model *model = search->view->model;

    find_best(search, &out->recipe, false, arena);
    if (!search->best.query) {
        if (!recipe_outline(model, &out->recipe, arena, &search->outline, err)) {
            return false;
        }
        out->query = registry_query_name(search->view, &search->outline, arena);
        struct candidate own = {.query = registry_query(search->view, out->query)};

        if (own.query && read_state(search->board, &own)) {
            search->best = own;
        } else if (is_at_cap(search)) {
            find_best(search, &out->recipe, true, arena);
            out->is_at_cap = !search->best.query;
        }
    }
    const struct running_query *query = search->best.query;
    bool is_off = !hours_include(&model->options.hours, clock_wall_ms());

    recipe_fit(model, &out->recipe, query ? &query->outline : &search->outline, arena);
    out->query = query ? arena_string(arena, query->name) : out->query;
    out->is_running = query != NULL;
    out->surveyed_space = query ? query->surveyed_space : 0;
    out->is_suspended = is_off && query && search->best.reading.is_asleep;
    out->may_be_old =
        is_off || model->options.refresh.gather_ms || model->options.refresh.gather_changes;
    return true;
}

bool semantics_route(struct catalog *catalog, const struct question *question, bool is_asking,
                     struct arena *arena, struct route *out, struct error *err)
{
    struct search search;

    pthread_mutex_lock(&catalog->semantics->lock);
    bool is_found = find_route(catalog, question, arena, &search, out, err);

    if (is_found && is_asking && out->is_running) {
        ask(&search, out);
    } else if (is_found && is_asking && out->is_at_cap) {
        error_set(err, ERROR_CONFLICT, "semantic view \"%s\" cannot start another query",
                  search.view->model->name);
        error_cause(err,
                    "It runs %" PRId64
                    ", which is its max_queries, and none of them can serve this request.",
                    search.view->model->options.most_queries);
        error_hint(err,
                   "Raise max_queries, shorten lifetime, or drop one with DROP MATERIALIZED VIEW.");
        is_found = false;
    }
    pthread_mutex_unlock(&catalog->semantics->lock);
    return is_found;
}

bool semantics_start(struct catalog *catalog, const struct question *question, struct arena *arena,
                     struct route *out, struct error *err)
{
    struct semantics *semantics = catalog->semantics;
    struct search search;

    pthread_mutex_lock(&catalog->statement_lock);
    pthread_mutex_lock(&semantics->lock);
    bool is_well = find_route(catalog, question, arena, &search, out, err);

    pthread_mutex_unlock(&semantics->lock);
    if (is_well && (out->is_running || out->is_at_cap)) {
        is_well = semantics_route(catalog, question, true, arena, out, err);
    } else if (is_well) {
        is_well = registry_start_query(semantics, search.view, &search.outline, arena, err);
        pthread_mutex_lock(&semantics->lock);
        struct running_query *query = is_well ? registry_query(search.view, out->query) : NULL;

        if (query) {
            query->asked_ms = clock_wall_ms();
            out->ticket = query->ticket;
            out->is_running = true;
            out->is_new = true;
        }
        pthread_mutex_unlock(&semantics->lock);
    }
    pthread_mutex_unlock(&catalog->statement_lock);
    return is_well;
}

void semantics_follow(struct catalog *catalog, const char *name, bool is_following)
{
    pthread_mutex_lock(&catalog->semantics->lock);
    for (const struct semantic_view *view = catalog->semantics->views; view; view = view->next) {
        struct running_query *query = registry_query(view, name);

        if (query && is_following) {
            query->follower_count++;
        } else if (query && query->follower_count) {
            query->follower_count--;
        }
    }
    pthread_mutex_unlock(&catalog->semantics->lock);
}

bool semantics_are_any(struct catalog *catalog)
{
    return catalog->is_standby || (catalog->semantics && catalog->semantics->views);
}

static bool names_relation(struct catalog *catalog, const struct sql_name *name,
                           struct arena *arena)
{
    struct metastore *metastore = ksql_state_read(catalog->ksql);
    bool is_source = metastore_find(metastore, OBJECT_SOURCE, sql_name_upper(name, arena)) != NULL;
    struct reading reading;
    struct error unused;

    metastore_release(metastore);
    if (!is_source && board_read(catalog->board, sql_name_lower(name, arena), &reading, &unused)) {
        reading_release(&reading);
        return true;
    }
    return is_source;
}

bool semantics_claim_name(struct catalog *catalog, const struct sql_name *name, struct arena *arena)
{
    struct error unused;

    if (catalog->is_standby) {
        return standby_has_semantic_view(catalog, sql_name_lower(name, arena)) &&
               !names_relation(catalog, name, arena);
    }
    pthread_mutex_lock(&catalog->semantics->lock);
    bool exists = registry_find(catalog->semantics, sql_name_lower(name, arena), &unused) != NULL;

    pthread_mutex_unlock(&catalog->semantics->lock);
    return exists && !names_relation(catalog, name, arena);
}

const char *semantics_true_name(struct catalog *catalog, const char *name, struct arena *arena)
{
    struct error unused;

    pthread_mutex_lock(&catalog->semantics->lock);
    const struct semantic_view *view = registry_find(catalog->semantics, name, &unused);
    const char *found = view ? arena_string(arena, view->model->name) : NULL;

    pthread_mutex_unlock(&catalog->semantics->lock);
    return found;
}

json_t *route_explain(const struct route *route)
{
    const char *reason = route->recipe.reason;

    return json_pack("{ss sb sb so}", "served_by", route->query, "running", route->is_running,
                     "rolled_up", !route->recipe.is_direct, "reason",
                     route->is_running
                         ? json_string(reason)
                         : json_sprintf("No running query can serve it. This one %s. %s",
                                        route->is_at_cap
                                            ? "cannot start, since max_queries is reached"
                                            : "would be started",
                                        reason));
}
