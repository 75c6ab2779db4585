#include "mysql/topics/task.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/plugin_error.h"
#include "mysql/topics/history.h"
#include "mysql/topics/offset.h"
#include "mysql/topics/select.h"
#include "mysql/topics/snapshot.h"
#include "mysql/topics/stream.h"

#define FIELD(name, kind, is_optional)                                                             \
    {                                                                                              \
        (name), &(const struct weir_schema)                                                        \
        {                                                                                          \
            .type = WEIR_DATUM_##kind, .optional = (is_optional)                                   \
        }                                                                                          \
    }

enum {
    IDLE_WAIT_MS = 100,
    /* How often the offset follows changes to tables that are not captured. */
    QUIET_NOTE_INTERVAL_MS = 1000,
};

static const struct weir_field source_fields[MY_SOURCE_FIELD_COUNT] = {
    FIELD("server_id", INT64, false), FIELD("gtid", STRING, true), FIELD("file", STRING, false),
    FIELD("pos", INT64, false),       FIELD("row", INT32, false),  FIELD("thread", INT64, true),
    FIELD("query", STRING, true),
};

static const struct debezium_flavor mysql_flavor = {
    .connector = "mysql",
    .source_name = "io.debezium.connector.mysql.Source",
    .source_fields = source_fields,
    .source_field_count = MY_SOURCE_FIELD_COUNT,
};

static const struct debezium_flavor mariadb_flavor = {
    .connector = "mariadb",
    .source_name = "io.debezium.connector.mariadb.Source",
    .source_fields = source_fields,
    .source_field_count = MY_SOURCE_FIELD_COUNT,
};

/* The point and the progress stay, so the next connection repeats nothing. */
static void disconnect(struct my_task *task)
{
    my_snapshot_free(task);
    my_reader_stop(&task->reader);
    my_link_close(&task->link);
    my_link_close(&task->chunk_link);
    my_history_drop_unsettled(task);
    task->is_positioned = false;
    task->awaits_commit = false;
    task->has_begun = false;
    task->gtid.length = 0;
    task->emitter.is_muted = false;
    task->emitter.in_transaction = false;
    if (task->signals) {
        debezium_signals_drop_window(task->signals);
    }
}

static void task_stop(void *context)
{
    struct my_task *task = context;

    disconnect(task);
    debezium_signals_close(task->signals);
    my_history_clear(&task->history);
    my_reader_free(&task->reader);
    my_server_free(&task->server);
    my_values_free(&task->values);
    buffer_free(&task->gtid);
    buffer_free(&task->transaction_id);
    debezium_emitter_free(&task->emitter);
    my_settings_free(&task->settings);
    free(task);
}

static bool set_up(struct my_task *task, const struct debezium_flavor *flavor, struct error *err)
{
    const struct my_config *config = task->config;

    if (!my_settings_init(&task->settings, config, err) ||
        !debezium_emitter_init(&task->emitter, &task->settings.selection, flavor, task->host,
                               err)) {
        return false;
    }
    task->history.generation = 1;
    task->history.partition =
        debezium_private_partition(&config->debezium, "layouts", &task->settings.arena);
    task->server_id = config->server_id ? (uint32_t)config->server_id
                                        : my_derive_server_id(task->emitter.context_values[3]) + 1;
    task->signals = debezium_signals_open(&task->emitter, my_chunk_reader(task), err);
    return task->signals && my_offset_restore(task, err);
}

static void *start(const struct my_config *config, const struct debezium_flavor *flavor,
                   struct weir_task_host *host, struct weir_error *err)
{
    struct my_task *task = memory_alloc(1, sizeof *task);
    struct error cause;

    task->host = host;
    task->config = config;
    task->link = my_link_make(&task->settings, host->stop_descriptor);
    task->chunk_link = task->link;
    task->values.compacts_json = true;
    /* Debezium's connector for MariaDB gives comments whatever the config says. */
    task->has_comments = config->debezium.includes_comments || flavor == &mariadb_flavor;
    task->snapshot_at_ms = clock_steady_ms() + config->debezium.snapshot_delay_ms;
    if (set_up(task, flavor, &cause)) {
        return task;
    }
    plugin_error_export(&cause, err);
    task_stop(task);
    return NULL;
}

static void *start_for_mysql(const void *config, struct weir_task_host *host,
                             struct weir_error *err)
{
    return start(config, &mysql_flavor, host, err);
}

static void *start_for_mariadb(const void *config, struct weir_task_host *host,
                               struct weir_error *err)
{
    return start(config, &mariadb_flavor, host, err);
}

static bool connect_link(struct my_task *task, struct error *err)
{
    return my_link_revive(&task->link, err) && my_server_read(&task->server, &task->link, err);
}

static bool beat(struct my_task *task, struct error *err)
{
    const char *query = task->config->debezium.heartbeat_query;

    if (!debezium_heartbeat_is_due(&task->emitter)) {
        return true;
    }
    task->has_moved = true;
    task->note_due_ms = 0;
    return (!query || (my_link_revive(&task->link, err) && my_link_run(&task->link, query, err))) &&
           debezium_emit_heartbeat(&task->emitter, err);
}

/* `is_idle` is cleared if there may be more to do at once. */
static bool follow_signals(struct my_task *task, bool *is_idle, struct error *err)
{
    struct weir_datum fields[MY_SOURCE_FIELD_COUNT];

    if (!task->is_positioned || task->reader.transaction.is_open) {
        return true;
    }
    if (!debezium_signals_work(task->signals, err)) {
        return false;
    }
    if (!debezium_signals_have_window(task->signals)) {
        my_link_close(&task->chunk_link);
        return my_snapshot_start_signalled(task, err);
    }
    if (my_position_rank(&task->reader.point.position) < task->window_rank) {
        return true;
    }
    *is_idle = false;
    return debezium_signals_close_window(task->signals, my_task_present_origin(task, fields), err);
}

static bool work(struct my_task *task, bool *is_idle, struct error *err)
{
    *is_idle = false;
    if (task->snapshot) {
        /* A row that was sent must have its later changes follow, even after a crash. */
        *is_idle = task->awaits_commit;
        return *is_idle || my_snapshot_step(task, err);
    }
    if (task->stage == MY_STAGE_SNAPSHOT) {
        *is_idle = clock_steady_ms() < task->snapshot_at_ms;
        return *is_idle || (connect_link(task, err) && my_snapshot_start(task, err));
    }
    if (my_task_mode_is(task, "initial_only")) {
        my_link_close(&task->link);
        *is_idle = true;
        return true;
    }
    if (!task->reader.dump && !(connect_link(task, err) && my_stream_start(task, err))) {
        return false;
    }
    return my_stream_step(task, is_idle, err) && follow_signals(task, is_idle, err) &&
           (!task->is_positioned || beat(task, err));
}

static void note_offsets(struct my_task *task, bool is_forced)
{
    int64_t now_ms = clock_steady_ms();

    debezium_signals_note_offset(task->signals);
    if (task->has_moved && (is_forced || task->snapshot || now_ms >= task->note_due_ms)) {
        my_offset_note(task);
        task->has_moved = false;
        task->note_due_ms = now_ms + QUIET_NOTE_INTERVAL_MS;
    }
}

/* Returns whether the task can go on at once. */
static bool recover(struct my_task *task, struct error *err)
{
    int64_t most_retries = task->config->debezium.max_retries;

    disconnect(task);
    if (err->code == ERROR_NOT_FOUND && my_task_mode_is(task, "when_needed")) {
        my_task_log(task, WEIR_LOG_WARNING, "taking a new snapshot: %s. %s", err->message,
                    err->cause);
        task->stage = MY_STAGE_SNAPSHOT;
        return true;
    }
    if (err->code == ERROR_NOT_FOUND && !err->hint[0]) {
        error_hint(err, "Going on would leave a gap in the topics. To take a new snapshot, set "
                        "snapshot.mode to when_needed, or reset the connector's offsets.");
    }
    if (most_retries >= 0 && task->failures++ >= most_retries) {
        err->code = ERROR_CONFIG;
    }
    return false;
}

static bool task_poll(void *context, struct weir_error *err)
{
    struct my_task *task = context;
    struct error cause;
    bool is_idle;
    bool is_well = work(task, &is_idle, &cause);

    note_offsets(task, !is_well);
    if (is_well && is_idle) {
        task->host->wait(task->host, task->reader.dump ? my_reader_descriptor(&task->reader) : -1,
                         WEIR_READABLE, IDLE_WAIT_MS);
    }
    if (is_well || task->emitter.is_ending || recover(task, &cause) || my_task_is_ending(task)) {
        return true;
    }
    plugin_error_export(&cause, err);
    return false;
}

static void note_commit(void *context)
{
    ((struct my_task *)context)->awaits_commit = false;
}

static bool is_exact(const void *config)
{
    (void)config;
    return true;
}

const struct weir_source_task my_mysql_task = {
    .class_name = "io.debezium.connector.mysql.MySqlConnectorTask",
    .is_exact = is_exact,
    .check_offset = my_offset_check,
    .start = start_for_mysql,
    .poll = task_poll,
    .committed = note_commit,
    .stop = task_stop,
};

const struct weir_source_task my_mariadb_task = {
    .class_name = "io.debezium.connector.mariadb.MariaDbConnectorTask",
    .is_exact = is_exact,
    .check_offset = my_offset_check,
    .start = start_for_mariadb,
    .poll = task_poll,
    .committed = note_commit,
    .stop = task_stop,
};
