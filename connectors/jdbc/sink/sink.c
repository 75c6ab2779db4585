/*
 * The JDBC sink. A batch is one transaction. If the database refuses a row, the batch is
 * halved until that row is alone, and it is rejected.
 */
#include <stdlib.h>

#include "base/version.h"
#include "format/record/failure.h"
#include "jdbc/jdbc.h"
#include "jdbc/sink/rows.h"
#include "jdbc/sink/table.h"

struct sink_task {
    struct jdbc_sink_config config;
    struct weir_task_host *host;
    struct arena arena;
    struct jdbc_owner owner;
    struct jdbc_url url;
    struct session session;
    struct rows rows;
    uint64_t epoch; /* Tables are looked at again in each one. It starts anew at every failure. */
    int64_t failed_connections;
    int64_t retry_count;
};

struct planned {
    struct change change;
    struct shape *shape; /* NULL if there is nothing to write. */
};

enum outcome {
    WRITTEN,
    CUT_SHORT, /* Weir wants the task back. */
    FAILED
};

static void disconnect(struct sink_task *task)
{
    if (task->session.connection) {
        task->session.driver->close(task->session.connection);
        task->session.connection = NULL;
    }
}

static void sink_stop(void *context)
{
    struct sink_task *task = context;

    disconnect(task);
    if (task->session.values) {
        value_writer_destroy(task->session.values);
    }
    rows_free(&task->rows);
    buffer_free(&task->session.shaper.signature);
    arena_free(&task->arena);
    free(task);
}

/* Gives Weir the error, as one to retry unless the config's retries are used up. */
static bool give_up(struct sink_task *task, const struct jdbc_error *cause, struct weir_error *err)
{
    const struct jdbc_sink_config *config = &task->config;
    bool tries_to_connect =
        !task->session.connection && ++task->failed_connections % config->connection_attempts != 0;

    disconnect(task);
    task->epoch++;
    *err = cause->detail;
    err->retriable =
        cause->fault == JDBC_UNAVAILABLE &&
        (tries_to_connect || config->max_retries < 0 || task->retry_count++ < config->max_retries);
    err->retry_after_ms =
        tries_to_connect ? config->connection_backoff_ms : config->retry_backoff_ms;
    return false;
}

static bool connect_once(struct sink_task *task, struct jdbc_error *err)
{
    struct session *session = &task->session;

    if (!session->connection && session->driver->check(&task->url, &task->owner, err)) {
        session->connection = session->driver->open(&task->url, err);
    }
    return session->connection != NULL;
}

static void *start(const struct jdbc_sink_config *config, bool is_debezium,
                   struct weir_task_host *host, struct weir_error *err)
{
    struct sink_task *task = memory_alloc(1, sizeof *task);

    task->config = *config;
    task->host = host;
    task->owner = jdbc_owner_of_task(host);
    task->epoch = 1;
    if (!jdbc_sink_config_complete(&task->config, is_debezium, err) ||
        !jdbc_login_read(&config->login, &task->owner, &task->arena, &task->url, err)) {
        sink_stop(task);
        return NULL;
    }
    const struct jdbc_driver *driver = task->url.driver;

    task->session =
        (struct session){.config = &task->config,
                         .driver = driver,
                         .shaper = {&task->config,
                                    driver,
                                    host->workspace,
                                    placeholder_make(config->unavailable_text, &task->arena),
                                    {0}},
                         .values = value_writer_create(&task->config, driver)};
    task->rows.session = &task->session;
    return task;
}

static void *confluent_start(const void *config, struct weir_task_host *host,
                             struct weir_error *err)
{
    return start(config, false, host, err);
}

static void *debezium_start(const void *config, struct weir_task_host *host, struct weir_error *err)
{
    return start(config, true, host, err);
}

/* Tables are made ready before the transaction, which a change to one would end on MySQL. */
static bool plan(struct sink_task *task, const struct weir_record *record, struct planned *out,
                 struct jdbc_error *err)
{
    out->shape = NULL;
    if (!change_read(&task->config, record, &out->change, err)) {
        return false;
    }
    if (out->change.kind == CHANGE_NONE) {
        return true;
    }
    struct shape *shape = shape_of(&task->session.shaper, &out->change, err);
    bool exists = true;

    if (!shape ||
        (shape->checked_at != task->epoch && !table_prepare(&task->session, shape, &exists, err))) {
        return false;
    }
    if (exists) {
        shape->checked_at = task->epoch;
        out->shape = shape;
    }
    return true;
}

static enum outcome write_together(struct sink_task *task, const struct planned *changes,
                                   size_t first, size_t end, struct jdbc_error *err)
{
    struct session *session = &task->session;
    bool is_sent = session->driver->begin(session->connection, err);
    struct jdbc_error unused;

    for (size_t i = first; is_sent && i < end; i++) {
        is_sent =
            !changes[i].shape || rows_add(&task->rows, changes[i].shape, &changes[i].change, err);
    }
    is_sent = is_sent && rows_flush(&task->rows, err);
    /* A task that was abandoned while it waited must not undo its successor's work. */
    bool may_commit = is_sent && task->host->delivered(task->host, first);

    if (may_commit && session_end(session, true, err)) {
        return task->host->delivered(task->host, end) ? WRITTEN : CUT_SHORT;
    }
    rows_discard(&task->rows);
    session_end(session, false, &unused);
    return is_sent && !may_commit ? CUT_SHORT : FAILED;
}

static enum outcome reject(struct sink_task *task, size_t index, const struct jdbc_error *err)
{
    if (err->fault != JDBC_BAD_ROW || !task->host->reject(task->host, index, &err->detail)) {
        return FAILED;
    }
    return task->host->delivered(task->host, index + 1) ? WRITTEN : CUT_SHORT;
}

static enum outcome write_range(struct sink_task *task, const struct planned *changes, size_t first,
                                size_t end, struct jdbc_error *err)
{
    enum outcome outcome = first < end ? write_together(task, changes, first, end, err) : WRITTEN;
    size_t middle = first + (end - first) / 2;

    if (outcome != FAILED || err->fault != JDBC_BAD_ROW) {
        return outcome;
    }
    if (end - first == 1) {
        return reject(task, first, err);
    }
    outcome = write_range(task, changes, first, middle, err);
    return outcome == WRITTEN ? write_range(task, changes, middle, end, err) : outcome;
}

static enum outcome write_batch(struct sink_task *task, const struct weir_record *records,
                                size_t count, struct jdbc_error *err)
{
    struct weir_workspace *workspace = task->host->workspace;
    struct planned *changes = workspace->allocate(workspace, count, sizeof *changes);
    enum outcome outcome = connect_once(task, err) ? WRITTEN : FAILED;
    struct jdbc_error unfit;

    for (size_t first = 0, end = 0; outcome == WRITTEN && first < count; first = ++end) {
        while (end < count && plan(task, &records[end], &changes[end], &unfit)) {
            end++;
        }
        outcome = write_range(task, changes, first, end, err);
        if (outcome == WRITTEN && end < count) {
            *err = unfit;
            outcome = reject(task, end, err);
        }
    }
    return outcome;
}

static bool sink_put(void *context, const struct weir_record *records, size_t count,
                     struct weir_error *err)
{
    struct sink_task *task = context;
    bool was_connected = task->session.connection != NULL;
    struct jdbc_error cause;

    if (write_batch(task, records, count, &cause) != FAILED) {
        task->failed_connections = 0;
        task->retry_count = 0;
        return true;
    }
    give_up(task, &cause, err);
    /* A table may have been dropped or changed since it was looked at, so look once more. */
    err->retriable |= was_connected && cause.fault == JDBC_REFUSED;
    return false;
}

const struct weir_sink jdbc_sink = {
    .about = {.name = "io.confluent.connect.jdbc.JdbcSinkConnector",
              .alias = "jdbc-sink",
              .version = VERSION_TEXT,
              .options = jdbc_sink_options,
              .config_size = sizeof(struct jdbc_sink_config)},
    .task_class_name = "io.confluent.connect.jdbc.sink.JdbcSinkTask",
    .start = confluent_start,
    .put = sink_put,
    .stop = sink_stop,
};

const struct weir_sink debezium_jdbc_sink = {
    .about = {.name = "io.debezium.connector.jdbc.JdbcSinkConnector",
              .version = VERSION_TEXT,
              .options = debezium_jdbc_sink_options,
              .config_size = sizeof(struct jdbc_sink_config)},
    .task_class_name = "io.debezium.connector.jdbc.JdbcSinkConnectorTask",
    .start = debezium_start,
    .put = sink_put,
    .stop = sink_stop,
};
