#include "mysql/views/load.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/plugin_error.h"
#include "base/thread.h"
#include "mysql/views/types.h"

enum {
    WATCH_INTERVAL_MS = 100,
    SILENCE_LIMIT_MS = 10 * 60 * 1000,
    BATCH_BYTES = 64 * 1024, /* Between looks at the clock and at Weir's room. */
    PATIENT_ATTEMPTS = 2,
};

struct my_load {
    struct my_context *context;
    struct my_load_request request;
    struct arena arena;
    const char *quoted_name;
    int cancel_fd;
    pthread_t thread;
    pthread_mutex_t lock; /* Held while a row is reported. */
    atomic_bool cancelled;
    atomic_bool done;

    struct my_link reader;
    struct my_link helper; /* Takes the lock, and then looks whether the reader is in the way. */
    struct my_shape *shape;
    struct my_values values;
    struct weir_value *row;
    struct my_load_result result;
};

static bool give_way(struct my_load *load, const char *reason, struct error *err)
{
    load->result.yielded = true;
    error_set(err, ERROR_UNAVAILABLE, "%s", reason);
    return false;
}

/*
 * A read lock lets new writers pass while it waits, so under overlapping ones it never comes.
 * Every wait ends after a second.
 */
static bool stop_writers(struct my_load *load, struct error *err)
{
    struct my_link *helper = &load->helper;
    const char *mode = load->request.attempt < PATIENT_ATTEMPTS ? "READ" : "WRITE";

    if (my_link_runf(helper, err, "LOCK TABLES %s %s", load->quoted_name, mode) ||
        (my_link_was_denied(helper) && my_link_run(helper, "FLUSH TABLES WITH READ LOCK", err))) {
        return true;
    }
    if (my_link_was_denied(helper)) {
        error_hint(err, "Run GRANT LOCK TABLES on the table's database TO the user.");
    }
    return my_link_was_blocked(helper) && give_way(load, "a transaction is using the table", err);
}

static bool take_snapshot(struct my_load *load, struct error *err)
{
    const struct my_server *server = load->request.server;
    struct my_point point = {0};
    bool has_snapshot = my_link_open(&load->reader, err) && my_link_open(&load->helper, err) &&
                        my_server_confirm(&load->reader, server->identity, err) &&
                        my_server_confirm(&load->helper, server->identity, err) &&
                        (server->is_mariadb || stop_writers(load, err)) &&
                        my_snapshot_begin(&load->reader, &point, err) &&
                        my_link_run(&load->helper, "UNLOCK TABLES", err);

    load->result.order = my_position_rank(&point.position);
    my_gtids_free(&point.gtids);
    return has_snapshot;
}

/* From the first read on, no statement can change the table's definition. */
static bool hold_table(struct my_load *load, struct error *err)
{
    bool is_held = my_link_runf(&load->reader, err, "SELECT 1 FROM %s LIMIT 0", load->quoted_name);
    struct error cause = *err;

    if (!is_held && err->code == ERROR_UNAVAILABLE) {
        load->result.yielded = my_link_was_blocked(&load->reader);
        return false;
    }
    load->shape = my_shape_read(&load->reader, load->request.server, load->request.name, err);
    if (!load->shape) {
        return false;
    }
    if (load->shape->problem || strcmp(load->shape->fingerprint, load->request.fingerprint) != 0) {
        return give_way(load, "the table changed as the load began", err);
    }
    *err = cause;
    return is_held;
}

static bool start_select(struct my_load *load, struct error *err)
{
    const struct my_shape *shape = load->shape;
    struct buffer statement = {0};

    buffer_append_text(&statement, "SELECT ");
    for (size_t i = 0; i < shape->table.column_count; i++) {
        if (shape->fields[i].column) {
            my_field_select(&shape->fields[i], &statement);
        } else {
            buffer_append_text(&statement, "NULL");
        }
        buffer_append_text(&statement, i + 1 < shape->table.column_count ? ", " : "");
    }
    buffer_printf(&statement, "%s FROM %s", shape->table.column_count ? "" : "1",
                  load->quoted_name);
    load->row = arena_alloc(&load->arena, shape->table.column_count, sizeof *load->row);
    load->reader.silence_ms = SILENCE_LIMIT_MS;

    bool started = my_link_stream(&load->reader, buffer_text(&statement), err);

    buffer_free(&statement);
    return started;
}

static bool report_row(struct my_load *load, size_t *bytes, struct error *err)
{
    struct weir_host *host = load->context->host;
    const struct my_link *reader = &load->reader;
    struct weir_error cause;

    for (size_t i = 0; i < load->shape->table.column_count; i++) {
        const struct my_field *field = &load->shape->fields[i];

        load->row[i] = my_value_of_result(&load->values, field, reader->row[i], reader->lengths[i]);
        if (field->column && !my_view_value(&load->values, field->column, &load->row[i], err)) {
            return false;
        }
        *bytes += reader->lengths[i];
    }
    ++*bytes;
    load->result.rows++;
    pthread_mutex_lock(&load->lock);
    bool reported = load->cancelled || host->load_row(host, load->request.table, load->row, &cause);
    pthread_mutex_unlock(&load->lock);

    return plugin_error_unless(reported, &cause, ERROR_DATA, err);
}

static bool copy_batch(struct my_load *load, struct error *err)
{
    arena_reset(&load->values.arena);
    for (size_t bytes = 0; bytes < BATCH_BYTES && load->reader.is_streaming;) {
        if (!my_link_fetch(&load->reader, err) ||
            (load->reader.row && !report_row(load, &bytes, err))) {
            return false;
        }
    }
    return true;
}

/* A schema change that waits for the reader holds up all who come after it, and so this too. */
static bool watch_for_waiters(struct my_load *load, struct error *err)
{
    const char *select = load->helper.is_mariadb ? "SET STATEMENT lock_wait_timeout = 0 FOR SELECT"
                                                 : "SELECT /*+ MAX_EXECUTION_TIME(200) */";

    return my_link_runf(&load->helper, err, "%s 1 FROM %s LIMIT 0", select, load->quoted_name) ||
           (my_link_was_blocked(&load->helper) &&
            give_way(load, "another session is waiting for the table", err));
}

static bool copy_rows(struct my_load *load, struct error *err)
{
    struct weir_host *host = load->context->host;
    int64_t watched_ms = clock_steady_ms();

    while (load->reader.is_streaming) {
        if (load->cancelled) {
            return give_way(load, "the load was cancelled", err);
        }
        if (host->await_load_room(host, WATCH_INTERVAL_MS) && !copy_batch(load, err)) {
            return false;
        }
        if (load->reader.is_streaming && clock_steady_ms() - watched_ms >= WATCH_INTERVAL_MS) {
            if (!watch_for_waiters(load, err)) {
                return false;
            }
            watched_ms = clock_steady_ms();
        }
    }
    return true;
}

static void *run(void *argument)
{
    struct my_load *load = argument;
    struct error *err = &load->result.error;

    load->result.succeeded = take_snapshot(load, err) && hold_table(load, err) &&
                             start_select(load, err) && copy_rows(load, err);
    if (!load->result.succeeded) {
        error_context(err, "loading table \"%s.%s\"", load->request.name.database,
                      load->request.name.table);
    }
    my_link_close(&load->helper);
    my_link_close(&load->reader);
    load->done = true;
    my_context_wake(load->context);
    return NULL;
}

struct my_load *my_load_start(struct my_context *context, const struct my_load_request *request)
{
    struct my_load *load = memory_alloc(1, sizeof *load);

    load->context = context;
    load->request = *request;
    load->request.name = my_name_copy(request->name, &load->arena);
    load->request.fingerprint = arena_string(&load->arena, request->fingerprint);
    load->quoted_name = my_quoted_name(request->name, &load->arena);
    /* Without a descriptor, the load still sees between rows that it was cancelled. */
    load->cancel_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    load->reader = my_link_make(&context->settings, load->cancel_fd);
    load->helper = load->reader;
    pthread_mutex_init(&load->lock, NULL);
    thread_start(&load->thread, "load", run, load);
    return load;
}

void my_load_cancel(struct my_load *load)
{
    pthread_mutex_lock(&load->lock);
    load->cancelled = true;
    pthread_mutex_unlock(&load->lock);
    eventfd_write(load->cancel_fd, 1);
}

bool my_load_done(const struct my_load *load)
{
    return load->done;
}

void my_load_collect(struct my_load *load, struct my_load_result *out)
{
    pthread_join(load->thread, NULL);
    *out = load->result;
    close(load->cancel_fd);
    pthread_mutex_destroy(&load->lock);
    my_shape_free(load->shape);
    my_values_free(&load->values);
    arena_free(&load->arena);
    free(load);
}
