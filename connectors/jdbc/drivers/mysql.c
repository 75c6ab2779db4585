/* MySQL and MariaDB, on libmariadb. The session is in UTC, and strict about what does not fit. */
#include "jdbc/drivers/mysql.h"

#include <fcntl.h>
#include <mariadb/errmsg.h>
#include <mariadb/mysqld_error.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LONGEST_RESULT_TEXT = 256
};

static const char *const parameters[] = {"user",
                                         "password",
                                         "useSSL",
                                         "requireSSL",
                                         "verifyServerCertificate",
                                         "trustServerCertificate",
                                         "sslMode",
                                         "serverSslCert",
                                         "connectTimeout",
                                         "socketTimeout",
                                         "nullCatalogMeansCurrent",
                                         "nullDatabaseMeansCurrent",
                                         "sessionVariables",
                                         NULL};

static const char *const idle_parameters[] = {"allowPublicKeyRetrieval",
                                              "enabledTLSProtocols",
                                              "tlsVersions",
                                              "characterEncoding",
                                              "useUnicode",
                                              "serverTimezone",
                                              "connectionTimeZone",
                                              "useLegacyDatetimeCode",
                                              "useJDBCCompliantTimezoneShift",
                                              "zeroDateTimeBehavior",
                                              "tinyInt1isBit",
                                              "rewriteBatchedStatements",
                                              "useCursorFetch",
                                              "defaultFetchSize",
                                              "useServerPrepStmts",
                                              "cache*",
                                              "prepStmt*",
                                              "autoReconnect*",
                                              "tcp*",
                                              "useCompression",
                                              "allowMultiQueries",
                                              "useBulkStmts",
                                              "permitMysqlScheme",
                                              NULL};

static const char columns_query[] =
    "SELECT column_name, data_type, IF(table_type = 'VIEW', 'VIEW', 'TABLE') "
    "FROM information_schema.columns "
    "JOIN information_schema.tables USING (table_schema, table_name) "
    "WHERE table_schema = COALESCE(?, DATABASE()) AND table_name = ?";

static enum jdbc_fault fault_of(unsigned number, const char *state)
{
    switch (number) {
    case ER_LOCK_WAIT_TIMEOUT:
    case ER_CON_COUNT_ERROR:
    case ER_QUERY_INTERRUPTED:
    case ER_CONNECTION_KILLED:
    case ER_OPTION_PREVENTS_STATEMENT: /* It is read-only, as during a failover. */
        return JDBC_UNAVAILABLE;
    case WARN_DATA_TRUNCATED:
    case ER_NO_DEFAULT_FOR_FIELD:
    case ER_TRUNCATED_WRONG_VALUE_FOR_FIELD:
    case 3819: /* MySQL's number for a CHECK that fails. */
        return JDBC_BAD_ROW;
    default:
        return number >= CR_MIN_ERROR && number <= CR_MAX_ERROR ? JDBC_UNAVAILABLE
                                                                : jdbc_fault_of_state(state);
    }
}

bool jdbc_mysql_fail(MYSQL *link, const char *action, struct jdbc_error *err)
{
    return jdbc_fail(err, fault_of(mysql_errno(link), mysql_sqlstate(link)), mysql_error(link),
                     "could not %s, with error %u", action, mysql_errno(link));
}

bool jdbc_mysql_fail_prepared(MYSQL_STMT *prepared, struct jdbc_error *err)
{
    unsigned number = mysql_stmt_errno(prepared);

    return jdbc_fail(err, fault_of(number, mysql_stmt_sqlstate(prepared)),
                     mysql_stmt_error(prepared), "could not run a statement, with error %u",
                     number);
}

bool jdbc_mysql_run(MYSQL *link, const char *text, struct jdbc_error *err)
{
    return mysql_query(link, text) == 0 || jdbc_mysql_fail(link, "run a statement", err);
}

static void set_timeout(MYSQL *link, enum mysql_option option, const char *millis,
                        unsigned default_seconds)
{
    unsigned seconds =
        millis ? (unsigned)((strtoul(millis, NULL, 10) + 999) / 1000) : default_seconds;

    mysql_options(link, option, &seconds);
}

static bool wants_encryption(const struct jdbc_url *url)
{
    return jdbc_url_says(url, "useSSL", "true") || jdbc_url_says(url, "requireSSL", "true") ||
           (jdbc_url_parameter(url, "sslMode") && !jdbc_url_says(url, "sslMode", "disable") &&
            !jdbc_url_says(url, "sslMode", "preferred"));
}

/* As with MySQL's own driver, TLS is used where the server offers it. */
static bool may_encrypt(const struct jdbc_url *url)
{
    return wants_encryption(url) ||
           !(jdbc_url_says(url, "useSSL", "false") || jdbc_url_says(url, "sslMode", "disable"));
}

/* As with MariaDB's own driver, naming the authority asks for the check. */
static bool wants_verification(const struct jdbc_url *url)
{
    if (jdbc_url_parameter(url, "sslMode")) {
        return jdbc_url_says(url, "sslMode", "verify");
    }
    return jdbc_url_says(url, "verifyServerCertificate", "true") ||
           jdbc_url_says(url, "trustServerCertificate", "false") ||
           (jdbc_url_parameter(url, "serverSslCert") &&
            !jdbc_url_says(url, "trustServerCertificate", "true"));
}

static void set_options(MYSQL *link, const struct jdbc_url *url)
{
    my_bool encrypts = (my_bool)may_encrypt(url);
    my_bool verifies = (my_bool)wants_verification(url);
    unsigned protocol = MYSQL_PROTOCOL_TCP;
    unsigned sends_files = 0;
    const char *variables = jdbc_url_parameter(url, "sessionVariables");

    mysql_options(link, MYSQL_OPT_PROTOCOL, &protocol);
    mysql_options(link, MYSQL_OPT_LOCAL_INFILE, &sends_files);
    mysql_options(link, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    mysql_options(link, MYSQL_OPT_SSL_ENFORCE, &encrypts);
    mysql_options(link, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verifies);
    if (verifies) {
        mysql_options(link, MYSQL_OPT_SSL_CA, jdbc_url_parameter(url, "serverSslCert"));
    }
    if (variables) {
        struct arena arena = {0};

        mysql_options(link, MYSQL_INIT_COMMAND, arena_printf(&arena, "SET %s", variables));
        arena_free(&arena);
    }
    mysql_options(link, MYSQL_INIT_COMMAND,
                  "SET time_zone = '+00:00', sql_mode = CONCAT(@@sql_mode, ',STRICT_ALL_TABLES')");
    set_timeout(link, MYSQL_OPT_CONNECT_TIMEOUT, jdbc_url_parameter(url, "connectTimeout"),
                JDBC_CONNECT_SECONDS);
    set_timeout(link, MYSQL_OPT_READ_TIMEOUT, jdbc_url_parameter(url, "socketTimeout"), 0);
}

static MYSQL *connect_to(const struct jdbc_url *url, const struct jdbc_host *host,
                         struct jdbc_error *err)
{
    MYSQL *link = mysql_init(NULL);

    set_options(link, url);
    if (!mysql_real_connect(link, host->name, jdbc_url_parameter(url, "user"),
                            jdbc_url_parameter(url, "password"), url->database,
                            (unsigned)strtoul(host->port, NULL, 10), NULL, CLIENT_FOUND_ROWS)) {
        jdbc_mysql_fail(link, "connect to the database", err);
    } else if (wants_encryption(url) && !mysql_get_ssl_cipher(link)) {
        jdbc_fail(err, JDBC_REFUSED, NULL, "the database does not offer TLS");
    } else {
        return link;
    }
    mysql_close(link);
    return NULL;
}

static bool mysql_driver_check(const struct jdbc_url *url, const struct jdbc_owner *owner,
                               struct jdbc_error *err)
{
    return jdbc_check_file(owner, jdbc_url_parameter(url, "serverSslCert"), err);
}

static void *mysql_driver_open(const struct jdbc_url *url, struct jdbc_error *err)
{
    MYSQL *link = NULL;

    for (size_t i = 0; !link && i < url->host_count; i++) {
        link = connect_to(url, &url->hosts[i], err);
    }
    if (!link) {
        return NULL;
    }
    struct mysql_connection *connection = memory_alloc(1, sizeof *connection);

    connection->link = link;
    connection->socket = fcntl(mysql_get_socket(link), F_DUPFD_CLOEXEC, 0);
    connection->prepared = mysql_stmt_init(link);
    return connection;
}

static void mysql_driver_close(void *context)
{
    struct mysql_connection *connection = context;

    mysql_stmt_close(connection->prepared);
    mysql_close(connection->link);
    close(connection->socket);
    buffer_free(&connection->prepared_text);
    arena_free(&connection->arena);
    free(connection);
}

static bool prepare(struct mysql_connection *connection, struct slice text)
{
    if (slice_equal(text, buffer_slice(&connection->prepared_text))) {
        return true;
    }
    bool is_prepared = mysql_stmt_prepare(connection->prepared, text.data, text.length) == 0;

    buffer_set(&connection->prepared_text, is_prepared ? text : slice_of(""));
    return is_prepared;
}

/* A number that went as a string would be compared as a double, and lose digits. */
static bool bind(struct mysql_connection *connection, const struct jdbc_statement *statement)
{
    static const enum enum_field_types types[] = {[JDBC_NULL] = MYSQL_TYPE_NULL,
                                                  [JDBC_TEXT] = MYSQL_TYPE_STRING,
                                                  [JDBC_NUMBER] = MYSQL_TYPE_NEWDECIMAL,
                                                  [JDBC_BYTES] = MYSQL_TYPE_BLOB};

    arena_reset(&connection->arena);
    MYSQL_BIND *bound = arena_alloc(&connection->arena, statement->value_count, sizeof *bound);

    for (size_t i = 0; i < statement->value_count; i++) {
        const struct jdbc_value *value = &statement->values[i];

        bound[i] = (MYSQL_BIND){.buffer_type = types[value->kind],
                                .buffer = (char *)value->bytes.data,
                                .buffer_length = value->bytes.length};
    }
    return !mysql_stmt_bind_param(connection->prepared, bound);
}

static bool give_rows(MYSQL_STMT *prepared, const struct jdbc_statement *statement)
{
    char texts[JDBC_MOST_RESULT_COLUMNS][LONGEST_RESULT_TEXT + 1] = {0};
    my_bool is_null[JDBC_MOST_RESULT_COLUMNS] = {0};
    MYSQL_BIND bound[JDBC_MOST_RESULT_COLUMNS];
    const char *row[JDBC_MOST_RESULT_COLUMNS];
    int status = 1;

    for (size_t i = 0; i < JDBC_MOST_RESULT_COLUMNS; i++) {
        bound[i] = (MYSQL_BIND){.buffer_type = MYSQL_TYPE_STRING,
                                .buffer = texts[i],
                                .buffer_length = LONGEST_RESULT_TEXT,
                                .is_null = &is_null[i]};
    }
    bool is_bound = !mysql_stmt_bind_result(prepared, bound);

    while (is_bound && (status = mysql_stmt_fetch(prepared)) == 0) {
        for (size_t i = 0; i < JDBC_MOST_RESULT_COLUMNS; i++) {
            row[i] = is_null[i] ? NULL : texts[i];
        }
        statement->on_row(statement->context, row);
    }
    return status == MYSQL_NO_DATA;
}

static bool mysql_driver_execute(void *context, const struct jdbc_statement *statement,
                                 struct jdbc_error *err)
{
    struct mysql_connection *connection = context;
    MYSQL_STMT *prepared = connection->prepared;

    if (statement->value_count == 0) {
        return jdbc_mysql_run(connection->link, statement->text, err);
    }
    if (!prepare(connection, slice_of(statement->text)) || !bind(connection, statement) ||
        mysql_stmt_execute(prepared) != 0 ||
        (statement->on_row && !give_rows(prepared, statement))) {
        return jdbc_mysql_fail_prepared(prepared, err);
    }
    if (statement->matched_count) {
        *statement->matched_count = mysql_stmt_affected_rows(prepared);
    }
    return true;
}

static bool mysql_driver_begin(void *context, struct jdbc_error *err)
{
    return jdbc_mysql_run(((struct mysql_connection *)context)->link, "BEGIN", err);
}

static bool mysql_driver_end(void *context, bool commits, struct jdbc_error *err)
{
    return jdbc_mysql_run(((struct mysql_connection *)context)->link,
                          commits ? "COMMIT" : "ROLLBACK", err);
}

static bool mysql_driver_list_columns(void *connection, struct jdbc_statement statement,
                                      struct jdbc_error *err)
{
    statement.text = columns_query;
    return mysql_driver_execute(connection, &statement, err);
}

static void mysql_driver_append_literal(void *context, struct slice text, struct buffer *out)
{
    buffer_append_byte(out, '\'');
    char *room = buffer_reserve(out, 2 * text.length + 1);

    out->length += mysql_real_escape_string(((struct mysql_connection *)context)->link, room,
                                            text.data, text.length);
    buffer_append_byte(out, '\'');
}

const struct jdbc_driver jdbc_mysql_driver = {
    .dialect = JDBC_MYSQL,
    .dialect_name = "MySqlDatabaseDialect",
    .quote = '`',
    .most_values = 65535,
    .type_names = {[JDBC_COLUMN_BOOLEAN] = "TINYINT",
                   [JDBC_COLUMN_INT8] = "TINYINT",
                   [JDBC_COLUMN_INT16] = "SMALLINT",
                   [JDBC_COLUMN_INT32] = "INT",
                   [JDBC_COLUMN_INT64] = "BIGINT",
                   [JDBC_COLUMN_FLOAT32] = "FLOAT",
                   [JDBC_COLUMN_FLOAT64] = "DOUBLE",
                   [JDBC_COLUMN_STRING] = "LONGTEXT",
                   [JDBC_COLUMN_BYTES] = "LONGBLOB",
                   [JDBC_COLUMN_DECIMAL] = "DECIMAL",
                   [JDBC_COLUMN_DATE] = "DATE",
                   [JDBC_COLUMN_TIME] = "TIME",
                   [JDBC_COLUMN_TIMESTAMP] = "DATETIME",
                   [JDBC_COLUMN_ZONED_TIME] = "TIME(6)",
                   [JDBC_COLUMN_ZONED_TIMESTAMP] = "DATETIME(6)",
                   [JDBC_COLUMN_DURATION] = "BIGINT",
                   [JDBC_COLUMN_BITS] = "BIT(64)",
                   [JDBC_COLUMN_JSON] = "JSON",
                   [JDBC_COLUMN_UUID] = "CHAR(36)",
                   [JDBC_COLUMN_POINT] = "POINT",
                   [JDBC_COLUMN_GEOMETRY] = "GEOMETRY"},
    .parameters = parameters,
    .idle_parameters = idle_parameters,
    .reader = &jdbc_mysql_reader,
    .check = mysql_driver_check,
    .open = mysql_driver_open,
    .begin = mysql_driver_begin,
    .execute = mysql_driver_execute,
    .list_columns = mysql_driver_list_columns,
    .end = mysql_driver_end,
    .append_literal = mysql_driver_append_literal,
    .close = mysql_driver_close,
};
