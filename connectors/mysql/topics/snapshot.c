#include "mysql/topics/snapshot.h"

#include <inttypes.h>
#include <mariadb/mysqld_error.h>
#include <stdlib.h>

#include "debezium/snapshot.h"
#include "mysql/topics/history.h"
#include "mysql/topics/schema_changes.h"
#include "mysql/topics/select.h"

enum {
    BATCH_BYTES = 4 * 1024 * 1024,
    SILENCE_LIMIT_MS = 10 * 60 * 1000,
};

struct part {
    struct debezium_table *table;
    const char *statement; /* The user's, or NULL. */
};

struct my_snapshot {
    struct arena arena;
    struct my_link reader;
    struct my_link locker;
    struct part *parts;
    size_t part_count;
    size_t next_part;
    size_t signalled_count; /* If it is not 0, the parts' tables are the snapshot's own. */
    struct my_select select;
    struct debezium_snapshot rows;
    struct weir_datum source_fields[MY_SOURCE_FIELD_COUNT];
};

static struct my_snapshot *create(struct my_task *task)
{
    struct my_snapshot *snapshot = memory_alloc(1, sizeof *snapshot);

    snapshot->reader = my_link_make(&task->settings, task->host->stop_descriptor);
    snapshot->reader.silence_ms = SILENCE_LIMIT_MS;
    snapshot->locker = snapshot->reader;
    snapshot->rows.emitter = &task->emitter;
    task->snapshot = snapshot;
    return snapshot;
}

void my_snapshot_free(struct my_task *task)
{
    struct my_snapshot *snapshot = task->snapshot;

    if (!snapshot) {
        return;
    }
    my_link_close(&snapshot->reader);
    my_link_close(&snapshot->locker);
    for (size_t i = 0; snapshot->signalled_count && i < snapshot->part_count; i++) {
        debezium_table_free(snapshot->parts[i].table);
    }
    my_select_free(&snapshot->select);
    debezium_snapshot_free(&snapshot->rows);
    arena_free(&snapshot->arena);
    free(snapshot);
    task->snapshot = NULL;
}

static void add_part(struct my_task *task, struct debezium_table *table, const char *statement)
{
    struct my_snapshot *snapshot = task->snapshot;

    statement =
        statement ? statement : debezium_snapshot_statement(&task->config->debezium, table->id);
    snapshot->parts =
        arena_extend(&snapshot->arena, snapshot->parts, snapshot->part_count, sizeof(struct part));
    snapshot->parts[snapshot->part_count++] =
        (struct part){table, arena_string(&snapshot->arena, statement)};
}

/* The position */

struct lock_list {
    const struct my_task *task;
    struct buffer text;
};

static void list_for_lock(void *context, struct my_name name, bool is_view)
{
    struct lock_list *list = context;

    if (!is_view && my_task_captures(list->task, name)) {
        buffer_append_text(&list->text, list->text.length ? ", " : "LOCK TABLES ");
        my_name_print(name, &list->text);
        buffer_append_text(&list->text, " READ");
    }
}

/* Hosted servers allow no global lock. */
static bool lock_each_table(struct my_task *task, struct error *err)
{
    struct my_link *locker = &task->snapshot->locker;
    struct lock_list list = {.task = task};
    bool is_locked = my_catalog_list(locker, list_for_lock, &list, err) &&
                     (!list.text.length || my_link_run(locker, buffer_text(&list.text), err));

    if (!is_locked && my_link_was_denied(locker)) {
        error_hint(err,
                   "Grant the user RELOAD or LOCK TABLES, or set snapshot.locking.mode to none.");
    }
    buffer_free(&list.text);
    return is_locked;
}

static bool stop_writers(struct my_task *task, struct error *err)
{
    struct my_link *locker = &task->snapshot->locker;

    return my_link_open(locker, err) && my_server_confirm(locker, task->server.identity, err) &&
           my_link_runf(locker, err, "SET lock_wait_timeout = %" PRId64,
                        (task->config->lock_timeout_ms + 999) / 1000) &&
           (my_link_run(locker, "FLUSH TABLES WITH READ LOCK", err) ||
            (my_link_was_denied(locker) && lock_each_table(task, err)));
}

static bool find_log_start(struct my_task *task, struct error *err)
{
    struct my_point *point = &task->reader.point;
    struct my_link *link = &task->link;

    my_gtids_free(&point->gtids);
    if (!my_log_start(link, &point->position, err) || !my_log_find_gtids(link, point, err)) {
        return false;
    }
    return link->is_mariadb ||
           (my_link_run(link, "SELECT @@gtid_purged", err) && my_link_next(link) &&
            my_gtids_parse(&point->gtids, my_link_text(link, 0)));
}

/* With no lock on MySQL, the position is taken first, so that a change is at worst sent twice. */
static bool take_position(struct my_task *task, struct error *err)
{
    struct my_snapshot *snapshot = task->snapshot;
    struct my_point later = {0};
    struct my_point *point = task->keeps_point ? &later : &task->reader.point;
    bool is_extended = strcmp(task->config->locking_mode, "extended") == 0;
    bool locks = is_extended ||
                 (!task->server.is_mariadb && strcmp(task->config->locking_mode, "none") != 0);
    bool is_exact = locks || task->server.is_mariadb;
    bool is_well = my_task_open_link(task, &snapshot->reader, err) &&
                   my_server_confirm(&snapshot->reader, task->server.identity, err) &&
                   (!locks || stop_writers(task, err)) &&
                   (is_exact || my_log_end(&task->link, point, err)) &&
                   my_snapshot_begin(&snapshot->reader, is_exact ? point : &later, err);

    my_gtids_free(&later.gtids);
    if (!is_extended) {
        my_link_close(&snapshot->locker);
    }
    return is_well && (task->keeps_point || my_log_find_gtids(&task->link, point, err));
}

static bool reads_rows(const struct my_task *task)
{
    return my_task_mode_is(task, "initial") || my_task_mode_is(task, "initial_only") ||
           my_task_mode_is(task, "always") || my_task_mode_is(task, "when_needed");
}

static bool choose_tables(struct my_task *task, struct error *err)
{
    for (size_t i = 0; i < task->history.count; i++) {
        struct my_known *known = task->history.items[i];
        struct my_name name = known->layout->name;

        if (!my_settings_select_table(&task->settings, name)) {
            continue;
        }
        if (known->holds_from) {
            task->keeps_point = false;
            error_set(err, ERROR_UNAVAILABLE, "table \"%s.%s\" changed as the snapshot began",
                      name.database, name.table);
            return false;
        }
        if (!my_server_logs(&task->server, name.database)) {
            error_set(err, ERROR_CONFIG, "the server keeps database \"%s\" out of its log",
                      name.database);
            error_hint(err, "Change binlog_do_db or binlog_ignore_db, or leave the database out.");
            return false;
        }
        struct debezium_table *table = my_history_table(task, known, err);

        if (!table) {
            return false;
        }
        if (reads_rows(task) && debezium_snapshot_includes(&task->emitter, table->id)) {
            add_part(task, table, NULL);
        }
    }
    return true;
}

/* If the log has lost an earlier attempt's point, the next attempt takes its own. */
static bool learn_layouts(struct my_task *task, struct error *err)
{
    bool is_learnt = my_history_learn(task, NULL, err);

    if (!is_learnt && task->keeps_point && err->code == ERROR_NOT_FOUND) {
        task->keeps_point = false;
        err->code = ERROR_UNAVAILABLE;
    }
    return is_learnt;
}

bool my_snapshot_start(struct my_task *task, struct error *err)
{
    struct my_snapshot *snapshot = create(task);

    task->progress = (struct my_progress){0};
    task->expected_file = 0;
    task->counts_gtids = true;
    if (my_task_mode_is(task, "never")) {
        return find_log_start(task, err) && my_history_learn(task, NULL, err);
    }
    if (!take_position(task, err) || !learn_layouts(task, err) || !choose_tables(task, err)) {
        return false;
    }
    task->keeps_point = true;
    task->has_moved = true;
    task->awaits_commit = snapshot->part_count > 0;
    my_task_log(task, WEIR_LOG_INFO, "the snapshot reads %zu tables, at %s:%" PRIu64,
                snapshot->part_count, task->reader.point.position.file,
                task->reader.point.position.offset);
    snapshot->rows.origin = my_task_present_origin(task, snapshot->source_fields);
    return my_announce_catalog(task, !snapshot->part_count, err);
}

bool my_snapshot_start_signalled(struct my_task *task, struct error *err)
{
    size_t count;
    struct blocking_request *requests =
        debezium_signals_blocking(task->signals, my_task_arena(task), &count);

    if (!count) {
        return true;
    }
    struct my_snapshot *snapshot = create(task);

    snapshot->signalled_count = count;
    snapshot->rows.origin = my_task_present_origin(task, snapshot->source_fields);
    for (size_t i = 0; i < count; i++) {
        struct debezium_table *table =
            my_describe_now(task, (struct my_name){requests[i].namespace, requests[i].name}, err);

        if (table) {
            add_part(task, table, requests[i].statement);
        } else if (err->code == ERROR_UNAVAILABLE) {
            return false;
        } else {
            my_task_log(task, WEIR_LOG_WARNING, "%s. %s", err->message, err->cause);
        }
    }
    return my_task_open_link(task, &snapshot->reader, err);
}

/* Rows */

static bool start_part(struct my_task *task, struct error *err)
{
    struct my_snapshot *snapshot = task->snapshot;
    const struct part *part = &snapshot->parts[snapshot->next_part++];
    struct buffer statement = {0};

    my_select_free(&snapshot->select);
    my_select_print(part->table, &statement);

    bool started =
        my_select_start(&snapshot->select, &snapshot->reader, part->table,
                        part->statement ? part->statement : buffer_text(&statement), err);
    unsigned number = snapshot->reader.error_number;

    buffer_free(&statement);
    if (!started && snapshot->signalled_count && err->code != ERROR_UNAVAILABLE) {
        my_task_log(task, WEIR_LOG_WARNING, "%s. %s", err->message, err->cause);
        return true; /* A mistake in a signal must not stop the stream. */
    }
    if (!started && !part->statement &&
        (number == ER_BAD_FIELD_ERROR || number == ER_NO_SUCH_TABLE)) {
        err->code = ERROR_UNAVAILABLE; /* It has changed since the snapshot began. */
    }
    return started;
}

static bool finish(struct my_task *task, struct error *err)
{
    struct my_snapshot *snapshot = task->snapshot;

    if (!debezium_snapshot_finish(&snapshot->rows, err)) {
        return false;
    }
    my_task_log(task, WEIR_LOG_INFO, "the snapshot is complete, with %" PRIu64 " rows",
                snapshot->rows.row_count);
    debezium_signals_finish_blocking(task->signals, snapshot->signalled_count);
    my_snapshot_free(task);
    task->stage = MY_STAGE_STREAM;
    task->keeps_point = false;
    task->note_due_ms = 0;
    return true;
}

bool my_snapshot_step(struct my_task *task, struct error *err)
{
    struct my_snapshot *snapshot = task->snapshot;
    struct my_select *select = &snapshot->select;
    int64_t room = debezium_snapshot_room(&task->emitter);

    task->has_moved = true;
    select->bytes = 0;
    for (int64_t rows = 0;
         rows < room && select->bytes < BATCH_BYTES && !task->host->is_full(task->host); rows++) {
        if (!snapshot->reader.is_streaming) {
            return snapshot->next_part < snapshot->part_count ? start_part(task, err)
                                                              : finish(task, err);
        }
        if (!my_select_next(select, &task->values, err) ||
            (snapshot->reader.row &&
             !debezium_snapshot_add(&snapshot->rows, snapshot->parts[snapshot->next_part - 1].table,
                                    select->row, err))) {
            return false;
        }
    }
    return true;
}
