/* SQLite. Its file must be under allowed.paths. */
#include "jdbc/drivers/sqlite.h"

#include <stdlib.h>

#include "base/text.h"

enum {
    BUSY_WAIT_MS = 3000
};

static const char columns_query[] =
    "SELECT c.name, c.type, upper(t.type) "
    "FROM pragma_table_list AS t, pragma_table_info(t.name, t.schema) AS c "
    "WHERE t.schema = coalesce(?, 'main') AND t.name = ? COLLATE NOCASE";

bool jdbc_sqlite_fail(sqlite3 *link, const char *action, struct jdbc_error *err)
{
    int code = sqlite3_errcode(link);
    bool may_pass = code == SQLITE_BUSY || code == SQLITE_LOCKED || code == SQLITE_FULL;
    bool is_of_row = code == SQLITE_CONSTRAINT || code == SQLITE_MISMATCH || code == SQLITE_TOOBIG;

    return jdbc_fail(err,
                     may_pass    ? JDBC_UNAVAILABLE
                     : is_of_row ? JDBC_BAD_ROW
                                 : JDBC_REFUSED,
                     sqlite3_errmsg(link), "could not %s", action);
}

static void sqlite_close(void *context)
{
    struct sqlite_connection *connection = context;

    sqlite3_finalize(connection->prepared);
    sqlite3_close(connection->link);
    free(connection);
}

static bool is_in_memory(const struct jdbc_url *url)
{
    return !url->database[0] || strcmp(url->database, ":memory:") == 0;
}

static bool sqlite_check(const struct jdbc_url *url, const struct jdbc_owner *owner,
                         struct jdbc_error *err)
{
    return is_in_memory(url) || jdbc_check_file(owner, url->database, err);
}

static void *sqlite_open(const struct jdbc_url *url, struct jdbc_error *err)
{
    const char *busy_ms = jdbc_url_parameter(url, "busy_timeout");
    struct sqlite_connection *connection = memory_alloc(1, sizeof *connection);
    /* A relative path that began with "file:" would be read as a URI. */
    char *path = sqlite3_mprintf("%s%s", url->database[0] == '/' ? "" : "./", url->database);
    int status = sqlite3_open(is_in_memory(url) ? ":memory:" : path, &connection->link);

    sqlite3_free(path);
    if (status != SQLITE_OK) {
        jdbc_sqlite_fail(connection->link, "open the database", err);
        sqlite_close(connection);
        return NULL;
    }
    sqlite3_busy_timeout(connection->link, busy_ms ? (int)strtol(busy_ms, NULL, 10) : BUSY_WAIT_MS);
    sqlite3_limit(connection->link, SQLITE_LIMIT_ATTACHED, 0); /* No query opens another file. */
    jdbc_sqlite_add_functions(connection->link);
    return connection;
}

static void bind(sqlite3_stmt *prepared, int place, const struct jdbc_value *value)
{
    struct slice bytes = value->bytes;
    int64_t integer;

    if (value->kind == JDBC_NULL) {
        sqlite3_bind_null(prepared, place);
    } else if (value->kind == JDBC_BYTES) {
        sqlite3_bind_blob64(prepared, place, bytes.data, bytes.length, SQLITE_STATIC);
    } else if (value->kind == JDBC_NUMBER && text_to_integer(bytes, &integer)) {
        sqlite3_bind_int64(prepared, place, integer);
    } else if (value->kind == JDBC_NUMBER) {
        sqlite3_bind_double(prepared, place, strtod(bytes.data, NULL));
    } else {
        sqlite3_bind_text64(prepared, place, bytes.data, bytes.length, SQLITE_STATIC, SQLITE_UTF8);
    }
}

static void give_row(sqlite3_stmt *prepared, const struct jdbc_statement *statement)
{
    const char *row[JDBC_MOST_RESULT_COLUMNS] = {0};

    for (int i = 0; i < sqlite3_column_count(prepared) && i < JDBC_MOST_RESULT_COLUMNS; i++) {
        row[i] = (const char *)sqlite3_column_text(prepared, i);
    }
    statement->on_row(statement->context, row);
}

static bool sqlite_execute(void *context, const struct jdbc_statement *statement,
                           struct jdbc_error *err)
{
    struct sqlite_connection *connection = context;
    int status;

    if (!connection->prepared || strcmp(sqlite3_sql(connection->prepared), statement->text) != 0) {
        sqlite3_finalize(connection->prepared);
        if (sqlite3_prepare_v2(connection->link, statement->text, -1, &connection->prepared,
                               NULL)) {
            return jdbc_sqlite_fail(connection->link, "run a statement", err);
        }
    }
    for (size_t i = 0; i < statement->value_count; i++) {
        bind(connection->prepared, (int)i + 1, &statement->values[i]);
    }
    while ((status = sqlite3_step(connection->prepared)) == SQLITE_ROW && statement->on_row) {
        give_row(connection->prepared, statement);
    }
    bool succeeded =
        status == SQLITE_DONE || jdbc_sqlite_fail(connection->link, "run a statement", err);

    if (statement->matched_count) {
        *statement->matched_count = (uint64_t)sqlite3_changes64(connection->link);
    }
    sqlite3_reset(connection->prepared);
    return succeeded;
}

static bool sqlite_begin(void *connection, struct jdbc_error *err)
{
    return sqlite_execute(connection, &(struct jdbc_statement){.text = "BEGIN IMMEDIATE"}, err);
}

static bool sqlite_end(void *connection, bool commits, struct jdbc_error *err)
{
    return sqlite_execute(connection,
                          &(struct jdbc_statement){.text = commits ? "COMMIT" : "ROLLBACK"}, err);
}

static bool sqlite_list_columns(void *connection, struct jdbc_statement statement,
                                struct jdbc_error *err)
{
    statement.text = columns_query;
    return sqlite_execute(connection, &statement, err);
}

static void sqlite_append_literal(void *connection, struct slice text, struct buffer *out)
{
    char *literal = sqlite3_mprintf("%.*Q", SLICE_ARGUMENTS(text));

    (void)connection;
    buffer_append_text(out, literal);
    sqlite3_free(literal);
}

const struct jdbc_driver jdbc_sqlite_driver = {
    .dialect = JDBC_SQLITE,
    .dialect_name = "SqliteDatabaseDialect",
    .quote = '"',
    .most_values = 900, /* There are no round trips to save, and a key's test nests per row. */
    .type_names = {[JDBC_COLUMN_BOOLEAN] = "INTEGER",
                   [JDBC_COLUMN_INT8] = "INTEGER",
                   [JDBC_COLUMN_INT16] = "INTEGER",
                   [JDBC_COLUMN_INT32] = "INTEGER",
                   [JDBC_COLUMN_INT64] = "INTEGER",
                   [JDBC_COLUMN_FLOAT32] = "REAL",
                   [JDBC_COLUMN_FLOAT64] = "REAL",
                   [JDBC_COLUMN_STRING] = "TEXT",
                   [JDBC_COLUMN_BYTES] = "BLOB",
                   [JDBC_COLUMN_DECIMAL] = "NUMERIC",
                   [JDBC_COLUMN_DATE] = "NUMERIC",
                   [JDBC_COLUMN_TIME] = "NUMERIC",
                   [JDBC_COLUMN_TIMESTAMP] = "NUMERIC",
                   [JDBC_COLUMN_ZONED_TIME] = "TEXT",
                   [JDBC_COLUMN_ZONED_TIMESTAMP] = "TEXT",
                   [JDBC_COLUMN_DURATION] = "INTEGER",
                   [JDBC_COLUMN_BITS] = "BLOB",
                   [JDBC_COLUMN_JSON] = "TEXT",
                   [JDBC_COLUMN_UUID] = "TEXT",
                   [JDBC_COLUMN_POINT] = "BLOB",
                   [JDBC_COLUMN_GEOMETRY] = "BLOB"},
    .parameters = (const char *const[]){"busy_timeout", NULL},
    .reader = &jdbc_sqlite_reader,
    .check = sqlite_check,
    .open = sqlite_open,
    .begin = sqlite_begin,
    .execute = sqlite_execute,
    .list_columns = sqlite_list_columns,
    .end = sqlite_end,
    .append_literal = sqlite_append_literal,
    .close = sqlite_close,
};
