#include "connect/runtime/faults.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/logger.h"
#include "format/record/workspace.h"
#include "log/producer.h"
#include "log/topics.h"

#define CONTEXT_PREFIX "__connect.errors."

enum {
    QUIET_MS = 10000, /* Between two warnings of skipped records. */
    CONTEXT_HEADER_COUNT = 10,
};

struct faults {
    struct task *task;
    const struct error_policy *policy;
    struct producer *dead_letters; /* NULL if there is no such topic. */
    bool has_unflushed_letters;
    bool has_lost_letter; /* No offset may be committed any more. */
    uint64_t skipped_count;
    uint64_t told_count;
    int64_t next_warning_ms;
};

static bool open_dead_letters(struct faults *faults)
{
    struct task *task = faults->task;
    struct log *log = worker_log(task->spec.worker);
    struct topic_spec topic = {.name = faults->policy->dead_letter_topic,
                               .partitions = 1,
                               .replicas = (int32_t)faults->policy->dead_letter_replicas,
                               .admin_overrides = task->config->admin_overrides};
    struct error err;
    bool created;

    do {
        created = topics_create(log, &topic, &err);
        if (!created) {
            error_context(&err, "Could not initialize dead letter queue with topic=%s", topic.name);
        }
    } while (task_retries_log(task, created, &err) && !task->is_stopping);
    if (!created) {
        return false;
    }
    struct producer_spec producer = {.client_id =
                                         arena_printf(workspace_arena(task->host.workspace),
                                                      "connector-dlq-producer-%s", task->label),
                                     .overrides = task->config->producer_overrides};

    faults->dead_letters = producer_open(log, &producer, &err);
    return faults->dead_letters || task_fail(task, &err);
}

struct faults *faults_open(struct task *task)
{
    struct faults *faults = memory_alloc(1, sizeof *faults);

    faults->task = task;
    faults->policy = &task->config->errors;
    if (faults->policy->dead_letter_topic && !open_dead_letters(faults)) {
        free(faults);
        return NULL;
    }
    return faults;
}

void faults_close(struct faults *faults)
{
    if (faults->skipped_count > faults->told_count) {
        logger_write(LOGGER_WARNING, "task %s skipped %" PRIu64 " records in all",
                     faults->task->label, faults->skipped_count);
    }
    if (faults->dead_letters) {
        producer_close(faults->dead_letters);
    }
    free(faults);
}

/* Reporting */

static void describe(const struct fault *fault, const char *place, struct buffer *out)
{
    buffer_printf(out, "Executing stage '%s' with class '%s', for %s.\nCaused by: ", fault->stage,
                  fault->class_name, place);
    task_format_error(&fault->error, out);
}

static void warn_of_skipping(struct faults *faults, const char *description)
{
    int64_t now_ms = clock_steady_ms();

    if (now_ms >= faults->next_warning_ms) {
        logger_write(LOGGER_WARNING, "task %s has skipped %" PRIu64 " records. The latest: %s",
                     faults->task->label, faults->skipped_count, description);
        faults->told_count = faults->skipped_count;
        faults->next_warning_ms = now_ms + QUIET_MS;
    }
}

/* `contents` is for errors.log.include.messages. */
static bool judge(struct faults *faults, const struct fault *fault, const char *place,
                  const char *contents)
{
    const struct error_policy *policy = faults->policy;
    struct buffer text = {0};

    if (!policy->tolerates_all) {
        buffer_append_text(&text, "org.apache.kafka.connect.errors.ConnectException: "
                                  "Tolerance exceeded in error handler\n");
    }
    describe(fault, place, &text);
    if (policy->logs) {
        logger_write(LOGGER_ERROR, "Error encountered in task %s. %s%s", faults->task->label,
                     buffer_text(&text), contents);
    }
    if (policy->tolerates_all) {
        faults->skipped_count++;
        series_add(faults->task->skipped, 1);
        warn_of_skipping(faults, buffer_text(&text));
    } else {
        task_fail_with_trace(faults->task, buffer_text(&text));
    }
    buffer_free(&text);
    return policy->tolerates_all;
}

bool faults_in_source(struct faults *faults, const struct fault *fault, const char *topic,
                      const struct weir_record *record)
{
    struct weir_workspace *workspace = faults->task->host.workspace;
    struct buffer place = {0};
    struct buffer contents = {0};

    buffer_printf(&place, "a record for topic '%s'", topic);
    if (record && faults->policy->logs && faults->policy->logs_messages) {
        struct weir_bytes key = workspace->text(workspace, &record->key);
        struct weir_bytes value = workspace->text(workspace, &record->value);

        buffer_printf(&contents, " The record has key=%.*s, value=%.*s", SLICE_ARGUMENTS(key),
                      SLICE_ARGUMENTS(value));
    }
    bool goes_on = judge(faults, fault, buffer_text(&place), buffer_text(&contents));

    buffer_free(&place);
    buffer_free(&contents);
    return goes_on;
}

/* Dead letters */

static void add_context(const struct faults *faults, const struct fault *fault, struct arena *arena,
                        struct topic_record *letter)
{
    const struct task *task = faults->task;
    const struct weir_error *error = &fault->error;
    struct record *record = &letter->record;
    struct buffer trace = {0};

    task_format_error(error, &trace);
    const char *const context[CONTEXT_HEADER_COUNT][2] = {
        {CONTEXT_PREFIX "topic", letter->topic},
        {CONTEXT_PREFIX "partition", arena_printf(arena, "%" PRId32, letter->partition)},
        {CONTEXT_PREFIX "offset", arena_printf(arena, "%" PRIu64, record->offset)},
        {CONTEXT_PREFIX "connector.name", task->spec.connector_name},
        {CONTEXT_PREFIX "task.id", arena_printf(arena, "%" PRIu32, task->spec.id)},
        {CONTEXT_PREFIX "stage", fault->stage},
        {CONTEXT_PREFIX "class.name", fault->class_name},
        {CONTEXT_PREFIX "exception.class.name", task_exception_of(error)},
        {CONTEXT_PREFIX "exception.message", error->message},
        {CONTEXT_PREFIX "exception.stacktrace", arena_text(arena, buffer_slice(&trace))},
    };
    struct record_header *headers =
        arena_alloc(arena, record->header_count + CONTEXT_HEADER_COUNT, sizeof *headers);

    for (size_t i = 0; i < record->header_count; i++) {
        headers[i] = record->headers[i];
    }
    for (size_t i = 0; i < CONTEXT_HEADER_COUNT; i++) {
        headers[record->header_count++] =
            (struct record_header){slice_of(context[i][0]), slice_of(context[i][1])};
    }
    record->headers = headers;
    buffer_free(&trace);
}

static bool retries_letter(struct faults *faults, bool succeeded, struct error *err)
{
    if (!succeeded) {
        error_context(err, "writing to dead-letter topic \"%s\"",
                      faults->policy->dead_letter_topic);
    }
    bool tries_again = task_retries_log(faults->task, succeeded, err);

    faults->has_lost_letter |= !succeeded && !tries_again;
    return tries_again;
}

static bool send_letter(struct faults *faults, const struct fault *fault,
                        const struct topic_record *record)
{
    struct topic_record letter = *record;
    struct arena arena = {0};
    struct error err;

    if (faults->policy->dead_letter_has_context) {
        add_context(faults, fault, &arena, &letter);
    }
    letter.topic = faults->policy->dead_letter_topic;
    letter.partition = RECORD_ANY_PARTITION;
    while (retries_letter(faults, producer_send(faults->dead_letters, &letter, &err), &err)) {
    }
    faults->has_unflushed_letters = true;
    arena_free(&arena);
    return !faults->has_lost_letter;
}

bool faults_flush(struct faults *faults)
{
    struct error err;

    while (faults->has_unflushed_letters && !faults->has_lost_letter &&
           retries_letter(faults, producer_commit(faults->dead_letters, &err), &err)) {
    }
    faults->has_unflushed_letters = false;
    return !faults->has_lost_letter;
}

bool faults_in_sink(struct faults *faults, const struct fault *fault,
                    const struct topic_record *record)
{
    struct buffer place = {0};
    struct buffer contents = {0};

    /* A task that fails may commit nothing more, which would leave the letter unsent. */
    if (faults->dead_letters && (!send_letter(faults, fault, record) ||
                                 (!faults->policy->tolerates_all && !faults_flush(faults)))) {
        return false;
    }
    buffer_printf(&place, "the record at {topic='%s', partition=%" PRId32 ", offset=%" PRIu64 "}",
                  record->topic, record->partition, record->record.offset);
    if (faults->policy->logs_messages) {
        buffer_printf(&contents, " The record has timestamp=%" PRId64, record->record.timestamp_ms);
    }
    bool goes_on = judge(faults, fault, buffer_text(&place), buffer_text(&contents));

    buffer_free(&place);
    buffer_free(&contents);
    return goes_on;
}
