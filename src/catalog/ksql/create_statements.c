/* CREATE STREAM and TABLE, with and without a query, and INSERT INTO ... SELECT. */
#include <ctype.h>

#include "base/logger.h"
#include "cache/stream/codec.h"
#include "catalog/ksql/records.h"
#include "catalog/ksql/runners.h"
#include "catalog/views.h"
#include "connect/spread/link.h"
#include "log/topics.h"

/* What a statement will add. */
struct creation {
    struct execution *execution;
    struct resolver resolver;
    const struct object *replaced;
    const struct ksql_source *source;
    struct topic_wishes wishes;
    const char *layout;
    const char *query_name; /* NULL if it has no query. */
    uint32_t query_id;
    bool is_paused;
    const struct stream_plan *plan;
    json_t *placement; /* Of the query that it replaces, or NULL. */
};

static const char *kind_in(const struct sql_statement *statement)
{
    return statement->relation_kind == SQL_TABLE_RELATION ? "table" : "stream";
}

static bool is_as_written(const struct object *source, const struct sql_statement *statement)
{
    return source->source->is_table == (statement->relation_kind == SQL_TABLE_RELATION) &&
           source->source->is_read_only == statement->is_source &&
           strcmp(source->definition, statement->definition) == 0;
}

/* False if the statement ends here, with `*result`. */
static bool may_create(struct execution *execution, json_t **result)
{
    const struct sql_statement *statement = execution->statement;
    const struct object *existing = execution_source(execution);
    const char *kind = kind_in(statement);
    const char *start =
        arena_printf(&execution->arena, "Cannot add %s '%s'", kind, execution_name(execution));
    bool is_start_up = execution->session->is_start_up;
    bool is_declared = !existing && execution_declared_table(execution);

    *result = NULL;
    if (views_named(execution->catalog, execution_name(execution)) ||
        execution_own_table(execution)) {
        execution_refuse(execution, ERROR_CONFLICT, "%s: A view with the same name already exists",
                         start);
    } else if (is_declared && statement->if_not_exists) {
        *result =
            execution_entity("warning_entity", "message",
                             json_sprintf("%s: A table with the same name already exists.", start));
    } else if (is_declared) {
        execution_refuse(execution, ERROR_CONFLICT,
                         "%s: A DEBEZIUM_JSON table with the same name already exists", start);
    } else if (existing && is_start_up && is_as_written(existing, statement)) {
        *result = json_null();
    } else if (existing && statement->if_not_exists) {
        *result = execution_entity("warning_entity", "message",
                                   json_sprintf("%s: A %s with the same name already exists.",
                                                start, source_kind(existing->source)));
    } else if (existing &&
               (!statement->or_replace || strcmp(kind, source_kind(existing->source)) != 0)) {
        execution_refuse(execution, ERROR_CONFLICT, "%s: A %s with the same name already exists",
                         start, source_kind(existing->source));
    } else if (existing ? existing->source->is_read_only || statement->is_source
                        : statement->is_source && statement->or_replace && !is_start_up) {
        execution_refuse(execution, ERROR_INVALID,
                         "%s: CREATE OR REPLACE is not supported on source %ss.", start, kind);
    } else {
        return true;
    }
    return false;
}

static json_t *topic_config(const struct creation *creation)
{
    const struct ksql_source *source = creation->source;
    const char *policy = !source->is_table ? "delete"
                         : source->window  ? "compact,delete"
                                           : "compact";
    json_t *config = json_pack("{ss}", "cleanup.policy", policy);

    if (creation->wishes.retention_ms) {
        json_object_set_new(config, "retention.ms",
                            json_sprintf("%lld", (long long)creation->wishes.retention_ms));
    }
    return config;
}

/* A query's topic is like that of its first input, where the statement does not say. */
static bool inherit(struct creation *creation, struct topic_spec *spec)
{
    struct execution *execution = creation->execution;
    const struct ksql_source *first = creation->resolver.inputs[0];
    json_t *config = json_object();
    struct error unused;

    if (first->topic && !first->is_table && !creation->source->is_table &&
        !execution->session->is_rehearsal &&
        topics_read_config(execution->catalog->log, first->topic, config, &unused)) {
        json_t *inherited =
            json_pack("{sO*}", "retention.ms", json_object_get(config, "retention.ms"));

        json_object_update_missing(spec->config, inherited);
        json_decref(inherited);
    }
    json_decref(config);
    if (spec->partitions || !first->topic) {
        spec->partitions = spec->partitions ? spec->partitions : 1;
        return true;
    }
    return execution_count_partitions(execution, first->topic, &spec->partitions);
}

static bool create_topic(struct creation *creation)
{
    struct execution *execution = creation->execution;
    struct topic_spec spec = {.name = creation->source->topic,
                              .partitions = creation->wishes.partitions,
                              .replicas = creation->wishes.replicas ? creation->wishes.replicas
                                                                    : TOPIC_DEFAULT};

    if (!spec.partitions && !creation->resolver.input_count) {
        execution_refuse(execution, ERROR_NOT_FOUND, "Topic '%s' does not exist.", spec.name);
        error_hint(execution->err, "To create it, add PARTITIONS to the WITH clause.");
        return false;
    }
    spec.config = topic_config(creation);

    bool is_created = !creation->resolver.input_count || inherit(creation, &spec);

    if (is_created && execution->session->is_rehearsal) {
        json_object_set_new(execution->session->topics, spec.name, json_integer(spec.partitions));
    } else if (is_created) {
        is_created = topics_create(execution->catalog->log, &spec, execution->err);
    }
    json_decref(spec.config);
    return is_created;
}

static void warn_of_retention(const struct creation *creation)
{
    struct execution *execution = creation->execution;
    const char *topic = creation->source->topic;
    const char *wanted =
        arena_printf(&execution->arena, "%lld", (long long)creation->wishes.retention_ms);
    json_t *config = json_object();
    struct error unused;
    bool is_read = topics_read_config(execution->catalog->log, topic, config, &unused);
    const char *actual = json_string_value(json_object_get(config, "retention.ms"));

    if (is_read && actual && strcmp(actual, wanted) != 0) {
        json_array_append_new(
            execution->warnings,
            json_sprintf("Topic %s exists, and keeps its retention of %s ms.", topic, actual));
    }
    json_decref(config);
}

/* So that an incompatible schema is refused now, and readers find it before the first record. */
static bool register_schemas(const struct creation *creation)
{
    struct execution *execution = creation->execution;
    struct codec codec;

    if (execution->session->is_rehearsal) {
        /* A later statement may take its columns from them. */
        execution->session->is_unsure |= serde_needs_registry(creation->source->key.format) ||
                                         serde_needs_registry(creation->source->value.format);
        return true;
    }
    const struct registry_settings *registry = execution->catalog->ksql->settings->registry;

    codec_open(&codec, creation->source, registry);

    bool is_prepared =
        codec_prepare_writing(&codec, execution->err) &&
        serde_register_given_schema(&creation->source->key, registry, execution->err) &&
        serde_register_given_schema(&creation->source->value, registry, execution->err);

    codec_close(&codec);
    return is_prepared;
}

static bool prepare_topic(struct creation *creation)
{
    struct execution *execution = creation->execution;
    const char *topic = creation->source->topic;
    int32_t count;

    if (!topics_check_name(topic, execution->err)) {
        return false;
    }
    if (topics_is_internal(execution->catalog->log, topic)) {
        return execution_refuse(execution, ERROR_INVALID, "topic \"%s\" is internal", topic);
    }
    if (!execution_count_partitions(execution, topic, &count)) {
        return execution->err->code == ERROR_NOT_FOUND && create_topic(creation) &&
               register_schemas(creation);
    }
    if (creation->wishes.partitions && creation->wishes.partitions != count) {
        execution_refuse(execution, ERROR_CONFLICT,
                         "A Kafka topic with the name '%s' already exists, with %d partitions",
                         topic, count);
        error_hint(execution->err, "Leave PARTITIONS out.");
        return false;
    }
    if (creation->wishes.retention_ms) {
        warn_of_retention(creation);
    }
    return !creation->resolver.input_count || register_schemas(creation);
}

static json_t *query_record(const struct creation *creation)
{
    const struct execution *execution = creation->execution;
    const struct resolver *resolver = &creation->resolver;
    json_t *inputs = json_array();
    json_t *types = json_object();

    for (size_t i = 0; i < resolver->input_count; i++) {
        json_array_append_new(inputs, records_of_source(resolver->inputs[i]));
    }
    if (!resolver->input_count) {
        json_array_append_new(inputs, records_of_source(creation->source));
    }
    for (size_t i = 0; i < resolver->type_count; i++) {
        json_object_set_new(types, resolver->types[i]->name,
                            records_of_type(resolver->types[i]->type));
    }
    return json_pack("{ss ss ss ss so so so so ss* sb}", "kind", "query", "name",
                     creation->query_name, "statement", execution->statement->text, "definition",
                     execution->statement->definition, "properties",
                     json_copy(execution->properties), "source",
                     records_of_source(creation->source), "inputs", inputs, "types", types,
                     "layout", creation->layout, "paused", creation->is_paused);
}

static bool wants_memory(json_t *properties)
{
    const char *store = json_string_value(json_object_get(properties, "default.dsl.store"));

    return store && strcmp(store, "in_memory") == 0;
}

/* The embedded log has no placements, and a rehearsal's topics may not exist. */
static bool place_query(const struct creation *creation, json_t *record)
{
    struct execution *execution = creation->execution;
    const struct cluster_link *link = worker_link(execution->catalog->worker);
    bool is_in_memory = wants_memory(execution->properties);

    if (is_in_memory && !log_outlives_store(execution->catalog->log)) {
        execution_refuse(execution, ERROR_UNSUPPORTED,
                         "a query's state can be in memory only on Kafka");
        error_cause(execution->err, "On the embedded log, its store is the only copy.");
        error_hint(execution->err, "Unset default.dsl.store, or set data.dir to :memory:.");
        return false;
    }
    if (!link || execution->session->is_rehearsal) {
        return true;
    }
    json_t *placement = creation->placement
                            ? json_incref(creation->placement)
                            : streams_place(execution->catalog->ksql->streams, creation->plan,
                                            (struct placement_wish){link->slot_count, is_in_memory},
                                            execution->err);

    return json_object_set_new(record, "placement", placement) == 0;
}

static bool put_query(const struct creation *creation, struct metastore *next)
{
    json_t *record = query_record(creation);

    if (!place_query(creation, record)) {
        json_decref(record);
        return false;
    }
    return execution_put(creation->execution, next, creation->query_id, record);
}

static json_t *source_record(const struct sql_statement *statement,
                             const struct ksql_source *source)
{
    return json_pack("{ss ss ss ss so}", "kind", "source", "name", source->name, "statement",
                     statement->text, "definition", statement->definition, "source",
                     records_of_source(source));
}

static bool put_source(struct creation *creation, struct metastore *next)
{
    struct execution *execution = creation->execution;
    const struct object *replaced = creation->replaced;
    const char *creator = creation->query_name ? creation->query_name
                          : replaced           ? replaced->creator
                                               : NULL;
    json_t *record = source_record(execution->statement, creation->source);
    json_t *parents = json_array();

    for (size_t i = 0; i < creation->resolver.input_count; i++) {
        if (!creation->resolver.inputs[i]->view) {
            json_array_append_new(parents, json_string(creation->resolver.inputs[i]->name));
        }
    }
    json_object_update_new(record, json_pack("{ss* so}", "creator", creator, "parents", parents));
    if (!replaced) {
        json_object_set_new(execution->session->new_sources, creation->source->name, json_true());
    }
    return execution_put(execution, next, replaced ? replaced->id : execution_new_id(execution),
                         record);
}

static void rehearse_log_topic(struct execution *execution)
{
    const struct ksql_state *state = execution->catalog->ksql;
    const struct ksql_settings *settings = state->settings;
    int32_t count;

    if (!state->has_log_topic && settings->creates_log_topic &&
        !execution_count_partitions(execution, settings->log_topic, &count)) {
        json_object_set_new(execution->session->topics, settings->log_topic,
                            json_integer(settings->log_partitions));
    }
}

/* It comes with the first stream or table, so that a server which has none stays empty. */
static bool put_processing_log(struct creation *creation, struct metastore *next)
{
    struct execution *execution = creation->execution;
    const char *text =
        processing_log_statement(execution->catalog->ksql->settings, &execution->arena);
    struct ksql_planner planner = resolver_planner(&creation->resolver, NULL);
    struct topic_wishes unused;
    struct sql_script script;

    if (execution->session->is_rehearsal) {
        rehearse_log_topic(execution);
    } else {
        processing_log_prepare(execution->catalog);
    }
    if (!text || metastore_next(execution->metastore, OBJECT_SOURCE, &(size_t){0})) {
        return true;
    }
    const struct ksql_source *source =
        sql_parse(slice_of(text), &execution->arena, &script, execution->err)
            ? ksql_define_source(&planner, script.statements, &unused, execution->err)
            : NULL;

    return source && execution_put(execution, next, execution_new_id(execution),
                                   source_record(script.statements, source));
}

static bool commit(struct creation *creation, bool has_source)
{
    struct execution *execution = creation->execution;
    struct session *session = execution->session;
    struct metastore *next = metastore_copy(execution->metastore);
    bool is_whole =
        (session->is_rehearsal || resolver_create_views(&creation->resolver, execution->err)) &&
        (!has_source || (put_processing_log(creation, next) && put_source(creation, next))) &&
        (!creation->query_name || put_query(creation, next));

    if (!execution_commit(execution, next, is_whole)) {
        return false;
    }
    session->has_made_work |= creation->query_name != NULL;
    if (creation->query_name && !session->is_rehearsal) {
        logger_write(LOGGER_INFO, "started query %s", creation->query_name);
    }
    return true;
}

/* An id is in upper case and has no hyphens, so that it needs no quotes. */
static void name_query(struct creation *creation, const char *prefix, const char *target)
{
    struct execution *execution = creation->execution;

    creation->query_id = execution_new_id(execution);

    char *name = arena_printf(&execution->arena, "%s_%s%s%u", prefix, target, *target ? "_" : "",
                              creation->query_id);

    for (char *next = name; *next; next++) {
        *next = (char)(*next == '-' ? '_' : toupper((uint8_t)*next));
    }
    creation->query_name = name;
}

static json_t *report(const struct creation *creation)
{
    struct execution *execution = creation->execution;
    const struct ksql_source *source = creation->source;
    const char *message = source->is_table ? "Table created" : "Stream created";

    if (creation->query_name) {
        message = arena_printf(&execution->arena, "Created query with ID %s", creation->query_name);
    }
    return execution_command(
        execution,
        arena_printf(&execution->arena, "%s/`%s`/create", source_kind(source), source->name),
        message, creation->query_name);
}

static struct creation start_creation(struct execution *execution)
{
    return (struct creation){.execution = execution,
                             .resolver = execution_resolver(execution, true),
                             .replaced = execution_source(execution)};
}

static bool check_upgrade(const struct creation *creation)
{
    struct execution *execution = creation->execution;

    return !creation->replaced || ksql_check_upgrade(creation->replaced->source, creation->source,
                                                     &execution->arena, execution->err);
}

json_t *run_create_source(struct execution *execution)
{
    struct creation creation = start_creation(execution);
    struct ksql_planner planner = resolver_planner(&creation.resolver, execution->properties);
    json_t *result;

    if (!may_create(execution, &result)) {
        return result;
    }
    if (creation.replaced && metastore_creator(execution->metastore, creation.replaced)) {
        execution_refuse(execution, ERROR_CONFLICT, "Cannot upgrade data source `%s`",
                         creation.replaced->name);
        error_cause(execution->err, "Query %s gives it its columns.", creation.replaced->creator);
        error_hint(execution->err, "Replace it with another query, or terminate that one first.");
        return NULL;
    }
    creation.source =
        ksql_define_source(&planner, execution->statement, &creation.wishes, execution->err);
    if (!creation.source || !check_upgrade(&creation) || !prepare_topic(&creation)) {
        return NULL;
    }
    if (creation.source->is_read_only && creation.source->is_table) {
        name_query(&creation, "CST", creation.source->name);
        creation.plan = ksql_plan_source_table(&planner, creation.source);
    }
    return commit(&creation, true) ? report(&creation) : NULL;
}

/* The query that the replaced source came with hands its id and its state to the new one. */
static bool take_over(struct creation *creation)
{
    struct execution *execution = creation->execution;
    const struct object *query =
        creation->replaced ? metastore_creator(execution->metastore, creation->replaced) : NULL;

    if (!query) {
        name_query(creation, creation->source->is_table ? "CTAS" : "CSAS", creation->source->name);
        return true;
    }
    const char *layout = json_string_value(json_object_get(query->record, "layout"));

    if (!layout || strcmp(layout, creation->layout) != 0) {
        execution_refuse(execution, ERROR_INVALID, "Cannot upgrade query %s", query->name);
        error_cause(execution->err, "Its sources, joins, grouping, window or aggregates would "
                                    "change, and its state would no longer fit.");
        error_hint(execution->err, "Drop the %s, and create it again.",
                   source_kind(creation->source));
        return false;
    }
    creation->query_id = query->id;
    creation->query_name = query->name;
    creation->is_paused = query->is_paused;
    creation->placement = json_object_get(query->record, "placement");
    return true;
}

json_t *run_create_as(struct execution *execution)
{
    struct creation creation = start_creation(execution);
    struct ksql_planner planner = resolver_planner(&creation.resolver, execution->properties);
    struct persistent_plan planned;
    json_t *result;

    if (!may_create(execution, &result)) {
        return result;
    }
    if (!ksql_plan_persistent(&planner, execution->statement, NULL, &planned, execution->err)) {
        return NULL;
    }
    creation.plan = planned.plan;
    creation.source = planned.plan->target;
    creation.wishes = planned.topic;
    creation.layout = planned.layout;
    return check_upgrade(&creation) && take_over(&creation) && prepare_topic(&creation) &&
                   commit(&creation, true)
               ? report(&creation)
               : NULL;
}

static bool check_insertable(struct execution *execution, const struct object *target)
{
    const char *name = execution_name(execution);

    if (!target) {
        resolver_refuse_unknown(
            execution->metastore, name,
            arena_printf(&execution->arena, "Source `%s` does not exist.", name), execution->err);
        return execution_locate_failure(execution);
    }
    if (target->source->is_table) {
        return execution_refuse(
            execution, ERROR_INVALID,
            "INSERT INTO can only be used to insert into a stream. %s is a table.", name);
    }
    if (target->source->is_read_only) {
        return execution_refuse(execution, ERROR_INVALID, "Cannot insert into read-only stream: %s",
                                name);
    }
    return !target->source->header_count ||
           execution_refuse(execution, ERROR_INVALID,
                            "Cannot insert into %s because it has header columns", name);
}

static bool take_given_name(struct creation *creation, const char *given)
{
    static const char *const prefixes[] = {"CSAS_", "CTAS_", "CST_", "INSERTQUERY_", "TRANSIENT_"};
    struct execution *execution = creation->execution;
    const char *name = sql_name_upper(&(struct sql_name){.text = given}, &execution->arena);

    if (strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != strlen(name)) {
        return execution_refuse(execution, ERROR_INVALID,
                                "Query IDs may contain only alphanumeric characters and '_'.");
    }
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (slice_starts_with(slice_of(name), slice_of(prefixes[i]))) {
            return execution_refuse(execution, ERROR_INVALID,
                                    "Query IDs must not start with the reserved prefix %s",
                                    prefixes[i]);
        }
    }
    if (metastore_find(execution->metastore, OBJECT_QUERY, name)) {
        return execution_refuse(execution, ERROR_CONFLICT, "Query ID '%s' already exists.", name);
    }
    creation->query_id = execution_new_id(execution);
    creation->query_name = name;
    return true;
}

static bool is_running_as_written(const struct execution *execution)
{
    const struct object *query;

    for (size_t cursor = 0;
         (query = metastore_next(execution->metastore, OBJECT_QUERY, &cursor));) {
        if (strcmp(query->definition, execution->statement->definition) == 0) {
            return true;
        }
    }
    return false;
}

json_t *run_insert_query(struct execution *execution)
{
    struct creation creation = start_creation(execution);
    struct ksql_planner planner = resolver_planner(&creation.resolver, execution->properties);
    struct persistent_plan planned;

    if (execution->session->is_start_up && is_running_as_written(execution)) {
        return json_null();
    }
    if (!check_insertable(execution, creation.replaced)) {
        return NULL;
    }
    creation.source = creation.replaced->source;
    if (!ksql_plan_persistent(&planner, execution->statement, creation.source, &planned,
                              execution->err) ||
        (planned.query_id && !take_given_name(&creation, planned.query_id))) {
        return NULL;
    }
    creation.plan = planned.plan;
    if (!planned.query_id) {
        name_query(&creation, "INSERTQUERY", "");
    }
    return register_schemas(&creation) && commit(&creation, false) ? report(&creation) : NULL;
}
