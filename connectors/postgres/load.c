#include "postgres/load.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/plugin_error.h"
#include "postgres/copy_text.h"
#include "postgres/slot.h"

enum {
    WATCH_INTERVAL_MS = 100,
    SILENCE_LIMIT_MS = 10 * 60 * 1000,
    STALL_WARNING_MS = 2000,
    BATCH_BYTES = 64 * 1024, /* Between looks at the clock and at Weir's room. */
};

struct pg_load {
    struct pg_job job;
    struct pg_context *context;
    struct arena arena;
    uint32_t table;
    const char *label;
    const char *server;
    const char *lock_statement;
    const char *copy_statement;
    size_t *targets; /* The column of each field that is copied. */
    size_t field_count;
    struct weir_value *fields;
    struct weir_value *row;

    pthread_mutex_t lock; /* Held while rows are reported. */
    atomic_bool cancelled;
    _Atomic int64_t warn_at_ms; /* If the slot is still being made by then. Otherwise 0. */

    struct pg_link replication; /* Makes the slot, and then watches whom the reader blocks. */
    struct pg_link reader;
    int64_t reader_pid;
    struct pg_load_result result;
};

static bool give_way(struct pg_load *load, const char *reason, struct error *err)
{
    load->result.yielded = true;
    error_set(err, ERROR_UNAVAILABLE, "%s", reason);
    return false;
}

static bool take_snapshot(struct pg_load *load, struct error *err)
{
    struct pg_link *replication = &load->replication;
    struct pg_server server;

    if (!pg_link_open(replication, PG_LINK_REPLICATION, err) ||
        !pg_slot_identify(replication, &server, err) ||
        !pg_link_open(&load->reader, PG_LINK_BULK, err) ||
        !pg_link_run(&load->reader, "SELECT pg_backend_pid()", NULL, err)) {
        return false;
    }
    if (strcmp(server.identity, load->server) != 0) {
        error_set(err, ERROR_UNAVAILABLE, "the address now leads to another server");
        return false;
    }
    load->reader_pid = pg_link_number(&load->reader, 0, 0);

    const char *slot = arena_printf(&load->arena, "weir_%s_load_%" PRId64,
                                    load->context->host->instance, load->reader_pid);

    load->warn_at_ms = clock_steady_ms() + STALL_WARNING_MS;
    bool began = pg_slot_begin_snapshot(replication, &load->reader, slot, &load->result.order, err);

    load->warn_at_ms = 0;
    return began;
}

static bool lock_table(struct pg_load *load, struct error *err)
{
    if (!pg_link_run(&load->reader, load->lock_statement, NULL, err)) {
        load->result.yielded = pg_link_refused_with(&load->reader, PG_LOCK_NOT_AVAILABLE);
        return false;
    }
    return pg_link_flag(&load->reader, 0, 0) ||
           give_way(load, "the table was rewritten or truncated as the load began", err);
}

static bool watch_for_waiters(struct pg_load *load, struct error *err)
{
    if (!pg_link_runf(&load->replication, err,
                      "SELECT EXISTS (SELECT FROM pg_locks"
                      " WHERE NOT granted AND %" PRId64 " = ANY (pg_blocking_pids(pid)))",
                      load->reader_pid)) {
        return false;
    }
    return !pg_link_flag(&load->replication, 0, 0) ||
           give_way(load, "another session is waiting for the table", err);
}

static bool report_line(struct pg_load *load, char *line, size_t length, struct error *err)
{
    struct weir_host *host = load->context->host;
    struct weir_error cause;

    if (!pg_copy_split(line, length, load->fields, load->field_count)) {
        error_set(err, ERROR_DATA, "the database sent a row with the wrong number of columns");
        return false;
    }
    for (size_t i = 0; i < load->field_count; i++) {
        load->row[load->targets[i]] = load->fields[i];
    }
    pthread_mutex_lock(&load->lock);
    bool reported = load->cancelled || host->load_row(host, load->table, load->row, &cause);
    pthread_mutex_unlock(&load->lock);

    if (!reported) {
        plugin_error_import(&cause, ERROR_DATA, err);
    }
    load->result.rows++;
    return reported;
}

static enum pg_copy_status copy_batch(struct pg_load *load, struct error *err)
{
    for (size_t bytes = 0; bytes < BATCH_BYTES;) {
        char *line;
        size_t length;
        enum pg_copy_status status = pg_link_receive(&load->reader, &line, &length, err);

        if (status != PG_COPY_DATA) {
            return status;
        }
        bool reported = report_line(load, line, length, err);

        PQfreemem(line);
        if (!reported) {
            return PG_COPY_FAILED;
        }
        bytes += length;
    }
    return PG_COPY_DATA;
}

static bool copy_rows(struct pg_load *load, struct error *err)
{
    struct weir_host *host = load->context->host;
    int64_t watched_ms = clock_steady_ms();
    int64_t heard_ms = watched_ms;

    for (;;) {
        uint64_t rows_before = load->result.rows;
        bool has_room = host->await_load_room(host, WATCH_INTERVAL_MS);
        enum pg_copy_status status = has_room ? copy_batch(load, err) : PG_COPY_DATA;
        int64_t now_ms = clock_steady_ms();

        if (status == PG_COPY_DONE || status == PG_COPY_FAILED) {
            return status == PG_COPY_DONE;
        }
        if (!has_room || load->result.rows > rows_before) {
            heard_ms = now_ms;
        } else if (now_ms - heard_ms > SILENCE_LIMIT_MS) {
            error_set(err, ERROR_UNAVAILABLE, "the database stopped sending rows");
            return false;
        }
        if (now_ms - watched_ms >= WATCH_INTERVAL_MS) {
            watched_ms = now_ms;
            if (!watch_for_waiters(load, err)) {
                return false;
            }
        }
        if (!pg_link_await(&load->reader, -1, status == PG_COPY_EMPTY ? WATCH_INTERVAL_MS : 0,
                           err)) {
            return false;
        }
    }
}

static bool run_load(void *argument, struct error *err)
{
    struct pg_load *load = argument;

    load->replication = pg_link_make(&load->context->settings, load->job.cancel_fd);
    load->reader = load->replication;

    bool copied = take_snapshot(load, err) && lock_table(load, err) &&
                  pg_link_start_copy(&load->reader, load->copy_statement, err) &&
                  copy_rows(load, err) && pg_link_run(&load->reader, "COMMIT", NULL, err);

    pg_link_close(&load->reader);
    pg_link_close(&load->replication);
    if (!copied) {
        error_context(err, "loading table \"%s\"", load->label);
    }
    return copied;
}

static void plan_copy(struct pg_load *load, const struct pg_shape *shape)
{
    const struct pg_member *root = &shape->facts->members[0];
    size_t count = shape->table.column_count;
    struct buffer list = {0};

    load->targets = arena_alloc(&load->arena, count, sizeof *load->targets);
    load->fields = arena_alloc(&load->arena, count, sizeof *load->fields);
    load->row = arena_alloc(&load->arena, count, sizeof *load->row);
    for (size_t i = 0; i < count; i++) {
        if (!shape->columns[i].is_absent) {
            buffer_printf(&list, "%s%s", list.length ? ", " : "", shape->columns[i].quoted_name);
            load->targets[load->field_count++] = i;
        }
    }
    load->copy_statement =
        arena_printf(&load->arena, "COPY (SELECT %s FROM %s%s) TO STDOUT", buffer_text(&list),
                     root->kind == 'p' ? "" : "ONLY ", root->name);
    buffer_free(&list);
}

/*
 * A rewrite or TRUNCATE after the snapshot would make the table look empty. With the lock
 * held, the snapshot's pg_class shows the files as they were, and the function as they are.
 * LOCK TABLE would need a privilege on the whole table, which a SELECT does not.
 */
static void plan_lock(struct pg_load *load, const struct pg_shape *shape)
{
    const struct pg_facts *facts = shape->facts;
    const struct pg_member *root = &facts->members[0];
    struct buffer leaves = {0};
    size_t leaf_count = 0;

    for (size_t i = 0; i < facts->member_count; i++) {
        if (pg_member_is_leaf(&facts->members[i])) {
            buffer_printf(&leaves, "%s%" PRIu32, leaf_count++ ? "," : "", facts->members[i].oid);
        }
    }
    load->lock_statement = arena_printf(
        &load->arena,
        "SELECT FROM %s LIMIT 0; SELECT %s::regclass = %" PRIu32 "::oid AND count(*) = %zu"
        " FROM pg_class WHERE oid = ANY ('{%s}') AND relfilenode = pg_relation_filenode(oid)",
        root->name, pg_quote(root->name, '\'', &load->arena), root->oid, leaf_count,
        buffer_text(&leaves));
    buffer_free(&leaves);
}

struct pg_load *pg_load_start(struct pg_context *context, uint32_t table,
                              const struct pg_shape *shape, const char *server)
{
    struct pg_load *load = memory_alloc(1, sizeof *load);
    const struct weir_table_name *name = &shape->table.name;

    load->context = context;
    load->table = table;
    load->label = arena_printf(&load->arena, "%s.%s", name->schema, name->name);
    load->server = arena_string(&load->arena, server);
    plan_copy(load, shape);
    plan_lock(load, shape);
    pthread_mutex_init(&load->lock, NULL);
    pg_job_start(&load->job, context, run_load, load);
    return load;
}

void pg_load_cancel(struct pg_load *load)
{
    load->cancelled = true;
    pg_job_cancel(&load->job);
    /* Waits out a row that is being reported. */
    pthread_mutex_lock(&load->lock);
    pthread_mutex_unlock(&load->lock);
}

void pg_load_warn_if_stalled(struct pg_load *load)
{
    int64_t warn_at_ms = load->warn_at_ms;

    if (warn_at_ms && clock_steady_ms() >= warn_at_ms) {
        load->warn_at_ms = 0;
        pg_context_warn(load->context,
                        "loading table \"%s\" must wait for the transactions that were already "
                        "writing on the server. To find them, run: SELECT pid, xact_start, query "
                        "FROM pg_stat_activity WHERE backend_xid IS NOT NULL ORDER BY xact_start;",
                        load->label);
    }
}

bool pg_load_done(const struct pg_load *load)
{
    return load->job.done;
}

void pg_load_collect(struct pg_load *load, struct pg_load_result *out)
{
    pg_job_collect(&load->job);
    *out = load->result;
    out->succeeded = load->job.succeeded;
    out->error = load->job.error;
    pthread_mutex_destroy(&load->lock);
    arena_free(&load->arena);
    free(load);
}
