#include "catalog/describe.h"

#include "base/json.h"
#include "cache/operators/output.h"
#include "catalog/own/tables.h"
#include "catalog/view_json.h"
#include "catalog/views.h"
#include "connect/ingest/declaration.h"

static const char *phase_name(enum table_phase phase)
{
    return phase == TABLE_READY ? "live" : phase == TABLE_FAILED ? "failed" : "loading";
}

static json_t *describe_load(const struct table_status *status)
{
    if (status->phase > TABLE_LOADING) {
        return NULL;
    }
    const char *phase = status->is_reloading ? "reloading" : "loading";

    return json_pack("{ss sI sI}", "phase", status->phase == TABLE_UNLOADED ? "waiting" : phase,
                     "rows_loaded", (json_int_t)status->rows_loaded, "rows_to_load",
                     (json_int_t)status->rows_to_load);
}

/* Its connector shows in no list, so what keeps that from working is told here. */
static void describe_declaration(struct catalog *catalog, const struct known_table *table,
                                 struct arena *arena, json_t *summary)
{
    const char *statement = tables_statement(catalog, table->source->spec.name, arena);
    json_t *status = connector_status(table->source->connector);
    json_t *trace = json_object_get(json_array_get(json_object_get(status, "tasks"), 0), "trace");
    struct declaration declaration;
    struct error unused;

    if (statement && declaration_parse(statement, arena, &declaration, &unused)) {
        json_object_update_new(summary, json_pack("{sn ss ss sb ss}", "connector", "topic",
                                                  declaration.topic, "valueFormat", "DEBEZIUM_JSON",
                                                  "isWindowed", false, "statement", statement));
    }
    if (trace) {
        json_object_set(summary, "error", trace);
    }
    json_decref(status);
}

json_t *describe_table_summary(struct catalog *catalog, const struct known_table *table,
                               struct arena *arena)
{
    struct table_status status = {0};

    if (table->captured) {
        engine_table_status(catalog->engine, table->captured->id, arena, &status);
    }
    json_t *summary = json_pack(
        "{ss ss ss ss ss ss so? sI so? so?}", "type", "TABLE", "name", table->name.name, "schema",
        table->name.schema, "database", table->name.database, "connector", table->source->spec.name,
        "state", table->captured ? phase_name(status.phase) : "unused", "rows",
        table->captured ? json_integer((json_int_t)status.row_count) : NULL, "size_bytes",
        (json_int_t)status.size_bytes, "error",
        status.phase == TABLE_FAILED ? json_of_error(&status.failure) : NULL, "progress",
        table->captured ? describe_load(&status) : NULL);

    if (table->source->is_table) {
        describe_declaration(catalog, table, arena, summary);
    }
    return summary;
}

json_t *describe_columns(const struct column *columns, size_t count, struct column_list key,
                         struct arena *arena)
{
    json_t *fields = json_array();

    for (size_t i = 0; i < count; i++) {
        json_array_append_new(fields, json_pack("{ss s{ss} ss*}", "name", columns[i].name, "schema",
                                                "type", type_name(columns[i].type, arena),
                                                "unavailable", columns[i].unavailable));
    }
    for (size_t i = 0; i < key.count; i++) {
        json_object_set_new(json_array_get(fields, key.columns[i]), "type", json_string("KEY"));
    }
    return fields;
}

json_t *describe_table(struct catalog *catalog, const struct known_table *table,
                       struct arena *arena, struct error *err)
{
    const struct table_schema *schema = tables_schema(catalog, table, arena, err);

    if (!schema) {
        return NULL;
    }
    json_t *description = describe_table_summary(catalog, table, arena);
    json_t *readers = json_array();
    struct column_list key = schema->primary_key.count ? schema->primary_key : schema->identity;

    for (const struct view_entry *view = catalog->views; view; view = view->next) {
        if (table->captured && views_reads_table(view, table->captured->id) &&
            views_is_listed(catalog, view)) {
            json_array_append_new(readers, json_string(view->spec.name));
        }
    }
    json_object_set_new(description, "views", readers);
    json_object_set_new(description, "fields",
                        describe_columns(schema->columns, schema->column_count, key, arena));
    return description;
}

json_t *describe_view_summary(struct catalog *catalog, const struct view_entry *view)
{
    json_t *summary = view_json_status(engine_board(catalog->engine), view->spec.name);

    json_object_set_new(summary, "size_bytes",
                        json_integer((json_int_t)engine_view_size(catalog->engine, view->spec.id)));
    return summary;
}

json_t *describe_own_table_summary(struct catalog *catalog, const struct view_entry *view)
{
    const struct table_entry *table = views_own_table(catalog, view);
    json_t *summary = describe_view_summary(catalog, view);
    struct own_table *own = own_tables_lock(catalog->own_tables, table->id);
    struct buffer prefix = {0};
    struct arena arena = {0};
    struct table_status status;

    own_table_start_key(own, &prefix);
    own_tables_unlock(catalog->own_tables);
    engine_table_status(catalog->engine, table->id, &arena, &status);
    uint64_t size = status.size_bytes + engine_view_size(catalog->engine, view->spec.id) +
                    store_prefix_size(catalog->store, STORE_TABLES, buffer_slice(&prefix));

    json_object_update_new(summary,
                           json_pack("{ss sI}", "type", "TABLE", "size_bytes", (json_int_t)size));
    buffer_free(&prefix);
    arena_free(&arena);
    return summary;
}

static json_int_t index_size(struct store *store, const struct shape *shape, uint32_t id)
{
    struct buffer prefix = {0};

    output_start_index_key(shape->space, id, &prefix);
    uint64_t size = store_prefix_size(store, STORE_STATE, buffer_slice(&prefix));

    buffer_free(&prefix);
    return (json_int_t)size;
}

static json_t *describe_indexes(struct store *store, const struct view_spec *spec,
                                const struct shape *shape, struct arena *arena)
{
    json_t *list = json_array();

    for (const struct index_spec *index = spec->indexes; index < spec->indexes + spec->index_count;
         index++) {
        struct column_list unused;
        const char *state = shape && !index_find_columns(index, shape->plan, arena, &unused)
                                ? "unusable"
                                : "building";
        json_t *columns = json_array();

        for (size_t i = 0; shape && i < shape->index_count; i++) {
            state = shape->indexes[i].id == index->id ? "live" : state;
        }
        for (size_t i = 0; i < index->column_count; i++) {
            json_array_append_new(columns, json_string(index->columns[i]));
        }
        json_array_append_new(list, json_pack("{ss so ss sI}", "name", index->name, "columns",
                                              columns, "state", state, "size_bytes",
                                              shape ? index_size(store, shape, index->id) : 0));
    }
    return list;
}

/* Adds "tables", which it reads, and "views", which read it. */
static void describe_neighbours(struct catalog *catalog, const struct view_entry *view,
                                json_t *description)
{
    const struct table_entry *own = views_own_table(catalog, view);
    json_t *tables = json_array();
    json_t *readers = json_array();

    for (const struct table_entry *table = catalog->tables; table && !own; table = table->next) {
        if (table->kind != TABLE_OF_CLOCK && views_reads_table(view, table->id)) {
            json_array_append_new(
                tables, table->source ? json_sprintf("%s.%s", table->name.schema, table->name.name)
                                      : json_string(table->name.name));
        }
    }
    for (const struct view_entry *other = catalog->views; other; other = other->next) {
        if (views_reads_table(view, other->spec.id)) {
            json_array_append_new(tables, json_string(other->spec.name));
        }
        if (views_reads_table(other, own ? own->id : view->spec.id) &&
            views_is_listed(catalog, other)) {
            json_array_append_new(readers, json_string(other->spec.name));
        }
    }
    json_object_update_new(description, json_pack("{so so}", "tables", tables, "views", readers));
}

json_t *describe_view(struct catalog *catalog, const struct view_entry *view, struct arena *arena)
{
    const struct table_entry *own = views_own_table(catalog, view);
    json_t *description =
        own ? describe_own_table_summary(catalog, view) : describe_view_summary(catalog, view);
    struct reading reading = {0};
    struct error unused;
    const struct shape *shape =
        board_read(engine_board(catalog->engine), view->spec.name, &reading, &unused)
            ? reading.shape
            : NULL;
    json_t *fields = own     ? describe_columns(own->schema->columns, own->schema->column_count,
                                                own->schema->primary_key, arena)
                     : shape ? describe_columns(shape->plan->columns, shape->plan->column_count,
                                                shape->plan->key, arena)
                             : json_array();

    describe_neighbours(catalog, view, description);
    json_object_update_new(description,
                           json_pack("{ss ss* so so}", "type", own ? "TABLE" : "MATERIALIZED VIEW",
                                     "statement", own ? NULL : view->spec.statement, "fields",
                                     fields, "indexes",
                                     describe_indexes(catalog->store, &view->spec, shape, arena)));
    reading_release(&reading);
    return description;
}
