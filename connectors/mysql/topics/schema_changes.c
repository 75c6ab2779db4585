#include "mysql/topics/schema_changes.h"

#include "base/clock.h"
#include "mysql/topics/history.h"

#define SCHEMA_NAME(name) "io.debezium.connector.schema." name
#define REQUIRED(type) debezium_schema(WEIR_DATUM_##type, false)
#define OPTIONAL(type) debezium_schema(WEIR_DATUM_##type, true)

struct announcement {
    struct my_name name; /* Its table is NULL for a statement about a database. */
    struct slice ddl;
    const char *change; /* CREATE, ALTER or DROP. NULL if no table changed. */
    const struct my_layout *layout;
};

static struct weir_datum text(const char *value)
{
    return value ? datum_string(slice_of(value)) : DATUM_NULL;
}

static struct weir_datum number(int64_t value)
{
    return value == DEBEZIUM_UNKNOWN ? DATUM_NULL : datum_integer(WEIR_DATUM_INT32, value);
}

static const struct weir_schema *keep_value_schema(const struct my_task *task, const char *name)
{
    struct weir_schema texts = {
        .type = WEIR_DATUM_ARRAY, .optional = true, .values = REQUIRED(STRING)};
    const struct weir_field column_fields[] = {
        {"name", REQUIRED(STRING)},
        {"jdbcType", REQUIRED(INT32)},
        {"nativeType", OPTIONAL(INT32)},
        {"typeName", REQUIRED(STRING)},
        {"typeExpression", OPTIONAL(STRING)},
        {"charsetName", OPTIONAL(STRING)},
        {"length", OPTIONAL(INT32)},
        {"scale", OPTIONAL(INT32)},
        {"position", REQUIRED(INT32)},
        {"optional", OPTIONAL(BOOLEAN)},
        {"autoIncremented", OPTIONAL(BOOLEAN)},
        {"generated", OPTIONAL(BOOLEAN)},
        {"comment", OPTIONAL(STRING)},
        {"defaultValueExpression", OPTIONAL(STRING)},
        {"enumValues", &texts},
    };
    struct weir_schema column =
        debezium_struct(SCHEMA_NAME("Column"), column_fields, COUNT_OF(column_fields));
    struct weir_schema columns = {.type = WEIR_DATUM_ARRAY, .values = &column};
    const struct weir_field table_fields[] = {{"defaultCharsetName", OPTIONAL(STRING)},
                                              {"primaryKeyColumnNames", &texts},
                                              {"columns", &columns},
                                              {"comment", OPTIONAL(STRING)}};
    struct weir_schema table =
        debezium_struct(SCHEMA_NAME("Table"), table_fields, COUNT_OF(table_fields));
    const struct weir_field change_fields[] = {
        {"type", REQUIRED(STRING)}, {"id", REQUIRED(STRING)}, {"table", &table}};
    struct weir_schema change =
        debezium_struct(SCHEMA_NAME("Change"), change_fields, COUNT_OF(change_fields));
    struct weir_schema changes = {.type = WEIR_DATUM_ARRAY, .values = &change};
    const struct weir_field fields[] = {
        {"source", &task->emitter.style.source_schema},
        {"ts_ms", REQUIRED(INT64)},
        {"databaseName", OPTIONAL(STRING)},
        {"schemaName", OPTIONAL(STRING)},
        {"ddl", OPTIONAL(STRING)},
        {"tableChanges", &changes},
    };
    struct weir_schema value = debezium_struct(name, fields, COUNT_OF(fields));

    table.optional = true;
    return task->host->workspace->keep_schema(task->host->workspace, &value);
}

/* With a quote, each is spelt as in SQL. */
static struct weir_datum list_of(const struct my_names *names, char quote, struct arena *arena)
{
    struct weir_datum *items = arena_alloc(arena, names->count, sizeof *items);
    struct buffer quoted = {0};

    for (size_t i = 0; i < names->count; i++) {
        quoted.length = 0;
        my_quote(slice_of(names->items[i]), quote, &quoted);
        items[i] =
            quote ? datum_string(arena_copy(arena, buffer_slice(&quoted))) : text(names->items[i]);
    }
    buffer_free(&quoted);
    return datum_array(items, names->count);
}

static struct weir_datum default_expression(const struct my_column *column)
{
    if (column->default_kind == MY_DEFAULT_NOW) {
        return text("1970-01-01 00:00:00");
    }
    return column->default_kind == MY_DEFAULT_NONE || column->default_kind == MY_DEFAULT_EXPRESSION
               ? DATUM_NULL
               : datum_string(column->default_text);
}

static void describe_column(const struct my_task *task, const struct my_column *column,
                            size_t index, struct weir_datum *next)
{
    struct arena *arena = my_task_arena(task);
    struct my_declaration declared = my_declaration_of(column, arena);
    bool is_automatic = column->is_auto_increment || column->is_updated_to_now;

    *next++ = text(column->name);
    *next++ = datum_integer(WEIR_DATUM_INT32, declared.jdbc_type);
    *next++ = DATUM_NULL;
    *next++ = text(declared.type_name);
    *next++ = text(declared.type_name);
    *next++ = text(column->charset);
    *next++ = number(declared.length);
    *next++ = number(declared.scale);
    *next++ = number((int64_t)index + 1);
    *next++ = datum_boolean(!column->not_null);
    *next++ = datum_boolean(is_automatic);
    *next++ = datum_boolean(is_automatic);
    *next++ = text(task->has_comments ? column->comment : NULL);
    *next++ = default_expression(column);
    *next = column->labels.count ? list_of(&column->labels, '\'', arena) : DATUM_NULL;
}

static struct weir_datum describe_table(const struct my_task *task,
                                        const struct weir_schema *schema,
                                        const struct my_layout *layout)
{
    struct arena *arena = my_task_arena(task);
    const struct my_key *key = my_topic_key(layout);
    struct weir_datum *columns = arena_alloc(arena, layout->column_count, sizeof *columns);
    struct weir_datum table;
    struct weir_datum *fields = debezium_make_struct(schema, arena, &table);

    for (size_t i = 0; i < layout->column_count; i++) {
        describe_column(task, &layout->columns[i], i,
                        debezium_make_struct(schema->fields[2].schema->values, arena, &columns[i]));
    }
    fields[0] = text(layout->charset);
    fields[1] = list_of(key ? &key->columns : &(struct my_names){0}, 0, arena);
    fields[2] = datum_array(columns, layout->column_count);
    fields[3] = text(task->has_comments ? layout->comment : NULL);
    return table;
}

static struct weir_datum describe_changes(const struct my_task *task,
                                          const struct weir_schema *schema,
                                          const struct announcement *announcement)
{
    struct arena *arena = my_task_arena(task);
    struct weir_datum *change = arena_alloc(arena, 1, sizeof *change);
    struct weir_datum *fields = debezium_make_struct(schema, arena, change);

    if (!announcement->change) {
        return datum_array(change, 0);
    }
    fields[0] = text(announcement->change);
    fields[1] = text(arena_printf(arena, "\"%s\".\"%s\"", announcement->name.database,
                                  announcement->name.table));
    if (announcement->layout) {
        fields[2] = describe_table(task, schema->fields[2].schema, announcement->layout);
    }
    return datum_array(change, 1);
}

static bool announce(struct my_task *task, const struct debezium_origin *origin,
                     struct announcement announcement, struct error *err)
{
    struct weir_workspace *workspace = task->host->workspace;
    struct arena *arena = my_task_arena(task);
    struct my_name name = announcement.name;
    const char *stem = arena_printf(arena, "io.debezium.connector.%s.SchemaChange",
                                    task->emitter.flavor->connector);
    struct weir_field key_field = {"databaseName", REQUIRED(STRING)};
    struct weir_schema key_schema =
        debezium_struct(arena_printf(arena, "%sKey", stem), &key_field, 1);
    const struct weir_schema *schema =
        keep_value_schema(task, arena_printf(arena, "%sValue", stem));
    struct weir_datum key;
    struct weir_datum value;
    struct weir_datum *fields = debezium_make_struct(schema, arena, &value);

    *debezium_make_struct(workspace->keep_schema(workspace, &key_schema), arena, &key) =
        text(name.database);
    fields[0] = debezium_source_block(&task->emitter, origin, name.database, name.table);
    fields[1] = datum_integer(WEIR_DATUM_INT64, clock_wall_ms());
    fields[2] = text(name.database);
    fields[4] = datum_string(announcement.ddl);
    fields[5] = describe_changes(task, schema->fields[5].schema->values, &announcement);
    return debezium_emit_with_context(&task->emitter, task->config->debezium.topic_prefix, 0, key,
                                      value, err);
}

static bool is_wanted(const struct my_task *task, struct my_name name)
{
    return task->config->sends_only_captured_ddl
               ? my_task_captures(task, name)
               : my_settings_select_database(&task->settings, name.database);
}

static bool announce_table(struct my_task *task, const struct debezium_origin *origin,
                           struct my_name name, const char *change, struct error *err)
{
    const struct my_known *known = my_history_find(task, name);
    struct announcement announcement = {name, task->reader.statement_text, change,
                                        known && !known->holds_from ? known->layout : NULL};
    struct arena *arena = my_task_arena(task);

    if (task->reader.statement.kind == MY_STATEMENT_DROP_TABLE) {
        announcement.ddl =
            slice_of(arena_printf(arena, "DROP TABLE %s", my_quoted_name(name, arena)));
    } else if (task->reader.statement.kind == MY_STATEMENT_CREATE_INDEX &&
               !task->reader.statement.index) {
        announcement.name.table = "";
        announcement.change = NULL;
    } else if (!announcement.layout) {
        announcement.change = NULL;
    }
    return !is_wanted(task, name) || announce(task, origin, announcement, err);
}

bool my_announce_statement(struct my_task *task, const struct debezium_origin *origin,
                           struct error *err)
{
    const struct my_statement *statement = &task->reader.statement;
    enum my_statement_kind kind = statement->kind;
    const char *change = kind == MY_STATEMENT_CREATE_TABLE ? "CREATE"
                         : kind == MY_STATEMENT_DROP_TABLE ? "DROP"
                                                           : "ALTER";

    if (!task->config->sends_schema_changes || !statement->table_count ||
        kind == MY_STATEMENT_TRUNCATE) {
        return true;
    }
    if (kind >= MY_STATEMENT_CREATE_DATABASE) {
        struct announcement announcement = {.name.database = statement->tables[0].database,
                                            .ddl = task->reader.statement_text};

        return !my_settings_select_database(&task->settings, announcement.name.database) ||
               announce(task, origin, announcement, err);
    }
    if (kind != MY_STATEMENT_RENAME_TABLE && kind != MY_STATEMENT_DROP_TABLE) {
        size_t subject = statement->renames ? statement->table_count - 1 : 0;

        return announce_table(task, origin, statement->tables[subject], change, err);
    }
    size_t stride = kind == MY_STATEMENT_RENAME_TABLE ? 2 : 1;

    for (size_t i = stride - 1; i < statement->table_count; i += stride) {
        if (!announce_table(task, origin, statement->tables[i], change, err)) {
            return false;
        }
    }
    return true;
}

/* The catalog */

struct script {
    struct arena *arena;
    struct announcement *items;
    size_t count;
};

static void add(struct script *script, struct my_name name, const char *ddl, const char *change,
                const struct my_layout *layout)
{
    script->items =
        arena_extend(script->arena, script->items, script->count, sizeof *script->items);
    script->items[script->count++] = (struct announcement){name, slice_of(ddl), change, layout};
}

static bool add_database(struct my_task *task, struct script *script, const char *database,
                         struct error *err)
{
    struct my_name name = {.database = database};
    struct arena *arena = script->arena;
    struct buffer quoted = {0};
    const char *charset;

    if (!my_catalog_charset(&task->link, database, &charset, err)) {
        return false;
    }
    my_quote(slice_of(database), '`', &quoted);
    add(script, name, arena_printf(arena, "DROP DATABASE IF EXISTS %s", buffer_text(&quoted)), NULL,
        NULL);
    add(script, name,
        arena_printf(arena, "CREATE DATABASE %s CHARSET %s COLLATE %s", buffer_text(&quoted),
                     my_link_text(&task->link, 0), my_link_text(&task->link, 1)),
        NULL, NULL);
    add(script, name, arena_printf(arena, "USE %s", buffer_text(&quoted)), NULL, NULL);
    buffer_free(&quoted);
    return true;
}

static bool write_script(struct my_task *task, struct script *script, struct error *err)
{
    const struct my_history *history = &task->history;
    struct arena *arena = script->arena;
    const char *database = "";

    if (!my_link_run(&task->link, "SELECT @@character_set_server, @@collation_server", err)) {
        return false;
    }
    my_link_next(&task->link);
    add(script, (struct my_name){.database = ""},
        arena_printf(arena, "SET character_set_server=%s, collation_server=%s",
                     my_link_text(&task->link, 0), my_link_text(&task->link, 1)),
        NULL, NULL);
    for (size_t i = 0; i < history->count; i++) {
        struct my_name name = history->items[i]->layout->name;

        if (is_wanted(task, name)) {
            add(script, name,
                arena_printf(arena, "DROP TABLE IF EXISTS %s", my_quoted_name(name, arena)), "DROP",
                NULL);
        }
    }
    for (size_t i = 0; i < history->count; i++) {
        const struct my_known *known = history->items[i];
        struct my_name name = known->layout->name;

        if (!is_wanted(task, name)) {
            continue;
        }
        if (strcmp(database, name.database) != 0 &&
            !add_database(task, script, name.database, err)) {
            return false;
        }
        database = name.database;
        add(script, name, known->definition, "CREATE", known->layout);
    }
    return true;
}

bool my_announce_catalog(struct my_task *task, bool is_last, struct error *err)
{
    struct weir_datum fields[MY_SOURCE_FIELD_COUNT];
    struct debezium_origin origin = my_task_present_origin(task, fields);
    struct script script = {.arena = my_task_arena(task)};

    if (task->config->sends_schema_changes && !write_script(task, &script, err)) {
        return false;
    }
    for (size_t i = 0; i < script.count; i++) {
        origin.snapshot = is_last && i + 1 == script.count ? SNAPSHOT_LAST : SNAPSHOT_TRUE;
        if (!announce(task, &origin, script.items[i], err)) {
            return false;
        }
    }
    return true;
}
