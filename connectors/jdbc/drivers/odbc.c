/* Any other database, through unixODBC, in standard SQL. */
#include "jdbc/drivers/odbc.h"

#include <stdlib.h>
#include <strings.h>

/* Places in the rows of SQLColumns. */
enum {
    COLUMN_TABLE = 2,
    COLUMN_NAME = 3,
    COLUMN_TYPE_NAME = 5
};

/* HYT is ODBC's own class, for a call that timed out. */
static bool check_handle(SQLSMALLINT kind, SQLHANDLE handle, SQLRETURN status,
                         struct jdbc_error *err)
{
    char state[SQL_SQLSTATE_SIZE + 1] = "HY000";
    char message[SQL_MAX_MESSAGE_LENGTH] = "";

    if (SQL_SUCCEEDED(status) || status == SQL_NO_DATA) {
        return true;
    }
    SQLGetDiagRec(kind, handle, 1, (SQLCHAR *)state, &(SQLINTEGER){0}, (SQLCHAR *)message,
                  sizeof message, &(SQLSMALLINT){0});
    message[strcspn(message, "\n")] = '\0'; /* Later lines may quote the row. */
    return jdbc_fail(err,
                     strncmp(state, "HYT", 3) == 0 ? JDBC_UNAVAILABLE : jdbc_fault_of_state(state),
                     message, "the ODBC driver failed with SQLSTATE %s", state);
}

bool jdbc_odbc_check_link(const struct odbc_connection *connection, SQLRETURN status,
                          struct jdbc_error *err)
{
    return check_handle(SQL_HANDLE_DBC, connection->link, status, err);
}

bool jdbc_odbc_check(const struct odbc_connection *connection, SQLRETURN status,
                     struct jdbc_error *err)
{
    SQLUINTEGER is_dead = SQL_CD_FALSE;

    if (check_handle(SQL_HANDLE_STMT, connection->statement, status, err)) {
        return true;
    }
    SQLGetConnectAttr(connection->link, SQL_ATTR_CONNECTION_DEAD, &is_dead, 0, NULL);
    err->fault = is_dead == SQL_CD_TRUE ? JDBC_UNAVAILABLE : err->fault;
    return false;
}

SQLHSTMT jdbc_odbc_restart(struct odbc_connection *connection)
{
    SQLFreeStmt(connection->statement, SQL_CLOSE);
    SQLFreeStmt(connection->statement, SQL_RESET_PARAMS);
    arena_reset(&connection->arena);
    return connection->statement;
}

static void odbc_close(void *context)
{
    struct odbc_connection *connection = context;

    if (connection->is_connected) {
        SQLFreeHandle(SQL_HANDLE_STMT, connection->statement);
        SQLEndTran(SQL_HANDLE_DBC, connection->link, SQL_ROLLBACK);
        SQLDisconnect(connection->link);
    }
    SQLFreeHandle(SQL_HANDLE_DBC, connection->link);
    SQLFreeHandle(SQL_HANDLE_ENV, connection->environment);
    arena_free(&connection->arena);
    free(connection);
}

/* Drivers do not agree on why a login failed, so every such failure counts as passing. */
static void *odbc_open(const struct jdbc_url *url, struct jdbc_error *err)
{
    struct odbc_connection *connection = memory_alloc(1, sizeof *connection);
    SQLCHAR *attributes = (SQLCHAR *)jdbc_odbc_attributes(url, &connection->arena);

    SQLAllocHandle(SQL_HANDLE_ENV, SQL_NULL_HANDLE, &connection->environment);
    SQLSetEnvAttr(connection->environment, SQL_ATTR_ODBC_VERSION, (SQLPOINTER)SQL_OV_ODBC3, 0);
    SQLAllocHandle(SQL_HANDLE_DBC, connection->environment, &connection->link);
    SQLHDBC link = connection->link;

    // NOLINTNEXTLINE(performance-no-int-to-ptr): ODBC takes a number as a pointer.
    SQLSetConnectAttr(link, SQL_ATTR_LOGIN_TIMEOUT, (SQLPOINTER)JDBC_CONNECT_SECONDS, 0);
    connection->is_connected = jdbc_odbc_check_link(
        connection,
        SQLDriverConnect(link, NULL, attributes, SQL_NTS, NULL, 0, NULL, SQL_DRIVER_NOPROMPT), err);
    if (!connection->is_connected ||
        !jdbc_odbc_check_link(
            connection, SQLSetConnectAttr(link, SQL_ATTR_AUTOCOMMIT, SQL_AUTOCOMMIT_OFF, 0), err) ||
        !jdbc_odbc_check_link(connection,
                              SQLAllocHandle(SQL_HANDLE_STMT, link, &connection->statement), err)) {
        err->fault = JDBC_UNAVAILABLE;
        odbc_close(connection);
        return NULL;
    }
    return connection;
}

/* A transaction begins with its first statement. */
static bool odbc_begin(void *connection, struct jdbc_error *err)
{
    (void)connection;
    (void)err;
    return true;
}

static bool odbc_end(void *context, bool commits, struct jdbc_error *err)
{
    struct odbc_connection *connection = context;

    jdbc_odbc_restart(connection);
    return jdbc_odbc_check_link(
        connection,
        SQLEndTran(SQL_HANDLE_DBC, connection->link, commits ? SQL_COMMIT : SQL_ROLLBACK), err);
}

/* A value goes as text, which the database turns into its column's type. */
static bool bind(struct odbc_connection *connection, size_t index, const struct jdbc_value *value,
                 struct jdbc_error *err)
{
    SQLLEN *length = arena_alloc(&connection->arena, 1, sizeof *length);
    bool is_bytes = value->kind == JDBC_BYTES;

    *length = value->kind == JDBC_NULL ? SQL_NULL_DATA : (SQLLEN)value->bytes.length;
    return jdbc_odbc_check(connection,
                           SQLBindParameter(connection->statement, (SQLUSMALLINT)(index + 1),
                                            SQL_PARAM_INPUT, is_bytes ? SQL_C_BINARY : SQL_C_CHAR,
                                            is_bytes ? SQL_VARBINARY : SQL_VARCHAR,
                                            value->bytes.length + 1, 0, (char *)value->bytes.data,
                                            (SQLLEN)value->bytes.length, length),
                           err);
}

static bool odbc_execute(void *context, const struct jdbc_statement *statement,
                         struct jdbc_error *err)
{
    struct odbc_connection *connection = context;
    SQLHSTMT handle = jdbc_odbc_restart(connection);
    SQLLEN count = 0;

    for (size_t i = 0; i < statement->value_count; i++) {
        if (!bind(connection, i, &statement->values[i], err)) {
            return false;
        }
    }
    if (!jdbc_odbc_check(connection, SQLExecDirect(handle, (SQLCHAR *)statement->text, SQL_NTS),
                         err)) {
        return false;
    }
    if (statement->matched_count) {
        SQLRowCount(handle, &count);
        *statement->matched_count = count > 0 ? (uint64_t)count : 0;
    }
    return true;
}

/* ODBC takes the names as patterns, so a row may be another table's. */
static bool odbc_list_columns(void *context, struct jdbc_statement statement,
                              struct jdbc_error *err)
{
    struct odbc_connection *connection = context;
    SQLHSTMT handle = jdbc_odbc_restart(connection);
    struct jdbc_texts found = jdbc_texts_in(&connection->arena);
    const char *schema = statement.values[0].bytes.data;
    const char *table = statement.values[1].bytes.data;
    SQLRETURN status = SQLColumns(handle, NULL, 0, (SQLCHAR *)schema, schema ? SQL_NTS : 0,
                                  (SQLCHAR *)table, SQL_NTS, NULL, 0);

    if (!jdbc_odbc_give_rows(connection, status, &found.consumer, err)) {
        return false;
    }
    for (size_t i = 0; i < found.count; i++) {
        const char **row = found.rows[i];

        if (strcasecmp(row[COLUMN_TABLE], table) == 0) {
            statement.on_row(statement.context,
                             (const char *[]){row[COLUMN_NAME], row[COLUMN_TYPE_NAME], "TABLE"});
        }
    }
    return true;
}

/* Whether a backslash escapes is not known, so the sink gives it no text that has one. */
static void odbc_append_literal(void *connection, struct slice text, struct buffer *out)
{
    (void)connection;
    buffer_append_byte(out, '\'');
    for (size_t i = 0; i < text.length; i++) {
        buffer_append(out, text.data[i] == '\'' ? "''" : &text.data[i],
                      text.data[i] == '\'' ? 2 : 1);
    }
    buffer_append_byte(out, '\'');
}

const struct jdbc_driver jdbc_odbc_driver = {
    .dialect = JDBC_STANDARD,
    .dialect_name = "GenericDatabaseDialect",
    .quote = '"',
    .most_values = 1, /* So a statement has one row. */
    .type_names = {[JDBC_COLUMN_BOOLEAN] = "SMALLINT",
                   [JDBC_COLUMN_INT8] = "SMALLINT",
                   [JDBC_COLUMN_INT16] = "SMALLINT",
                   [JDBC_COLUMN_INT32] = "INTEGER",
                   [JDBC_COLUMN_INT64] = "BIGINT",
                   [JDBC_COLUMN_FLOAT32] = "REAL",
                   [JDBC_COLUMN_FLOAT64] = "DOUBLE PRECISION",
                   [JDBC_COLUMN_STRING] = "VARCHAR(4000)",
                   [JDBC_COLUMN_BYTES] = "VARBINARY(4000)",
                   [JDBC_COLUMN_DECIMAL] = "DECIMAL",
                   [JDBC_COLUMN_DATE] = "DATE",
                   [JDBC_COLUMN_TIME] = "TIME",
                   [JDBC_COLUMN_TIMESTAMP] = "TIMESTAMP",
                   [JDBC_COLUMN_ZONED_TIME] = "TIME",
                   [JDBC_COLUMN_ZONED_TIMESTAMP] = "TIMESTAMP",
                   [JDBC_COLUMN_DURATION] = "BIGINT",
                   [JDBC_COLUMN_BITS] = "VARBINARY(4000)",
                   [JDBC_COLUMN_JSON] = "VARCHAR(4000)",
                   [JDBC_COLUMN_UUID] = "CHAR(36)",
                   [JDBC_COLUMN_POINT] = "VARBINARY(4000)",
                   [JDBC_COLUMN_GEOMETRY] = "VARBINARY(4000)"},
    .parameters = jdbc_odbc_parameters,
    .reader = &jdbc_odbc_reader,
    .check = jdbc_odbc_check_url,
    .open = odbc_open,
    .begin = odbc_begin,
    .execute = odbc_execute,
    .list_columns = odbc_list_columns,
    .end = odbc_end,
    .append_literal = odbc_append_literal,
    .close = odbc_close,
};
