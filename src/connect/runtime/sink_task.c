#include "connect/runtime/sink_task.h"

#include "base/clock.h"
#include "base/plugin_error.h"
#include "connect/runtime/pipeline.h"
#include "connect/runtime/sink_positions.h"
#include "connect/runtime/topic_use.h"
#include "connect/runtime/views/sink_inputs.h"
#include "format/record/datum.h"
#include "format/record/datum_json.h"
#include "format/record/workspace.h"

enum {
    IDLE_POLL_MS = 1000,
    /* Shorter while there is something to commit, so that it is not left waiting. */
    BUSY_POLL_MS = 100,
};

struct sink_runner {
    struct task *task;
    const struct weir_sink *class;
    void *plugin;
    struct pipeline *pipeline;
    struct faults *faults;
    struct topic_use topics;
    struct sink_inputs *inputs;
    struct consumer *consumer; /* NULL if it reads only views. */
    bool is_view_the_trouble;
    struct series *lag;
    int64_t topics_due_ms; /* The times of what it is delivering of each, or 0. */
    int64_t views_due_ms;
    struct sink_positions positions;
    int64_t last_commit_ms;
    bool has_lost_partitions;
    bool is_sink_lost; /* It failed, or was cut short, so what it holds cannot be flushed. */

    /* What the sink has yet to get of the batch under way */
    struct weir_record *records;
    const struct topic_record **originals;
    size_t count;
    size_t delivered_count; /* Of those, by the put under way. */
    bool is_put_cut_short;
    bool is_of_view;
};

static struct sink_runner *runner_of(struct weir_task_host *host)
{
    return ((struct task *)host)->runner;
}

static struct arena *batch_arena(const struct sink_runner *runner)
{
    return workspace_arena(runner->task->host.workspace);
}

const char *sink_task_group(const struct connector_config *config, struct arena *arena)
{
    const char *own = json_string_value(json_object_get(config->consumer_overrides, "group.id"));

    return own ? arena_string(arena, own) : arena_printf(arena, "connect-%s", config->name);
}

static void show_lag(const struct sink_runner *runner)
{
    int64_t topics_ms = runner->topics_due_ms;
    int64_t views_ms = runner->views_due_ms;

    series_set(runner->lag,
               !views_ms || (topics_ms && topics_ms < views_ms) ? topics_ms : views_ms);
}

/* Commits */

static bool store_positions(struct sink_runner *runner, const char *receipt)
{
    size_t count;
    struct group_offset *offsets =
        sink_positions_list(&runner->positions, receipt, batch_arena(runner), &count);
    struct error err;
    bool stored;

    do {
        if (runner->task->is_abandoned || !faults_flush(runner->faults)) {
            return false;
        }
        stored = consumer_commit(runner->consumer, offsets, count, &err);
        runner->has_lost_partitions |= !stored && err.code == ERROR_CONFLICT;
    } while (!runner->has_lost_partitions && task_retries_log(runner->task, stored, &err));
    if (stored) {
        sink_positions_mark_committed(&runner->positions);
        runner->last_commit_ms = clock_steady_ms();
    }
    return stored;
}

static bool flush_sink(struct sink_runner *runner)
{
    struct weir_error err;
    unsigned attempt = 0;
    bool flushed;

    do {
        err = (struct weir_error){0};
        task_note_call(runner->task, "flush");
        flushed = !runner->class->flush || runner->class->flush(runner->plugin, &err);
    } while (task_retries_plugin(runner->task, flushed, &err, &attempt));
    runner->is_sink_lost = !flushed;
    return flushed;
}

static void commit(struct sink_runner *runner)
{
    if (runner->positions.has_uncommitted && !runner->is_sink_lost &&
        !runner->has_lost_partitions && flush_sink(runner)) {
        store_positions(runner, NULL);
    }
}

/* The group */

static void on_revoked(void *context)
{
    struct sink_runner *runner = context;

    runner->has_lost_partitions = false; /* A commit that a rebalance turned down may work now. */
    commit(runner);
    sink_positions_clear(&runner->positions);
}

static bool ask_if_written(struct sink_runner *runner, const char *receipt)
{
    struct weir_error err;
    unsigned attempt = 0;
    bool is_written = false;
    bool answered;

    do {
        err = (struct weir_error){0};
        task_note_call(runner->task, "was_written");
        answered = runner->class->was_written(runner->plugin, receipt, &is_written, &err);
    } while (task_retries_plugin(runner->task, answered, &err, &attempt));
    runner->is_sink_lost |= !answered;
    return answered && is_written;
}

static void on_assigned(void *context, struct group_offset *offsets, size_t count)
{
    struct sink_runner *runner = context;

    sink_positions_clear(&runner->positions);
    runner->has_lost_partitions = false;
    for (size_t i = 0; runner->class->was_written && !runner->is_sink_lost && i < count; i++) {
        int64_t end;
        const char *receipt = sink_positions_read_announcement(offsets[i].metadata, &end);

        if (receipt) {
            offsets[i].offset = ask_if_written(runner, receipt) ? end : offsets[i].offset;
            sink_positions_restore(&runner->positions, &offsets[i]);
        }
    }
}

/* The host */

static bool host_delivered(struct weir_task_host *host, size_t count)
{
    struct sink_runner *runner = runner_of(host);

    if (count > runner->delivered_count && count <= runner->count) {
        runner->delivered_count = count;
        task_note_call(runner->task, "put");
        task_set_trouble(runner->task, NULL);
    }
    runner->is_put_cut_short = task_is_wanted(runner->task);
    return !runner->is_put_cut_short;
}

static bool host_reject(struct weir_task_host *host, size_t index, const struct weir_error *reason)
{
    struct sink_runner *runner = runner_of(host);
    struct fault fault = {
        .stage = "TASK_PUT", .class_name = runner->class->task_class_name, .error = *reason};

    if (index >= runner->count) {
        return task_fail_with_trace(runner->task, "The sink rejected a record that it never had.");
    }
    return faults_in_sink(runner->faults, &fault, runner->originals[index]);
}

static bool host_announce(struct weir_task_host *host, const char *receipt, struct weir_error *err)
{
    struct sink_runner *runner = runner_of(host);
    bool fits = strlen(receipt) < WEIR_RECEIPT_SIZE;
    struct error cause;

    /* A view's batch has no offsets to announce. After a crash it comes again. */
    if (fits && (runner->is_of_view || store_positions(runner, receipt))) {
        return true;
    }
    error_set(&cause, fits ? ERROR_UNAVAILABLE : ERROR_INVALID,
              fits ? "could not announce a write" : "the sink's receipt is too long");
    plugin_error_export(&cause, err);
    return false;
}

/* Batches */

/* It ends before a record that ends the task, so that the records before it are delivered. */
static void decode_batch(struct sink_runner *runner, const struct topic_record *records,
                         size_t count)
{
    runner->records = arena_alloc(batch_arena(runner), count, sizeof *runner->records);
    runner->originals = arena_alloc(batch_arena(runner), count, sizeof *runner->originals);
    runner->count = 0;
    for (const struct topic_record *record = records; record < records + count; record++) {
        if (!topic_use_note(&runner->topics, record->topic)) {
            return;
        }
        enum weir_verdict verdict =
            pipeline_decode(runner->pipeline, record, &runner->records[runner->count]);
        const struct fault *fault = pipeline_fault(runner->pipeline);

        if (verdict == WEIR_FAIL && (!fault || !faults_in_sink(runner->faults, fault, record))) {
            return;
        }
        if (verdict == WEIR_KEEP) {
            runner->originals[runner->count++] = record;
        }
        sink_positions_take(&runner->positions, record);
    }
}

static bool put_once(struct sink_runner *runner, struct weir_error *err)
{
    *err = (struct weir_error){0};
    runner->delivered_count = 0;
    runner->is_put_cut_short = false;
    task_note_call(runner->task, "put");
    bool was_put = runner->class->put(runner->plugin, runner->records, runner->count, err);
    size_t count = was_put && !runner->is_put_cut_short ? runner->count : runner->delivered_count;

    task_note_call(runner->task, NULL);
    series_add(runner->task->records, (int64_t)count);
    runner->records += count;
    runner->originals += count;
    runner->count -= count;
    return was_put;
}

/* If it has lost its partitions, their next owner gets the rest again. */
static void put_records(struct sink_runner *runner)
{
    struct weir_error err;
    unsigned attempt = 0;
    bool goes_on = true;

    while (goes_on && runner->count > 0) {
        bool was_put = put_once(runner, &err);

        /* After a rejection it is Weir that ends the task, and the sink is sound. */
        runner->is_sink_lost = !was_put && !err.retriable && !task_has_failed(runner->task);
        goes_on = (runner->is_of_view || !runner->has_lost_partitions) &&
                  (task_retries_plugin(runner->task, was_put, &err, &attempt) ||
                   (was_put && runner->count > 0 && task_await_turn(runner->task)));
    }
}

static void put_batch(struct sink_runner *runner, const struct topic_record *first)
{
    put_records(runner);
    if (runner->count > 0) {
        sink_positions_undo_batch(&runner->positions);
        for (const struct topic_record *record = first; record < runner->originals[0]; record++) {
            sink_positions_take(&runner->positions, record);
        }
    }
    sink_positions_finish_batch(&runner->positions);
}

/* Views */

static struct slice json_for_letter(struct sink_runner *runner, const struct weir_schema *schema,
                                    const struct weir_datum *datum)
{
    struct weir_error unused;
    struct datum_json json = {
        .workspace = runner->task->host.workspace, .decimals_are_numbers = true, .err = &unused};
    struct buffer text = {0};
    struct slice copy = {0};

    if (!datum_is_null(datum) && datum_json_write(&json, schema, datum, 0, &text)) {
        copy = arena_copy(batch_arena(runner), buffer_slice(&text));
    }
    buffer_free(&text);
    return copy;
}

/* Adds a record to the batch, unless it is dropped or skipped. False if the task is ending. */
static bool take_change(struct sink_runner *runner, const struct view_batch *batch, size_t index)
{
    struct weir_workspace *workspace = runner->task->host.workspace;
    const struct view_change *change = &batch->changes[index];
    struct weir_record *record = &runner->records[runner->count];
    struct topic_record *original = arena_alloc(batch_arena(runner), 1, sizeof *original);
    struct fault fault;

    *record =
        (struct weir_record){.topic = batch->topic,
                             .offset = (int64_t)(batch->first_offset + index),
                             .timestamp_ms = clock_wall_ms(),
                             .key_schema = batch->key_form.schema,
                             .value_schema = change->is_removal ? NULL : batch->row_form.schema};
    *original = (struct topic_record){
        .topic = batch->topic,
        .record = {.offset = (uint64_t)record->offset, .timestamp_ms = record->timestamp_ms}};

    bool is_read = row_form_read(&batch->key_form, change->key, batch->topic, workspace,
                                 &record->key, &fault.error) &&
                   (change->is_removal || row_form_read(&batch->row_form, change->row, batch->topic,
                                                        workspace, &record->value, &fault.error));

    if (runner->task->config->errors.dead_letter_topic) {
        original->record.key = json_for_letter(runner, record->key_schema, &record->key);
        original->record.value = json_for_letter(runner, record->value_schema, &record->value);
    }
    if (!is_read) {
        fault.stage = "VALUE_CONVERTER";
        fault.class_name = runner->class->task_class_name;
        return faults_in_sink(runner->faults, &fault, original);
    }
    enum weir_verdict verdict = pipeline_transform(runner->pipeline, record);
    const struct fault *refusal = pipeline_fault(runner->pipeline);

    if (verdict == WEIR_KEEP) {
        runner->originals[runner->count++] = original;
    }
    return verdict != WEIR_FAIL || (refusal && faults_in_sink(runner->faults, refusal, original));
}

/* False unless the sink has all of it, durably. The task is then ending. */
static bool put_view_batch(struct sink_runner *runner, const struct view_batch *batch)
{
    bool is_whole = topic_use_note(&runner->topics, batch->topic);

    runner->records = arena_alloc(batch_arena(runner), batch->count, sizeof *runner->records);
    runner->originals = arena_alloc(batch_arena(runner), batch->count, sizeof *runner->originals);
    runner->count = 0;
    for (size_t i = 0; is_whole && i < batch->count; i++) {
        is_whole = take_change(runner, batch, i);
    }
    runner->views_due_ms = runner->views_due_ms ? runner->views_due_ms : clock_wall_ms();
    show_lag(runner);
    runner->is_of_view = true;
    put_records(runner);
    runner->is_of_view = false;
    return is_whole && runner->count == 0 && flush_sink(runner) && faults_flush(runner->faults) &&
           !runner->task->is_abandoned;
}

/* Gives each view one batch. Returns whether any has more. */
static bool serve_views(struct sink_runner *runner)
{
    struct task *task = runner->task;
    size_t count;
    struct view_reader *const *readers = sink_inputs_readers(runner->inputs, &count);
    bool is_busy = false;
    bool is_troubled = false;
    struct error trouble;

    for (size_t i = 0; i < count && !task_is_wanted(task) && !task_has_failed(task); i++) {
        struct view_batch batch;
        struct error err;

        if (!view_reader_next(readers[i], task->host.workspace, &batch, &err)) {
            is_troubled = err.code != ERROR_STORAGE || task_fail(task, &err);
            trouble = err;
        } else if (batch.count && put_view_batch(runner, &batch) &&
                   !view_reader_settle(readers[i], &err)) {
            task_fail(task, &err);
        }
        is_busy |= view_reader_is_busy(readers[i]);
        workspace_end_batch(task->host.workspace);
    }
    if (is_troubled || runner->is_view_the_trouble) {
        task_set_trouble(task, is_troubled ? &trouble : NULL);
    }
    runner->is_view_the_trouble = is_troubled;
    if (!is_busy) {
        runner->views_due_ms = 0;
        show_lag(runner);
    }
    return is_busy;
}

/* Polling */

static void poll_topics(struct sink_runner *runner, int timeout_ms)
{
    struct task *task = runner->task;
    const struct topic_record *records;
    size_t count = 0;
    struct error err;
    bool polled = consumer_poll(runner->consumer, timeout_ms, &records, &count, &err);

    task_retries_log(task, polled, &err);
    runner->topics_due_ms =
        polled && count > 0 && records->record.timestamp_ms > 0 ? records->record.timestamp_ms : 0;
    show_lag(runner);
    if (polled && count > 0 && !runner->is_sink_lost && !runner->has_lost_partitions) {
        decode_batch(runner, records, count);
        put_batch(runner, records);
    }
    if (task_is_flush_due(task, clock_steady_ms() - runner->last_commit_ms, count == 0)) {
        commit(runner);
    }
    workspace_end_batch(task->host.workspace);
}

static void close_consumer(struct sink_runner *runner)
{
    if (runner->consumer) {
        commit(runner);
        sink_inputs_set_consumer(runner->inputs, NULL);
        consumer_close(runner->consumer);
        runner->consumer = NULL;
        sink_positions_clear(&runner->positions);
    }
}

static void open_consumer(struct sink_runner *runner)
{
    struct task *task = runner->task;
    struct consumer_spec spec = {
        .group = sink_task_group(task->config, batch_arena(runner)),
        .client_id = arena_printf(batch_arena(runner), "connector-consumer-%s", task->label),
        .topics = sink_inputs_topics(runner->inputs),
        .pattern = task->config->topics_pattern,
        .overrides = task->config->consumer_overrides,
        .wants_large_polls = runner->class->was_written != NULL, /* Each batch costs a commit. */
        .on_assigned = on_assigned,
        .on_revoked = on_revoked,
        .context = runner,
    };
    struct error err;

    if (!spec.topics.count && !spec.pattern) {
        return;
    }
    runner->consumer = consumer_open(worker_log(task->spec.worker), &spec, &err);
    sink_inputs_set_consumer(runner->inputs, runner->consumer);
    if (!runner->consumer) {
        task_fail(task, &err);
    }
}

/* A paused task goes on polling, and so keeps its partitions. */
static void take_turn(struct sink_runner *runner)
{
    struct task *task = runner->task;
    bool is_paused = task->is_paused;

    if (is_paused) {
        commit(runner);
    }
    task_set_state(task, is_paused ? TASK_PAUSED : TASK_RUNNING);

    int timeout_ms = serve_views(runner)                 ? 0
                     : runner->positions.has_uncommitted ? BUSY_POLL_MS
                                                         : IDLE_POLL_MS;

    if (task->is_stopping || task_has_failed(task)) {
        return;
    }
    if (runner->consumer) {
        consumer_set_paused(runner->consumer, is_paused);
        poll_topics(runner, timeout_ms);
    } else {
        sink_inputs_wait(runner->inputs, timeout_ms);
    }
    if (sink_inputs_review(runner->inputs)) {
        close_consumer(runner);
        open_consumer(runner);
    }
}

static void consume(struct sink_runner *runner)
{
    struct task *task = runner->task;

    runner->inputs = sink_inputs_open(task);
    if (!runner->inputs) {
        return;
    }
    task_set_waker(task, sink_inputs_wake, runner->inputs);
    sink_inputs_review(runner->inputs);
    open_consumer(runner);
    runner->last_commit_ms = clock_steady_ms();
    while (!task->is_stopping && !task_has_failed(task)) {
        take_turn(runner);
    }
    close_consumer(runner);
    task_set_waker(task, NULL, NULL);
    sink_inputs_close(runner->inputs);
}

void sink_task_run(struct task *task)
{
    struct sink_runner runner = {
        .task = task, .class = task->config->connector.plugin->sink, .topics.task = task};

    task->runner = &runner;
    runner.lag = series_open(METRIC_SINK_LAG,
                             LABELS(task->spec.connector_name, strrchr(task->label, '-') + 1));
    task->host.delivered = host_delivered;
    task->host.reject = host_reject;
    task->host.announce = host_announce;
    runner.pipeline = pipeline_open(task);
    runner.faults = runner.pipeline && task_await_turn(task) ? faults_open(task) : NULL;
    runner.plugin = runner.faults ? task_start_plugin(task, runner.class->start) : NULL;
    if (runner.plugin) {
        consume(&runner);
        runner.class->stop(runner.plugin);
    }
    if (runner.faults) {
        faults_close(runner.faults);
    }
    if (runner.pipeline) {
        pipeline_close(runner.pipeline);
    }
    series_close(runner.lag);
    topic_use_free(&runner.topics);
    sink_positions_clear(&runner.positions);
    task->runner = NULL;
}
