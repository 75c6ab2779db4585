/* Reading through unixODBC. Values come as the driver's text for them. */
#include "base/text.h"
#include "jdbc/drivers/odbc.h"

enum {
    LONGEST_NAME = 512,
    FIRST_PIECE = 256,
    TABLE_WIDTH = 4,
    /* Places in the rows of SQLPrimaryKeys, which come in the key's order. */
    KEY_COLUMN_NAME = 3,
};

static bool odbc_reader_begin(void *context, enum jdbc_isolation isolation, struct jdbc_error *err)
{
    static const uintptr_t levels[] = {[JDBC_READ_UNCOMMITTED] = SQL_TXN_READ_UNCOMMITTED,
                                       [JDBC_READ_COMMITTED] = SQL_TXN_READ_COMMITTED,
                                       [JDBC_REPEATABLE_READ] = SQL_TXN_REPEATABLE_READ,
                                       [JDBC_SERIALIZABLE] = SQL_TXN_SERIALIZABLE};
    struct odbc_connection *connection = context;
    SQLPOINTER level = (SQLPOINTER)levels[isolation]; // NOLINT(performance-no-int-to-ptr)

    return !isolation ||
           jdbc_odbc_check_link(
               connection, SQLSetConnectAttr(connection->link, SQL_ATTR_TXN_ISOLATION, level, 0),
               err);
}

static enum jdbc_type type_of(SQLSMALLINT type, bool is_unsigned)
{
    switch (type) {
    case SQL_BIT:
        return JDBC_TYPE_BOOLEAN;
    case SQL_TINYINT:
        return is_unsigned ? JDBC_TYPE_INT16 : JDBC_TYPE_INT8;
    case SQL_SMALLINT:
        return is_unsigned ? JDBC_TYPE_INT32 : JDBC_TYPE_INT16;
    case SQL_INTEGER:
        return is_unsigned ? JDBC_TYPE_INT64 : JDBC_TYPE_INT32;
    case SQL_BIGINT:
        return JDBC_TYPE_INT64;
    case SQL_REAL:
        return JDBC_TYPE_FLOAT32;
    case SQL_FLOAT:
    case SQL_DOUBLE:
        return JDBC_TYPE_FLOAT64;
    case SQL_NUMERIC:
        return JDBC_TYPE_NUMERIC;
    case SQL_DECIMAL:
        return JDBC_TYPE_DECIMAL;
    case SQL_BINARY:
    case SQL_VARBINARY:
    case SQL_LONGVARBINARY:
        return JDBC_TYPE_BYTES;
    case SQL_TYPE_DATE:
        return JDBC_TYPE_DATE;
    case SQL_TYPE_TIME:
        return JDBC_TYPE_TIME;
    case SQL_TYPE_TIMESTAMP:
        return JDBC_TYPE_TIMESTAMP;
    default:
        return JDBC_TYPE_STRING;
    }
}

static SQLLEN attribute(SQLHSTMT statement, size_t index, SQLUSMALLINT which)
{
    SQLLEN number = 0;

    SQLColAttribute(statement, (SQLUSMALLINT)(index + 1), which, NULL, 0, NULL, &number);
    return number;
}

/* Rows */

/* A long value comes in pieces. Each piece of text ends in a NUL. */
static bool read_value(struct odbc_connection *connection, size_t index, bool is_bytes,
                       struct buffer *room, struct weir_value *out, struct jdbc_error *err)
{
    SQLLEN left = 0;

    room->length = 0;
    for (bool has_more = true; has_more;) {
        size_t size = room->length + FIRST_PIECE;
        size_t usable = size - !is_bytes;
        SQLRETURN status = SQLGetData(connection->statement, (SQLUSMALLINT)(index + 1),
                                      is_bytes ? SQL_C_BINARY : SQL_C_CHAR,
                                      buffer_reserve(room, size), (SQLLEN)size, &left);

        if (!jdbc_odbc_check(connection, status, err)) {
            return false;
        }
        if (status == SQL_NO_DATA || left == SQL_NULL_DATA) {
            break;
        }
        has_more = left == SQL_NO_TOTAL || (size_t)left > usable;
        room->length += has_more ? usable : (size_t)left;
    }
    *out = (struct weir_value){left == SQL_NULL_DATA ? WEIR_VALUE_NULL : WEIR_VALUE_TEXT,
                               room->data, room->length};
    return is_bytes || text_is_utf8(buffer_slice(room)) ||
           jdbc_fail(err, JDBC_REFUSED, "Set the data source's encoding to UTF-8.",
                     "the ODBC driver gave text that is not UTF-8, in column %zu", index + 1);
}

static size_t count_columns(SQLHSTMT statement)
{
    SQLSMALLINT count = 0;

    SQLNumResultCols(statement, &count);
    return count > 0 ? (size_t)count : 0;
}

bool jdbc_odbc_give_rows(struct odbc_connection *connection, SQLRETURN status,
                         struct jdbc_consumer *consumer, struct jdbc_error *err)
{
    SQLHSTMT statement = connection->statement;

    if (!jdbc_odbc_check(connection, status, err)) {
        return false;
    }
    size_t width = count_columns(statement);
    struct weir_value *row = arena_alloc(&connection->arena, width, sizeof *row);
    struct buffer *rooms = arena_alloc(&connection->arena, width, sizeof *rooms);
    bool *is_bytes = arena_alloc(&connection->arena, width, sizeof *is_bytes);
    bool is_well = true;

    for (size_t i = 0; i < width; i++) {
        SQLLEN type = attribute(statement, i, SQL_DESC_CONCISE_TYPE);

        is_bytes[i] = type_of((SQLSMALLINT)type, false) == JDBC_TYPE_BYTES;
    }
    while (is_well && (status = SQLFetch(statement)) != SQL_NO_DATA) {
        is_well = jdbc_odbc_check(connection, status, err);
        for (size_t i = 0; is_well && i < width; i++) {
            is_well = read_value(connection, i, is_bytes[i], &rooms[i], &row[i], err);
        }
        is_well = is_well && (consumer->take(consumer, row, width) || jdbc_fail_as_ended(err));
    }
    for (size_t i = 0; i < width; i++) {
        buffer_free(&rooms[i]);
    }
    return is_well;
}

static bool odbc_read(void *connection, const char *query, struct jdbc_consumer *consumer,
                      struct jdbc_error *err)
{
    return jdbc_odbc_give_rows(
        connection, SQLExecDirect(jdbc_odbc_restart(connection), (SQLCHAR *)query, SQL_NTS),
        consumer, err);
}

struct table_lister {
    struct jdbc_consumer consumer;
    struct jdbc_consumer *next;
};

/* SQLTables gives more columns than these. */
static bool take_table(struct jdbc_consumer *consumer, const struct weir_value *row, size_t width)
{
    struct jdbc_consumer *next = ((struct table_lister *)consumer)->next;

    return width >= TABLE_WIDTH && next->take(next, row, TABLE_WIDTH);
}

static bool odbc_list_tables(void *connection, struct jdbc_consumer *consumer,
                             struct jdbc_error *err)
{
    struct table_lister lister = {{take_table}, consumer};
    SQLRETURN status = SQLTables(jdbc_odbc_restart(connection), NULL, 0, NULL, 0, (SQLCHAR *)"%",
                                 SQL_NTS, (SQLCHAR *)"TABLE,VIEW", SQL_NTS);

    return jdbc_odbc_give_rows(connection, status, &lister.consumer, err);
}

/* Columns */

static bool read_field(struct odbc_connection *connection, size_t index, struct arena *arena,
                       struct jdbc_field *out, struct jdbc_error *err)
{
    SQLHSTMT statement = connection->statement;
    char name[LONGEST_NAME] = "";
    SQLSMALLINT type = 0;
    SQLULEN size = 0;
    SQLSMALLINT scale = 0;
    SQLSMALLINT nullable = SQL_NULLABLE;

    if (!jdbc_odbc_check(connection,
                         SQLDescribeCol(statement, (SQLUSMALLINT)(index + 1), (SQLCHAR *)name,
                                        sizeof name, NULL, &type, &size, &scale, &nullable),
                         err)) {
        return false;
    }
    *out = (struct jdbc_field){
        .name = arena_string(arena, name),
        .type = type_of(type, attribute(statement, index, SQL_DESC_UNSIGNED) == SQL_TRUE),
        .precision = (int32_t)size,
        .scale = scale,
        .not_null = nullable == SQL_NO_NULLS,
        .counts_up = attribute(statement, index, SQL_DESC_AUTO_UNIQUE_VALUE) == SQL_TRUE};
    jdbc_choose_view_type(out);
    /* Drivers make up a scale for a column that has none, and a view would round to it. */
    out->view_type = (struct weir_type){.id = out->view_type.id};
    return true;
}

static bool read_key(struct odbc_connection *connection, const struct jdbc_table *table,
                     struct arena *arena, struct jdbc_result *out, struct jdbc_error *err)
{
    struct jdbc_texts names = jdbc_texts_in(arena);
    const char *schema = table->schema[0] ? table->schema : NULL;
    SQLRETURN status = SQLPrimaryKeys(jdbc_odbc_restart(connection), NULL, 0, (SQLCHAR *)schema,
                                      schema ? SQL_NTS : 0, (SQLCHAR *)table->name, SQL_NTS);

    if (!jdbc_odbc_give_rows(connection, status, &names.consumer, err)) {
        return false;
    }
    for (size_t i = 0; i < names.count; i++) {
        names.rows[i] += KEY_COLUMN_NAME;
    }
    jdbc_mark_key(out, &names);
    return true;
}

/* Some drivers know more of a table's columns once they have run a query of it. */
static bool odbc_describe(void *context, const char *query, const struct jdbc_table *table,
                          struct arena *arena, struct jdbc_result *out, struct jdbc_error *err)
{
    struct odbc_connection *connection = context;
    SQLHSTMT statement = jdbc_odbc_restart(connection);
    SQLSMALLINT count = 0;
    const char *text = table ? arena_printf(arena, "%s WHERE 1 = 0", query) : query;
    SQLRETURN status = (table ? SQLExecDirect : SQLPrepare)(statement, (SQLCHAR *)text, SQL_NTS);

    if (!jdbc_odbc_check(connection, status, err) ||
        !jdbc_odbc_check(connection, SQLNumResultCols(statement, &count), err)) {
        return false;
    }
    out->count = (size_t)count;
    out->fields = arena_alloc(arena, out->count, sizeof *out->fields);
    for (size_t i = 0; i < out->count; i++) {
        if (!read_field(connection, i, arena, &out->fields[i], err)) {
            return false;
        }
    }
    return !table || read_key(connection, table, arena, out, err);
}

/* SQLCancel may itself wait for the database, so the call is left to end by itself. */
static void odbc_interrupt(void *connection)
{
    (void)connection;
}

const struct jdbc_reader jdbc_odbc_reader = {
    .begin = odbc_reader_begin,
    .list_tables = odbc_list_tables,
    .describe = odbc_describe,
    .read = odbc_read,
    .interrupt = odbc_interrupt,
};
