/* Runs the statements about the tables that Weir owns. */
#include <inttypes.h>

#include "base/logger.h"
#include "catalog/drafts.h"
#include "catalog/execution.h"
#include "catalog/ksql/runners.h"
#include "catalog/own/edit.h"
#include "catalog/views.h"
#include "sql/edit_syntax.h"
#include "sql/quoting.h"

uint32_t execution_own_table(struct execution *execution)
{
    struct catalog *catalog = execution->catalog;

    pthread_mutex_lock(&catalog->list_lock);
    const struct table_entry *table = tables_find_own(catalog, execution->name, &execution->arena);
    uint32_t id = table ? table->id : 0;

    pthread_mutex_unlock(&catalog->list_lock);
    return id;
}

static json_t *refuse_missing(struct execution *execution)
{
    execution_refuse(execution, ERROR_NOT_FOUND, "Weir owns no table named \"%s\"",
                     sql_name_lower(execution->name, &execution->arena));
    error_hint(execution->err,
               "Only a table that CREATE TABLE made with no WITH can be changed in this way.");
    return NULL;
}

/* A start-up script writes rows only to what it has just created, so a restart repeats nothing. */
static bool is_passed_over(const struct execution *execution, const char *table)
{
    return execution->session->is_start_up &&
           !json_object_get(execution->session->new_sources, table);
}

static void note_written(struct execution *execution, const char *table)
{
    json_object_set_new(execution->session->written_tables, table, json_true());
}

/* The view through which a table is read. It follows the table's columns. */
static struct view_entry *make_view(struct execution *execution, const struct table_entry *table)
{
    struct arena *arena = &execution->arena;
    const char *quoted = sql_quote_name(table->name.name, arena);
    struct sql_path path = {{{.text = table->name.name, .quoted = true}}, 1};
    struct view_spec spec = {
        .id = entries_new_id(execution->catalog),
        .name = table->name.name,
        .statement =
            arena_printf(arena, "CREATE MATERIALIZED VIEW %s AS SELECT * FROM %s", quoted, quoted),
        .bindings = &(struct view_binding){view_path_text(&path, arena), table->id},
        .binding_count = 1};

    return view_entry_create(&spec, "");
}

static bool create(struct execution *execution, const struct own_layout *layout)
{
    struct catalog *catalog = execution->catalog;
    struct table_entry *table = table_entry_open(catalog, entries_new_id(catalog),
                                                 own_layout_record(layout), execution->err);

    if (!table) {
        return false;
    }
    struct view_entry *view = make_view(execution, table);

    entries_put_table(catalog->batch, table);
    entries_put_view(catalog->batch, view);
    if (!entries_commit(catalog, catalog->batch, execution->err)) {
        view_entry_destroy(view);
        table_entry_destroy(table);
        return false;
    }
    tables_capture(catalog, table);
    views_install(catalog, &view, 1);
    logger_write(LOGGER_INFO, "created table \"%s\"", table->name.name);
    return true;
}

/* Whether the statement is the one that made the table, or would make it as it is now. */
static bool is_as_written(struct execution *execution, const struct table_entry *table)
{
    struct own_layout present;
    struct own_layout written;
    struct error unused;

    return own_layout_read(table->record, &execution->arena, &present, &unused) &&
           (strcmp(present.definition, execution->statement->definition) == 0 ||
            (own_layout_declare(execution->statement, &execution->arena, &written, &unused) &&
             own_layout_is_like(&present, &written)));
}

json_t *run_create_own_table(struct execution *execution)
{
    const struct sql_statement *statement = execution->statement;
    struct catalog *catalog = execution->catalog;
    const char *name = sql_name_lower(execution->name, &execution->arena);
    const struct view_entry *view = views_named(catalog, name);
    const struct table_entry *existing = view ? views_own_table(catalog, view) : NULL;
    bool is_taken = view || execution_source(execution) || execution_declared_table(execution);
    struct own_layout layout;

    if (is_taken && statement->if_not_exists) {
        return execution_entity("warning_entity", "message",
                                json_sprintf("Table %s already exists", name));
    }
    if (existing && statement->or_replace && is_as_written(execution, existing)) {
        return execution_status(execution, "table", name, "create", "Table unchanged");
    }
    if (existing) {
        execution_refuse(execution, ERROR_CONFLICT, "table \"%s\" already exists%s", name,
                         statement->or_replace ? ", with other columns" : "");
        error_hint(execution->err, "Change it with ALTER TABLE, or drop it and its rows first.");
        return NULL;
    }
    if (is_taken || catalog_hides_view(name)) {
        return execution_refuse(execution, ERROR_CONFLICT,
                                "a view, stream or table is named \"%s\"", name);
    }
    if (!engine_is_healthy(catalog->engine, execution->err) ||
        !own_layout_declare(statement, &execution->arena, &layout, execution->err) ||
        !create(execution, &layout)) {
        return NULL;
    }
    json_object_set_new(execution->session->new_sources, name, json_true());
    note_written(execution, name);
    return execution_status(execution, "table", name, "create", "Table created");
}

json_t *run_drop_own_table(struct execution *execution)
{
    struct catalog *catalog = execution->catalog;
    const struct table_entry *table = tables_with_id(catalog, execution_own_table(execution));
    const char *name = arena_string(&execution->arena, table->name.name);

    if (execution->statement->deletes_topic) {
        return execution_refuse(execution, ERROR_INVALID, "table \"%s\" has no topic", name);
    }
    views_mark_readers(catalog, table->id);
    return execution_drop_marked(execution, "table", name)
               ? execution_status(execution, "table", name, "drop", "Table dropped")
               : NULL;
}

json_t *run_edit(struct execution *execution)
{
    static const char *const verbs[SQL_STATEMENT_KIND_COUNT] = {[SQL_INSERT_ROWS] = "inserted",
                                                                [SQL_UPDATE] = "updated",
                                                                [SQL_DELETE] = "deleted",
                                                                [SQL_TRUNCATE] = "deleted"};
    struct catalog *catalog = execution->catalog;
    uint32_t id = execution_own_table(execution);
    struct own_table *table = id ? own_tables_lock(catalog->own_tables, id) : NULL;
    uint64_t count = 0;

    if (!table) {
        return refuse_missing(execution);
    }
    const char *name = arena_string(&execution->arena, table->layout.schema.name);
    enum sql_statement_kind kind = execution->statement->kind;
    bool makes_room = kind == SQL_DELETE || kind == SQL_TRUNCATE;
    bool is_done =
        is_passed_over(execution, name) ||
        ((makes_room || store_check_room(catalog->store, execution->err)) &&
         edit_run(catalog->own_tables, table, execution->statement, &count, execution->err));
    json_t *position =
        json_sprintf(OWN_POSITION_PREFIX "%" PRId64, catalog->own_tables->transaction_count);

    own_tables_unlock(catalog->own_tables);
    if (!is_done || !log_sync(catalog->log, execution->err)) {
        json_decref(position);
        return NULL;
    }
    note_written(execution, name);
    json_t *entity =
        execution_status(execution, "table", name, "execute",
                         arena_printf(&execution->arena, "%" PRIu64 " row%s %s", count,
                                      count == 1 ? "" : "s", verbs[execution->statement->kind]));

    json_object_update_new(entity,
                           json_pack("{sI so}", "rows", (json_int_t)count, "position", position));
    return entity;
}

/* Marks the views that could not be planned for the new columns. */
static void mark_broken_views(struct execution *execution, uint32_t id,
                              const struct own_layout *layout)
{
    struct catalog *catalog = execution->catalog;
    struct draft draft = {.catalog = catalog, .arena = &execution->arena};
    struct error unused;
    size_t count;

    views_mark_readers(catalog, id);
    views_mark_dependents(catalog);
    struct view_entry **views = views_marked(catalog, &execution->arena, &count);

    draft_suppose(&draft, id, &layout->schema);
    for (size_t i = 0; i < count; i++) {
        views[i]->is_marked = !views_own_table(catalog, views[i]) &&
                              !draft_replan(&draft, &views[i]->spec, &unused) &&
                              unused.code != ERROR_UNAVAILABLE;
    }
    draft_close(&draft);
}

/* Adds one to a count in an object, and returns it. */
static json_int_t count_up(json_t *counts, const char *key)
{
    json_int_t count = json_integer_value(json_object_get(counts, key)) + 1;

    json_object_set_new(counts, key, json_integer(count));
    return count;
}

/* A start-up script alters a table once for each ALTER TABLE that it has, whenever that is added.
 */
static bool has_run_before(struct execution *execution, const struct table_entry *table)
{
    const char *definition = execution->statement->definition;
    json_t *earlier = json_object_get(json_object_get(table->record, "alterations"), definition);

    return execution->session->is_start_up &&
           count_up(execution->session->alterations,
                    arena_printf(&execution->arena, "%" PRIu32 " %s", table->id, definition)) <=
               json_integer_value(earlier);
}

/* A crash after the record is stored leaves the load to the next start. */
static bool alter(struct execution *execution, struct own_table *table)
{
    struct catalog *catalog = execution->catalog;
    struct table_entry *entry = table->entry;
    struct own_layout layout = table->layout;

    if (!own_layout_alter(&layout, execution->statement, table->row_count > 0, &execution->arena,
                          execution->err)) {
        return false;
    }
    json_t *record = own_layout_record(&layout);
    json_t *alterations = json_object();

    json_object_update(alterations, json_object_get(entry->record, "alterations"));
    count_up(alterations, execution->statement->definition);
    json_object_set_new(record, "alterations", alterations);
    entries_put(catalog->batch, entry->id, json_incref(record));
    if (!entries_commit(catalog, catalog->batch, execution->err)) {
        json_decref(record);
        return false;
    }
    json_decref(entry->record);
    entry->record = record;
    return own_layout_read(record, &entry->arena, &table->layout, execution->err) &&
           own_tables_load(catalog->own_tables, table, execution->err);
}

json_t *run_alter_own_table(struct execution *execution)
{
    struct catalog *catalog = execution->catalog;
    uint32_t id = execution_own_table(execution);
    struct own_table *table = id ? own_tables_lock(catalog->own_tables, id) : NULL;

    if (!table && execution->statement->if_exists) {
        return execution_entity("warning_entity", "message",
                                json_sprintf("Weir owns no table named %s", execution->name->text));
    }
    if (!table) {
        return refuse_missing(execution);
    }
    struct own_layout trial = table->layout;
    const char *name = arena_string(&execution->arena, trial.schema.name);
    bool has_rows = table->row_count > 0;

    own_tables_unlock(catalog->own_tables);
    if (has_run_before(execution, table->entry)) {
        return json_null();
    }
    if (!own_layout_alter(&trial, execution->statement, has_rows, &execution->arena,
                          execution->err)) {
        return NULL;
    }
    mark_broken_views(execution, id, &trial);
    if (!execution_drop_marked(execution, "a column of table", name)) {
        return NULL;
    }
    bool is_altered = alter(execution, own_tables_lock(catalog->own_tables, id));

    own_tables_unlock(catalog->own_tables);
    note_written(execution, name);
    return is_altered ? execution_status(execution, "table", name, "alter", "Table altered") : NULL;
}
