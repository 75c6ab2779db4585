/*
 * Three positions follow one another: the run's, the one *noted* as an offset, and the one that
 * is *durable* with its records. Only the last is confirmed to the server.
 */
#include <stdlib.h>

#include "base/clock.h"
#include "base/plugin_error.h"
#include "format/record/workspace.h"
#include "postgres/slot.h"
#include "postgres/topics/chunks.h"
#include "postgres/topics/continuity.h"
#include "postgres/topics/publishing.h"
#include "postgres/topics/snapshot.h"
#include "postgres/topics/stream.h"
#include "postgres/topics/topics.h"

enum {
    SURVEY_INTERVAL_MS = 500,
    STATUS_INTERVAL_MS = 1000,
    IDLE_WAIT_MS = 100,
    COMMIT_WAIT_MS = 10,
};

struct topics_task {
    struct pg_run run;
    struct pg_topic_stream stream;
    struct pg_snapshot *snapshot;
    struct pg_link heartbeat_link;
    struct weir_datum state_partition;
    struct buffer surveyed; /* The server's snapshot at the last census. */
    bool is_connected;
    int64_t failures; /* In a row. */

    struct pg_position noted;
    struct pg_position durable;
    bool must_note;
    int64_t connect_due_ms;
    int64_t survey_due_ms;
    int64_t status_due_ms;
    int64_t note_due_ms;
};

/* Connections */

static void disconnect(struct topics_task *task)
{
    struct pg_run *run = &task->run;

    pg_snapshot_close(task->snapshot);
    task->snapshot = NULL;
    if (run->signals) {
        debezium_signals_drop_window(run->signals);
    }
    pg_topic_stream_close(&task->stream);
    pg_link_close(&run->control);
    pg_link_close(&run->reader);
    pg_link_close(&task->heartbeat_link);
    memset(run->recent_xids, 0, sizeof run->recent_xids);
    task->is_connected = false;
}

static bool begin_snapshot(struct topics_task *task, struct error *err)
{
    struct pg_run *run = &task->run;

    if (!pg_snapshot_begin(run, &task->snapshot, err)) {
        return false;
    }
    if (task->snapshot && (run->position.commit == 0 || !pg_streams(run->config))) {
        run->position.commit = pg_snapshot_position(task->snapshot);
        run->position.time_us = clock_wall_ms() * 1000;
        run->passed = run->position.commit;
    }
    return true;
}

static bool connect_task(struct topics_task *task, struct error *err)
{
    struct pg_run *run = &task->run;

    bool is_established = pg_continuity_establish(run, err);

    /* After a gap the old positions mean nothing, and may lie beyond the end of this server's log.
     */
    if (run->position.commit < task->noted.commit) {
        task->noted = (struct pg_position){0};
        task->durable = task->noted;
    }
    if (!is_established) {
        return false;
    }
    run->passed = run->position.commit;
    task->must_note = true;
    task->is_connected = !run->position.awaits_snapshot || begin_snapshot(task, err);
    return task->is_connected;
}

/* Chores, between transactions */

static bool beat(struct topics_task *task, struct error *err)
{
    struct pg_run *run = &task->run;
    const char *query = run->config->debezium.heartbeat_query;

    if (query && query[0] &&
        (!pg_run_open_user_link(run, &task->heartbeat_link, err) ||
         !pg_link_run(&task->heartbeat_link, query, NULL, err))) {
        error_context(err, "running \"heartbeat.action.query\"");
        if (err->code == ERROR_UNAVAILABLE) {
            return false;
        }
        pg_run_warn(run, err);
        pg_link_close(&task->heartbeat_link);
    }
    task->must_note = true;
    return debezium_emit_heartbeat(&run->emitter, err);
}

/* Any commit changes the server's snapshot, so an idle database is spared the census. */
static bool survey(struct topics_task *task, struct error *err)
{
    struct pg_run *run = &task->run;
    int64_t began_ms = clock_steady_ms();

    if (!pg_survey_take(&run->control, &run->survey, err)) {
        return false;
    }
    if (run->survey.publication != json_integer_value(json_object_get(run->state, "publication"))) {
        error_set(err, ERROR_UNAVAILABLE, "publication \"%s\" was dropped",
                  run->settings.publication);
        return false;
    }
    if (!slice_equal(buffer_slice(&task->surveyed), buffer_slice(&run->survey.snapshot))) {
        if (!pg_publishing_follow(run, err)) {
            return false;
        }
        buffer_set(&task->surveyed, buffer_slice(&run->survey.snapshot));
    }
    /* With a great many tables, it takes no more than a twentieth of the time. */
    task->survey_due_ms = began_ms + SURVEY_INTERVAL_MS + 20 * (clock_steady_ms() - began_ms);
    return task->snapshot || debezium_signals_have_window(run->signals) ||
           begin_snapshot(task, err);
}

static bool close_window(struct pg_run *run, struct error *err)
{
    struct weir_datum fields[PG_SOURCE_FIELD_COUNT] = {0};
    struct buffer sequence = {0};
    struct debezium_origin origin = {
        .time_us = clock_wall_ms() * 1000,
        .database = run->database,
        .sequence = pg_source_sequence(run->position.commit, run->position.commit, &sequence),
        .fields = fields,
    };
    bool closed = debezium_signals_close_window(run->signals, origin, err);

    buffer_free(&sequence);
    return closed;
}

static bool do_chores(struct topics_task *task, struct error *err)
{
    struct pg_run *run = &task->run;

    if (debezium_signals_have_window(run->signals) && run->passed >= run->window_end &&
        !close_window(run, err)) {
        return false;
    }
    return (!debezium_heartbeat_is_due(&run->emitter) || beat(task, err)) &&
           (clock_steady_ms() < task->survey_due_ms || survey(task, err)) &&
           (task->snapshot || debezium_signals_work(run->signals, err));
}

/* Streaming */

static uint64_t confirmable(const struct topics_task *task)
{
    const struct pg_config *config = task->run.config;

    return config->flushes && strcmp(config->flush_mode, "manual") != 0 ? task->durable.commit : 0;
}

/* Asked for a reply, the server says how far it has read. */
static bool send_status(struct topics_task *task, bool awaits_position, struct error *err)
{
    struct pg_run *run = &task->run;
    bool is_reply = task->stream.reply_is_due;

    if (!is_reply && !awaits_position && clock_steady_ms() < task->status_due_ms) {
        return true;
    }
    /* A server that is shutting down waits until all that it sent is confirmed. */
    task->must_note |= is_reply && run->position.commit > task->noted.commit;
    task->stream.reply_is_due = false;
    task->status_due_ms = clock_steady_ms() + STATUS_INTERVAL_MS;
    if (is_reply && !task->must_note && task->durable.commit < task->noted.commit) {
        run->host->wait(run->host, -1, WEIR_READABLE, COMMIT_WAIT_MS);
    }
    return pg_keeper_send(&run->keeper, run->passed, confirmable(task), !is_reply, err);
}

static bool stream_batch(struct topics_task *task, struct error *err)
{
    struct pg_run *run = &task->run;

    if ((!task->stream.events && !pg_topic_stream_start(&task->stream, err)) ||
        (!run->in_transaction && !do_chores(task, err))) {
        return false;
    }
    bool has_window = debezium_signals_have_window(run->signals);
    uint64_t goal = task->snapshot ? pg_snapshot_position(task->snapshot) : UINT64_MAX;
    bool has_reached = run->passed >= (has_window ? run->window_end : goal);
    struct pg_batch_limits limits = {
        .position = goal,
        .visibility = task->snapshot ? pg_snapshot_visibility(task->snapshot) : NULL,
        .ends_at_commit =
            run->in_transaction && (has_window || clock_steady_ms() >= task->survey_due_ms),
        .wait_ms = has_reached && !run->in_transaction ? 0 : IDLE_WAIT_MS,
    };

    return send_status(task,
                       (has_window || task->snapshot) && !has_reached && !task->stream.has_taken,
                       err) &&
           pg_topic_stream_read(&task->stream, limits, err);
}

/*
 * A first snapshot sends no row until its offset is durable. Otherwise a crash could leave rows in
 * the topics, and no position from which their later deletes would be streamed.
 */
static bool copy_batch(struct topics_task *task, struct error *err)
{
    struct pg_run *run = &task->run;
    bool is_done = false;

    if (task->durable.commit == 0) {
        run->host->wait(run->host, -1, WEIR_READABLE, COMMIT_WAIT_MS);
        return true;
    }
    if (!pg_snapshot_step(task->snapshot, &is_done, err)) {
        return false;
    }
    if (is_done) {
        pg_snapshot_close(task->snapshot);
        task->snapshot = NULL;
        task->must_note = true;
        task->stream.heard_ms = clock_steady_ms();
    }
    return true;
}

static bool has_unread_tables(const struct pg_run *run)
{
    for (size_t i = 0; i < run->census.count; i++) {
        if (pg_publishing_awaits_rows(run, &run->census.entries[i])) {
            return true;
        }
    }
    return false;
}

static bool has_reached_snapshot(const struct topics_task *task)
{
    return task->snapshot && !task->run.in_transaction &&
           (task->stream.held || task->run.passed >= pg_snapshot_position(task->snapshot));
}

static bool take_step(struct topics_task *task, struct error *err)
{
    struct pg_run *run = &task->run;

    if (!pg_streams(run->config) && !task->snapshot) {
        run->position.awaits_snapshot |= has_unread_tables(run);
        disconnect(task);
    }
    if (clock_steady_ms() < task->connect_due_ms ||
        (!pg_streams(run->config) && !run->position.awaits_snapshot)) {
        run->host->wait(run->host, -1, WEIR_READABLE, IDLE_WAIT_MS);
        return true;
    }
    if (!task->is_connected) {
        return connect_task(task, err);
    }
    return has_reached_snapshot(task) ? copy_batch(task, err) : stream_batch(task, err);
}

/* Offsets */

static void note_offsets(struct topics_task *task)
{
    struct pg_run *run = &task->run;
    bool has_moved = run->position.commit > task->noted.commit;

    if (run->position.commit == 0) {
        return;
    }
    debezium_signals_note_offset(run->signals);
    if (run->has_new_state) {
        debezium_note_state(&run->emitter, &task->state_partition, run->state);
        run->has_new_state = false;
    }
    if (task->must_note || task->stream.has_taken ||
        (has_moved && clock_steady_ms() >= task->note_due_ms)) {
        run->host->note_offset(
            run->host, &run->emitter.partition,
            pg_position_offset(&run->position, workspace_arena(run->host->workspace)));
        task->noted = run->position;
        task->must_note = false;
        task->stream.has_taken = false;
        task->note_due_ms = clock_steady_ms() + run->config->status_interval_ms;
    }
}

static bool read_offsets(struct topics_task *task, struct error *err)
{
    struct pg_run *run = &task->run;
    struct weir_stored_offset stored;
    struct weir_error cause = {0};

    task->state_partition =
        debezium_private_partition(&run->config->debezium, "tables", &run->arena);
    if (!plugin_error_unless(
            run->host->read_offset(run->host, &run->emitter.partition, &stored, &cause), &cause,
            ERROR_DATA, err) ||
        !pg_position_read(&stored.offset, &run->position, err) ||
        !debezium_read_state(&run->emitter, &task->state_partition, &run->state, err)) {
        return false;
    }
    /* It says nothing of what Debezium has done since, or of a start from nothing. */
    if (!run->state || stored.is_from_java || run->position.commit == 0) {
        json_decref(run->state);
        run->state = json_object();
    }
    task->noted = run->position;
    task->durable = run->position;

    bool is_always = strcmp(run->config->debezium.snapshot_mode, "always") == 0;

    run->position.awaits_snapshot =
        pg_takes_snapshots(run->config) &&
        (run->position.awaits_snapshot || run->position.commit == 0 || is_always);
    if (run->position.awaits_snapshot) {
        pg_publishing_forget_tables(run);
        task->connect_due_ms = clock_steady_ms() + run->config->debezium.snapshot_delay_ms;
    }
    run->signals = debezium_signals_open(&run->emitter, pg_chunk_reader(run), err);
    return run->signals != NULL;
}

/* The task */

static void free_task(struct topics_task *task)
{
    struct pg_run *run = &task->run;

    disconnect(task);
    pg_keeper_stop(&run->keeper);
    debezium_signals_close(run->signals);
    debezium_emitter_free(&run->emitter);
    name_filter_free(&run->message_prefixes);
    json_decref(run->state);
    buffer_free(&run->survey.snapshot);
    buffer_free(&task->surveyed);
    arena_free(&run->census.arena);
    arena_free(&run->arena);
    pg_settings_free(&run->settings);
    free(task);
}

static bool check_path(void *host, const char *path, struct weir_error *err)
{
    return ((struct weir_task_host *)host)->check_path(host, path, err);
}

/* The offsets are read once the slot is free, since its last reader stores them as it stops. */
static bool prepare(struct topics_task *task, struct error *err)
{
    struct pg_run *run = &task->run;
    const struct pg_config *config = run->config;
    struct pg_slot unused;

    return pg_settings_init(&run->settings, config, NULL, err) &&
           pg_settings_check_files(&run->settings, check_path, run->host, err) &&
           name_filter_compile(&run->message_prefixes, "message.prefix", config->message_include,
                               config->message_exclude, err) &&
           debezium_emitter_init(&run->emitter, &run->settings.selection, &pg_flavor, run->host,
                                 err) &&
           pg_link_open(&run->control, PG_LINK_CATALOG, err) &&
           (!pg_streams(config) || pg_slot_inspect(&run->control, 0, &unused, err)) &&
           read_offsets(task, err) &&
           (clock_steady_ms() < task->connect_due_ms || !pg_streams(config) ||
            connect_task(task, err));
}

static void *topics_start(const void *config, struct weir_task_host *host, struct weir_error *err)
{
    struct topics_task *task = memory_alloc(1, sizeof *task);
    struct pg_run *run = &task->run;
    struct error cause;

    run->config = config;
    run->host = host;
    run->control = pg_link_make(&run->settings, host->stop_descriptor);
    run->reader = run->control;
    run->replication = run->control;
    task->heartbeat_link = run->control;
    task->stream.run = run;
    pg_keeper_start(&run->keeper);
    if (!prepare(task, &cause)) {
        plugin_error_export(&cause, err);
        free_task(task);
        return NULL;
    }
    return task;
}

static bool topics_poll(void *opaque, struct weir_error *err)
{
    struct topics_task *task = opaque;
    struct pg_run *run = &task->run;
    int64_t most_retries = run->config->debezium.max_retries;
    struct error cause;

    if (pg_keeper_set_polling(&run->keeper, true)) {
        disconnect(task);
    }
    bool stepped = take_step(task, &cause);

    note_offsets(task);
    pg_keeper_set_polling(&run->keeper, false);
    task->failures = stepped ? 0 : task->failures + 1;
    if (stepped || run->emitter.is_ending) {
        return true;
    }
    disconnect(task);
    plugin_error_export(&cause, err);
    err->retriable &= most_retries < 0 || task->failures <= most_retries;
    return false;
}

static void topics_committed(void *opaque)
{
    struct topics_task *task = opaque;

    task->durable = task->noted;
    task->status_due_ms = 0;
}

static void drop_slot(struct pg_run *run)
{
    struct pg_link link = pg_link_make(&run->settings, PG_NO_INTERRUPT);
    struct error err;

    if (!pg_link_open(&link, PG_LINK_CATALOG, &err) || !pg_slot_drop(&link, &err)) {
        error_context(&err, "dropping replication slot \"%s\"", run->settings.slot);
        pg_run_warn(run, &err);
    }
    pg_link_close(&link);
}

static void topics_stop(void *opaque)
{
    struct topics_task *task = opaque;
    struct pg_run *run = &task->run;
    struct error ignored;

    if (task->stream.events &&
        !pg_keeper_send(&run->keeper, run->passed, confirmable(task), false, &ignored)) {
        pg_run_log(run, "the slot was not told of the last offset, and will be at the next start");
    }
    disconnect(task);
    if (run->config->drops_slot_on_stop) {
        drop_slot(run);
    }
    free_task(task);
}

static bool topics_check_offset(const void *config, const struct weir_datum *partition,
                                const struct weir_datum *offset, struct weir_error *err)
{
    const char *prefix = ((const struct pg_config *)config)->debezium.topic_prefix;
    struct pg_position position;
    struct error cause;

    if (datum_is_null(offset)) {
        return true;
    }
    struct weir_datum server = datum_string(slice_of(prefix));

    error_set(&cause, ERROR_DATA, "the partition must be {\"server\": \"%s\"}", prefix);
    if (partition->type == WEIR_DATUM_MAP && partition->map.count == 1 &&
        datum_equal(datum_lookup(partition, slice_of("server")), &server) &&
        pg_position_read(offset, &position, &cause)) {
        return true;
    }
    plugin_error_export(&cause, err);
    return false;
}

/* A snapshot that starts over repeats its rows, but the stream repeats nothing. */
static bool topics_are_exact(const void *config)
{
    (void)config;
    return true;
}

const struct weir_source_task pg_topics_task = {
    .class_name = "io.debezium.connector.postgresql.PostgresConnectorTask",
    .is_exact = topics_are_exact,
    .check_offset = topics_check_offset,
    .start = topics_start,
    .poll = topics_poll,
    .committed = topics_committed,
    .stop = topics_stop,
};
