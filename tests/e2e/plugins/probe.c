/*
 * Connectors and a transform that misbehave on demand. A *gate* is a file: each of them
 * is held back, in its own way, until that file exists.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <weir_connector.h>

struct config {
    const char *gate;
    const char *file;
    const char *topic;
    bool blocks;
};

static const struct weir_option options[] = {
    {.name = "gate", .offset = offsetof(struct config, gate), .doc = "The file to wait for."},
    {.name = "file", .offset = offsetof(struct config, file), .doc = "Where to report."},
    {.name = "topic", .offset = offsetof(struct config, topic), .doc = "Where to emit."},
    {.name = "blocks",
     .type = WEIR_BOOLEAN,
     .offset = offsetof(struct config, blocks),
     .default_value = "false",
     .doc = "Whether to hang rather than fail."},
    {0},
};

struct task {
    const struct config *config;
    struct weir_task_host *host;
    int descriptor;
    int poll_count;
};

static bool is_open(const struct config *config)
{
    return !config->gate || access(config->gate, F_OK) == 0;
}

static bool pass_gate(const struct config *config, struct weir_error *err)
{
    while (!is_open(config)) {
        if (!config->blocks) {
            snprintf(err->message, sizeof err->message, "the gate is shut");
            err->retriable = true;
            return false;
        }
        usleep(10000);
    }
    return true;
}

static void *start(const void *fields, struct weir_task_host *host, struct weir_error *err)
{
    const struct config *config = fields;
    int descriptor = host->open_file(host, config->file, O_WRONLY | O_CREAT | O_APPEND, err);
    struct task *task = descriptor < 0 ? NULL : calloc(1, sizeof *task);

    if (task) {
        *task = (struct task){config, host, descriptor, 0};
    }
    return task;
}

static void stop(void *context)
{
    struct task *task = context;

    close(task->descriptor);
    free(task);
}

static void report(struct task *task, const struct weir_record *record)
{
    struct weir_workspace *workspace = task->host->workspace;
    struct weir_bytes value = workspace->text(workspace, &record->value);

    dprintf(task->descriptor, "%u %s %d %ld %.*s\n", task->host->task_id, record->topic,
            record->partition, record->offset, (int)value.length, value.data);
}

/* It writes "task topic partition offset value" for each record, and rejects null values. */
static bool put(void *context, const struct weir_record *records, size_t count,
                struct weir_error *err)
{
    static const struct weir_error reason = {.message = "nulls are not welcome"};
    struct task *task = context;

    if (!pass_gate(task->config, err)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        if (!task->host->delivered(task->host, i)) {
            break;
        }
        if (records[i].value.type != WEIR_DATUM_NULL) {
            report(task, &records[i]);
        } else if (!task->host->reject(task->host, i, &reason)) {
            return false;
        }
    }
    return true;
}

/* It emits one record, and ends the transaction only once the gate is open. */
static bool poll_source(void *context, struct weir_error *err)
{
    struct task *task = context;
    struct weir_record record = {.topic = task->config->topic,
                                 .partition = WEIR_NONE,
                                 .timestamp_ms = WEIR_NONE,
                                 .value = {.type = WEIR_DATUM_INT64, .integer = 7}};

    (void)err;
    if (task->poll_count++ == 0 && task->host->emit(task->host, &record, NULL, NULL)) {
        dprintf(task->descriptor, "emitted\n");
    }
    if (is_open(task->config)) {
        task->host->end_transaction(task->host);
    }
    task->host->wait(task->host, -1, WEIR_READABLE, 20);
    return true;
}

static void committed(void *context)
{
    dprintf(((struct task *)context)->descriptor, "committed\n");
}

static enum weir_verdict apply(void *config, struct weir_record *record,
                               struct weir_workspace *workspace, struct weir_error *err)
{
    (void)record;
    (void)workspace;
    return pass_gate(config, err) ? WEIR_KEEP : WEIR_FAIL;
}

static const struct weir_source_task source_task = {.class_name = "probe.GatedSourceTask",
                                                    .marks_transactions = true,
                                                    .start = start,
                                                    .poll = poll_source,
                                                    .committed = committed,
                                                    .stop = stop};
static const struct weir_source source = {
    .about = {"probe.GatedSourceConnector", NULL, "1", options, sizeof(struct config)},
    .task = &source_task};
static const struct weir_sink sink = {
    .about = {"probe.GatedSinkConnector", NULL, "1", options, sizeof(struct config)},
    .task_class_name = "probe.GatedSinkTask",
    .start = start,
    .put = put,
    .stop = stop};
static const struct weir_transform transform = {
    .about = {"probe.Gated", NULL, "1", options, sizeof(struct config)}, .apply = apply};

const struct weir_plugin weir_plugin = {
    .abi_version = WEIR_ABI_VERSION,
    .sources = (const struct weir_source *const[]){&source, NULL},
    .sinks = (const struct weir_sink *const[]){&sink, NULL},
    .transforms = (const struct weir_transform *const[]){&transform, NULL},
};
