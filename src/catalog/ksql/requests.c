/* Prepares the queries that send rows to a client. */
#include "catalog/ksql/requests.h"

#include <sys/random.h>

#include "base/clock.h"
#include "catalog/ksql/properties.h"
#include "catalog/ksql/resolver.h"
#include "catalog/ksql/script.h"
#include "catalog/views.h"
#include "log/topics.h"

/* What a prepared query keeps alive. */
struct hold {
    struct metastore *metastore;
    struct push_entry push; /* It is listed if it has an id. */
};

struct preparation {
    struct resolver resolver;
    struct ksql_planner planner;
    const struct sql_statement *statement;
    struct hold *hold;
    struct prepared_query *out;
    struct error *err;
};

static bool refuse_waiting(struct error *err)
{
    error_set(err, ERROR_UNAVAILABLE, "the query cannot be prepared without waiting");
    return false;
}

static bool prepare_print(struct catalog *catalog, const struct sql_statement *statement,
                          struct prepared_query *out, struct error *err)
{
    const char *topic = statement->name.parts[0].text;
    int32_t count;

    if (topics_is_internal(catalog->log, topic)) {
        error_set(err, ERROR_INVALID, "topic \"%s\" is internal", topic);
        return false;
    }
    if (!topics_count_partitions(catalog->log, topic, &count, err)) {
        if (err->code == ERROR_NOT_FOUND) {
            error_set(err, ERROR_NOT_FOUND, "Could not find topic '%s'.", topic);
            error_hint(err, "A topic's name keeps its letter case. SHOW TOPICS lists them.");
        }
        return false;
    }
    if (statement->interval == 0) {
        error_set(err, ERROR_INVALID, "the interval must be above 0");
        return false;
    }
    out->kind = PREPARED_PRINT;
    out->id = "";
    out->print =
        (struct print_plan){topic, statement->from_beginning,
                            statement->interval < 0 ? 1 : statement->interval, statement->limit};
    return true;
}

static bool check_queryable(const struct preparation *preparation, const struct ksql_source *source)
{
    const struct resolver *resolver = &preparation->resolver;
    struct error *err = preparation->err;

    if (source->view && catalog_hides_view(source->view)) {
        error_set(err, ERROR_INVALID, "a pull query cannot read the captured table \"%s\"",
                  source->name);
        error_hint(err, "Create a materialized view of it, or add EMIT CHANGES.");
        return false;
    }
    if (!source->view &&
        !metastore_creator(resolver->metastore,
                           metastore_find(resolver->metastore, OBJECT_SOURCE, source->name))) {
        error_set(err, ERROR_INVALID, "The `%s` table isn't queryable.", source->name);
        error_hint(err,
                   "Derive one that is with CREATE TABLE QUERYABLE_%s AS SELECT * FROM %s, or add "
                   "EMIT CHANGES.",
                   source->name, source->name);
        return false;
    }
    return true;
}

static bool prepare_pull(struct preparation *preparation, const struct ksql_source *source)
{
    struct prepared_query *out = preparation->out;
    struct arena *arena = preparation->planner.arena;

    out->kind = PREPARED_PULL;
    out->is_legacy = source->is_legacy;
    out->id = source->is_legacy ? arena_printf(arena, "PULL-query-%s", source->name)
                                : arena_printf(arena, "query_%lld", (long long)clock_wall_ms());
    out->pull = check_queryable(preparation, source)
                    ? ksql_plan_pull(&preparation->planner, preparation->statement->stream_query,
                                     source, preparation->err)
                    : NULL;
    return out->pull != NULL;
}

static const char *name_push(const struct ksql_source *first, struct arena *arena)
{
    uint64_t number = (uint64_t)clock_wall_ms();

    (void)!getrandom(&number, sizeof number, 0);

    char *id =
        arena_printf(arena, "transient_%s_%llu", first->name, (unsigned long long)number >> 1);

    for (char *next = id; (next = strpbrk(next, "-. ")) != NULL;) {
        *next = '_';
    }
    return id;
}

static bool prepare_push(struct preparation *preparation)
{
    struct resolver *resolver = &preparation->resolver;
    struct prepared_query *out = preparation->out;

    resolver->input_count = 0;
    resolver->inputs = NULL;
    out->kind = PREPARED_PUSH;
    out->push = ksql_plan_push(&preparation->planner, preparation->statement->stream_query,
                               preparation->err);
    if (!out->push) {
        return false;
    }
    out->is_legacy = resolver->inputs[0]->is_legacy;
    out->id = name_push(resolver->inputs[0], resolver->arena);
    return true;
}

static void list_push(struct preparation *preparation)
{
    struct ksql_state *state = preparation->resolver.catalog->ksql;
    const struct prepared_query *query = preparation->out;
    struct push_entry *push = &preparation->hold->push;

    pthread_mutex_lock(&state->lock);
    *push = (struct push_entry){.next = state->pushes,
                                .id = query->id,
                                .statement = query->text,
                                .plan = query->push,
                                .inputs = preparation->resolver.inputs,
                                .input_count = preparation->resolver.input_count};
    state->pushes = push;
    pthread_mutex_unlock(&state->lock);
}

static bool prepare_select(struct preparation *preparation)
{
    const struct sql_stream_query *query = preparation->statement->stream_query;
    struct resolver *resolver = &preparation->resolver;

    metastore_release(preparation->hold->metastore);
    preparation->hold->metastore = ksql_state_read(resolver->catalog->ksql);
    resolver->metastore = preparation->hold->metastore;
    if (query->emit == SQL_NO_EMIT) {
        const struct sql_path *name = &query->inputs[0].name;
        const struct ksql_source *source =
            preparation->planner.find_source(resolver, name, preparation->err);

        if (!source) {
            sql_locate(preparation->err, name->parts[0].position);
            return false;
        }
        if (source->is_table) {
            return prepare_pull(preparation, source);
        }
        return resolver->catalog->is_standby ? refuse_waiting(preparation->err)
                                             : prepare_push(preparation);
    }
    if (!resolver->is_locked) {
        return refuse_waiting(preparation->err);
    }
    if (!prepare_push(preparation) || !resolver_create_views(resolver, preparation->err)) {
        ksql_state_sweep_views(resolver->catalog);
        return false;
    }
    processing_log_prepare(resolver->catalog);
    list_push(preparation);
    return true;
}

/* The lock keeps a push query's sources until it is listed. Most pull queries do without it. */
static bool prepare_with_any_lock(struct preparation *preparation, bool may_wait)
{
    struct catalog *catalog = preparation->resolver.catalog;
    bool is_prepared = prepare_select(preparation);

    if (!is_prepared && may_wait && !catalog->is_standby &&
        preparation->err->code == ERROR_UNAVAILABLE) {
        pthread_mutex_lock(&catalog->statement_lock);
        preparation->resolver.is_locked = true;
        is_prepared = prepare_select(preparation);
        pthread_mutex_unlock(&catalog->statement_lock);
    }
    return is_prepared;
}

static int64_t read_standby_bound(json_t *properties)
{
    const char *allows =
        json_string_value(json_object_get(properties, "ksql.query.pull.enable.standby.reads"));
    const char *bound =
        json_string_value(json_object_get(properties, "ksql.query.pull.max.allowed.offset.lag"));

    if (allows && strcmp(allows, "false") == 0) {
        return -1;
    }
    return bound ? strtoll(bound, NULL, 10) : INT64_MAX;
}

static bool is_pull(const struct sql_statement *statement)
{
    return statement->kind == SQL_SELECT && statement->stream_query->emit == SQL_NO_EMIT;
}

static bool refuse_on_standby(struct error *err)
{
    error_set(err, ERROR_UNAVAILABLE, "the cluster's owner is out of reach");
    error_cause(err, "A standby answers only pull queries.");
    return false;
}

const char *catalog_find_pulled_name(const struct ksql_request *request, struct arena *arena)
{
    struct sql_script script;
    struct error unused;

    if (!script_parse(request, arena, &script, &unused) || !script.count ||
        !is_pull(&script.statements[script.count - 1])) {
        return NULL;
    }
    const struct sql_path *name = &script.statements[script.count - 1].stream_query->inputs[0].name;

    return name->count == 1 ? sql_name_upper(name->parts, arena) : NULL;
}

/* A new reference. SET may come before the query, as in a script. */
static json_t *read_properties(const struct ksql_settings *settings,
                               const struct ksql_request *request, const struct sql_script *script,
                               struct error *err)
{
    if (!json_object_size(request->properties) && script->count == 1) {
        return json_incref(settings->properties);
    }
    json_t *properties = json_copy(settings->properties);
    bool is_well = properties_set_all(properties, request->properties, NULL, err);

    for (size_t i = 0; is_well && i + 1 < script->count; i++) {
        const struct sql_statement *statement = &script->statements[i];

        if (statement->kind == SQL_SET) {
            is_well = properties_set(properties, statement->name.parts[0].text, statement->value,
                                     NULL, err);
        } else if (statement->kind != SQL_DEFINE) {
            error_set(err, ERROR_INVALID, "Expected exactly one KSQL statement; found %zu instead",
                      script->count);
            is_well = false;
        }
    }
    if (!is_well) {
        json_decref(properties);
    }
    return is_well ? properties : NULL;
}

bool catalog_prepare_query(struct catalog *catalog, const struct ksql_request *request,
                           bool may_wait, struct arena *arena, struct prepared_query *out,
                           struct error *err)
{
    struct preparation preparation = {
        .resolver = {.catalog = catalog, .arena = arena, .limit = request->limit},
        .out = out,
        .err = err};
    struct sql_script script;

    *out = (struct prepared_query){0};
    if (!script_parse(request, arena, &script, err)) {
        return false;
    }
    const struct sql_statement *statement =
        script.count ? &script.statements[script.count - 1] : NULL;

    if (!statement || (statement->kind != SQL_SELECT && statement->kind != SQL_PRINT)) {
        error_set(err, ERROR_INVALID, "Not a query: expected SELECT or PRINT");
        error_hint(err, "Send other statements to /ksql.");
        return false;
    }
    json_t *properties = read_properties(catalog->ksql->settings, request, &script, err);
    bool is_prepared =
        properties && (!catalog->is_standby || is_pull(statement) || refuse_on_standby(err));

    out->most_standby_lag = read_standby_bound(properties);
    out->text = statement->text;
    if (is_prepared && statement->kind == SQL_PRINT) {
        is_prepared =
            (!request->limit.check ||
             request->limit.check(request->limit.context, "", NULL, true, err)) &&
            (may_wait ? prepare_print(catalog, statement, out, err) : refuse_waiting(err));
    } else if (is_prepared) {
        preparation.statement = statement;
        preparation.planner = resolver_planner(&preparation.resolver, properties);
        out->hold = preparation.hold = arena_alloc(arena, 1, sizeof *preparation.hold);
        is_prepared = prepare_with_any_lock(&preparation, may_wait);
    }
    if (!is_prepared) {
        catalog_release_query(catalog, out);
    }
    json_decref(properties);
    return is_prepared;
}

static void unlist_push(struct catalog *catalog, struct push_entry *push)
{
    struct ksql_state *state = catalog->ksql;
    struct push_entry **link = &state->pushes;
    bool reads_hidden_view = false;

    pthread_mutex_lock(&state->lock);
    while (*link != push) {
        link = &(*link)->next;
    }
    *link = push->next;
    pthread_mutex_unlock(&state->lock);
    for (size_t i = 0; i < push->input_count; i++) {
        reads_hidden_view |= push->inputs[i]->view && catalog_hides_view(push->inputs[i]->view);
    }
    if (reads_hidden_view) {
        pthread_mutex_lock(&catalog->statement_lock);
        ksql_state_sweep_views(catalog);
        pthread_mutex_unlock(&catalog->statement_lock);
    }
}

void catalog_release_query(struct catalog *catalog, struct prepared_query *query)
{
    struct hold *hold = query->hold;

    if (hold && hold->push.id) {
        unlist_push(catalog, &hold->push);
    }
    if (hold) {
        metastore_release(hold->metastore);
    }
    query->hold = NULL;
}
