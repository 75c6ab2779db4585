/*
 * With transactions, records and offsets are committed together. Without, offsets are
 * written once the log has every record before them, so a crash repeats and never loses.
 */
#include "connect/runtime/source_task.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/logger.h"
#include "base/plugin_error.h"
#include "connect/runtime/offset_datum.h"
#include "connect/runtime/pipeline.h"
#include "connect/runtime/source_offsets.h"
#include "connect/runtime/topic_use.h"
#include "format/record/workspace.h"

#define PRODUCER_CLASS "org.apache.kafka.clients.producer.KafkaProducer"

enum {
    /* The embedded log holds a transaction in memory, so an interval ends early at this size. */
    FULL_INTERVAL_BYTES = 4 * 1024 * 1024,
    FULL_POLL_BYTES = 2 * 1024 * 1024,
    RECORD_OVERHEAD_BYTES = 16,
    TELLING_INTERVAL_MS = 1000, /* Telling a plugin of a commit costs a sync. */
};

struct mark {
    const struct weir_datum *partition;
    const struct weir_datum *offset;
};

struct source_runner {
    struct task *task;
    const struct weir_source_task *class;
    void *plugin;
    struct pipeline *pipeline;
    struct faults *faults;
    struct topic_use topics;
    struct producer *producer;
    struct offsets_owner owner;
    bool is_transactional;
    bool is_producer_lost;
    bool has_waited;  /* For the broker, since the last commit. */
    bool starts_over; /* From the stored offsets, with a new producer. */

    json_t *stored;       /* As source_offsets_read gives them, with this task's own commits. */
    bool is_stored_stale; /* A start failed, perhaps because another worker had the source. */
    json_t *pending;      /* Offsets of records that were sent and are not committed. */
    bool has_uncommitted;
    size_t uncommitted_bytes;
    int64_t last_commit_ms;
    bool has_untold_commit;
    int64_t last_told_ms;

    /* Of the poll under way */
    struct mark *marks;
    size_t mark_count;
    size_t sent_bytes;
    bool has_emitted;
    bool is_cut_short;
    bool ends_transaction;
};

static struct source_runner *runner_of(struct weir_task_host *host)
{
    return ((struct task *)host)->runner;
}

static struct arena *batch_arena(const struct source_runner *runner)
{
    return workspace_arena(runner->task->host.workspace);
}

/* The broker undoes a transaction that an outage has kept open too long, which is no failure. */
static bool retries_producer(struct source_runner *runner, bool succeeded, const struct error *err)
{
    bool is_lost = !succeeded && err->code != ERROR_UNAVAILABLE;

    runner->is_producer_lost |= is_lost;
    if (is_lost && runner->is_transactional && runner->has_waited) {
        logger_write(LOGGER_WARNING, "task %s starts again from its last commit: %s",
                     runner->task->label, err->message);
        runner->starts_over = true;
        return false;
    }
    runner->has_waited |= !succeeded;
    return task_retries_log(runner->task, succeeded, err);
}

/* The host */

static bool refresh_offsets(struct source_runner *runner, struct error *err)
{
    json_t *stored =
        source_offsets_read(worker_offsets(runner->task->spec.worker), &runner->owner, err);

    if (stored) {
        json_decref(runner->stored);
        runner->stored = stored;
        runner->is_stored_stale = false;
    }
    return stored != NULL;
}

static bool host_read_offset(struct weir_task_host *host, const struct weir_datum *partition,
                             struct weir_stored_offset *out, struct weir_error *err)
{
    struct source_runner *runner = runner_of(host);
    struct error cause;
    bool is_fresh = !runner->is_stored_stale || refresh_offsets(runner, &cause);
    json_t *wanted = is_fresh ? offset_datum_to_json(partition, &cause) : NULL;
    char *name = wanted ? source_offsets_name(wanted) : NULL;
    json_t *entry = name ? json_object_get(runner->stored, name) : NULL;

    *out = (struct weir_stored_offset){.is_from_java =
                                           json_is_true(json_object_get(entry, "is_from_java"))};
    bool succeeded =
        wanted && (!entry || offset_datum_from_json(json_object_get(entry, "offset"),
                                                    batch_arena(runner), &out->offset, &cause));

    if (!succeeded) {
        plugin_error_export(&cause, err);
    }
    json_decref(wanted);
    free(name);
    return succeeded;
}

static bool tolerates_rejection(struct source_runner *runner, const char *topic,
                                const struct weir_record *record, const struct error *why)
{
    struct fault fault = {.stage = "KAFKA_PRODUCE", .class_name = PRODUCER_CLASS};

    plugin_error_export(why, &fault.error);
    return faults_in_source(runner->faults, &fault, topic, record);
}

static bool on_rejected(void *runner, const struct topic_record *record, const struct error *why)
{
    return tolerates_rejection(runner, record->topic, NULL, why);
}

static size_t rough_size(const struct record *record)
{
    size_t size = RECORD_OVERHEAD_BYTES + record->key.length + record->value.length;

    for (size_t i = 0; i < record->header_count; i++) {
        size += record->headers[i].name.length + record->headers[i].value.length;
    }
    return size;
}

static bool send_record(struct source_runner *runner, const struct weir_record *original,
                        const struct topic_record *record)
{
    struct error err;
    bool sent;

    if (!topic_use_note(&runner->topics, record->topic)) {
        return false;
    }
    do {
        sent = producer_send(runner->producer, record, &err);
        if (!sent && err.code == ERROR_DATA && !task_has_failed(runner->task)) {
            return tolerates_rejection(runner, record->topic, original, &err);
        }
    } while (retries_producer(runner, sent, &err) && !runner->task->is_stopping);
    size_t size = rough_size(&record->record);

    runner->uncommitted_bytes += size;
    runner->sent_bytes += size;
    series_add(runner->task->records, sent);
    return sent;
}

static bool deliver(struct source_runner *runner, const struct weir_record *record)
{
    struct topic_record converted;

    if (!record->topic) {
        return task_fail_with_trace(runner->task, "The connector emitted a record with no topic.");
    }
    enum weir_verdict verdict = pipeline_encode(runner->pipeline, record, &converted);

    if (verdict != WEIR_FAIL) {
        return verdict == WEIR_DROP || send_record(runner, record, &converted);
    }
    const struct fault *fault = pipeline_fault(runner->pipeline);

    return fault && faults_in_source(runner->faults, fault, record->topic, record);
}

static void host_note_offset(struct weir_task_host *host, const struct weir_datum *partition,
                             const struct weir_datum *offset)
{
    struct source_runner *runner = runner_of(host);

    if (runner->mark_count == 0 || runner->marks[runner->mark_count - 1].partition != partition) {
        runner->marks = arena_extend(batch_arena(runner), runner->marks, runner->mark_count++,
                                     sizeof *runner->marks);
    }
    runner->marks[runner->mark_count - 1] = (struct mark){partition, offset};
}

static bool host_emit(struct weir_task_host *host, const struct weir_record *record,
                      const struct weir_datum *partition, const struct weir_datum *offset)
{
    struct source_runner *runner = runner_of(host);

    if (runner->is_cut_short || runner->task->is_abandoned || !deliver(runner, record)) {
        runner->is_cut_short = true;
        return false;
    }
    runner->has_emitted = true;
    if (partition && offset) {
        host_note_offset(host, partition, offset);
    }
    return true;
}

static bool host_is_full(struct weir_task_host *host)
{
    return runner_of(host)->sent_bytes >= FULL_POLL_BYTES;
}

static void host_end_transaction(struct weir_task_host *host)
{
    runner_of(host)->ends_transaction = true;
}

/* Commits */

static bool add_pending(struct source_runner *runner, const struct mark *mark)
{
    struct error err;
    json_t *partition = offset_datum_to_json(mark->partition, &err);
    json_t *offset = partition ? offset_datum_to_json(mark->offset, &err) : NULL;

    if (!offset) {
        json_decref(partition);
        runner->is_producer_lost = true; /* What was sent has no offset to go with it. */
        return task_fail(runner->task, &err);
    }
    char *name = source_offsets_name(partition);

    json_object_set_new(runner->pending, name,
                        json_pack("{so so}", "partition", partition, "offset", offset));
    free(name);
    return true;
}

enum commit_step {
    SEND_OFFSETS,
    COMMIT_RECORDS,
    WRITE_OFFSETS
};

static bool take_step(struct source_runner *runner, enum commit_step step)
{
    struct source_offsets *offsets = worker_offsets(runner->task->spec.worker);
    struct error err;
    bool succeeded;

    do {
        if (runner->task->is_abandoned) {
            return false;
        }
        if (step == SEND_OFFSETS) {
            succeeded = source_offsets_send(offsets, &runner->owner, runner->pending,
                                            runner->producer, &err);
        } else if (step == COMMIT_RECORDS) {
            succeeded = producer_commit(runner->producer, &err);
        } else {
            succeeded = source_offsets_write(offsets, &runner->owner, runner->pending, &err);
        }
    } while (retries_producer(runner, succeeded, &err));
    return succeeded;
}

static void tell_plugin(struct source_runner *runner)
{
    struct error err;

    if (!runner->has_untold_commit || runner->has_uncommitted) {
        return;
    }
    runner->has_untold_commit = false;
    runner->last_told_ms = clock_steady_ms();
    if (!log_sync(worker_log(runner->task->spec.worker), &err)) {
        task_fail(runner->task, &err);
        return;
    }
    task_note_call(runner->task, "committed");
    runner->class->committed(runner->plugin);
    task_note_call(runner->task, NULL);
}

static void commit(struct source_runner *runner)
{
    if (!runner->has_uncommitted || runner->is_producer_lost) {
        return;
    }
    bool committed = runner->is_transactional
                         ? take_step(runner, SEND_OFFSETS) && take_step(runner, COMMIT_RECORDS)
                         : take_step(runner, COMMIT_RECORDS) && take_step(runner, WRITE_OFFSETS);

    if (!committed) {
        runner->is_producer_lost = true;
        return;
    }
    json_object_update(runner->stored, runner->pending);
    json_object_clear(runner->pending);
    runner->has_uncommitted = false;
    runner->has_waited = false;
    runner->uncommitted_bytes = 0;
    runner->last_commit_ms = clock_steady_ms();
    runner->has_untold_commit = runner->class->committed != NULL;
}

static bool leaves_boundary_to_plugin(const struct source_runner *runner)
{
    return runner->is_transactional && runner->task->config->boundary == BOUNDARY_CONNECTOR;
}

static bool is_commit_due(const struct source_runner *runner)
{
    const struct connector_config *config = runner->task->config;
    int64_t elapsed_ms = clock_steady_ms() - runner->last_commit_ms;

    if (!runner->is_transactional) {
        return task_is_flush_due(runner->task, elapsed_ms, !runner->has_emitted);
    }
    if (config->boundary == BOUNDARY_CONNECTOR) {
        return runner->ends_transaction && !runner->is_cut_short;
    }
    bool is_full = runner->uncommitted_bytes >= FULL_INTERVAL_BYTES &&
                   log_has_free_transactions(worker_log(runner->task->spec.worker));

    return config->boundary == BOUNDARY_POLL || is_full ||
           elapsed_ms >= config->boundary_interval_ms;
}

/* Polling */

static void push(struct source_runner *runner)
{
    struct error err;

    while (!runner->is_producer_lost &&
           retries_producer(runner, producer_push(runner->producer, &err), &err) &&
           !task_is_wanted(runner->task)) {
    }
}

static void end_batch(struct source_runner *runner)
{
    for (size_t i = 0; i < runner->mark_count && add_pending(runner, &runner->marks[i]); i++) {
    }
    runner->has_uncommitted |= runner->has_emitted || runner->mark_count > 0;
    if (is_commit_due(runner)) {
        commit(runner);
    } else if (runner->has_uncommitted) {
        push(runner);
    }
    if (runner->has_untold_commit &&
        clock_steady_ms() - runner->last_told_ms >= TELLING_INTERVAL_MS) {
        tell_plugin(runner);
    }
    runner->marks = NULL;
    runner->mark_count = 0;
    runner->sent_bytes = 0;
    runner->has_emitted = false;
    runner->ends_transaction = false;
    workspace_end_batch(runner->task->host.workspace);
}

static void poll_once(struct source_runner *runner)
{
    struct weir_error err;
    unsigned attempt = 0;
    bool polled;

    do {
        err = (struct weir_error){0};
        task_note_call(runner->task, "poll");
        polled = runner->class->poll(runner->plugin, &err);
        task_note_call(runner->task, NULL);
        runner->ends_transaction &= polled;
        end_batch(runner);
    } while (task_retries_plugin(runner->task, polled, &err, &attempt));
}

/* Without room it waits a moment, and its status says why. */
static bool has_room(struct task *task)
{
    struct log *log = worker_log(task->spec.worker);
    struct error err;
    bool is_roomy = log_outlives_store(log) || store_check_room(log_store(log), &err);

    task_retries_log(task, is_roomy, &err);
    return is_roomy;
}

static void poll_until_stopped(struct source_runner *runner)
{
    struct task *task = runner->task;

    task_set_state(task, TASK_RUNNING);
    runner->last_commit_ms = clock_steady_ms();
    while (task_await_turn(task) && !runner->is_cut_short && !runner->is_producer_lost) {
        if (has_room(task)) {
            poll_once(runner);
        }
        if (task->is_paused && !leaves_boundary_to_plugin(runner)) {
            commit(runner);
        }
    }
    if (!leaves_boundary_to_plugin(runner)) {
        commit(runner);
    }
    tell_plugin(runner);
}

/* Starting */

static bool open_producer(struct source_runner *runner)
{
    struct task *task = runner->task;
    const struct worker_config *settings = worker_config_of(task->spec.worker);
    struct arena *arena = batch_arena(runner);
    struct producer_spec spec = {
        .client_id = arena_printf(arena, "connector-producer-%s", task->label),
        .overrides = task->config->producer_overrides,
        .on_rejected = on_rejected,
        .context = runner,
    };
    struct error err;
    bool is_ready;

    if (settings->is_exactly_once && json_object_get(spec.overrides, "bootstrap.servers")) {
        return task_fail_with_trace(task, "With exactly.once.source.support, records must go to "
                                          "the cluster that holds the offsets. Remove "
                                          "producer.override.bootstrap.servers.");
    }
    if (runner->is_transactional) {
        spec.transactional_id = arena_printf(arena, "%s-%s", settings->group_id, task->label);
    }
    runner->producer = producer_open(worker_log(task->spec.worker), &spec, &err);
    if (!runner->producer) {
        return task_fail(task, &err);
    }
    do {
        is_ready = producer_prepare(runner->producer, &err);
    } while (task_retries_log(task, is_ready, &err) && task_await_turn(task));
    return is_ready;
}

/* It comes after the producer, which has settled what an earlier task left open. */
static bool read_offsets(struct source_runner *runner)
{
    struct task *task = runner->task;
    struct error err;

    do {
        runner->stored =
            source_offsets_read(worker_offsets(task->spec.worker), &runner->owner, &err);
    } while (task_retries_log(task, runner->stored, &err) && task_await_turn(task));
    return runner->stored != NULL;
}

static void *start_plugin(const void *config, struct weir_task_host *host, struct weir_error *err)
{
    struct source_runner *runner = runner_of(host);
    void *plugin = runner->class->start(config, host, err);

    runner->is_stored_stale |= !plugin;
    return plugin;
}

/* Returns whether to run again. */
static bool run_once(struct task *task, struct pipeline *pipeline, struct faults *faults)
{
    struct worker *worker = task->spec.worker;
    struct source_runner runner = {
        .task = task,
        .class = task->config->connector.plugin->source->task,
        .pipeline = pipeline,
        .faults = faults,
        .topics.task = task,
        .owner = {task->spec.connector_name, task->config->offsets_topic},
        .is_transactional = worker_config_of(worker)->is_exactly_once ||
                            log_has_free_transactions(worker_log(worker)),
        .pending = json_object(),
    };

    task->runner = &runner;
    if (open_producer(&runner) && read_offsets(&runner)) {
        runner.plugin = task_start_plugin(task, start_plugin);
    }
    if (runner.plugin) {
        poll_until_stopped(&runner);
        runner.class->stop(runner.plugin);
    }
    if (runner.producer) {
        producer_close(runner.producer);
    }
    topic_use_free(&runner.topics);
    json_decref(runner.stored);
    json_decref(runner.pending);
    task->runner = NULL;
    return runner.starts_over;
}

void source_task_run(struct task *task)
{
    task->host.read_offset = host_read_offset;
    task->host.snapshot_rows_per_second = task->config->snapshot_rows_per_second;
    task->host.emit = host_emit;
    task->host.is_full = host_is_full;
    task->host.note_offset = host_note_offset;
    task->host.end_transaction = host_end_transaction;
    struct pipeline *pipeline = pipeline_open(task);
    struct faults *faults = pipeline ? faults_open(task) : NULL;

    while (faults && task_await_turn(task) && run_once(task, pipeline, faults)) {
    }
    if (faults) {
        faults_close(faults);
    }
    if (pipeline) {
        pipeline_close(pipeline);
    }
}
