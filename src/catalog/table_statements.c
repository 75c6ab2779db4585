/*
 * Runs CREATE TABLE and DROP TABLE. Such a table is a `debezium` connector that has the statement
 * in its config, and that is left out of the lists of connectors.
 */
#include <strings.h>

#include "base/json.h"
#include "catalog/connectors.h"
#include "catalog/execution.h"
#include "catalog/ksql/runners.h"
#include "catalog/roster.h"
#include "catalog/tables.h"
#include "connect/ingest/declaration.h"
#include "connect/ingest/ingest.h"
#include "log/topics.h"

static const char *connector_name(struct execution *execution, const char *table)
{
    return arena_printf(&execution->arena, "%s%s", TABLE_CONNECTOR_PREFIX, table);
}

/* The statement that made the table, or NULL. */
static const struct sql_statement *find_statement(struct execution *execution, const char *table)
{
    const char *text =
        tables_statement(execution->catalog, connector_name(execution, table), &execution->arena);
    struct sql_script script;
    struct error unused;

    return text && sql_parse(slice_of(text), &execution->arena, &script, &unused) && script.count
               ? &script.statements[0]
               : NULL;
}

static bool has_lost_records(struct log *log, const char *topic, int32_t count, struct arena *arena)
{
    struct offset_range *ranges = arena_alloc(arena, (size_t)count + 1, sizeof *ranges);
    struct error unused;
    bool is_read = topics_read_ranges(log, topic, ranges, count, &unused);

    while (is_read && count > 0 && ranges[count - 1].start == 0) {
        count--;
    }
    return is_read && count > 0;
}

static bool prepare_topic(struct execution *execution, const struct declaration *declaration)
{
    struct log *log = execution->catalog->log;
    const char *topic = declaration->topic;
    struct topic_spec spec = {.name = topic,
                              .partitions = (int32_t)declaration->partitions,
                              .replicas = declaration->replicas ? (int32_t)declaration->replicas
                                                                : TOPIC_DEFAULT};
    int32_t count = 0;

    if (topics_is_internal(log, topic)) {
        error_set(execution->err, ERROR_INVALID, "topic \"%s\" is internal", topic);
        return false;
    }
    if (declaration->partitions && !topics_create(log, &spec, execution->err)) {
        return false;
    }
    if (!topics_count_partitions(log, topic, &count, execution->err)) {
        json_array_append_new(
            execution->warnings,
            json_sprintf("Topic %s does not exist. The table is empty until it does.", topic));
        return execution->err->code == ERROR_NOT_FOUND;
    }
    if (declaration->partitions && declaration->partitions != count) {
        error_set(execution->err, ERROR_CONFLICT, "topic \"%s\" exists with %d partitions", topic,
                  count);
        error_hint(execution->err, "Leave PARTITIONS out.");
        return false;
    }
    if (has_lost_records(log, topic, count, &execution->arena)) {
        json_array_append_new(execution->warnings,
                              json_sprintf("The first records of topic %s have been removed. For "
                                           "all the rows, have Debezium take a snapshot.",
                                           topic));
    }
    return true;
}

static bool put_table(struct execution *execution, const char *table)
{
    const char *name = connector_name(execution, table);
    struct connector_put change = {
        .mode = PUT_REPLACE,
        .name = name,
        .config = json_pack("{ss ss}", "connector.class", debezium_source.about.alias,
                            INGEST_STATEMENT_KEY, execution->statement->text),
        .is_table = true};
    struct put_outcome outcome = {0};
    struct roster_item found;
    bool is_put = roster_put(execution->catalog, &change, &outcome, execution->err);

    /* Even before connectors start, the next statement must find the new columns. */
    if (is_put && roster_find(execution->catalog, name, &found)) {
        connector_settle(found.connector);
        roster_item_release(&found);
    }
    put_outcome_free(&outcome);
    json_decref(change.config);
    return is_put;
}

json_t *run_create_table(struct execution *execution)
{
    const struct sql_statement *statement = execution->statement;
    struct declaration declaration;

    for (size_t i = 0; i < statement->column_count; i++) {
        if (statement->columns[i].default_text) {
            error_set(execution->err, ERROR_UNSUPPORTED,
                      "DEFAULT is not supported in a table on a topic");
            error_hint(execution->err,
                       "Leave it out. The database that owns the rows sees to that.");
            sql_locate(execution->err, statement->columns[i].name.position);
            return NULL;
        }
    }
    if (!declaration_read(statement, &execution->arena, &declaration, execution->err)) {
        return NULL;
    }
    const char *name = declaration.schema.name;
    const struct sql_statement *existing = find_statement(execution, name);

    if ((existing || execution_source(execution)) && statement->if_not_exists) {
        return execution_entity("warning_entity", "message",
                                json_sprintf("Table %s already exists", name));
    }
    /* DROP TABLE and DESCRIBE would mean that one. */
    if (!existing && (execution_source(execution) || execution_own_table(execution))) {
        return execution_refuse(execution, ERROR_CONFLICT, "a stream or table is named \"%s\"",
                                execution_name(execution));
    }
    if (existing && !statement->or_replace) {
        error_set(execution->err, ERROR_CONFLICT, "table \"%s\" already exists", name);
        error_hint(execution->err, "Use CREATE OR REPLACE, or drop it first.");
        return execution_locate_failure(execution);
    }
    if (existing && strcmp(existing->definition, statement->definition) == 0) {
        return execution_status(execution, "table", name, "create", "Table unchanged");
    }
    if (!prepare_topic(execution, &declaration) || !put_table(execution, name)) {
        return NULL;
    }
    return execution_status(execution, "table", name, "create",
                            existing ? "Table replaced" : "Table created");
}

/* An unquoted name with no exact match matches without regard to case, if only one does. */
const char *execution_declared_table(struct execution *execution)
{
    struct catalog *catalog = execution->catalog;
    const char *wanted =
        connector_name(execution, sql_name_lower(execution->name, &execution->arena));

    pthread_mutex_lock(&catalog->list_lock);
    const struct connector_entry *entry = connectors_find(
        catalog, wanted, execution->name->quoted ? NAME_AS_IN_ROUTES : NAME_IN_ANY_CASE);
    const char *name =
        entry && entry->is_table ? entry->spec.name + strlen(TABLE_CONNECTOR_PREFIX) : NULL;

    name = arena_string(&execution->arena, name);
    pthread_mutex_unlock(&catalog->list_lock);
    return name;
}

static bool drop_readers(struct execution *execution, const char *table)
{
    struct roster_item found;

    if (!execution->statement->cascades ||
        !roster_find(execution->catalog, connector_name(execution, table), &found)) {
        return true;
    }
    bool is_unread = execution_drop_readers(execution, found.entry, "table", table);

    roster_item_release(&found);
    return is_unread;
}

json_t *run_drop_table(struct execution *execution)
{
    const char *name = execution_declared_table(execution);
    const struct sql_statement *statement = name ? find_statement(execution, name) : NULL;
    struct error *err = execution->err;
    struct declaration declaration;

    if (!statement && execution->statement->if_exists) {
        return execution_entity("warning_entity", "message",
                                json_sprintf("Table %s does not exist", execution->name->text));
    }
    if (!statement) {
        error_set(err, ERROR_NOT_FOUND, "table \"%s\" does not exist", execution->name->text);
        error_hint(err, "DROP TABLE is for those that CREATE TABLE made. A connector's tables go "
                        "with their connector.");
        return execution_locate_failure(execution);
    }
    if (!declaration_read(statement, &execution->arena, &declaration, err) ||
        !drop_readers(execution, name) ||
        !roster_drop(execution->catalog, connector_name(execution, name), execution->warnings,
                     err)) {
        return NULL;
    }
    if (execution->statement->deletes_topic &&
        !topics_delete(execution->catalog->log, declaration.topic, err) &&
        err->code != ERROR_NOT_FOUND) {
        json_array_append_new(execution->warnings, json_of_error(err));
    }
    return execution_status(execution, "table", name, "drop", "Table dropped");
}
