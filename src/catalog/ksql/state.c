#include "catalog/ksql/state.h"

#include "base/logger.h"
#include "catalog/ksql/records.h"
#include "catalog/views.h"
#include "connect/spread/link.h"
#include "plan/ksql/planner.h"

struct ksql_state *ksql_state_create(const struct ksql_settings *settings, struct streams *streams)
{
    struct ksql_state *state = memory_alloc(1, sizeof *state);

    state->settings = settings;
    state->streams = streams;
    state->metastore = metastore_copy(NULL);
    state->statuses = json_object();
    pthread_mutex_init(&state->lock, NULL);
    return state;
}

void ksql_state_destroy(struct ksql_state *state)
{
    metastore_release(state->metastore);
    json_decref(state->statuses);
    free(state);
}

bool ksql_state_load(struct ksql_state *state, uint32_t id, json_t *record, struct error *err)
{
    struct object *object = object_create(id, json_incref(record), err);

    if (object) {
        metastore_put(state->metastore, object);
    }
    return object != NULL;
}

struct metastore *ksql_state_read(struct ksql_state *state)
{
    pthread_mutex_lock(&state->lock);

    struct metastore *metastore = metastore_retain(state->metastore);

    pthread_mutex_unlock(&state->lock);
    return metastore;
}

void ksql_state_share(struct ksql_state *state, struct metastore *next)
{
    pthread_mutex_lock(&state->lock);
    struct metastore *last = state->metastore;

    state->metastore = metastore_retain(next);
    pthread_mutex_unlock(&state->lock);
    metastore_release(last);
}

/* Serves a stored query the sources and types that it was planned with. */
struct replay {
    json_t *record;
    size_t input_count;
    struct arena *arena;
};

/* The planner asks for each input once, in order. */
static const struct ksql_source *replay_source(void *context, const struct sql_path *name,
                                               struct error *err)
{
    struct replay *replay = context;
    json_t *inputs = json_object_get(replay->record, "inputs");

    (void)name;
    return records_read_source(json_array_get(inputs, replay->input_count++), replay->arena, err);
}

static const struct type *replay_type(void *context, const char *name)
{
    struct replay *replay = context;

    return records_read_type(json_object_get(json_object_get(replay->record, "types"), name),
                             replay->arena);
}

struct stream_plan *ksql_state_replan(const struct object *query, struct arena *arena,
                                      struct error *err)
{
    struct replay replay = {.record = query->record, .arena = arena};
    struct ksql_planner planner = {.arena = arena,
                                   .properties = json_object_get(query->record, "properties"),
                                   .find_source = replay_source,
                                   .find_type = replay_type,
                                   .context = &replay};
    const struct ksql_source *target =
        records_read_source(json_object_get(query->record, "source"), arena, err);
    struct persistent_plan result;
    struct sql_script script;

    if (!target || !sql_parse(slice_of(query->statement), arena, &script, err)) {
        return NULL;
    }
    if (script.statements[0].kind == SQL_CREATE_SOURCE) {
        return ksql_plan_source_table(&planner, target);
    }
    return ksql_plan_persistent(&planner, &script.statements[0], target, &result, err) ? result.plan
                                                                                       : NULL;
}

bool ksql_state_start_query(struct streams *streams, const struct object *query, struct error *err)
{
    struct arena arena = {0};
    struct stream_query_spec spec = {.id = query->id,
                                     .name = arena_string(&arena, query->name),
                                     .plan = ksql_state_replan(query, &arena, err),
                                     .arena = &arena,
                                     .is_paused = query->is_paused,
                                     .placement = json_object_get(query->record, "placement")};

    if (!spec.plan) {
        arena_free(&arena);
    }
    if (!spec.plan || !streams_add(streams, &spec, err)) {
        error_context(err, "starting query %s", query->name);
        return false;
    }
    return true;
}

static bool start_query(struct ksql_state *state, const struct object *query, struct error *err)
{
    return query->is_spread || ksql_state_start_query(state->streams, query, err);
}

bool ksql_state_resume(struct catalog *catalog, struct error *err)
{
    struct ksql_state *state = catalog->ksql;
    const struct object *query;

    for (size_t cursor = 0; (query = metastore_next(state->metastore, OBJECT_QUERY, &cursor));) {
        processing_log_prepare(catalog);
        if (!start_query(state, query, err)) {
            return false;
        }
    }
    ksql_state_sweep_views(catalog);
    return true;
}

static const struct object *counterpart(const struct metastore *metastore,
                                        const struct object *object)
{
    const struct object *other = metastore_find(metastore, object->kind, object->name);

    return other && other->id == object->id ? other : NULL;
}

static bool store_change(struct catalog *catalog, const struct metastore *from,
                         const struct metastore *to, struct error *err)
{
    for (size_t i = 0; i < from->count; i++) {
        if (!counterpart(to, from->objects[i])) {
            entries_delete(catalog->batch, from->objects[i]->id);
        }
    }
    for (size_t i = 0; i < to->count; i++) {
        const struct object *object = to->objects[i];

        if (counterpart(from, object) != object) {
            entries_put(catalog->batch, object->id, json_incref(object->record));
        }
    }
    return entries_commit(catalog, catalog->batch, err);
}

/* A statement starts at most one query, so a failure leaves none of its queries running. */
static bool start_queries(struct ksql_state *state, const struct metastore *from,
                          const struct metastore *to, struct error *err)
{
    const struct object *query;

    for (size_t cursor = 0; (query = metastore_next(to, OBJECT_QUERY, &cursor));) {
        const struct object *old = counterpart(from, query);

        if (old && old->is_paused != query->is_paused) {
            streams_set_paused(state->streams, query->id, query->is_paused);
        } else if (old != query && !start_query(state, query, err)) {
            return false;
        }
    }
    return true;
}

bool ksql_state_commit(struct catalog *catalog, struct metastore *next, struct error *err)
{
    struct ksql_state *state = catalog->ksql;
    const struct cluster_link *link = worker_link(catalog->worker);
    struct metastore *last = state->metastore;
    const struct object *query;
    struct error undoing;

    if (!entries_check_log(catalog, err) || !store_change(catalog, last, next, err)) {
        return false;
    }
    if (!start_queries(state, last, next, err)) {
        if (!store_change(catalog, next, last, &undoing)) {
            logger_report(LOGGER_ERROR, &undoing);
        }
        return false;
    }
    metastore_retain(last);
    ksql_state_share(state, next);
    for (size_t cursor = 0; (query = metastore_next(last, OBJECT_QUERY, &cursor));) {
        if (!counterpart(next, query) && !query->is_spread) {
            streams_drop(state->streams, query->id);
        }
    }
    metastore_release(last);
    if (link) {
        link->await(link->context, true);
    }
    return true;
}

static bool reads_view(const struct ksql_source *const *inputs, size_t count, const char *view)
{
    for (size_t i = 0; i < count; i++) {
        if (inputs[i]->view && strcmp(inputs[i]->view, view) == 0) {
            return true;
        }
    }
    return false;
}

const char *ksql_state_persistent_reader(struct ksql_state *state, const char *view,
                                         struct arena *arena)
{
    const struct object *query;
    const char *reader = NULL;

    pthread_mutex_lock(&state->lock);
    for (size_t cursor = 0;
         !reader && (query = metastore_next(state->metastore, OBJECT_QUERY, &cursor));) {
        reader = reads_view(query->inputs, query->input_count, view) ? query->name : NULL;
    }
    reader = arena_string(arena, reader);
    pthread_mutex_unlock(&state->lock);
    return reader;
}

const char *ksql_state_view_reader(struct ksql_state *state, const char *view, struct arena *arena)
{
    const char *reader = ksql_state_persistent_reader(state, view, arena);

    pthread_mutex_lock(&state->lock);
    for (const struct push_entry *push = state->pushes; !reader && push; push = push->next) {
        reader = reads_view(push->inputs, push->input_count, view) ? push->id : NULL;
    }
    reader = arena_string(arena, reader);
    pthread_mutex_unlock(&state->lock);
    return reader;
}

void ksql_state_sweep_views(struct catalog *catalog)
{
    struct arena arena = {0};
    struct view_entry *next;
    struct error err;

    for (struct view_entry *view = catalog->views; view; view = next) {
        next = view->next;
        if (catalog_hides_view(view->spec.name) &&
            !ksql_state_view_reader(catalog->ksql, view->spec.name, &arena) &&
            !views_drop(catalog, view, &err)) {
            logger_report(LOGGER_WARNING, &err);
        }
    }
    arena_free(&arena);
}
