#include "catalog/semantic/registry.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/clock.h"
#include "base/logger.h"
#include "base/text.h"
#include "catalog/semantic/history.h"
#include "catalog/views.h"
#include "sql/quoting.h"

/* Semantic views */

struct semantics *semantics_create(struct catalog *catalog)
{
    struct semantics *semantics = memory_alloc(1, sizeof *semantics);

    semantics->catalog = catalog;
    pthread_mutex_init(&semantics->lock, NULL);
    pthread_cond_init(&semantics->changed, NULL);
    return semantics;
}

void semantics_destroy(struct semantics *semantics)
{
    while (semantics->views) {
        struct semantic_view *view = semantics->views;

        semantics->views = view->next;
        semantic_view_destroy(view);
    }
    free(semantics);
}

struct semantic_view *semantic_view_create(uint32_t id, const char *statement, json_t *facts,
                                           struct error *err)
{
    struct semantic_view *view = memory_alloc(1, sizeof *view);
    struct arena *arena = &view->arena;
    struct sql_script script;
    struct model *model = sql_parse(slice_of(arena_string(arena, statement)), arena, &script, err)
                              ? model_build(script.statements, arena, err)
                              : NULL;

    if (!model) {
        semantic_view_destroy(view);
        return NULL;
    }
    model_take_facts(model, facts, arena);
    view->id = id;
    view->model = model;
    view->facts = json_incref(facts);
    return view;
}

void semantic_view_destroy(struct semantic_view *view)
{
    while (view->queries) {
        registry_forget_query(view, view->queries);
    }
    json_decref(view->facts);
    arena_free(&view->arena);
    free(view);
}

struct semantic_view *registry_find(const struct semantics *semantics, const char *name,
                                    struct error *err)
{
    struct suggestion suggestion = {.wanted = name};
    struct semantic_view *similar = NULL;
    size_t similar_count = 0;

    for (struct semantic_view *view = semantics->views; view; view = view->next) {
        if (strcmp(view->model->name, name) == 0) {
            return view;
        }
        if (strcasecmp(view->model->name, name) == 0) {
            similar = view;
            similar_count++;
        }
        suggestion_offer(&suggestion, view->model->name);
    }
    error_set(err, ERROR_NOT_FOUND, "semantic view \"%s\" does not exist", name);
    if (suggestion.best) {
        error_hint(err, "Did you mean \"%s\"?", suggestion.best);
    }
    return similar_count == 1 ? similar : NULL;
}

/* Takes the first out of the list, which is in order of name, and puts the second in. */
static void relist(struct semantics *semantics, const struct semantic_view *old,
                   struct semantic_view *new)
{
    pthread_mutex_lock(&semantics->lock);
    struct semantic_view *first = semantics->views;
    struct semantic_view **link = &first;

    while (*link && strcmp((*link)->model->name, (old ? old : new)->model->name) < 0) {
        link = &(*link)->next;
    }
    *link = old ? old->next : *link;
    if (new) {
        new->next = *link;
        *link = new;
    }
    semantics->views = first;
    pthread_mutex_unlock(&semantics->lock);
}

/* Queries */

const char *registry_query_name(const struct semantic_view *view, const struct outline *outline,
                                struct arena *arena)
{
    struct error unused;
    const char *select = outline_select(
        view->model, outline, &(struct outline_site){.from = view->model->from}, arena, &unused);
    uint64_t hash = map_hash(slice_of(arena_printf(arena, "%u %s", view->id, select)));

    return arena_printf(arena, SEMANTIC_QUERY_PREFIX "%.*s:%012" PRIx64,
                        SLICE_ARGUMENTS(text_truncate(slice_of(view->model->name), 40)),
                        hash >> 16);
}

struct running_query *registry_query(const struct semantic_view *view, const char *name)
{
    struct running_query *query = view->queries;

    while (query && strcmp(query->name, name) != 0) {
        query = query->next;
    }
    return query;
}

static struct running_query *list_query(struct semantic_view *view, const char *name,
                                        const struct outline *outline, int64_t asked_ms)
{
    struct running_query *query = memory_alloc(1, sizeof *query);
    struct running_query **link = &view->queries;

    query->name = arena_string(&query->arena, name);
    query->outline = outline_copy(view->model, outline, &query->arena);
    query->asked_ms = asked_ms;
    query->stored_ms = asked_ms;
    while (*link) {
        link = &(*link)->next;
    }
    *link = query;
    return query;
}

void registry_forget_query(struct semantic_view *view, struct running_query *query)
{
    struct running_query **link = &view->queries;

    while (*link != query) {
        link = &(*link)->next;
    }
    *link = query->next;
    arena_free(&query->arena);
    free(query);
}

static bool is_orphan(const struct semantics *semantics, const struct view_entry *entry)
{
    bool is_so = slice_starts_with(slice_of(entry->spec.name), slice_of(SEMANTIC_QUERY_PREFIX));

    for (const struct semantic_view *view = semantics->views; is_so && view; view = view->next) {
        is_so = !registry_query(view, entry->spec.name);
    }
    return is_so;
}

static bool has_readers(struct catalog *catalog, struct view_entry *entry)
{
    struct buffer others = {0};
    struct error unused;

    entry->is_marked = true;
    views_mark_dependents(catalog);
    views_name_marked(catalog, entry->spec.name, &others);
    bool has_any = others.length > 0 || !views_check_marked(catalog, &unused);

    views_unmark(catalog);
    buffer_free(&others);
    return has_any;
}

void registry_sweep(struct semantics *semantics)
{
    struct catalog *catalog = semantics->catalog;
    struct error err;

    for (struct view_entry *entry = catalog->views; entry;) {
        if (!is_orphan(semantics, entry) || has_readers(catalog, entry)) {
            entry = entry->next;
        } else if (views_drop(catalog, entry, &err)) {
            entry = catalog->views;
        } else {
            logger_report(LOGGER_WARNING, &err);
            return;
        }
    }
}

void registry_pace_query(struct semantics *semantics, const struct semantic_view *view,
                         struct running_query *query, int64_t now_ms)
{
    const struct semantic_options *options = &view->model->options;
    const struct view_entry *entry = views_named(semantics->catalog, query->name);
    struct pace_spec pace =
        options->history == HISTORY_ALONE ? (struct pace_spec){0} : options->refresh;

    pace.is_suspended = !hours_include(&options->hours, now_ms);
    if (entry &&
        (query->paced_view != entry->spec.id || query->is_suspended != pace.is_suspended)) {
        engine_set_pace(semantics->catalog->engine, entry->spec.id, pace);
        query->paced_view = entry->spec.id;
        query->is_suspended = pace.is_suspended;
    }
}

static bool create_view(struct catalog *catalog, const struct semantic_view *view, const char *name,
                        const struct outline *outline, struct arena *arena, struct error *err)
{
    const char *select =
        history_prepare(catalog, view->model, view->id, view->facts, outline, arena, err);
    const char *text =
        select ? arena_printf(arena, "CREATE MATERIALIZED VIEW %s AS %s PRIMARY KEY (%s)",
                              sql_quote_name(name, arena), select,
                              outline_primary_key(view->model, outline, arena))
               : NULL;
    struct sql_script script;
    struct error unused;

    if (text && sql_parse(slice_of(text), arena, &script, err) &&
        views_create(catalog, script.statements, arena, err)) {
        return true;
    }
    error_context(err, "could not start a query of semantic view \"%s\"", view->model->name);
    err->line = 0;
    err->code = err->code == ERROR_NOT_FOUND ? ERROR_CONFLICT : err->code;
    /* With none marked, it releases only the tables that were made for the query. */
    if (view->model->options.history && !views_drop_marked(catalog, &unused)) {
        logger_report(LOGGER_WARNING, &unused);
    }
    return false;
}

bool registry_start_query(struct semantics *semantics, struct semantic_view *view,
                          const struct outline *outline, struct arena *arena, struct error *err)
{
    struct catalog *catalog = semantics->catalog;
    const char *name = registry_query_name(view, outline, arena);

    if (!views_named(catalog, name) && !create_view(catalog, view, name, outline, arena, err)) {
        return false;
    }
    uint64_t ticket = engine_creation_ticket(catalog->engine, views_named(catalog, name)->spec.id);

    pthread_mutex_lock(&semantics->lock);
    struct running_query *query = registry_query(view, name);

    query = query ? query : list_query(view, name, outline, clock_wall_ms());
    query->ticket = ticket;
    pthread_cond_signal(&semantics->changed);
    pthread_mutex_unlock(&semantics->lock);
    registry_pace_query(semantics, view, query, clock_wall_ms());
    return registry_store(semantics, view, err);
}

/* Records */

static void put_record(struct semantics *semantics, struct semantic_view *view)
{
    json_t *queries = json_array();

    pthread_mutex_lock(&semantics->lock);
    for (struct running_query *query = view->queries; query; query = query->next) {
        query->stored_ms = query->asked_ms;
        json_array_append_new(queries,
                              json_pack("{so sI sI}", "outline",
                                        outline_record(view->model, &query->outline), "asked_ms",
                                        (json_int_t)query->asked_ms, "surveyed_space",
                                        (json_int_t)query->surveyed_space));
    }
    pthread_mutex_unlock(&semantics->lock);
    entries_put(semantics->catalog->batch, view->id,
                json_pack("{ss ss sO so}", "kind", SEMANTIC_RECORD_KIND, "statement",
                          view->model->statement->text, "facts", view->facts, "queries", queries));
}

bool registry_store(struct semantics *semantics, struct semantic_view *view, struct error *err)
{
    put_record(semantics, view);
    return entries_commit(semantics->catalog, semantics->catalog->batch, err);
}

bool registry_replace(struct semantics *semantics, struct semantic_view *old,
                      struct semantic_view *new, struct error *err)
{
    struct catalog *catalog = semantics->catalog;

    if (old) {
        entries_delete(catalog->batch, old->id);
    }
    if (new) {
        put_record(semantics, new);
    }
    bool is_stored = entries_commit(catalog, catalog->batch, err);
    struct semantic_view *unwanted = is_stored ? old : new;

    if (is_stored && (old || new)) {
        relist(semantics, old, new);
        registry_sweep(semantics);
    }
    if (unwanted) {
        semantic_view_destroy(unwanted);
    }
    return is_stored;
}

bool semantics_load(struct catalog *catalog, uint32_t id, json_t *record, struct error *err)
{
    const char *statement;
    json_t *facts;
    json_t *queries;

    if (json_unpack(record, "{ss so so}", "statement", &statement, "facts", &facts, "queries",
                    &queries) != 0) {
        error_set(err, ERROR_STORAGE, "record %u of the catalog is damaged", id);
        return false;
    }
    struct semantic_view *view = semantic_view_create(id, statement, facts, err);
    struct arena arena = {0};
    struct outline outline;

    if (!view) {
        error_context(err, "reading the semantic view in record %u of the catalog", id);
        return false;
    }
    for (size_t i = 0; i < json_array_size(queries); i++) {
        json_t *query = json_array_get(queries, i);

        if (outline_read(view->model, json_object_get(query, "outline"), &arena, &outline)) {
            struct running_query *listed =
                list_query(view, registry_query_name(view, &outline, &arena), &outline,
                           json_integer_value(json_object_get(query, "asked_ms")));

            listed->surveyed_space =
                (uint32_t)json_integer_value(json_object_get(query, "surveyed_space"));
        }
    }
    arena_free(&arena);
    relist(catalog->semantics, NULL, view);
    return true;
}
