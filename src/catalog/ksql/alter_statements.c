/* DROP and ALTER of streams and tables, custom types, and TERMINATE, PAUSE and RESUME. */
#include <strings.h>

#include "base/json.h"
#include "catalog/ksql/records.h"
#include "catalog/ksql/runners.h"
#include "catalog/topic_table.h"
#include "catalog/views.h"
#include "data/ksql_type.h"
#include "log/topics.h"

static json_t *report(struct execution *execution, const char *kind, const char *name,
                      const char *action, const char *message)
{
    return execution_command(
        execution, arena_printf(&execution->arena, "%s/%s/%s", kind, name, action), message, NULL);
}

static bool check_kind(struct execution *execution, const struct ksql_source *source,
                       const char *verb)
{
    return source->is_table == (execution->statement->relation_kind == SQL_TABLE_RELATION) ||
           execution_refuse(execution, ERROR_INVALID,
                            "Incompatible data source type is %s, but statement was %s %s",
                            source->is_table ? "TABLE" : "STREAM", verb,
                            source->is_table ? "STREAM" : "TABLE");
}

static void add_name(struct buffer *names, const char *name)
{
    buffer_printf(names, "%s%s", names->length ? ", " : "", name);
}

static bool check_unused(struct execution *execution, const struct object *dropped)
{
    struct buffer sources = {0};
    struct buffer queries = {0};

    for (size_t i = 0; i < execution->metastore->count; i++) {
        const struct object *other = execution->metastore->objects[i];
        bool is_own = other == dropped || (other->kind == OBJECT_QUERY && dropped->creator &&
                                           strcmp(other->name, dropped->creator) == 0);

        if (!is_own && object_derives_from(other, dropped->name)) {
            add_name(&sources, other->name);
        } else if (!is_own && other->kind == OBJECT_QUERY &&
                   (object_reads(other, dropped->name) ||
                    strcmp(other->source->name, dropped->name) == 0)) {
            add_name(&queries, other->name);
        }
    }

    bool is_unused = !sources.length && !queries.length;

    if (!is_unused) {
        execution_refuse(execution, ERROR_CONFLICT, "Cannot drop %s.", dropped->name);
        error_cause(execution->err,
                    sources.length
                        ? "The following streams and/or tables read from this source: [%s]."
                        : "The following queries read from or write to this source: [%s].",
                    buffer_text(sources.length ? &sources : &queries));
        error_hint(execution->err, "You need to %s them before dropping %s.",
                   sources.length ? "drop" : "terminate", dropped->name);
    }
    buffer_free(&sources);
    buffer_free(&queries);
    return is_unused;
}

static bool check_deletable(struct execution *execution, const struct object *dropped)
{
    const struct object *other;

    if (dropped->source->is_read_only) {
        return execution_refuse(execution, ERROR_INVALID,
                                "Cannot delete topic for read-only source: %s", dropped->name);
    }
    for (size_t cursor = 0;
         (other = metastore_next(execution->metastore, OBJECT_SOURCE, &cursor));) {
        if (other != dropped && strcmp(other->source->topic, dropped->source->topic) == 0) {
            return execution_refuse(execution, ERROR_CONFLICT,
                                    "Refusing to delete topic. Found other data sources (%s) using "
                                    "topic %s",
                                    other->name, other->source->topic);
        }
    }
    return true;
}

static void delete_subject(struct execution *execution, const struct serde_spec *spec)
{
    struct error err;

    if (!serde_delete_subject(spec, execution->catalog->ksql->settings->registry, &err)) {
        json_array_append_new(execution->warnings, json_of_error(&err));
    }
}

static void delete_topic(struct execution *execution, const struct ksql_source *source)
{
    const char *topic = source->topic;
    struct error err;

    if (execution->session->is_rehearsal) {
        json_object_set_new(execution->session->topics, topic, json_integer(0));
    } else if (!topics_delete(execution->catalog->log, topic, &err) &&
               err.code != ERROR_NOT_FOUND) {
        json_array_append_new(execution->warnings, json_of_error(&err));
    } else {
        delete_subject(execution, &source->key);
        delete_subject(execution, &source->value);
    }
}

static bool drop_views(struct execution *execution, const struct object *dropped)
{
    struct catalog *catalog = execution->catalog;

    if (execution->session->is_rehearsal) {
        return true;
    }
    for (const struct table_entry *table = catalog->tables; table; table = table->next) {
        if (topic_table_is_of(table, dropped->id)) {
            views_mark_readers(catalog, table->id);
        }
    }
    return execution_drop_marked(execution, source_kind(dropped->source), dropped->name);
}

json_t *run_drop_source(struct execution *execution)
{
    const struct sql_statement *statement = execution->statement;
    const struct object *dropped = execution_source(execution);
    const char *name = execution_name(execution);

    if (!dropped) {
        return statement->if_exists
                   ? report(execution, "stream", name, "drop",
                            arena_printf(&execution->arena, "Source `%s` does not exist.", name))
                   : execution_refuse(execution, ERROR_NOT_FOUND, "Stream %s does not exist.",
                                      name);
    }
    if (!check_kind(execution, dropped->source, "DROP") || !check_unused(execution, dropped) ||
        (statement->deletes_topic && !check_deletable(execution, dropped)) ||
        !drop_views(execution, dropped)) {
        return NULL;
    }
    struct metastore *next = metastore_copy(execution->metastore);
    const struct object *query = metastore_creator(next, dropped);

    metastore_remove(next, dropped);
    if (query) {
        metastore_remove(next, query);
    }
    if (!execution_commit(execution, next, true)) {
        return NULL;
    }
    if (statement->deletes_topic) {
        delete_topic(execution, dropped->source);
    }
    return report(execution, source_kind(dropped->source), name, "drop",
                  arena_printf(&execution->arena, "Source `%s` (topic: %s) was dropped.", name,
                               dropped->source->topic));
}

/* Puts the object again, with one field of its record changed. It takes the value's reference. */
static bool put_changed(struct execution *execution, struct metastore *next,
                        const struct object *object, const char *field, json_t *value)
{
    json_t *record = json_copy(object->record);

    json_object_set_new(record, field, value);
    return execution_put(execution, next, object->id, record);
}

static bool has_added_columns(struct execution *execution, const struct ksql_source *source)
{
    const struct sql_statement *statement = execution->statement;
    bool has_all = true;

    for (size_t i = 0; has_all && i < statement->column_count; i++) {
        has_all = source_find_column(
                      source, sql_name_upper(&statement->columns[i].name, &execution->arena)) >= 0;
    }
    return has_all;
}

json_t *run_alter_source(struct execution *execution)
{
    const struct object *object = execution_source(execution);
    struct resolver resolver = execution_resolver(execution, true);
    struct ksql_planner planner = resolver_planner(&resolver, execution->properties);

    if (!object) {
        return execution_refuse(execution, ERROR_NOT_FOUND, "Source %s does not exist.",
                                execution_name(execution));
    }
    const char *kind = source_kind(object->source);

    if (!check_kind(execution, object->source, "ALTER")) {
        return NULL;
    }
    if (object->source->is_read_only) {
        return execution_refuse(
            execution, ERROR_INVALID,
            "Cannot alter %s '%s': ALTER operations are not supported on source "
            "%ss.",
            kind, object->name, kind);
    }
    if (object->creator) {
        return execution_refuse(execution, ERROR_INVALID,
                                "ALTER command is not supported for CREATE ... AS statements.");
    }
    if (execution->session->is_start_up && has_added_columns(execution, object->source)) {
        return json_null();
    }
    const struct ksql_source *altered =
        ksql_alter_source(&planner, execution->statement, object->source, execution->err);

    if (!altered) {
        return NULL;
    }
    struct metastore *next = metastore_copy(execution->metastore);

    if (!execution_commit(
            execution, next,
            put_changed(execution, next, object, "source", records_of_source(altered)))) {
        return NULL;
    }
    return report(execution, kind, object->name, "alter",
                  arena_printf(&execution->arena, "%s %s altered.",
                               altered->is_table ? "Table" : "Stream", object->name));
}

json_t *run_create_type(struct execution *execution)
{
    const struct sql_statement *statement = execution->statement;
    struct resolver resolver = execution_resolver(execution, true);
    struct ksql_planner planner = resolver_planner(&resolver, execution->properties);
    const char *name = execution_name(execution);
    const struct object *existing = metastore_find(execution->metastore, OBJECT_TYPE, name);
    const struct type *type = ksql_plan_type(&planner, statement->type, execution->err);

    if (!type) {
        return NULL;
    }
    if (existing && execution->session->is_start_up && type_identical(type, existing->type)) {
        return json_null();
    }
    if (existing && !execution->session->is_start_up) {
        const char *message =
            arena_printf(&execution->arena,
                         "Cannot register custom type '%s' since it is already registered "
                         "with type: %s",
                         name, ksql_type_name(existing->type, &execution->arena));

        return statement->if_not_exists
                   ? report(execution, "type", name, "create", message)
                   : execution_refuse(execution, ERROR_CONFLICT, "%s", message);
    }
    struct metastore *next = metastore_copy(execution->metastore);
    json_t *record = json_pack("{ss ss ss so}", "kind", "type", "name", name, "statement",
                               statement->text, "type", records_of_type(type));

    if (!execution_commit(execution, next,
                          execution_put(execution, next, execution_new_id(execution), record))) {
        return NULL;
    }
    return report(execution, "type", name, "create",
                  arena_printf(&execution->arena,
                               "Registered custom type with name '%s' and SQL type %s", name,
                               ksql_type_name(type, &execution->arena)));
}

json_t *run_drop_type(struct execution *execution)
{
    const char *name = execution_name(execution);
    const struct object *type = metastore_find(execution->metastore, OBJECT_TYPE, name);

    if (!type) {
        return execution->statement->if_exists
                   ? report(execution, "type", name, "drop",
                            arena_printf(&execution->arena, "Type '%s' does not exist", name))
                   : execution_refuse(execution, ERROR_NOT_FOUND, "Type %s does not exist.", name);
    }
    struct metastore *next = metastore_copy(execution->metastore);

    metastore_remove(next, type);
    return execution_commit(execution, next, true)
               ? report(execution, "type", name, "drop",
                        arena_printf(&execution->arena, "Dropped type '%s'", name))
               : NULL;
}

/* Ends the push query with the id, in any letter case, or all of them for NULL. */
static const char *end_pushes(struct execution *execution, const char *id)
{
    struct ksql_state *state = execution->catalog->ksql;
    const char **ids = NULL;
    size_t count = 0;

    pthread_mutex_lock(&state->lock);
    for (const struct push_entry *push = state->pushes; push; push = push->next) {
        if (!id || strcasecmp(push->id, id) == 0) {
            ids = arena_extend(&execution->arena, ids, count, sizeof *ids);
            ids[count++] = arena_string(&execution->arena, push->id);
        }
    }
    pthread_mutex_unlock(&state->lock);
    for (size_t i = 0; i < count && !execution->session->is_rehearsal; i++) {
        streams_end_push(state->streams, ids[i]);
    }
    return count ? ids[0] : NULL;
}

static bool control(struct execution *execution, struct metastore *next, const struct object *query)
{
    enum sql_statement_kind kind = execution->statement->kind;

    if (kind == SQL_TERMINATE) {
        if (!query->source->is_read_only) {
            metastore_remove(next, query);
        }
        return true;
    }
    return query->is_paused == (kind == SQL_PAUSE) ||
           put_changed(execution, next, query, "paused", json_boolean(kind == SQL_PAUSE));
}

static json_t *control_other(struct execution *execution, const char *id)
{
    const char *ended =
        execution->statement->kind == SQL_TERMINATE ? end_pushes(execution, id) : NULL;

    return ended ? json_pack("{ss ss sb}", "@type", "terminate_query", "queryId", ended,
                             "wasTerminated", true)
                 : execution_refuse(execution, ERROR_NOT_FOUND, "Unknown queryId: %s", id);
}

json_t *run_query_control(struct execution *execution)
{
    static const char *const words[][2] = {{"terminate", "Query terminated."},
                                           {"pause", "Query paused."},
                                           {"resume", "Query resumed."}};
    enum sql_statement_kind kind = execution->statement->kind;
    const char *id = NULL;
    const struct object *query = NULL;

    if (execution->statement->name.count) {
        id = sql_name_upper(&(struct sql_name){.text = execution->name->text}, &execution->arena);
        query = metastore_find(execution->metastore, OBJECT_QUERY, id);
        if (!query) {
            return control_other(execution, id);
        }
    }
    if (query && kind == SQL_TERMINATE && query->source->is_read_only) {
        return execution_refuse(
            execution, ERROR_INVALID,
            "Cannot terminate query '%s' because it is linked to a source table.", id);
    }
    struct metastore *next = metastore_copy(execution->metastore);
    bool is_whole = true;

    for (size_t cursor = 0;
         is_whole && (query = metastore_next(execution->metastore, OBJECT_QUERY, &cursor));) {
        is_whole = (id && strcmp(query->name, id) != 0) || control(execution, next, query);
    }
    if (!execution_commit(execution, next, is_whole)) {
        return NULL;
    }
    if (!id && kind == SQL_TERMINATE) {
        end_pushes(execution, NULL);
    }
    execution->session->has_made_work |= kind == SQL_RESUME;
    return report(execution, words[kind - SQL_TERMINATE][0], id ? id : "ALL", "execute",
                  words[kind - SQL_TERMINATE][1]);
}
