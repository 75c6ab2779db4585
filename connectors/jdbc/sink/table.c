#include "jdbc/sink/table.h"

#include <stdlib.h>
#include <strings.h>

#include "data/binary.h"
#include "format/record/datum.h"

struct table_column {
    const char *name;
    enum column_target target;
};

struct table {
    struct session *session;
    struct shape *shape;
    struct arena arena;
    struct buffer statement;
    const char *type;
    struct table_column *columns; /* None if there is no such table. */
    size_t column_count;
};

static void add_found(void *context, const char *const *row)
{
    struct table *table = context;
    bool is_zoned = table->session->driver->dialect == JDBC_MYSQL
                        ? strcmp(row[1], "timestamp") == 0
                        : strstr(row[1], "timestamp with time zone") != NULL;
    bool is_spatial = strstr(row[1], "geometry") || strstr(row[1], "geography");

    table->type = arena_string(&table->arena, row[2]);
    table->columns =
        arena_extend(&table->arena, table->columns, table->column_count, sizeof *table->columns);
    table->columns[table->column_count++] =
        (struct table_column){arena_string(&table->arena, row[0]), is_zoned     ? TARGET_INSTANT
                                                                   : is_spatial ? TARGET_GEOMETRY
                                                                                : TARGET_PLAIN};
}

static bool describe(struct table *table, struct jdbc_error *err)
{
    const struct shape *shape = table->shape;
    struct jdbc_value names[] = {{JDBC_NULL, {0}}, {JDBC_TEXT, slice_of(shape->table_name)}};
    struct jdbc_statement query = {
        .values = names, .value_count = COUNT_OF(names), .on_row = add_found, .context = table};

    if (shape->schema_name) {
        names[0] = (struct jdbc_value){JDBC_TEXT, slice_of(shape->schema_name)};
    }
    table->columns = NULL;
    table->column_count = 0;
    return table->session->driver->list_columns(table->session->connection, query, err);
}

static const struct table_column *find(const struct table *table, const char *name)
{
    const struct table_column *loose = NULL;

    for (size_t i = 0; i < table->column_count; i++) {
        if (strcmp(table->columns[i].name, name) == 0) {
            return &table->columns[i];
        }
        loose = strcasecmp(table->columns[i].name, name) == 0 ? &table->columns[i] : loose;
    }
    return loose;
}

/* Definitions */

static bool append_default(struct table *table, const struct shape_column *column,
                           struct jdbc_error *err)
{
    struct session *session = table->session;
    struct buffer *out = &table->statement;
    struct jdbc_value value;

    if (!value_write(session->values, &column->type, TARGET_PLAIN, &column->schema->default_value,
                     &table->arena, &value, err)) {
        return false;
    }
    if (session->driver->dialect == JDBC_STANDARD && value.kind == JDBC_TEXT &&
        strchr(value.bytes.data, '\\')) {
        return jdbc_fail(err, JDBC_BAD_ROW, "Databases differ on what a backslash means there.",
                         "the default of column \"%s\" cannot be written safely", column->name);
    }
    /* MySQL takes a default for a long text only in parentheses. */
    buffer_append_text(out, session->driver->dialect == JDBC_MYSQL ? " DEFAULT (" : " DEFAULT ");
    if (value.kind == JDBC_BYTES) {
        buffer_append_text(out, "X'");
        binary_append_hex(value.bytes, out);
        buffer_append_byte(out, '\'');
    } else if (value.kind == JDBC_NUMBER) {
        buffer_append_slice(out, value.bytes);
    } else {
        session->driver->append_literal(session->connection, value.bytes, out);
    }
    buffer_append_text(out, session->driver->dialect == JDBC_MYSQL ? ")" : "");
    return true;
}

static bool append_definition(struct table *table, const struct shape_column *column,
                              struct jdbc_error *err)
{
    const struct jdbc_driver *driver = table->session->driver;
    bool is_key = (size_t)(column - table->shape->columns) < table->shape->key_count;

    jdbc_append_name(driver, column->name, &table->statement);
    buffer_append_byte(&table->statement, ' ');
    column_type_append_name(driver, &column->type, is_key, &table->statement);
    if (!datum_is_null(&column->schema->default_value)) {
        return append_default(table, column, err);
    }
    buffer_append_text(&table->statement,
                       column->schema->optional && !is_key ? " NULL" : " NOT NULL");
    return true;
}

static void begin_statement(struct table *table, const char *words)
{
    buffer_set(&table->statement, slice_of(words));
    shape_append_table(table->session->driver, table->shape, &table->statement);
}

static int compare_ranks(const void *left, const void *right)
{
    const struct shape_column *one = *(const struct shape_column *const *)left;
    const struct shape_column *other = *(const struct shape_column *const *)right;

    if (one->rank != other->rank) {
        return one->rank < other->rank ? -1 : 1;
    }
    return one->rank == SIZE_MAX ? strcmp(one->name, other->name) : (one > other) - (one < other);
}

static bool create(struct table *table, struct jdbc_error *err)
{
    const struct shape *shape = table->shape;
    const struct jdbc_driver *driver = table->session->driver;
    const struct shape_column **columns =
        arena_alloc(&table->arena, shape->column_count, sizeof *columns);
    struct buffer *out = &table->statement;

    for (size_t i = 0; i < shape->column_count; i++) {
        columns[i] = &shape->columns[i];
    }
    qsort(columns, shape->column_count, sizeof *columns, compare_ranks);
    begin_statement(table, "CREATE TABLE ");
    for (size_t i = 0; i < shape->column_count; i++) {
        buffer_append_text(out, i ? ", " : " (");
        if (!append_definition(table, columns[i], err)) {
            return false;
        }
    }
    for (size_t i = 0; i < shape->key_count; i++) {
        buffer_append_text(out, i ? ", " : ", PRIMARY KEY (");
        jdbc_append_name(driver, shape->columns[i].name, out);
    }
    buffer_append_text(out, shape->key_count ? "))" : ")");
    buffer_append_text(out, driver->dialect == JDBC_MYSQL ? " CHARACTER SET utf8mb4" : "");
    return session_run(table->session, buffer_text(out), err);
}

static const char *obstacle_to_adding(const struct table *table, const struct shape_column *column)
{
    const struct jdbc_sink_config *config = table->session->config;

    if (!config->adds_columns || strcmp(table->type, "VIEW") == 0) {
        return config->is_debezium ? "Add it, or set schema.evolution=basic."
                                   : "Add it, or set auto.evolve=true.";
    }
    if ((size_t)(column - table->shape->columns) < table->shape->key_count) {
        return "It is part of the key, which is never changed.";
    }
    if (!column->schema->optional && datum_is_null(&column->schema->default_value)) {
        return "Its field is required and has no default, so it cannot be added.";
    }
    return NULL;
}

static bool add_missing(struct table *table, struct jdbc_error *err)
{
    for (size_t i = 0; i < table->shape->column_count; i++) {
        const struct shape_column *column = &table->shape->columns[i];

        if (find(table, column->name)) {
            continue;
        }
        const char *obstacle = obstacle_to_adding(table, column);

        if (obstacle) {
            return jdbc_fail(err, JDBC_BAD_ROW, obstacle, "table \"%s\" has no column \"%s\"",
                             table->shape->table_name, column->name);
        }
        begin_statement(table, "ALTER TABLE ");
        buffer_append_text(&table->statement, " ADD ");
        if (!append_definition(table, column, err) ||
            !session_run(table->session, buffer_text(&table->statement), err)) {
            return false;
        }
    }
    return true;
}

static bool make_suitable(struct table *table, struct jdbc_error *err)
{
    const struct jdbc_sink_config *config = table->session->config;
    const struct shape *shape = table->shape;

    if (table->column_count == 0 && !config->creates_tables) {
        return jdbc_fail(err, JDBC_BAD_ROW,
                         config->is_debezium ? "Create it, or set schema.evolution=basic."
                                             : "Create it, or set auto.create=true.",
                         "table \"%s\" is missing", shape->table_name);
    }
    if (table->column_count == 0) {
        return shape->kind >= CHANGE_DELETE || create(table, err);
    }
    if (!jdbc_list_has(config->table_types, table->type)) {
        return jdbc_fail(err, JDBC_BAD_ROW, NULL, "\"%s\" is a %s, which table.types does not list",
                         shape->table_name, table->type);
    }
    return add_missing(table, err);
}

static bool try_to_prepare(struct table *table, struct jdbc_error *err)
{
    struct session *session = table->session;
    struct jdbc_error unused;

    if (session->driver->begin(session->connection, err) && describe(table, err) &&
        make_suitable(table, err) && describe(table, err) && session_end(session, true, err)) {
        return true;
    }
    session_end(session, false, &unused);
    return false;
}

bool table_prepare(struct session *session, struct shape *shape, bool *exists,
                   struct jdbc_error *err)
{
    struct table table = {.session = session, .shape = shape};
    bool is_prepared = try_to_prepare(&table, err);

    /* Another task may have been making the same change. */
    is_prepared = is_prepared || try_to_prepare(&table, err);
    for (size_t i = 0; is_prepared && i < shape->column_count; i++) {
        const struct table_column *found = find(&table, shape->columns[i].name);

        if (found) {
            shape->columns[i].name =
                shape_keep_text(session->shaper.workspace, slice_of(found->name));
            shape->columns[i].target = found->target;
        }
    }
    *exists = table.column_count > 0;
    buffer_free(&table.statement);
    arena_free(&table.arena);
    return is_prepared;
}
