/* PostgreSQL, on libpq. Values are sent with no type, so each takes its column's. */
#include "jdbc/drivers/postgres.h"

#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

enum {
    MOST_SETTINGS = 32
};

struct settings {
    const char *names[MOST_SETTINGS];
    const char *values[MOST_SETTINGS];
    size_t count;
    struct arena arena;
};

static const char *const parameters[] = {"user",
                                         "password",
                                         "ssl",
                                         "sslmode",
                                         "sslrootcert",
                                         "sslcert",
                                         "sslkey",
                                         "sslpassword",
                                         "sslfactory",
                                         "gssEncMode",
                                         "channelBinding",
                                         "options",
                                         "ApplicationName",
                                         "connectTimeout",
                                         "loginTimeout",
                                         "socketTimeout",
                                         "currentSchema",
                                         "targetServerType",
                                         NULL};

static const char *const idle_parameters[] = {"prepare*",
                                              "stringtype",
                                              "reWriteBatchedInserts",
                                              "defaultRowFetchSize",
                                              "adaptiveFetch*",
                                              "tcp*",
                                              "binaryTransfer*",
                                              "preferQueryMode",
                                              "assumeMinServerVersion",
                                              "autosave",
                                              "loadBalanceHosts",
                                              "hostRecheckSeconds",
                                              "logger*",
                                              "logUnclosedConnections",
                                              "readOnly*",
                                              "sendBufferSize",
                                              "receiveBufferSize",
                                              "cancelSignalTimeout",
                                              "databaseMetadataCache*",
                                              NULL};

static const char *const file_parameters[] = {"sslrootcert", "sslcert", "sslkey"};

static const char columns_query[] =
    "SELECT attname, format_type(atttypid, NULL), "
    "CASE relkind WHEN 'v' THEN 'VIEW' WHEN 'p' THEN 'PARTITIONED TABLE' ELSE 'TABLE' END "
    "FROM pg_class JOIN pg_attribute ON attrelid = oid "
    "WHERE oid = to_regclass(concat(quote_ident($1) || '.', quote_ident($2))) "
    "AND attnum > 0 AND NOT attisdropped";

/* libpq takes the last value of a name, and passes over a NULL. */
static void set(struct settings *settings, const char *name, const char *value)
{
    settings->names[settings->count] = name;
    settings->values[settings->count++] = value;
}

static void set_hosts(struct settings *settings, const struct jdbc_url *url)
{
    const char *names = "";
    const char *ports = "";

    for (size_t i = 0; i < url->host_count; i++) {
        const char *port = url->hosts[i].port;

        names = arena_printf(&settings->arena, "%s%s%s", names, i ? "," : "", url->hosts[i].name);
        ports =
            arena_printf(&settings->arena, "%s%s%s", ports, i ? "," : "", *port ? port : "5432");
    }
    set(settings, "host", names);
    set(settings, "port", ports);
}

static const char *session_kind(const char *server_type)
{
    static const char *const kinds[][2] = {
        {"primary", "read-write"},         {"master", "read-write"},
        {"secondary", "standby"},          {"slave", "standby"},
        {"preferSlave", "prefer-standby"}, {"preferSecondary", "prefer-standby"},
    };

    for (size_t i = 0; server_type && i < COUNT_OF(kinds); i++) {
        if (strcmp(server_type, kinds[i][0]) == 0) {
            return kinds[i][1];
        }
    }
    return server_type;
}

static bool trusts_any_server(const struct jdbc_url *url)
{
    return jdbc_url_says(url, "sslfactory", "org.postgresql.ssl.NonValidatingFactory");
}

static bool postgres_check(const struct jdbc_url *url, const struct jdbc_owner *owner,
                           struct jdbc_error *err)
{
    if (jdbc_url_parameter(url, "sslfactory") && !trusts_any_server(url) &&
        !jdbc_url_says(url, "sslfactory", "org.postgresql.ssl.LibPQFactory")) {
        return jdbc_fail(err, JDBC_REFUSED, "Name a PEM file of authorities in sslrootcert.",
                         "the sslfactory of \"connection.url\" is not supported");
    }
    for (size_t i = 0; i < COUNT_OF(file_parameters); i++) {
        if (!jdbc_check_file(owner, jdbc_url_parameter(url, file_parameters[i]), err)) {
            return false;
        }
    }
    return true;
}

static void translate(const struct jdbc_url *url, struct settings *settings)
{
    static const char *const names[][2] = {
        {"user", "user"},
        {"password", "password"},
        {"sslmode", "sslmode"},
        {"sslpassword", "sslpassword"},
        {"options", "options"},
        {"ApplicationName", "application_name"},
        {"loginTimeout", "connect_timeout"},
        {"connectTimeout", "connect_timeout"},
        {"channelBinding", "channel_binding"},
    };
    bool wants_tls = jdbc_url_parameter(url, "ssl") && !jdbc_url_says(url, "ssl", "false");
    const char *gss = jdbc_url_parameter(url, "gssEncMode");

    set(settings, "dbname", ""); /* The first would be read as a connection string. */
    set_hosts(settings, url);
    set(settings, "dbname", url->database);
    set(settings, "client_encoding", "UTF8");
    set(settings, "fallback_application_name", "weir");
    set(settings, "keepalives_idle", "30");
    set(settings, "sslmode",
        !wants_tls               ? NULL
        : trusts_any_server(url) ? "require"
                                 : "verify-full");
    set(settings, "gssencmode", jdbc_url_says(url, "gssEncMode", "allow") ? "prefer" : gss);
    set(settings, "target_session_attrs",
        session_kind(jdbc_url_parameter(url, "targetServerType")));
    set(settings, "connect_timeout", arena_printf(&settings->arena, "%d", JDBC_CONNECT_SECONDS));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        set(settings, names[i][1], jdbc_url_parameter(url, names[i][0]));
    }
    for (size_t i = 0; i < COUNT_OF(file_parameters); i++) {
        set(settings, file_parameters[i], jdbc_url_parameter(url, file_parameters[i]));
    }
}

static void ignore_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

/* libpq does not say why a login failed, so every such failure counts as passing. */
static void *postgres_open(const struct jdbc_url *url, struct jdbc_error *err)
{
    struct settings settings = {0};

    translate(url, &settings);
    PGconn *link = PQconnectdbParams(settings.names, settings.values, false);

    arena_free(&settings.arena);
    if (PQstatus(link) != CONNECTION_OK) {
        jdbc_fail(err, JDBC_UNAVAILABLE, PQerrorMessage(link),
                  "could not connect to database \"%s\"", url->database);
        PQfinish(link);
        return NULL;
    }
    struct postgres_connection *connection = memory_alloc(1, sizeof *connection);

    PQsetNoticeProcessor(link, ignore_notice, NULL);
    connection->link = link;
    connection->socket = fcntl(PQsocket(link), F_DUPFD_CLOEXEC, 0);
    connection->canceller = PQgetCancel(link);
    connection->url = url;
    return connection;
}

static void postgres_close(void *context)
{
    struct postgres_connection *connection = context;

    /* The server would not notice that its client has gone until it had rows to send. */
    if (connection->is_interrupted) {
        PQcancel(connection->canceller, (char[1]){0}, 1);
    }
    PQfreeCancel(connection->canceller);
    PQfinish(connection->link);
    close(connection->socket);
    arena_free(&connection->arena);
    free(connection);
}

/* The detail would quote the row. */
bool jdbc_postgres_check(PGconn *link, const PGresult *result, struct jdbc_error *err)
{
    ExecStatusType status = PQresultStatus(result);
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);

    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK) {
        return true;
    }
    if (!state || PQstatus(link) != CONNECTION_OK) {
        return jdbc_fail(err, JDBC_UNAVAILABLE, PQerrorMessage(link),
                         "lost the connection to the database");
    }
    return jdbc_fail(err, jdbc_fault_of_state(state),
                     PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY),
                     "the database refused a statement with SQLSTATE %s", state);
}

static void give_rows(const PGresult *result, const struct jdbc_statement *statement)
{
    for (int row = 0; row < PQntuples(result); row++) {
        const char *texts[JDBC_MOST_RESULT_COLUMNS] = {0};

        for (int i = 0; i < PQnfields(result) && i < JDBC_MOST_RESULT_COLUMNS; i++) {
            texts[i] = PQgetisnull(result, row, i) ? NULL : PQgetvalue(result, row, i);
        }
        statement->on_row(statement->context, texts);
    }
}

static bool postgres_execute(void *context, const struct jdbc_statement *statement,
                             struct jdbc_error *err)
{
    struct postgres_connection *connection = context;
    size_t count = statement->value_count;

    arena_reset(&connection->arena);
    const char **texts = arena_alloc(&connection->arena, count, sizeof *texts);

    for (size_t i = 0; i < count; i++) {
        const struct jdbc_value *value = &statement->values[i];

        texts[i] = value->kind == JDBC_NULL ? NULL : value->bytes.data;
        if (texts[i] && strlen(texts[i]) < value->bytes.length) {
            return jdbc_fail(err, JDBC_BAD_ROW, NULL, "PostgreSQL cannot store a text with a NUL");
        }
    }
    PGresult *result =
        PQexecParams(connection->link, statement->text, (int)count, NULL, texts, NULL, NULL, 0);
    bool succeeded = jdbc_postgres_check(connection->link, result, err);

    if (succeeded && statement->matched_count) {
        *statement->matched_count = strtoull(PQcmdTuples(result), NULL, 10);
    }
    if (succeeded && statement->on_row) {
        give_rows(result, statement);
    }
    PQclear(result);
    return succeeded;
}

bool jdbc_postgres_set(struct postgres_connection *connection, const char *query,
                       const char *parameter, struct jdbc_error *err)
{
    const char *text = jdbc_url_parameter(connection->url, parameter);

    return !text || postgres_execute(connection,
                                     &(struct jdbc_statement){
                                         .text = query,
                                         .values = &(struct jdbc_value){JDBC_TEXT, slice_of(text)},
                                         .value_count = 1},
                                     err);
}

static bool postgres_begin(void *connection, struct jdbc_error *err)
{
    return postgres_execute(connection, &(struct jdbc_statement){.text = "BEGIN"}, err) &&
           jdbc_postgres_set(connection, JDBC_POSTGRES_SET_SCHEMA, "currentSchema", err) &&
           jdbc_postgres_set(connection, "SELECT set_config('statement_timeout', $1 || 's', true)",
                             "socketTimeout", err);
}

static bool postgres_end(void *connection, bool commits, struct jdbc_error *err)
{
    return postgres_execute(connection,
                            &(struct jdbc_statement){.text = commits ? "COMMIT" : "ROLLBACK"}, err);
}

static bool postgres_list_columns(void *connection, struct jdbc_statement statement,
                                  struct jdbc_error *err)
{
    statement.text = columns_query;
    return postgres_execute(connection, &statement, err);
}

static void postgres_append_literal(void *context, struct slice text, struct buffer *out)
{
    char *literal =
        PQescapeLiteral(((struct postgres_connection *)context)->link, text.data, text.length);

    buffer_append_text(out, literal ? literal : "NULL");
    PQfreemem(literal);
}

const struct jdbc_driver jdbc_postgres_driver = {
    .dialect = JDBC_POSTGRES,
    .dialect_name = "PostgreSqlDatabaseDialect",
    .quote = '"',
    .most_values = 65535,
    .type_names = {[JDBC_COLUMN_BOOLEAN] = "BOOLEAN",
                   [JDBC_COLUMN_INT8] = "SMALLINT",
                   [JDBC_COLUMN_INT16] = "SMALLINT",
                   [JDBC_COLUMN_INT32] = "INT",
                   [JDBC_COLUMN_INT64] = "BIGINT",
                   [JDBC_COLUMN_FLOAT32] = "REAL",
                   [JDBC_COLUMN_FLOAT64] = "DOUBLE PRECISION",
                   [JDBC_COLUMN_STRING] = "TEXT",
                   [JDBC_COLUMN_BYTES] = "BYTEA",
                   [JDBC_COLUMN_DECIMAL] = "DECIMAL",
                   [JDBC_COLUMN_DATE] = "DATE",
                   [JDBC_COLUMN_TIME] = "TIME",
                   [JDBC_COLUMN_TIMESTAMP] = "TIMESTAMP",
                   [JDBC_COLUMN_ZONED_TIME] = "TIMETZ",
                   [JDBC_COLUMN_ZONED_TIMESTAMP] = "TIMESTAMPTZ",
                   [JDBC_COLUMN_DURATION] = "INTERVAL",
                   [JDBC_COLUMN_BITS] = "VARBIT",
                   [JDBC_COLUMN_JSON] = "JSON",
                   [JDBC_COLUMN_UUID] = "UUID",
                   [JDBC_COLUMN_POINT] = "POINT",
                   [JDBC_COLUMN_GEOMETRY] = "BYTEA"},
    .parameters = parameters,
    .idle_parameters = idle_parameters,
    .reader = &jdbc_postgres_reader,
    .check = postgres_check,
    .open = postgres_open,
    .begin = postgres_begin,
    .execute = postgres_execute,
    .list_columns = postgres_list_columns,
    .end = postgres_end,
    .append_literal = postgres_append_literal,
    .close = postgres_close,
};
