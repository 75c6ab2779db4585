#include "catalog/entries.h"

#include "base/clock.h"
#include "catalog/connectors.h"
#include "catalog/functions.h"
#include "catalog/ksql/state.h"
#include "catalog/semantic/semantics.h"
#include "catalog/spread.h"
#include "catalog/tables.h"
#include "catalog/views.h"

static const char record_prefix[] = CATALOG_PREFIX;

static const char *const target_names[] = {
    [TARGET_RUNNING] = "running", [TARGET_PAUSED] = "paused", [TARGET_STOPPED] = "stopped"};

enum {
    LONGEST_COMMIT_MS = 5000
};

/* Id 0 holds the last id that was given out. */
enum {
    SEQUENCE_ID = 0
};

static struct slice record_key(struct buffer *key, uint32_t id)
{
    buffer_set(key, slice_of(record_prefix));
    buffer_append_big_endian(key, id, sizeof id);
    return buffer_slice(key);
}

void entries_put(struct store_batch *batch, uint32_t id, json_t *record)
{
    struct buffer key = {0};
    char *text = json_dumps(record, JSON_COMPACT);

    store_batch_put(batch, STORE_META, record_key(&key, id), slice_of(text));
    free(text);
    buffer_free(&key);
    json_decref(record);
}

uint32_t entries_new_id(struct catalog *catalog)
{
    return ++catalog->last_id;
}

void entries_put_connector(struct store_batch *batch, const struct connector_spec *spec,
                           bool is_folded, bool is_whole)
{
    entries_put(batch, spec->id,
                json_pack("{ss ss ss sO sb sb sb ss}", "kind", "connector", "name", spec->name,
                          "instance", spec->instance, "config", spec->config, "whole", is_whole,
                          "feed", spec->has_feed, "folded", is_folded, "target",
                          target_names[spec->target]));
}

void entries_put_table(struct store_batch *batch, const struct table_entry *table)
{
    if (table->record) {
        entries_put(batch, table->id, json_incref(table->record));
        return;
    }
    entries_put(batch, table->id,
                json_pack("{ss sI ss ss ss}", "kind", "table", "connector",
                          (json_int_t)table->source->spec.id, "database", table->name.database,
                          "schema", table->name.schema, "name", table->name.name));
}

static json_t *record_of_indexes(const struct view_spec *spec)
{
    json_t *list = json_array();

    for (const struct index_spec *index = spec->indexes; index < spec->indexes + spec->index_count;
         index++) {
        json_t *columns = json_array();

        for (size_t i = 0; i < index->column_count; i++) {
            json_array_append_new(columns, json_string(index->columns[i]));
        }
        json_array_append_new(list, json_pack("{sI ss so}", "id", (json_int_t)index->id, "name",
                                              index->name, "columns", columns));
    }
    return list;
}

void entries_put_view(struct store_batch *batch, const struct view_entry *view)
{
    const struct view_spec *spec = &view->spec;
    json_t *tables = json_object();

    for (size_t i = 0; i < spec->binding_count; i++) {
        json_object_set_new(tables, spec->bindings[i].path, json_integer(spec->bindings[i].table));
    }
    entries_put(batch, spec->id,
                json_pack("{ss ss ss ss so so sI}", "kind", "view", "name", spec->name, "statement",
                          spec->statement, "definition", view->definition, "tables", tables,
                          "indexes", record_of_indexes(spec), "group", (json_int_t)spec->group));
}

void entries_delete(struct store_batch *batch, uint32_t id)
{
    struct buffer key = {0};

    store_batch_delete(batch, STORE_META, record_key(&key, id));
    buffer_free(&key);
}

bool entries_commit(struct catalog *catalog, struct store_batch *batch, struct error *err)
{
    pthread_mutex_lock(&catalog->commit_lock);
    catalog->commit_start_ms = clock_steady_ms();
    entries_put(batch, SEQUENCE_ID,
                json_pack("{ss sI}", "kind", "sequence", "last", (json_int_t)catalog->last_id));

    struct outbox outbox = {0};
    bool is_committed =
        (!worker_link(catalog->worker) || spread_stage(catalog, batch, &outbox, err)) &&
        outbox_commit(&outbox, catalog->log, batch, err);

    outbox_free(&outbox);
    store_batch_clear(batch);
    catalog->commit_start_ms = 0;
    pthread_mutex_unlock(&catalog->commit_lock);
    return is_committed && log_sync(catalog->log, err);
}

bool entries_check_log(struct catalog *catalog, struct error *err)
{
    int64_t start_ms = catalog->commit_start_ms;

    if (start_ms && clock_steady_ms() - start_ms > LONGEST_COMMIT_MS) {
        error_set(err, ERROR_UNAVAILABLE, "cannot store a change now");
        error_cause(err, "An earlier one is still waiting for the log.");
        error_hint(err, "Check that the brokers are up, and try again.");
        return false;
    }
    return true;
}

static bool refuse_record(uint32_t id, struct error *err)
{
    error_set(err, ERROR_STORAGE, "record %u of the catalog is damaged", id);
    return false;
}

static bool load_connector(struct catalog *catalog, uint32_t id, json_t *record, struct error *err)
{
    struct connector_spec spec = {.id = id};
    const char *target = target_names[TARGET_RUNNING];
    int has_feed = true;
    int is_folded = true;
    int is_whole;

    /* The first release, which had one kind of connector, stored none of the last three. */
    if (json_unpack(record, "{ss ss so sb s?b s?b s?s}", "name", &spec.name, "instance",
                    &spec.instance, "config", &spec.config, "whole", &is_whole, "feed", &has_feed,
                    "folded", &is_folded, "target", &target) != 0) {
        return refuse_record(id, err);
    }
    spec.has_feed = has_feed;
    while (strcmp(target, target_names[spec.target]) != 0) {
        if (++spec.target == COUNT_OF(target_names)) {
            return refuse_record(id, err);
        }
    }
    return connectors_restore(catalog, &spec, is_folded, is_whole, err);
}

static bool load_table(struct catalog *catalog, uint32_t id, json_t *record, struct error *err)
{
    struct connector_entry *source = catalog->connectors;
    struct table_name name;
    json_int_t source_id;

    if (json_unpack(record, "{sI ss ss ss}", "connector", &source_id, "database", &name.database,
                    "schema", &name.schema, "name", &name.name) != 0) {
        return refuse_record(id, err);
    }
    while (source && source->spec.id != source_id) {
        source = source->next;
    }
    if (!source) {
        return refuse_record(id, err);
    }
    tables_capture(catalog, table_entry_create(id, source, &name));
    return true;
}

static bool read_indexes(json_t *list, struct arena *arena, struct view_spec *spec)
{
    struct index_spec *indexes = arena_alloc(arena, json_array_size(list), sizeof *indexes);

    spec->indexes = indexes;
    spec->index_count = json_array_size(list);
    for (size_t i = 0; i < spec->index_count; i++) {
        json_int_t id;
        json_t *names;

        if (json_unpack(json_array_get(list, i), "{sI ss so}", "id", &id, "name", &indexes[i].name,
                        "columns", &names) != 0) {
            return false;
        }
        const char **columns = arena_alloc(arena, json_array_size(names), sizeof *columns);

        for (size_t j = 0; j < json_array_size(names); j++) {
            columns[j] = json_string_value(json_array_get(names, j));
        }
        indexes[i] =
            (struct index_spec){(uint32_t)id, indexes[i].name, columns, json_array_size(names)};
    }
    return true;
}

static bool load_view(struct catalog *catalog, uint32_t id, json_t *record, struct error *err)
{
    struct view_spec spec = {
        .id = id, .group = (uint32_t)json_integer_value(json_object_get(record, "group"))};
    struct arena arena = {0};
    const char *definition;
    const char *path;
    json_t *tables;
    json_t *table;

    if (json_unpack(record, "{ss ss ss so}", "name", &spec.name, "statement", &spec.statement,
                    "definition", &definition, "tables", &tables) != 0) {
        return refuse_record(id, err);
    }
    struct view_binding *bindings = arena_alloc(&arena, json_object_size(tables), sizeof *bindings);
    bool is_sound = read_indexes(json_object_get(record, "indexes"), &arena, &spec);

    json_object_foreach (tables, path, table) {
        uint32_t input = (uint32_t)json_integer_value(table);

        bindings[spec.binding_count++] = (struct view_binding){path, input};
        is_sound = is_sound && (tables_with_id(catalog, input) || views_with_id(catalog, input));
    }
    spec.bindings = bindings;
    if (is_sound) {
        struct view_entry *entry = view_entry_create(&spec, definition);

        views_install(catalog, &entry, 1);
    }
    arena_free(&arena);
    return is_sound || refuse_record(id, err);
}

static bool load_record(void *context, uint32_t id, json_t *record, struct error *err)
{
    struct catalog *catalog = context;
    const char *kind;

    if (json_unpack(record, "{ss}", "kind", &kind) != 0) {
        return refuse_record(id, err);
    }
    if (id == SEQUENCE_ID) {
        catalog->last_id = (uint32_t)json_integer_value(json_object_get(record, "last"));
        return true;
    }
    if (strcmp(kind, "connector") == 0) {
        return load_connector(catalog, id, record, err);
    }
    if (strcmp(kind, "table") == 0) {
        return load_table(catalog, id, record, err);
    }
    if (tables_takes_kind(kind)) {
        struct table_entry *table = table_entry_open(catalog, id, json_incref(record), err);

        if (table) {
            tables_capture(catalog, table);
        }
        return table != NULL;
    }
    if (strcmp(kind, "function") == 0) {
        return functions_load(catalog, id, record, err);
    }
    if (strcmp(kind, SEMANTIC_RECORD_KIND) == 0) {
        return semantics_load(catalog, id, record, err);
    }
    if (object_takes_kind(kind)) {
        return ksql_state_load(catalog->ksql, id, record, err);
    }
    return strcmp(kind, "view") == 0 ? load_view(catalog, id, record, err) : refuse_record(id, err);
}

bool entries_visit(struct store *store, entries_visitor *visit, void *context, struct error *err)
{
    struct store_iterator *records = store_iterator_create(store, NULL, STORE_META, true);
    struct slice prefix = slice_of(record_prefix);
    enum store_result result;
    struct slice key;
    struct slice text;

    store_iterator_seek_prefix(records, prefix, prefix);
    while ((result = store_iterator_next(records, &key, &text, err)) == STORE_FOUND) {
        uint64_t id =
            decode_big_endian(&(struct decoder){.rest = slice_from(key, prefix.length)}, 4);
        json_t *record = json_loadb(text.data, text.length, 0, NULL);
        bool loaded = visit(context, (uint32_t)id, record, err);

        json_decref(record);
        if (!loaded) {
            break;
        }
    }
    store_iterator_destroy(records);
    return result == STORE_MISSING;
}

bool entries_load(struct catalog *catalog, struct error *err)
{
    return entries_visit(catalog->store, load_record, catalog, err);
}
