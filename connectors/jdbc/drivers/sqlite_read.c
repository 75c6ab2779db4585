/*
 * Reading from SQLite. Any column may hold any value, so its type comes from its declaration,
 * and a time may be text or milliseconds.
 */
#include <stdlib.h>

#include "base/text.h"
#include "jdbc/drivers/sqlite.h"
#include "jdbc/moment.h"

enum {
    SAMPLED_ROWS = 100,
    DATE_LENGTH = 10
};

static const char tables_query[] =
    "SELECT '', '', name, upper(type) FROM sqlite_schema WHERE type IN ('table', 'view')"
    " AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\' ORDER BY name";

static void close_zone(void *zone)
{
    jdbc_zone_close(zone);
}

static struct slice text_of(sqlite3_value *value)
{
    const char *text = (const char *)sqlite3_value_text(value);

    return (struct slice){text ? text : "", (size_t)sqlite3_value_bytes(value)};
}

static void compute_micros(sqlite3_context *call, int count, sqlite3_value **arguments)
{
    struct jdbc_zone *known = sqlite3_get_auxdata(call, 1);
    struct jdbc_zone *zone = known ? known : jdbc_zone_open(text_of(arguments[1]).data);
    struct jdbc_moment moment;

    (void)count;
    if (jdbc_moment_parse(text_of(arguments[0]), zone, false, &moment)) {
        sqlite3_result_int64(call, jdbc_moment_ticks(moment, 1000000));
    }
    if (zone != known) {
        sqlite3_set_auxdata(call, 1, zone, close_zone);
    }
}

void jdbc_sqlite_add_functions(sqlite3 *link)
{
    sqlite3_create_function(link, "weir_micros", 2, SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL,
                            compute_micros, NULL, NULL);
}

/* Every transaction is serializable. */
static bool sqlite_begin(void *connection, enum jdbc_isolation isolation, struct jdbc_error *err)
{
    (void)isolation;
    return jdbc_sqlite_driver.execute(connection, &(struct jdbc_statement){.text = "BEGIN"}, err);
}

static sqlite3_stmt *prepare(sqlite3 *link, const char *query, struct jdbc_error *err)
{
    sqlite3_stmt *prepared = NULL;

    if (sqlite3_prepare_v2(link, query, -1, &prepared, NULL) != SQLITE_OK) {
        jdbc_sqlite_fail(link, "run a query", err);
    } else if (!prepared || !sqlite3_stmt_readonly(prepared)) {
        jdbc_fail(err, JDBC_REFUSED, NULL, "the query is not one that only reads");
        sqlite3_finalize(prepared);
        return NULL;
    }
    return prepared;
}

/* The first word that the declaration holds decides. Any integer column holds 64 bits. */
static enum jdbc_type declared_type(const char *declaration)
{
    static const struct {
        const char *word;
        enum jdbc_type type;
    } words[] = {
        {"BOOL", JDBC_TYPE_BOOLEAN},        {"INT", JDBC_TYPE_INT64},
        {"CHAR", JDBC_TYPE_STRING},         {"TEXT", JDBC_TYPE_STRING},
        {"BLOB", JDBC_TYPE_BYTES},          {"BINARY", JDBC_TYPE_BYTES},
        {"REAL", JDBC_TYPE_FLOAT64},        {"FLOA", JDBC_TYPE_FLOAT64},
        {"DOUB", JDBC_TYPE_FLOAT64},        {"DECIMAL", JDBC_TYPE_DECIMAL},
        {"NUMERIC", JDBC_TYPE_NUMERIC},     {"DATETIME", JDBC_TYPE_TIMESTAMP},
        {"TIMESTAMP", JDBC_TYPE_TIMESTAMP}, {"DATE", JDBC_TYPE_DATE},
        {"TIME", JDBC_TYPE_TIME},
    };

    for (size_t i = 0; declaration && i < COUNT_OF(words); i++) {
        if (strcasestr(declaration, words[i].word)) {
            return words[i].type;
        }
    }
    return JDBC_TYPE_STRING;
}

static enum jdbc_type held_type(int held)
{
    static const enum jdbc_type types[] = {[SQLITE_INTEGER] = JDBC_TYPE_INT64,
                                           [SQLITE_FLOAT] = JDBC_TYPE_FLOAT64,
                                           [SQLITE_TEXT] = JDBC_TYPE_STRING,
                                           [SQLITE_BLOB] = JDBC_TYPE_BYTES,
                                           [SQLITE_NULL] = JDBC_TYPE_OTHER};

    return types[held];
}

/* Rows */

static struct slice spell_time(int64_t millis, enum jdbc_type type, struct buffer *room)
{
    jdbc_moment_print(jdbc_moment_of_millis(millis), NULL, ' ', 3, room);
    buffer_append_text(room, "+00");
    return type == JDBC_TYPE_DATE   ? (struct slice){room->data, DATE_LENGTH}
           : type == JDBC_TYPE_TIME ? slice_from(buffer_slice(room), DATE_LENGTH + 1)
                                    : buffer_slice(room);
}

static struct slice spell(sqlite3_value *value, enum jdbc_type type, struct buffer *room)
{
    int held = sqlite3_value_type(value);

    room->length = 0;
    if (held == SQLITE_INTEGER && type >= JDBC_TYPE_DATE) {
        return spell_time(sqlite3_value_int64(value), type, room);
    }
    if (held == SQLITE_FLOAT && type == JDBC_TYPE_FLOAT64) {
        buffer_printf(room, "%.17g", sqlite3_value_double(value));
        return buffer_slice(room);
    }
    struct slice text = text_of(value);

    if (type == JDBC_TYPE_BYTES || text_is_utf8(text)) {
        return text;
    }
    text_append_repaired(text, room);
    return buffer_slice(room);
}

static bool give_rows(sqlite3_stmt *prepared, struct jdbc_consumer *consumer,
                      struct jdbc_error *err)
{
    size_t width = (size_t)sqlite3_column_count(prepared);
    struct weir_value *row = memory_alloc(width, sizeof *row);
    struct buffer *rooms = memory_alloc(width, sizeof *rooms);
    enum jdbc_type *types = memory_alloc(width, sizeof *types);
    bool goes_on = true;
    int status = SQLITE_ROW;

    for (size_t i = 0; i < width; i++) {
        const char *declaration = sqlite3_column_decltype(prepared, (int)i);

        types[i] = declaration ? declared_type(declaration) : JDBC_TYPE_OTHER;
    }
    while (goes_on && (status = sqlite3_step(prepared)) == SQLITE_ROW) {
        for (size_t i = 0; i < width; i++) {
            sqlite3_value *value = sqlite3_column_value(prepared, (int)i);
            int held = sqlite3_value_type(value);
            struct slice text = spell(value, types[i] ? types[i] : held_type(held), &rooms[i]);

            row[i] = (struct weir_value){held == SQLITE_NULL ? WEIR_VALUE_NULL : WEIR_VALUE_TEXT,
                                         text.data, text.length};
        }
        goes_on = consumer->take(consumer, row, width);
    }
    for (size_t i = 0; i < width; i++) {
        buffer_free(&rooms[i]);
    }
    free(row);
    free(rooms);
    free(types);
    return goes_on ? status == SQLITE_DONE ||
                         jdbc_sqlite_fail(sqlite3_db_handle(prepared), "run a query", err)
                   : jdbc_fail_as_ended(err);
}

static bool sqlite_read(void *context, const char *query, struct jdbc_consumer *consumer,
                        struct jdbc_error *err)
{
    sqlite3_stmt *prepared = prepare(((struct sqlite_connection *)context)->link, query, err);
    bool succeeded = prepared && give_rows(prepared, consumer, err);

    sqlite3_finalize(prepared);
    return succeeded;
}

static bool sqlite_list_tables(void *connection, struct jdbc_consumer *consumer,
                               struct jdbc_error *err)
{
    return sqlite_read(connection, tables_query, consumer, err);
}

/* Columns */

static struct jdbc_field field_of(sqlite3_stmt *prepared, int index, struct arena *arena)
{
    const char *declaration = sqlite3_column_decltype(prepared, index);
    const char *table = sqlite3_column_table_name(prepared, index);
    const char *modifier = declaration ? strchr(declaration, '(') : NULL;
    struct jdbc_field field = {.name = arena_string(arena, sqlite3_column_name(prepared, index)),
                               .type = declaration ? declared_type(declaration) : JDBC_TYPE_OTHER};
    int not_null = 0;

    if (table) {
        sqlite3_table_column_metadata(sqlite3_db_handle(prepared), NULL, table,
                                      sqlite3_column_origin_name(prepared, index), NULL, NULL,
                                      &not_null, NULL, NULL);
    }
    field.not_null = not_null;
    if (modifier) {
        const char *comma = strchr(modifier, ',');

        field.precision = (uint8_t)strtol(modifier + 1, NULL, 10);
        field.scale = comma ? (uint8_t)strtol(comma + 1, NULL, 10) : 0;
    }
    return field;
}

/* A column that is computed has no declaration, so it takes the type of its first values. */
static void sample_types(sqlite3_stmt *prepared, struct jdbc_result *result)
{
    bool has_undeclared = false;

    for (size_t i = 0; i < result->count; i++) {
        has_undeclared |= result->fields[i].type == JDBC_TYPE_OTHER;
    }
    for (int row = 0; has_undeclared && row < SAMPLED_ROWS && sqlite3_step(prepared) == SQLITE_ROW;
         row++) {
        for (size_t i = 0; i < result->count; i++) {
            enum jdbc_type held = held_type(sqlite3_column_type(prepared, (int)i));

            if (!sqlite3_column_decltype(prepared, (int)i) && held > result->fields[i].type) {
                result->fields[i].type = held;
            }
        }
    }
    for (size_t i = 0; i < result->count; i++) {
        result->fields[i].type = result->fields[i].type ? result->fields[i].type : JDBC_TYPE_STRING;
        jdbc_choose_view_type(&result->fields[i]);
    }
}

/* A key that is one integer names the row's number, and is never NULL. Any other may be. */
static bool read_key(void *connection, const struct jdbc_table *table, struct arena *arena,
                     struct jdbc_result *out, struct jdbc_error *err)
{
    struct jdbc_texts names = jdbc_texts_in(arena);
    char *query = sqlite3_mprintf(
        "SELECT name, upper(type) FROM pragma_table_info(%Q) WHERE pk > 0 ORDER BY pk",
        table->name);
    bool succeeded = sqlite_read(connection, query, &names.consumer, err);

    sqlite3_free(query);
    jdbc_mark_key(out, &names);
    for (size_t i = 0; names.count == 1 && i < out->count; i++) {
        if (out->fields[i].key_place && strcmp(names.rows[0][1], "INTEGER") == 0) {
            out->fields[i].counts_up = true;
            out->fields[i].not_null = true;
        }
    }
    return succeeded;
}

/* Only running a statement shows SQLite that another connection has changed the schema. */
static bool sqlite_describe(void *context, const char *query, const struct jdbc_table *table,
                            struct arena *arena, struct jdbc_result *out, struct jdbc_error *err)
{
    struct jdbc_texts none = jdbc_texts_in(arena);
    sqlite3_stmt *prepared =
        sqlite_read(context, "SELECT 1 FROM sqlite_schema LIMIT 0", &none.consumer, err)
            ? prepare(((struct sqlite_connection *)context)->link, query, err)
            : NULL;

    if (!prepared) {
        return false;
    }
    out->count = (size_t)sqlite3_column_count(prepared);
    out->fields = arena_alloc(arena, out->count, sizeof *out->fields);
    for (size_t i = 0; i < out->count; i++) {
        out->fields[i] = field_of(prepared, (int)i, arena);
    }
    sample_types(prepared, out);
    sqlite3_finalize(prepared);
    return !table || read_key(context, table, arena, out, err);
}

static void sqlite_interrupt(void *context)
{
    sqlite3_interrupt(((struct sqlite_connection *)context)->link);
}

const struct jdbc_reader jdbc_sqlite_reader = {
    .clock_query = "SELECT strftime('%Y-%m-%d %H:%M:%f', 'now')",
    .begin = sqlite_begin,
    .list_tables = sqlite_list_tables,
    .describe = sqlite_describe,
    .read = sqlite_read,
    .interrupt = sqlite_interrupt,
};
