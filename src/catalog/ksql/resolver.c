#include "catalog/ksql/resolver.h"

#include <strings.h>

#include "base/text.h"
#include "catalog/tables.h"
#include "catalog/views.h"
#include "data/ksql_type.h"

void resolver_refuse_unknown(const struct metastore *metastore, const char *name,
                             const char *message, struct error *err)
{
    struct suggestion suggestion = {.wanted = name};
    const struct object *source;

    error_set(err, ERROR_NOT_FOUND, "%s", message);
    for (size_t cursor = 0; (source = metastore_next(metastore, OBJECT_SOURCE, &cursor));) {
        if (strcasecmp(source->name, name) == 0) {
            error_hint(err, "Did you mean `%s`? A name keeps its letter case only in quotes.",
                       source->name);
            return;
        }
        suggestion_offer(&suggestion, source->name);
    }
    if (suggestion.best) {
        error_hint(err, "Did you mean `%s`?", suggestion.best);
    } else {
        error_hint(err, "SHOW STREAMS, SHOW TABLES and SHOW VIEWS list what exists.");
    }
}

/* A name that PostgreSQL's dialect needs no quotes for needs none in ksqlDB's either. */
static const char *fold(const char *name, struct arena *arena)
{
    bool has_capitals = strpbrk(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != NULL;

    return has_capitals ? arena_string(arena, name)
                        : sql_name_upper(&(struct sql_name){.text = name}, arena);
}

/* The plan may go before the source does. */
static const struct type *own_type(const struct type *type, struct arena *arena)
{
    if (type->id == TYPE_ARRAY) {
        return ksql_type_array(own_type(type->element, arena), arena);
    }
    return type->id == TYPE_NUMERIC && type->has_modifier
               ? ksql_type_decimal(type->precision, type->scale, arena)
               : type_simple(type->id);
}

static struct column column_of(const struct column *column, struct arena *arena)
{
    return (struct column){.name = fold(column->name, arena),
                           .type = own_type(ksql_type_for(column->type, arena), arena)};
}

static const struct ksql_source *source_of_view(const char *name, const char *view,
                                                const struct plan *plan, struct arena *arena)
{
    struct ksql_source *source = arena_alloc(arena, 1, sizeof *source);
    struct column *columns =
        arena_alloc(arena, plan->column_count + plan->key.count, sizeof *columns);
    bool *is_key = arena_alloc(arena, plan->column_count, sizeof *is_key);
    size_t key_count = plan->has_key ? plan->key.count : 0;
    size_t count = 0;

    for (size_t i = 0; i < key_count; i++) {
        is_key[plan->key.columns[i]] = true;
        columns[count++] = column_of(&plan->columns[plan->key.columns[i]], arena);
    }
    for (size_t i = 0; i < plan->column_count; i++) {
        if (!is_key[i]) {
            columns[count++] = column_of(&plan->columns[i], arena);
        }
    }
    /* What is derived from it takes these formats, unless it says otherwise. */
    *source = (struct ksql_source){
        .name = name,
        .is_table = true,
        .is_read_only = true,
        .view = view,
        .key = {SERDE_JSON, .is_key = true, .columns = columns, .column_count = key_count},
        .value = {SERDE_JSON, .columns = columns + key_count, .column_count = count - key_count},
    };
    return source;
}

static const struct ksql_source *refuse_waiting(struct error *err)
{
    error_set(err, ERROR_UNAVAILABLE, "the query needs to ask a database");
    return NULL;
}

/* Until its tables begin to load, a view has no plan in the engine, and the database is asked. */
static const struct ksql_source *read_view(struct resolver *resolver, const char *name,
                                           const char *view, struct error *err)
{
    struct catalog *catalog = resolver->catalog;
    const struct ksql_source *source = NULL;
    struct reading reading;
    struct sql_script script;

    if (board_read(catalog->board, view, &reading, err)) {
        if (reading.shape && reading.shape->plan) {
            source = source_of_view(name, view, reading.shape->plan, resolver->arena);
        }
        reading_release(&reading);
    }
    if (source || !resolver->is_locked) {
        return source ? source : refuse_waiting(err);
    }
    const char *text = views_named(catalog, view)->spec.statement;
    const struct plan *plan = sql_parse(slice_of(text), resolver->arena, &script, err)
                                  ? views_plan(catalog, script.statements, resolver->arena, err)
                                  : NULL;

    return plan ? source_of_view(name, view, plan, resolver->arena) : NULL;
}

static const char *find_view(struct resolver *resolver, const struct sql_name *name)
{
    struct catalog *catalog = resolver->catalog;
    struct error unused;

    if (catalog->is_standby) {
        return board_true_name(catalog->board, sql_name_lower(name, resolver->arena),
                               resolver->arena);
    }
    pthread_mutex_lock(&catalog->list_lock);

    const struct view_entry *view = views_find(catalog, name, resolver->arena, &unused);
    const char *found = view ? arena_string(resolver->arena, view->spec.name) : NULL;

    pthread_mutex_unlock(&catalog->list_lock);
    return found;
}

static void append_quoted(struct buffer *out, const char *before, const char *name)
{
    buffer_printf(out, "%s\"", before);
    for (const char *next = name; *next; next++) {
        buffer_append(out, *next == '"' ? "\"\"" : next, *next == '"' ? 2 : 1);
    }
    buffer_append_byte(out, '"');
}

/* `*` would refuse a table that has a column which Weir cannot read. */
static void append_columns(struct buffer *out, const struct table_schema *schema)
{
    size_t usable_count = 0;

    for (size_t i = 0; i < schema->column_count; i++) {
        usable_count += !schema->columns[i].unavailable;
    }
    if (usable_count == schema->column_count) {
        buffer_append_text(out, "*");
        return;
    }
    for (size_t i = 0, written = 0; i < schema->column_count; i++) {
        if (!schema->columns[i].unavailable) {
            append_quoted(out, written++ ? ", " : "", schema->columns[i].name);
        }
    }
}

static const struct sql_statement *draft_hidden_view(struct resolver *resolver, const char *view,
                                                     const struct known_table *table,
                                                     struct error *err)
{
    const struct table_schema *schema =
        tables_schema(resolver->catalog, table, resolver->arena, err);
    struct buffer text = {0};
    struct sql_script script;

    if (!schema) {
        return NULL;
    }
    append_quoted(&text, "CREATE MATERIALIZED VIEW ", view);
    buffer_append_text(&text, " AS SELECT ");
    append_columns(&text, schema);
    append_quoted(&text, " FROM ", table->source->spec.name);
    append_quoted(&text, ".", table->name.schema);
    append_quoted(&text, ".", table->name.name);

    struct slice copy = arena_copy(resolver->arena, buffer_slice(&text));

    buffer_free(&text);
    return sql_parse(copy, resolver->arena, &script, err) ? script.statements : NULL;
}

static const struct ksql_source *read_table(struct resolver *resolver,
                                            const struct known_table *table, struct error *err)
{
    struct arena *arena = resolver->arena;
    const char *view = arena_printf(arena, HIDDEN_VIEW_PREFIX "%u/%s.%s", table->source->spec.id,
                                    table->name.schema, table->name.name);
    const char *name = arena_printf(arena, "%s.%s", table->name.schema, table->name.name);

    if (views_named(resolver->catalog, view)) {
        return read_view(resolver, name, view, err);
    }
    const struct sql_statement *statement = draft_hidden_view(resolver, view, table, err);
    const struct plan *plan =
        statement ? views_plan(resolver->catalog, statement, arena, err) : NULL;

    if (!plan) {
        return NULL;
    }
    resolver->missing_views =
        arena_extend(arena, resolver->missing_views, resolver->missing_count, sizeof statement);
    resolver->missing_views[resolver->missing_count++] = statement;
    return source_of_view(name, view, plan, arena);
}

static const struct ksql_source *find_captured(struct resolver *resolver,
                                               const struct sql_path *path, struct error *err)
{
    struct table_directory directory;

    tables_list(resolver->catalog, resolver->arena, &directory);

    const struct known_table *table = tables_find(&directory, path, resolver->arena, err);
    const struct ksql_source *source = table ? read_table(resolver, table, err) : NULL;

    if (!table && err->code == ERROR_NOT_FOUND && path->count == 1) {
        const char *name = sql_name_upper(&path->parts[0], resolver->arena);

        resolver_refuse_unknown(resolver->metastore, name,
                                arena_printf(resolver->arena, "%s does not exist.", name), err);
    }
    tables_unlist(&directory);
    return source;
}

static const struct ksql_source *look_up(struct resolver *resolver, const struct sql_path *path,
                                         struct error *err)
{
    const struct sql_name *name = &path->parts[path->count - 1];
    const struct object *object = path->count == 1
                                      ? metastore_find(resolver->metastore, OBJECT_SOURCE,
                                                       sql_name_upper(name, resolver->arena))
                                      : NULL;
    const char *view = path->count == 1 && !object ? find_view(resolver, name) : NULL;
    const struct read_limit *limit = &resolver->limit;

    if (limit->check &&
        !limit->check(limit->context, name->text, object ? object->name : view, false, err)) {
        return NULL;
    }
    if (object || view) {
        return object ? object->source : read_view(resolver, view, view, err);
    }
    return resolver->is_locked ? find_captured(resolver, path, err) : refuse_waiting(err);
}

static const struct ksql_source *find_source(void *context, const struct sql_path *path,
                                             struct error *err)
{
    struct resolver *resolver = context;
    const struct ksql_source *source = look_up(resolver, path, err);

    if (source) {
        resolver->inputs =
            arena_extend(resolver->arena, resolver->inputs, resolver->input_count, sizeof source);
        resolver->inputs[resolver->input_count++] = source;
    }
    return source;
}

static const struct type *find_type(void *context, const char *name)
{
    struct resolver *resolver = context;
    const struct object *object = metastore_find(resolver->metastore, OBJECT_TYPE, name);

    if (!object) {
        return NULL;
    }
    resolver->types =
        arena_extend(resolver->arena, resolver->types, resolver->type_count, sizeof object);
    resolver->types[resolver->type_count++] = object;
    return object->type;
}

struct ksql_planner resolver_planner(struct resolver *resolver, json_t *properties)
{
    return (struct ksql_planner){.arena = resolver->arena,
                                 .properties = properties,
                                 .registry = resolver->catalog->ksql->settings->registry,
                                 .find_source = find_source,
                                 .find_type = find_type,
                                 .context = resolver};
}

bool resolver_create_views(struct resolver *resolver, struct error *err)
{
    for (size_t i = 0; i < resolver->missing_count; i++) {
        if (!views_create(resolver->catalog, resolver->missing_views[i], resolver->arena, err)) {
            return false;
        }
    }
    return true;
}
