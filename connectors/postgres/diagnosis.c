#include "postgres/diagnosis.h"

#include "postgres/link.h"

enum {
    SQLSTATE_LENGTH = 5
};

static struct slice first_line(const char *text)
{
    return (struct slice){text, strcspn(text, "\n")};
}

static bool may_pass(const char *sqlstate)
{
    /* Connections, rollbacks, resources, shutdowns and system errors. */
    static const char *const prefixes[] = {
        "08", "40", "53", "57", "58", PG_LOCK_NOT_AVAILABLE, PG_OBJECT_IN_USE};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (slice_starts_with(slice_of(sqlstate), slice_of(prefixes[i]))) {
            return true;
        }
    }
    return !*sqlstate;
}

/* Finds the last "FATAL:  28P01: text" in any language, and returns the text, or else NULL. */
static const char *find_server_message(const char *message, char sqlstate[SQLSTATE_LENGTH + 1])
{
    const char *text = NULL;

    for (const char *gap = strstr(message, ":  "); gap; gap = strstr(gap + 1, ":  ")) {
        const char *code = gap + strlen(":  ");

        if (strspn(code, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") == SQLSTATE_LENGTH &&
            strncmp(code + SQLSTATE_LENGTH, ": ", 2) == 0) {
            memcpy(sqlstate, code, SQLSTATE_LENGTH);
            text = code + SQLSTATE_LENGTH + 2;
        }
    }
    return text;
}

static void hint_for_refusal(PGconn *connection, const char *sqlstate, bool replicates,
                             struct error *err)
{
    struct arena arena = {0};
    const char *role = pg_quote(PQuser(connection), '"', &arena);
    const char *database = pg_quote(PQdb(connection), '"', &arena);

    if (strcmp(sqlstate, "28P01") == 0 || PQconnectionNeedsPassword(connection)) {
        err->code = ERROR_CONFIG;
        error_hint(err, "Give the role's password in \"connection.url\" or \"database.password\".");
    } else if (strcmp(sqlstate, "28000") == 0 && strstr(err->cause, "pg_hba.conf")) {
        error_hint(err,
                   "Add a line such as this to pg_hba.conf, and reload the server: "
                   "host %s %s ADDRESS/32 scram-sha-256",
                   database, role);
    } else if (strcmp(sqlstate, "28000") == 0) {
        error_hint(err,
                   "Correct the user name, or have a superuser run: "
                   "CREATE ROLE %s LOGIN REPLICATION;",
                   role);
    } else if (strcmp(sqlstate, "3D000") == 0) {
        error_hint(err, "Correct the database's name.");
    } else if (strcmp(sqlstate, PG_INSUFFICIENT_PRIVILEGE) == 0 && replicates) {
        error_hint(err,
                   "On Amazon RDS, grant the role rds_replication. Elsewhere, have a "
                   "superuser run: ALTER ROLE %s REPLICATION;",
                   role);
    } else if (strcmp(sqlstate, PG_INSUFFICIENT_PRIVILEGE) == 0) {
        error_hint(err, "Have the database's owner run: GRANT CONNECT ON DATABASE %s TO %s;",
                   database, role);
    } else if (strcmp(sqlstate, "53300") == 0) {
        error_hint(err, "%s",
                   replicates ? "Raise max_wal_senders and restart PostgreSQL. Weir needs one WAL "
                                "sender, and a second while it loads a table."
                              : "Raise max_connections, or the role's connection limit.");
    } else if (!*sqlstate) {
        error_hint(err, "Check the host, the port and the TLS settings, and that the server runs.");
    }
    arena_free(&arena);
}

void pg_diagnose_connection(PGconn *connection, bool replicates, struct error *err)
{
    const char *message = PQerrorMessage(connection);
    char sqlstate[SQLSTATE_LENGTH + 1] = "";
    const char *server_message = find_server_message(message, sqlstate);

    /* libpq could not even use its parameters. */
    if (!PQuser(connection) || !PQdb(connection)) {
        error_set(err, ERROR_CONFIG, "could not connect to the database");
        error_cause(err, "%.*s.", SLICE_ARGUMENTS(first_line(message)));
        return;
    }
    if (strstr(message, "unsupported startup parameter")) {
        pg_diagnose_pooler(connection, err);
        return;
    }
    error_set(err, may_pass(sqlstate) ? ERROR_UNAVAILABLE : ERROR_CONFIG,
              "could not %s database \"%s\" as role \"%s\"",
              replicates ? "open a replication connection to" : "connect to", PQdb(connection),
              PQuser(connection));
    error_cause(err, "%s said: %.*s.", server_message ? "The server" : "The client library",
                SLICE_ARGUMENTS(first_line(server_message ? server_message : message)));
    hint_for_refusal(connection, sqlstate, replicates, err);
}

void pg_diagnose_pooler(const PGconn *connection, struct error *err)
{
    error_set(err, ERROR_CONFIG, "could not capture changes from database \"%s\"",
              PQdb(connection));
    error_cause(err,
                "%s, port %s, is a connection pooler such as PgBouncer. Replication needs "
                "sessions of its own.",
                PQhost(connection), PQport(connection));
    error_hint(err, "Connect directly to PostgreSQL's own host and port.");
}

void pg_diagnose_loss(const char *message, struct error *err)
{
    error_set(err, ERROR_UNAVAILABLE, "lost the connection to the database");
    error_cause(err, "The client library said: %.*s.", SLICE_ARGUMENTS(first_line(message)));
}

void pg_diagnose_result(const PGresult *result, struct error *err)
{
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    const char *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
    const char *hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);

    if (!sqlstate || !message) {
        pg_diagnose_loss(PQresultErrorMessage(result), err);
        return;
    }
    error_set(err, may_pass(sqlstate) ? ERROR_UNAVAILABLE : ERROR_CONFIG, "%s", message);
    error_cause(err, "%s", detail ? detail : "");
    error_hint(err, "%s", hint ? hint : "");
}
