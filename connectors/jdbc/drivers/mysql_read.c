/* Reading from MySQL and MariaDB, in the text protocol, a row at a time. */
#include <sys/socket.h>

#include "jdbc/drivers/mysql.h"
#include "mysql/views/types.h"

enum {
    BINARY_CHARSET = 63,
    UNSIGNED_BIGINT_DIGITS = 20
};

static const char tables_query[] =
    "SELECT table_schema, '', table_name, IF(table_type = 'VIEW', 'VIEW', 'TABLE')"
    " FROM information_schema.tables WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED', 'VIEW')"
    " AND table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')"
    " ORDER BY 1, 3";

/* The server drops a client that does not read for net_write_timeout, as a paused task does. */
static bool mysql_reader_begin(void *context, enum jdbc_isolation isolation, struct jdbc_error *err)
{
    struct mysql_connection *connection = context;

    arena_reset(&connection->arena);
    return jdbc_mysql_run(connection->link, "SET net_write_timeout = 3600", err) &&
           (!isolation ||
            jdbc_mysql_run(connection->link,
                           arena_printf(&connection->arena, "SET TRANSACTION ISOLATION LEVEL %s",
                                        jdbc_isolation_name(isolation)),
                           err)) &&
           jdbc_mysql_run(connection->link, "BEGIN", err);
}

/* Rows */

static bool is_single_bit(const MYSQL_FIELD *field)
{
    return field->type == MYSQL_TYPE_BIT && field->length == 1;
}

static bool has_date(const MYSQL_FIELD *field)
{
    return field->type == MYSQL_TYPE_DATE || field->type == MYSQL_TYPE_DATETIME ||
           field->type == MYSQL_TYPE_TIMESTAMP;
}

/* A date with a zero for its month or day is none, and so reads as NULL. */
static struct weir_value value_of(const MYSQL_FIELD *field, const char *data, size_t length)
{
    if (!data || (has_date(field) && length >= 10 &&
                  (memcmp(data + 5, "00", 2) == 0 || memcmp(data + 8, "00", 2) == 0))) {
        return (struct weir_value){WEIR_VALUE_NULL, NULL, 0};
    }
    if (is_single_bit(field)) {
        return (struct weir_value){WEIR_VALUE_TEXT, data[0] & 1 ? "1" : "0", 1};
    }
    return (struct weir_value){WEIR_VALUE_TEXT, data, length};
}

static MYSQL_RES *start_query(MYSQL *link, const char *query, struct jdbc_error *err)
{
    if (!jdbc_mysql_run(link, query, err)) {
        return NULL;
    }
    MYSQL_RES *result = mysql_use_result(link);

    if (!result) {
        jdbc_mysql_fail(link, "read a result", err);
    }
    return result;
}

static void mysql_reader_interrupt(void *context)
{
    shutdown(((struct mysql_connection *)context)->socket, SHUT_RDWR);
}

static bool mysql_reader_read(void *context, const char *query, struct jdbc_consumer *consumer,
                              struct jdbc_error *err)
{
    struct mysql_connection *connection = context;
    MYSQL_RES *result = start_query(connection->link, query, err);

    if (!result) {
        return false;
    }
    arena_reset(&connection->arena);
    size_t width = mysql_num_fields(result);
    const MYSQL_FIELD *fields = mysql_fetch_fields(result);
    struct weir_value *row = arena_alloc(&connection->arena, width, sizeof *row);
    bool goes_on = true;

    for (MYSQL_ROW given; goes_on && (given = mysql_fetch_row(result));) {
        const unsigned long *lengths = mysql_fetch_lengths(result);

        for (size_t i = 0; i < width; i++) {
            row[i] = value_of(&fields[i], given[i], lengths[i]);
        }
        goes_on = consumer->take(consumer, row, width);
    }
    if (!goes_on) {
        mysql_reader_interrupt(connection); /* Or freeing the result would read the rest. */
    }
    bool succeeded = goes_on ? !mysql_errno(connection->link) ||
                                   jdbc_mysql_fail(connection->link, "read a result", err)
                             : jdbc_fail_as_ended(err);

    mysql_free_result(result);
    return succeeded;
}

static bool mysql_reader_list_tables(void *connection, struct jdbc_consumer *consumer,
                                     struct jdbc_error *err)
{
    return mysql_reader_read(connection, tables_query, consumer, err);
}

/* Columns */

static enum jdbc_type type_of(const MYSQL_FIELD *field)
{
    bool is_unsigned = field->flags & UNSIGNED_FLAG;

    switch (field->type) {
    case MYSQL_TYPE_TINY:
        return is_unsigned ? JDBC_TYPE_INT16 : JDBC_TYPE_INT8;
    case MYSQL_TYPE_SHORT:
        return is_unsigned ? JDBC_TYPE_INT32 : JDBC_TYPE_INT16;
    case MYSQL_TYPE_INT24:
    case MYSQL_TYPE_LONG:
        return is_unsigned ? JDBC_TYPE_INT64 : JDBC_TYPE_INT32;
    case MYSQL_TYPE_LONGLONG:
        return JDBC_TYPE_INT64;
    case MYSQL_TYPE_FLOAT:
        return JDBC_TYPE_FLOAT32;
    case MYSQL_TYPE_DOUBLE:
        return JDBC_TYPE_FLOAT64;
    case MYSQL_TYPE_DECIMAL:
    case MYSQL_TYPE_NEWDECIMAL:
        return JDBC_TYPE_DECIMAL;
    case MYSQL_TYPE_BIT:
        return is_single_bit(field) ? JDBC_TYPE_INT8 : JDBC_TYPE_BYTES;
    case MYSQL_TYPE_YEAR:
        return JDBC_TYPE_YEAR;
    case MYSQL_TYPE_DATE:
        return JDBC_TYPE_DATE;
    case MYSQL_TYPE_TIME:
        return JDBC_TYPE_TIME;
    case MYSQL_TYPE_DATETIME:
        return JDBC_TYPE_TIMESTAMP;
    case MYSQL_TYPE_TIMESTAMP:
        return JDBC_TYPE_UTC_TIMESTAMP;
    case MYSQL_TYPE_JSON:
    case MYSQL_TYPE_NULL:
        return JDBC_TYPE_STRING;
    default:
        return field->charsetnr == BINARY_CHARSET ? JDBC_TYPE_BYTES : JDBC_TYPE_STRING;
    }
}

static struct jdbc_field field_of(const MYSQL_FIELD *given, struct arena *arena)
{
    bool is_unsigned = given->flags & UNSIGNED_FLAG;
    struct jdbc_field field = {.name = arena_string(arena, given->name),
                               .type = type_of(given),
                               .not_null = given->flags & NOT_NULL_FLAG,
                               .counts_up = given->flags & AUTO_INCREMENT_FLAG};

    if (field.type == JDBC_TYPE_DECIMAL) {
        field.scale = (int32_t)given->decimals;
        /* The length counts a point and a sign. */
        field.precision = (int32_t)given->length - (field.scale > 0) - !is_unsigned;
    }
    jdbc_choose_view_type(&field);
    if (given->type == MYSQL_TYPE_LONGLONG && is_unsigned) {
        field.view_type = (struct weir_type){
            .id = WEIR_TYPE_NUMERIC, .has_modifier = true, .precision = UNSIGNED_BIGINT_DIGITS};
    } else if (given->type == MYSQL_TYPE_TIME) {
        field.view_type.id = WEIR_TYPE_INTERVAL; /* It may be negative, or days long. */
    } else if (is_single_bit(given)) {
        field.view_type.id = WEIR_TYPE_BOOLEAN;
    } else if (given->type == MYSQL_TYPE_JSON) {
        field.view_type.id = WEIR_TYPE_JSON;
    }
    return field;
}

/* It frees the result. */
static void read_fields(MYSQL_RES *result, struct arena *arena, struct jdbc_result *out)
{
    out->count = result ? mysql_num_fields(result) : 0;
    out->fields = arena_alloc(arena, out->count, sizeof *out->fields);
    for (size_t i = 0; i < out->count; i++) {
        out->fields[i] = field_of(mysql_fetch_field_direct(result, (unsigned)i), arena);
    }
    mysql_free_result(result);
}

static bool read_key(void *connection, const struct jdbc_table *table, struct arena *arena,
                     struct jdbc_result *out, struct jdbc_error *err)
{
    struct jdbc_texts names = jdbc_texts_in(arena);
    struct buffer query = {0};

    buffer_append_text(&query, "SELECT column_name FROM information_schema.statistics"
                               " WHERE index_name = 'PRIMARY' AND table_schema = ");
    jdbc_mysql_driver.append_literal(connection, slice_of(table->catalog), &query);
    buffer_append_text(&query, " AND table_name = ");
    jdbc_mysql_driver.append_literal(connection, slice_of(table->name), &query);
    buffer_append_text(&query, " ORDER BY seq_in_index");
    bool succeeded = mysql_reader_read(connection, buffer_text(&query), &names.consumer, err);

    jdbc_mark_key(out, &names);
    buffer_free(&query);
    return succeeded;
}

static const struct weir_collation *collation_named(const char *name, struct arena *arena)
{
    struct my_column column = {.kind = MY_TEXT,
                               .charset =
                                   arena_text(arena, (struct slice){name, strcspn(name, "_")}),
                               .collation = name};

    return my_view_type(&column, arena)->collation;
}

/*
 * A result names only the connection's collation. If the query cannot be asked for its own, it
 * still gives records, and views cannot compare its text.
 */
static bool read_collations(void *connection, const char *query, struct arena *arena,
                            struct jdbc_result *out, struct jdbc_error *err)
{
    struct jdbc_texts names = jdbc_texts_in(arena);
    struct buffer text = {0};
    size_t count = 0;

    for (size_t i = 0; i < out->count; i++) {
        if (out->fields[i].view_type.id == WEIR_TYPE_TEXT) {
            buffer_append_text(&text, text.length ? ", COLLATION(MIN(" : "SELECT COLLATION(MIN(");
            jdbc_append_name(&jdbc_mysql_driver, out->fields[i].name, &text);
            buffer_append_text(&text, "))");
        }
    }
    bool is_well = text.length == 0;

    buffer_printf(&text, " FROM (%s\n) AS q WHERE FALSE", query);
    is_well = is_well || mysql_reader_read(connection, buffer_text(&text), &names.consumer, err) ||
              err->fault == JDBC_REFUSED;
    for (size_t i = 0; i < out->count; i++) {
        if (out->fields[i].view_type.id == WEIR_TYPE_TEXT) {
            out->fields[i].view_type.collation =
                collation_named(names.count ? names.rows[0][count++] : "unknown", arena);
        }
    }
    buffer_free(&text);
    return is_well;
}

/* Reading no rows of a table locks its columns until the transaction ends. Preparing does not. */
static bool mysql_reader_describe(void *context, const char *query, const struct jdbc_table *table,
                                  struct arena *arena, struct jdbc_result *out,
                                  struct jdbc_error *err)
{
    struct mysql_connection *connection = context;

    if (table) {
        MYSQL_RES *result =
            start_query(connection->link, arena_printf(arena, "%s LIMIT 0", query), err);

        read_fields(result, arena, out);
        return result && read_key(connection, table, arena, out, err) &&
               read_collations(connection, query, arena, out, err);
    }
    connection->prepared_text.length = 0;
    if (mysql_stmt_prepare(connection->prepared, query, strlen(query))) {
        return jdbc_mysql_fail_prepared(connection->prepared, err);
    }
    read_fields(mysql_stmt_result_metadata(connection->prepared), arena, out);
    return read_collations(connection, query, arena, out, err);
}

const struct jdbc_reader jdbc_mysql_reader = {
    .clock_query = "SELECT CURRENT_TIMESTAMP(6)",
    .begin = mysql_reader_begin,
    .list_tables = mysql_reader_list_tables,
    .describe = mysql_reader_describe,
    .read = mysql_reader_read,
    .interrupt = mysql_reader_interrupt,
};
