/* SHOW, DESCRIBE and EXPLAIN, with ksqlDB's entities. */
#include <stdlib.h>
#include <strings.h>

#include "base/clock.h"
#include "base/json.h"
#include "catalog/functions.h"
#include "catalog/ksql/runners.h"
#include "data/ksql_type.h"
#include "log/topics.h"
#include "plan/ksql/typing.h"

static json_t *describe_type(const struct type *type)
{
    json_t *fields = type->id == TYPE_STRUCT ? json_array() : NULL;

    for (size_t i = 0; i < type->field_count; i++) {
        json_array_append_new(fields, json_pack("{ss so}", "name", type->fields[i].name, "schema",
                                                describe_type(type->fields[i].type)));
    }
    return json_pack("{ss so? so? so*}", "type", ksql_type_base_name(type), "fields", fields,
                     "memberSchema", type->element ? describe_type(type->element) : NULL,
                     "parameters",
                     type->id == TYPE_NUMERIC && type->has_modifier
                         ? json_pack("{si si}", "precision", type->precision, "scale", type->scale)
                         : NULL);
}

static json_t *describe_field(const struct column *column, const char *role, const char *header)
{
    return json_pack("{ss so ss* ss*}", "name", column->name, "schema", describe_type(column->type),
                     "type", role, "headerKey", header);
}

static json_t *describe_fields(const struct ksql_source *source)
{
    size_t first_header = source->key.column_count + source->value.column_count;
    json_t *fields = json_array();

    for (size_t i = 0; i < source_column_count(source); i++) {
        bool is_header = i >= first_header;
        const char *role = i < source->key.column_count ? "KEY" : is_header ? "HEADER" : NULL;

        json_array_append_new(
            fields, describe_field(source_column(source, i), role,
                                   is_header ? source->headers[i - first_header].key : NULL));
    }
    return fields;
}

static struct stream_query_status read_status(const struct execution *execution,
                                              const struct object *query)
{
    struct stream_query_status status = {0};

    streams_status(execution->catalog->ksql->streams, query->id, &status);
    return status;
}

static const char *status_name(const struct object *query, const struct stream_query_status *status)
{
    return query->is_paused ? "PAUSED" : status->is_stalled ? "ERROR" : "RUNNING";
}

static json_t *summarise_query(const struct execution *execution, const struct object *query)
{
    struct stream_query_status status = read_status(execution, query);
    bool has_sink = !query->source->is_read_only;

    return json_pack("{so s[s*] s[s*] ss s{si} ss ss so*}", "queryString",
                     json_sprintf("%s;", query->statement), "sinks",
                     has_sink ? query->source->name : NULL, "sinkKafkaTopics",
                     has_sink ? query->source->topic : NULL, "id", query->name, "statusCount",
                     status_name(query, &status), 1, "queryType", "PERSISTENT", "state",
                     status.is_stalled ? "ERROR" : "RUNNING", "error",
                     status.is_stalled ? json_of_error(&status.trouble) : NULL);
}

static json_t *summarise_push(const struct push_entry *push)
{
    return json_pack("{so s[] s[] ss s{si} ss ss}", "queryString",
                     json_sprintf("%s;", push->statement), "sinks", "sinkKafkaTopics", "id",
                     push->id, "statusCount", "RUNNING", 1, "queryType", "PUSH", "state",
                     "RUNNING");
}

/* What the queries that read a source, and those that write it, have counted in this run. */
struct traffic {
    uint64_t read;
    uint64_t written;
    uint64_t skipped;
    uint64_t failed;
    uint64_t late;
};

static struct traffic count_traffic(const struct execution *execution, const char *source)
{
    struct traffic traffic = {0};
    const struct object *query;

    for (size_t cursor = 0;
         (query = metastore_next(execution->metastore, OBJECT_QUERY, &cursor));) {
        bool writes = strcmp(query->source->name, source) == 0;
        bool reads = object_reads(query, source);

        if (reads || writes) {
            struct stream_query_status status = read_status(execution, query);

            traffic.read += reads * status.records_read;
            traffic.skipped += reads * status.records_skipped;
            traffic.written += writes * status.records_written;
            traffic.failed += writes * status.rows_failed;
            traffic.late += writes * status.records_late;
        }
    }
    return traffic;
}

/* Adds it to both the text and the list that ksqlDB has for such counts. */
static void add_count(const struct execution *execution, json_t *description, bool is_error,
                      const char *name, uint64_t count)
{
    const char *field = is_error ? "errorStats" : "statistics";
    const char *text = json_string_value(json_object_get(description, field));

    json_object_set_new(
        description, field,
        json_sprintf("%s%s%s: %llu", text, *text ? "  " : "", name, (unsigned long long)count));
    json_array_append_new(
        json_object_get(description, is_error ? "clusterErrorStats" : "clusterStatistics"),
        json_pack("{ss ss sI sI}", "name", name, "host",
                  execution->catalog->ksql->settings->address, "value", (json_int_t)count,
                  "timestamp", (json_int_t)clock_wall_ms()));
}

static void extend_description(struct execution *execution, const struct ksql_source *source,
                               json_t *description)
{
    struct log *log = execution->catalog->log;
    struct traffic traffic = count_traffic(execution, source->name);
    int32_t partitions = 0;
    int32_t replicas = 0;
    struct error err;

    if (!topics_count_partitions(log, source->topic, &partitions, &err) ||
        !topics_count_replicas(log, source->topic, &replicas, &err)) {
        json_array_append_new(execution->warnings, json_of_error(&err));
    }
    json_object_update_new(description,
                           json_pack("{si si}", "partitions", partitions, "replication", replicas));
    add_count(execution, description, false, "consumer-total-messages", traffic.read);
    add_count(execution, description, false, "total-messages", traffic.written);
    add_count(execution, description, true, "consumer-failed-messages", traffic.skipped);
    add_count(execution, description, true, "failed-messages", traffic.failed);
    add_count(execution, description, true, "late-messages", traffic.late);
}

static void add_dependants(const struct execution *execution, const char *source,
                           json_t *description)
{
    for (size_t i = 0; i < execution->metastore->count; i++) {
        const struct object *other = execution->metastore->objects[i];

        if (object_derives_from(other, source)) {
            json_array_append_new(json_object_get(description, "sourceConstraints"),
                                  json_string(other->name));
        }
        if (object_reads(other, source)) {
            json_array_append_new(json_object_get(description, "readQueries"),
                                  summarise_query(execution, other));
        }
        if (other->kind == OBJECT_QUERY && !other->source->is_read_only &&
            strcmp(other->source->name, source) == 0) {
            json_array_append_new(json_object_get(description, "writeQueries"),
                                  summarise_query(execution, other));
        }
    }
}

static json_t *describe_source(struct execution *execution, const struct object *object)
{
    const struct ksql_source *source = object->source;
    json_t *description = json_pack(
        "{ss ss? s[] s[] so ss ss ss ss sb ss ss ss si si so s[] s[] s[] s[]}", "name",
        source->name, "windowType", window_kind_name(source->window), "readQueries", "writeQueries",
        "fields", describe_fields(source), "type", source->is_table ? "TABLE" : "STREAM",
        "timestamp", source->time.column ? source->time.column : "", "statistics", "", "errorStats",
        "", "extended", execution->statement->is_extended, "keyFormat",
        serde_format_name(source->key.format), "valueFormat",
        serde_format_name(source->value.format), "topic", source->topic, "partitions", 0,
        "replication", 0, "statement", json_sprintf("%s;", object->statement),
        "queryOffsetSummaries", "sourceConstraints", "clusterStatistics", "clusterErrorStats");

    add_dependants(execution, source->name, description);
    if (execution->statement->is_extended) {
        extend_description(execution, source, description);
    }
    return description;
}

static json_t *summarise_source(const struct ksql_source *source)
{
    return json_pack(
        "{ss ss ss ss ss sb}", "type", source->is_table ? "TABLE" : "STREAM", "name", source->name,
        "topic", source->topic, "keyFormat", serde_format_name(source->key.format), "valueFormat",
        serde_format_name(source->value.format), "isWindowed", source->window != WINDOW_NONE);
}

void listings_add_sources(struct execution *execution, bool are_tables, json_t *list)
{
    const struct object *object;

    for (size_t cursor = 0;
         (object = metastore_next(execution->metastore, OBJECT_SOURCE, &cursor));) {
        if (object->source->is_table == are_tables) {
            json_array_append_new(list, execution->statement->describes
                                            ? describe_source(execution, object)
                                            : summarise_source(object->source));
        }
    }
}

json_t *run_show_streams(struct execution *execution)
{
    json_t *list = json_array();

    listings_add_sources(execution, false, list);
    return execution->statement->describes
               ? execution_entity("source_descriptions", "sourceDescriptions", list)
               : execution_entity("streams", "streams", list);
}

json_t *run_describe_source(struct execution *execution)
{
    return execution_entity("sourceDescription", "sourceDescription",
                            describe_source(execution, execution_source(execution)));
}

static json_t *describe_plan(const struct stream_plan *plan, const char *id, const char *statement,
                             const struct ksql_source *const *inputs, size_t input_count)
{
    const struct ksql_source *target = plan->target;
    json_t *fields = target ? describe_fields(target) : json_array();
    json_t *sources = json_array();
    struct buffer text = {0};

    for (size_t i = 0; !target && i < plan->root->column_count; i++) {
        json_array_append_new(fields, describe_field(&plan->columns[i], NULL, NULL));
    }
    for (size_t i = 0; i < input_count; i++) {
        json_array_append_new(sources, json_string(inputs[i]->name));
    }
    ksql_describe_plan(plan, &text);

    json_t *tree = json_of_text(buffer_slice(&text));

    buffer_free(&text);
    return json_pack("{ss so ss? so so s[s*] sO so s{} s{} ss s[] s[] ss sn}", "id", id,
                     "statementText", json_sprintf("%s;", statement), "windowType",
                     window_kind_name(plan->root->window), "fields", fields, "sources", sources,
                     "sinks", target && !plan->writes_no_topic ? target->name : NULL, "topology",
                     tree, "executionPlan", tree, "overriddenProperties", "ksqlHostQueryStatus",
                     "queryType", target ? "PERSISTENT" : "PUSH", "queryErrors", "tasksMetadata",
                     "consumerGroupId", "", "state");
}

static json_t *with_status(const struct execution *execution, json_t *description,
                           const char *status)
{
    json_object_update_new(description,
                           json_pack("{s{ss} ss}", "ksqlHostQueryStatus",
                                     execution->catalog->ksql->settings->address, status, "state",
                                     strcmp(status, "ERROR") == 0 ? "ERROR" : "RUNNING"));
    return description;
}

static json_t *describe_query(struct execution *execution, const struct object *query)
{
    struct stream_query_status status = read_status(execution, query);
    const struct stream_plan *plan = ksql_state_replan(query, &execution->arena, execution->err);

    if (!plan) {
        return NULL;
    }
    json_t *description =
        describe_plan(plan, query->name, query->statement, query->inputs, query->input_count);

    json_object_update_new(description,
                           json_pack("{sO s{sI sI sI sI sI sI}}", "overriddenProperties",
                                     json_object_get(query->record, "properties"), "counts",
                                     "records_read", (json_int_t)status.records_read,
                                     "records_written", (json_int_t)status.records_written,
                                     "records_skipped", (json_int_t)status.records_skipped,
                                     "rows_failed", (json_int_t)status.rows_failed, "records_late",
                                     (json_int_t)status.records_late, "state_bytes",
                                     (json_int_t)status.state_bytes));
    if (status.is_stalled) {
        json_array_append_new(json_object_get(description, "queryErrors"),
                              json_pack("{sI so ss}", "timestamp", (json_int_t)clock_wall_ms(),
                                        "errorMessage", json_of_error(&status.trouble), "type",
                                        "UNKNOWN"));
    }
    return with_status(execution, description, status_name(query, &status));
}

/* Adds each push query, or only the one with the id. */
static void add_pushes(const struct execution *execution, const char *id, bool describes,
                       json_t *list)
{
    struct ksql_state *state = execution->catalog->ksql;

    pthread_mutex_lock(&state->lock);
    for (const struct push_entry *push = state->pushes; push; push = push->next) {
        if (id && strcasecmp(id, push->id) != 0) {
            continue;
        }
        json_array_append_new(
            list, describes ? with_status(execution,
                                          describe_plan(push->plan, push->id, push->statement,
                                                        push->inputs, push->input_count),
                                          "RUNNING")
                            : summarise_push(push));
    }
    pthread_mutex_unlock(&state->lock);
}

json_t *run_show_queries(struct execution *execution)
{
    bool describes = execution->statement->describes;
    json_t *list = json_array();
    const struct object *query;

    for (size_t cursor = 0;
         (query = metastore_next(execution->metastore, OBJECT_QUERY, &cursor));) {
        json_array_append_new(list, describes ? describe_query(execution, query)
                                              : summarise_query(execution, query));
    }
    add_pushes(execution, NULL, describes, list);
    return describes ? execution_entity("query_descriptions", "queryDescriptions", list)
                     : execution_entity("queries", "queries", list);
}

static json_t *explain_id(struct execution *execution)
{
    const char *id =
        sql_name_upper(&(struct sql_name){.text = execution->name->text}, &execution->arena);
    const struct object *query = metastore_find(execution->metastore, OBJECT_QUERY, id);

    if (query) {
        return describe_query(execution, query);
    }
    json_t *pushes = json_array();

    add_pushes(execution, id, true, pushes);

    json_t *description = json_incref(json_array_get(pushes, 0));

    json_decref(pushes);
    return description
               ? description
               : execution_refuse(execution, ERROR_NOT_FOUND,
                                  "Query with id:%s does not exist, use SHOW QUERIES to view "
                                  "the full set of queries.",
                                  id);
}

static const struct stream_plan *plan_explained(struct execution *execution,
                                                const struct ksql_planner *planner)
{
    const struct sql_statement *statement = execution->statement->explained;
    const struct object *target = NULL;
    struct persistent_plan planned;

    if (!statement->stream_query) {
        error_set(execution->err, ERROR_INVALID,
                  "The provided statement does not run a ksql query");
        return NULL;
    }
    if (statement->kind == SQL_SELECT) {
        return ksql_plan_push(planner, statement->stream_query, execution->err);
    }
    if (statement->kind == SQL_INSERT_QUERY) {
        const char *name = sql_name_upper(&statement->name.parts[0], &execution->arena);

        target = metastore_find(execution->metastore, OBJECT_SOURCE, name);
        if (!target) {
            error_set(execution->err, ERROR_NOT_FOUND, "Source `%s` does not exist.", name);
            return NULL;
        }
    }
    return ksql_plan_persistent(planner, statement, target ? target->source : NULL, &planned,
                                execution->err)
               ? planned.plan
               : NULL;
}

json_t *run_explain(struct execution *execution)
{
    const struct sql_statement *explained = execution->statement->explained;
    struct resolver resolver = execution_resolver(execution, true);
    struct ksql_planner planner = resolver_planner(&resolver, execution->properties);
    const struct stream_plan *plan = explained ? plan_explained(execution, &planner) : NULL;
    json_t *description =
        plan ? describe_plan(plan, "", explained->text, resolver.inputs, resolver.input_count)
        : explained ? NULL
                    : explain_id(execution);

    return description ? execution_entity("queryDescription", "queryDescription", description)
                       : NULL;
}

static int count_readers(const struct metastore *metastore, const char *topic)
{
    const struct object *query;
    int count = 0;

    for (size_t cursor = 0; (query = metastore_next(metastore, OBJECT_QUERY, &cursor));) {
        for (size_t i = 0; i < query->input_count; i++) {
            count += query->inputs[i]->topic && strcmp(query->inputs[i]->topic, topic) == 0;
        }
    }
    return count;
}

/* NULL for a topic that has just gone. */
static json_t *describe_topic(struct execution *execution, const char *topic)
{
    struct log *log = execution->catalog->log;
    int32_t partitions;
    int32_t replicas;

    if (!topics_count_partitions(log, topic, &partitions, execution->err) ||
        !topics_count_replicas(log, topic, &replicas, execution->err)) {
        return NULL;
    }
    json_t *description = json_pack("{ss s[]}", "name", topic, "replicaInfo");

    while (partitions-- > 0) {
        json_array_append_new(json_object_get(description, "replicaInfo"), json_integer(replicas));
    }
    if (execution->statement->is_extended) {
        int readers = count_readers(execution->metastore, topic);

        json_object_update_new(description, json_pack("{si si}", "consumerCount", readers,
                                                      "consumerGroupCount", readers));
    }
    return description;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

json_t *run_show_topics(struct execution *execution)
{
    struct log *log = execution->catalog->log;
    json_t *found = json_array();
    json_t *list = topics_list(log, found, execution->err) ? json_array() : NULL;
    size_t count = list ? json_array_size(found) : 0;
    const char **names = arena_alloc(&execution->arena, count + 1, sizeof *names);

    for (size_t i = 0; i < count; i++) {
        names[i] = json_string_value(json_array_get(found, i));
    }
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 0; i < count; i++) {
        if (execution->statement->shows_all ||
            !(topics_is_internal(log, names[i]) || names[i][0] == '_')) {
            json_array_append_new(list, describe_topic(execution, names[i]));
        }
    }
    json_decref(found);
    return list ? execution_entity(execution->statement->is_extended ? "kafka_topics_extended"
                                                                     : "kafka_topics",
                                   "topics", list)
                : NULL;
}

json_t *run_show_types(struct execution *execution)
{
    json_t *types = json_object();
    const struct object *type;

    for (size_t cursor = 0; (type = metastore_next(execution->metastore, OBJECT_TYPE, &cursor));) {
        json_object_set_new(types, type->name, describe_type(type->type));
    }
    return execution_entity("type_list", "types", types);
}

json_t *run_show_functions(struct execution *execution)
{
    json_t *list = ksql_list_functions();

    functions_list(execution->catalog, list);
    return execution_entity("function_names", "functions", list);
}

json_t *run_describe_function(struct execution *execution)
{
    json_t *description = ksql_describe_function(execution->name->text);

    if (!description) {
        return execution_refuse(execution, ERROR_NOT_FOUND,
                                "Can't find any functions with the name '%s'",
                                execution_name(execution));
    }
    json_object_set_new(description, "@type", json_string("describe_function"));
    return description;
}
