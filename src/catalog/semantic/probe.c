#include "catalog/semantic/probe.h"

#include "cache/view.h"
#include "catalog/ksql/state.h"
#include "catalog/topic_table.h"

struct probed_table {
    struct probed_table *next;
    const char *path;
    struct plan_table planned;
};

struct probe probe_open(struct catalog *catalog, const struct model *model, struct arena *arena)
{
    return (struct probe){.model = model,
                          .draft = {.catalog = catalog, .arena = arena},
                          .warehouse = warehouse_of(catalog, &model->options)};
}

void probe_close(struct probe *probe)
{
    draft_close(&probe->draft);
    warehouse_close(&probe->warehouse);
    json_decref(probe->stream);
}

static const struct object *find_stream(const struct metastore *metastore,
                                        const struct sql_path *path, struct arena *arena)
{
    const struct object *object =
        metastore_find(metastore, OBJECT_SOURCE, sql_name_lower(&path->parts[0], arena));

    object = object
                 ? object
                 : metastore_find(metastore, OBJECT_SOURCE, sql_name_upper(&path->parts[0], arena));
    return path->count == 1 && object && !object->source->is_table ? object : NULL;
}

bool probe_names_stream(struct catalog *catalog, const struct sql_from *from, struct arena *arena)
{
    struct metastore *metastore = ksql_state_read(catalog->ksql);
    bool is_stream = from->kind == SQL_FROM_TABLE && find_stream(metastore, &from->table, arena);

    metastore_release(metastore);
    return is_stream;
}

static const struct table_schema *describe_stream(struct probe *probe, const struct sql_path *path,
                                                  struct error *err)
{
    struct metastore *metastore = ksql_state_read(probe->draft.catalog->ksql);
    const struct object *stream = find_stream(metastore, path, probe->draft.arena);
    const struct table_schema *schema = NULL;

    if (stream && !probe->stream) {
        probe->stream = topic_table_record(stream);
        probe->topic = arena_string(probe->draft.arena, stream->source->topic);
        schema = topic_table_schema(stream->source, probe->draft.arena);
    } else {
        error_set(err, ERROR_INVALID, "\"%s\" is not the stream that follows the history",
                  path->parts[path->count - 1].text);
        error_hint(err, "With a cut-over, FROM names one stream, and nothing else is read.");
    }
    metastore_release(metastore);
    return schema;
}

static bool resolve_apart(void *context, const struct sql_path *path, struct plan_table *out,
                          struct error *err)
{
    struct probe *probe = context;
    struct arena *arena = probe->draft.arena;
    const char *text = view_path_text(path, arena);
    struct probed_table *table = probe->tables;

    while (table && strcmp(table->path, text) != 0) {
        table = table->next;
    }
    if (!table) {
        const struct table_schema *schema =
            probe->model->options.history == HISTORY_ADDITIVE
                ? describe_stream(probe, path, err)
                : warehouse_describe_table(&probe->warehouse, &probe->model->options, path, arena,
                                           err);

        if (!schema) {
            return false;
        }
        table = arena_alloc(arena, 1, sizeof *table);
        *table = (struct probed_table){
            probe->tables,
            text,
            {.id = probe->tables ? probe->tables->planned.id + 1 : 1, .schema = schema}};
        probe->tables = table;
    }
    *out = table->planned;
    return true;
}

const struct plan *probe_plan(struct probe *probe, const struct sql_query *query, struct error *err)
{
    struct sql_statement statement = {.kind = SQL_CREATE_VIEW, .text = "", .query = query};

    if (!probe->model->options.history) {
        return draft_plan_view(&probe->draft, &statement, err);
    }
    return plan_view(&statement,
                     &(struct plan_resolver){.resolve = resolve_apart, .context = probe},
                     probe->draft.arena, err);
}

/* A position in a text that Weir wrote would mean nothing to its reader. */
static const struct plan *without_position(const struct plan *plan, struct error *err)
{
    if (!plan) {
        err->line = 0;
    }
    return plan;
}

const struct plan *probe_plan_text(struct probe *probe, const char *text, struct error *err)
{
    const struct sql_query *query = sql_parse_query(slice_of(text), probe->draft.arena, err);

    return without_position(query ? probe_plan(probe, query, err) : NULL, err);
}

static bool resolve_only(void *context, const struct sql_path *path, struct plan_table *out,
                         struct error *err)
{
    if (path->count > 1) {
        error_set(err, ERROR_UNSUPPORTED, "the time can be read only inside an aggregate");
        return false;
    }
    *out = (struct plan_table){.id = 1, .schema = context};
    return true;
}

const struct plan *probe_plan_over(const struct column *columns, size_t count, const char *text,
                                   struct arena *arena, struct error *err)
{
    struct table_schema *schema = arena_alloc(arena, 1, sizeof *schema);
    const struct sql_query *query = sql_parse_query(slice_of(text), arena, err);

    *schema = (struct table_schema){"", "public", "t", columns, .column_count = count};
    return without_position(
        query ? plan_view(&(struct sql_statement){.kind = SQL_CREATE_VIEW, .query = query},
                          &(struct plan_resolver){.resolve = resolve_only, .context = schema},
                          arena, err)
              : NULL,
        err);
}
