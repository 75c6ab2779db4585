#include "postgres/link.h"

#include <assert.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "postgres/diagnosis.h"

enum {
    CONNECT_TIMEOUT_MS = 10 * 1000,
    CANCEL_TIMEOUT_SECONDS = 1,
};

/*
 * Settings that this server version lacks are passed over. Behind a pooler nothing is set
 * and no row comes back, because the session might be lent to the application next.
 */
static const char pin_settings[] =
    "SELECT pg_catalog.set_config(name, value, false) FROM (VALUES"
    " ('search_path', 'pg_catalog'), ('DateStyle', 'ISO, MDY'), ('IntervalStyle', 'postgres'),"
    " ('TimeZone', 'UTC'), ('bytea_output', 'hex'), ('extra_float_digits', '3'),"
    " ('standard_conforming_strings', 'on'), ('quote_all_identifiers', 'off'),"
    " ('row_security', 'off'), ('jit', 'off'), ('synchronous_commit', 'local'),"
    " ('default_transaction_read_only', 'off'),"
    " ('default_transaction_isolation', 'read committed'), ('statement_timeout', '0'),"
    " ('transaction_timeout', '0'), ('idle_session_timeout', '0'),"
    " ('idle_in_transaction_session_timeout', '60s'), ('tcp_keepalives_idle', '60'), %s"
    ") pinned (name, value) WHERE pg_catalog.current_setting(name, true) IS NOT NULL"
    " AND pg_catalog.current_setting('" PG_DIRECT_SETTING "', true) IS NOT NULL";

/* A lock is awaited for longer than deadlock_timeout's default, so that autovacuum gives way. */
static const char *const settings_of_kind[] = {
    [PG_LINK_CATALOG] = "('lock_timeout', '2s'), ('plan_cache_mode', 'force_generic_plan'),"
                        " ('enable_seqscan', 'off')",
    [PG_LINK_BULK] = "('lock_timeout', '2s')",
    [PG_LINK_REPLICATION] = "('lock_timeout', '0'), ('wal_sender_timeout', '60s')",
};

struct pg_link pg_link_make(const struct pg_settings *settings, int interrupt_fd)
{
    return (struct pg_link){
        .settings = settings, .interrupt_fd = interrupt_fd, .timeout_ms = PG_STATEMENT_TIMEOUT_MS};
}

/* Returns the socket's events, which are none if the time ran out, or -1 if interrupted. */
static int poll_link(struct pg_link *link, short events, int other_fd, int64_t timeout_ms,
                     struct error *err)
{
    struct pollfd watched[] = {
        {.fd = events ? PQsocket(link->connection) : -1, .events = events},
        {.fd = link->interrupt_fd, .events = POLLIN},
        {.fd = other_fd, .events = POLLIN},
    };

    poll(watched, COUNT_OF(watched), timeout_ms > 0 ? (int)timeout_ms : 0);
    if (watched[1].revents) {
        error_set(err, ERROR_UNAVAILABLE, "the connector is stopping");
        return -1;
    }
    return watched[0].revents;
}

bool pg_link_await(struct pg_link *link, int other_fd, int timeout_ms, struct error *err)
{
    return poll_link(link, POLLIN, other_fd, timeout_ms, err) >= 0;
}

bool pg_link_pause(struct pg_link *link, int timeout_ms, struct error *err)
{
    return poll_link(link, 0, -1, timeout_ms, err) >= 0;
}

static bool await_socket(struct pg_link *link, short events, int64_t deadline_ms, struct error *err)
{
    int ready;

    do {
        ready = poll_link(link, events, -1, deadline_ms - clock_steady_ms(), err);
    } while (ready == 0 && clock_steady_ms() < deadline_ms);
    if (ready == 0) {
        error_set(err, ERROR_UNAVAILABLE, "the database at %s, port %s, did not answer in time",
                  PQhost(link->connection), PQport(link->connection));
        error_hint(err, "Check that the server is running, and that no firewall is in the way.");
    }
    return ready > 0;
}

static bool connection_lost(struct pg_link *link, struct error *err)
{
    pg_diagnose_loss(PQerrorMessage(link->connection), err);
    link->busy = false;
    return false;
}

static bool flush_output(struct pg_link *link, int64_t deadline_ms, struct error *err)
{
    int status;

    while ((status = PQflush(link->connection)) == 1) {
        if (!await_socket(link, POLLIN | POLLOUT, deadline_ms, err)) {
            return false;
        }
        if (!PQconsumeInput(link->connection)) {
            return connection_lost(link, err);
        }
    }
    return status == 0 || connection_lost(link, err);
}

/* False if the result is an error. */
static bool keep_result(struct pg_link *link, PGresult *result, struct error *err)
{
    PQclear(link->result);
    link->result = result;
    if (PQresultStatus(result) != PGRES_FATAL_ERROR) {
        return true;
    }
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);

    snprintf(link->sqlstate, sizeof link->sqlstate, "%s", sqlstate ? sqlstate : "");
    pg_diagnose_result(result, err);
    return false;
}

/* Reads results until the server is ready for more, or starts a copy. The first error counts. */
static bool collect_results(struct pg_link *link, struct error *err)
{
    int64_t deadline_ms = clock_steady_ms() + link->timeout_ms;
    bool succeeded = true;
    struct error later;

    link->busy = true;
    if (!flush_output(link, deadline_ms, err)) {
        return false;
    }
    for (;;) {
        while (PQisBusy(link->connection)) {
            if (!await_socket(link, POLLIN, deadline_ms, succeeded ? err : &later)) {
                return false;
            }
            if (!PQconsumeInput(link->connection)) {
                return connection_lost(link, succeeded ? err : &later);
            }
        }
        PGresult *result = PQgetResult(link->connection);
        ExecStatusType status = PQresultStatus(result);

        if (result && succeeded) {
            succeeded = keep_result(link, result, err);
        } else {
            PQclear(result);
        }
        if (!result || status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH) {
            link->busy = result && status == PGRES_COPY_OUT;
            return succeeded;
        }
    }
}

static bool finish_statement(struct pg_link *link, int sent, struct error *err)
{
    link->sqlstate[0] = '\0';
    return sent ? collect_results(link, err) : connection_lost(link, err);
}

static int count_parameters(const char *const *parameters)
{
    int count = 0;

    while (parameters[count]) {
        count++;
    }
    return count;
}

bool pg_link_run(struct pg_link *link, const char *sql, const char *const *parameters,
                 struct error *err)
{
    int sent = parameters ? PQsendQueryParams(link->connection, sql, count_parameters(parameters),
                                              NULL, parameters, NULL, NULL, 0)
                          : PQsendQuery(link->connection, sql);

    return finish_statement(link, sent, err);
}

bool pg_link_run_prepared(struct pg_link *link, const char *sql, const char *const *parameters,
                          struct error *err)
{
    size_t index = 0;
    char name[32];

    while (index < link->prepared_count && link->prepared[index] != sql) {
        index++;
    }
    snprintf(name, sizeof name, "weir_%zu", index);
    if (index == link->prepared_count) {
        assert(index < PG_MAX_PREPARED);
        if (!finish_statement(link, PQsendPrepare(link->connection, name, sql, 0, NULL), err)) {
            return false;
        }
        link->prepared[link->prepared_count++] = sql;
    }
    int sent = PQsendQueryPrepared(link->connection, name, count_parameters(parameters), parameters,
                                   NULL, NULL, 0);

    return finish_statement(link, sent, err);
}

bool pg_link_runf(struct pg_link *link, struct error *err, const char *format, ...)
{
    struct buffer sql = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&sql, format, arguments);
    va_end(arguments);

    bool succeeded = pg_link_run(link, buffer_text(&sql), NULL, err);

    buffer_free(&sql);
    return succeeded;
}

bool pg_link_refused_with(const struct pg_link *link, const char *sqlstate)
{
    return strcmp(link->sqlstate, sqlstate) == 0;
}

static void ignore_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

/* Of two values for one keyword, libpq takes the last. */
static PGconn *start_connecting(const struct pg_settings *settings, bool replicates)
{
    const char *keywords[PG_MAX_PARAMETERS + 3] = {"client_encoding", "replication"};
    const char *values[PG_MAX_PARAMETERS + 3] = {"UTF8", replicates ? "database" : "false"};
    size_t count = settings->parameter_count;

    memmove(keywords + count, keywords, 2 * sizeof *keywords);
    memmove(values + count, values, 2 * sizeof *values);
    memcpy(keywords, settings->keywords, count * sizeof *keywords);
    memcpy(values, settings->values, count * sizeof *values);
    return PQconnectStartParams(keywords, values, false);
}

static bool connect_link(struct pg_link *link, bool replicates, struct error *err)
{
    int64_t deadline_ms = clock_steady_ms() + CONNECT_TIMEOUT_MS;
    PGconn *connection = start_connecting(link->settings, replicates);
    PostgresPollingStatusType status =
        PQstatus(connection) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;

    link->connection = connection;
    PQsetNoticeProcessor(connection, ignore_notice, NULL);
    /* The only way to learn the SQLSTATE of a refused connection. */
    PQsetErrorVerbosity(connection, PQERRORS_VERBOSE);
    while (status == PGRES_POLLING_READING || status == PGRES_POLLING_WRITING) {
        short events = status == PGRES_POLLING_READING ? POLLIN : POLLOUT;

        if (!await_socket(link, events, deadline_ms, err)) {
            return false;
        }
        status = PQconnectPoll(connection);
    }
    if (status != PGRES_POLLING_OK || PQsetnonblocking(connection, 1) != 0) {
        pg_diagnose_connection(connection, replicates, err);
        return false;
    }
    PQsetErrorVerbosity(connection, PQERRORS_TERSE);
    return true;
}

static bool pin_link(struct pg_link *link, enum pg_link_kind kind, struct error *err)
{
    if (!pg_link_runf(link, err, pin_settings, settings_of_kind[kind])) {
        return false;
    }
    if (pg_link_rows(link) == 0) {
        pg_diagnose_pooler(link->connection, err);
        return false;
    }
    return true;
}

bool pg_link_open(struct pg_link *link, enum pg_link_kind kind, struct error *err)
{
    if (link->connection) {
        return true;
    }
    if (connect_link(link, kind == PG_LINK_REPLICATION, err) && pin_link(link, kind, err)) {
        return true;
    }
    link->busy = false;
    pg_link_close(link);
    return false;
}

static void *send_cancel(void *cancel)
{
    char reason[256];

    PQcancel(cancel, reason, sizeof reason);
    PQfreeCancel(cancel);
    return NULL;
}

/*
 * A server that waits for a lock does not notice that its client has gone. PQcancel has no
 * time limit, so it gets a thread that can be left behind.
 */
static void cancel_statement(PGconn *connection)
{
    PGcancel *cancel = PQgetCancel(connection);
    pthread_t thread;
    struct timespec deadline;

    if (!cancel || pthread_create(&thread, NULL, send_cancel, cancel) != 0) {
        PQfreeCancel(cancel);
        return;
    }
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += CANCEL_TIMEOUT_SECONDS;
    if (pthread_timedjoin_np(thread, NULL, &deadline) != 0) {
        pthread_detach(thread);
    }
}

void pg_link_close(struct pg_link *link)
{
    if (link->busy) {
        cancel_statement(link->connection);
    }
    PQclear(link->result);
    PQfinish(link->connection);
    *link = pg_link_make(link->settings, link->interrupt_fd);
}

int pg_link_rows(const struct pg_link *link)
{
    return PQntuples(link->result);
}

const char *pg_link_text(const struct pg_link *link, int row, int column)
{
    const char *text = PQgetvalue(link->result, row, column);

    return text ? text : "";
}

bool pg_link_flag(const struct pg_link *link, int row, int column)
{
    return pg_link_text(link, row, column)[0] == 't';
}

int64_t pg_link_number(const struct pg_link *link, int row, int column)
{
    return strtoll(pg_link_text(link, row, column), NULL, 10);
}

uint64_t pg_link_lsn(const struct pg_link *link, int row, int column)
{
    return pg_lsn_parse(pg_link_text(link, row, column));
}

bool pg_link_start_copy(struct pg_link *link, const char *sql, struct error *err)
{
    link->sqlstate[0] = '\0';
    if (!PQsendQuery(link->connection, sql)) {
        return connection_lost(link, err);
    }
    link->busy = true;
    link->awaits_copy = true;
    return flush_output(link, clock_steady_ms() + link->timeout_ms, err);
}

/* Gives PG_COPY_DATA once the copy has begun. */
static enum pg_copy_status poll_copy_start(struct pg_link *link, struct error *err)
{
    if (!PQconsumeInput(link->connection)) {
        connection_lost(link, err);
        return PG_COPY_FAILED;
    }
    if (PQisBusy(link->connection)) {
        return PG_COPY_EMPTY;
    }
    link->awaits_copy = false;
    return collect_results(link, err) ? PG_COPY_DATA : PG_COPY_FAILED;
}

enum pg_copy_status pg_link_receive(struct pg_link *link, char **data, size_t *length,
                                    struct error *err)
{
    enum pg_copy_status start = link->awaits_copy ? poll_copy_start(link, err) : PG_COPY_DATA;

    if (start != PG_COPY_DATA) {
        return start;
    }
    int received = PQgetCopyData(link->connection, data, true);

    if (received == 0) {
        received =
            PQconsumeInput(link->connection) ? PQgetCopyData(link->connection, data, true) : -2;
    }
    if (received >= 0) {
        *length = (size_t)received;
        return received ? PG_COPY_DATA : PG_COPY_EMPTY;
    }
    if (received == -1) {
        return collect_results(link, err) ? PG_COPY_DONE : PG_COPY_FAILED;
    }
    connection_lost(link, err);
    return PG_COPY_FAILED;
}

bool pg_link_send(struct pg_link *link, struct slice data, struct error *err)
{
    if (PQputCopyData(link->connection, data.data, (int)data.length) != 1) {
        return connection_lost(link, err);
    }
    return flush_output(link, clock_steady_ms() + link->timeout_ms, err);
}

uint64_t pg_lsn_parse(const char *text)
{
    char *slash;
    uint64_t high = strtoull(text, &slash, 16);

    return *slash == '/' ? high << 32 | strtoull(slash + 1, NULL, 16) : 0;
}

const char *pg_lsn_print(uint64_t lsn, char text[PG_LSN_TEXT_SIZE])
{
    snprintf(text, PG_LSN_TEXT_SIZE, "%" PRIX32 "/%" PRIX32, (uint32_t)(lsn >> 32), (uint32_t)lsn);
    return text;
}

const char *pg_quote(const char *text, char quote, struct arena *arena)
{
    char *quoted = arena_bytes(arena, 2 * strlen(text) + 3);
    char *next = quoted;

    *next++ = quote;
    for (; *text; text++) {
        if (*text == quote) {
            *next++ = quote;
        }
        *next++ = *text;
    }
    *next++ = quote;
    *next = '\0';
    return quoted;
}
