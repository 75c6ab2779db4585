#include "connect/runtime/pipeline.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/plugin_error.h"
#include "format/record/workspace.h"

enum {
    LONGEST_OUTAGE_PAUSE_MS = 5000
};

struct open_converter {
    const struct converter *class;
    void *state;
    struct buffer bytes;
};

struct open_step {
    const struct weir_transform *transform;
    void *transform_state;
    const struct weir_predicate *predicate; /* NULL if it always applies. */
    void *predicate_state;
    bool negate;
};

struct pipeline {
    struct task *task;
    struct weir_workspace *workspace;
    struct open_converter converters[3]; /* By role. */
    struct open_step *steps;
    size_t step_count;

    struct fault fault;
    unsigned attempt; /* Of the call that is failing. */
    int64_t first_failure_ms;
    bool was_interrupted;
};

static const char transform_stage[] = "TRANSFORMATION";
static const char *const converter_stages[] = {
    [CONVERTER_KEY] = "KEY_CONVERTER",
    [CONVERTER_VALUE] = "VALUE_CONVERTER",
    [CONVERTER_HEADER] = "HEADER_CONVERTER",
};

/* Opening */

static bool refuse(struct pipeline *pipeline, const struct weir_class *about)
{
    struct error err;

    plugin_error_import(&pipeline->fault.error, ERROR_CONFIG, &err);
    error_context(&err, "setting up %s", about->name);
    return task_fail(pipeline->task, &err);
}

static bool open_converter(struct pipeline *pipeline, enum converter_role role)
{
    const struct configured_plugin *configured = &pipeline->task->config->converters[role];
    const struct converter *class = configured->plugin->converter;
    void *state = class->open(configured->fields, role, &pipeline->fault.error);

    if (!state) {
        return refuse(pipeline, &class->about);
    }
    pipeline->converters[role] = (struct open_converter){.class = class, .state = state};
    return true;
}

/* What has no `open` takes its config as its state. */
static bool open_state(struct pipeline *pipeline, const struct configured_plugin *configured,
                       void *(*open)(const void *, struct weir_error *), void **state)
{
    *state = open ? open(configured->fields, &pipeline->fault.error) : (void *)configured->fields;
    return !open || *state || refuse(pipeline, configured->plugin->about);
}

static bool open_step(struct pipeline *pipeline, const struct transform_step *config)
{
    struct open_step *step = &pipeline->steps[pipeline->step_count++];

    step->transform = config->transform.plugin->transform;
    step->predicate = config->predicate.plugin ? config->predicate.plugin->predicate : NULL;
    step->negate = config->negate;
    return open_state(pipeline, &config->transform, step->transform->open,
                      &step->transform_state) &&
           (!step->predicate || open_state(pipeline, &config->predicate, step->predicate->open,
                                           &step->predicate_state));
}

struct pipeline *pipeline_open(struct task *task)
{
    const struct connector_config *config = task->config;
    struct pipeline *pipeline = memory_alloc(1, sizeof *pipeline);

    pipeline->task = task;
    pipeline->workspace = task->host.workspace;
    pipeline->steps = memory_alloc(config->step_count + 1, sizeof *pipeline->steps);
    bool opened = open_converter(pipeline, CONVERTER_KEY) &&
                  open_converter(pipeline, CONVERTER_VALUE) &&
                  open_converter(pipeline, CONVERTER_HEADER);

    for (size_t i = 0; opened && i < config->step_count; i++) {
        opened = open_step(pipeline, &config->steps[i]);
    }
    if (!opened) {
        pipeline_close(pipeline);
        return NULL;
    }
    return pipeline;
}

void pipeline_close(struct pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->step_count; i++) {
        struct open_step *step = &pipeline->steps[i];

        if (step->transform_state && step->transform->close) {
            step->transform->close(step->transform_state);
        }
        if (step->predicate_state && step->predicate->close) {
            step->predicate->close(step->predicate_state);
        }
    }
    for (size_t role = 0; role < COUNT_OF(pipeline->converters); role++) {
        struct open_converter *converter = &pipeline->converters[role];

        if (converter->class) {
            converter->class->close(converter->state);
        }
        buffer_free(&converter->bytes);
    }
    free(pipeline->steps);
    free(pipeline);
}

/* Retries */

/* Waits, and says whether errors.retry.timeout allows another try. An outage has no limit. */
static bool back_off(struct pipeline *pipeline, bool is_outage)
{
    const struct error_policy *policy = &pipeline->task->config->errors;
    int64_t now_ms = clock_steady_ms();

    pipeline->first_failure_ms = pipeline->attempt ? pipeline->first_failure_ms : now_ms;
    int64_t left_ms = is_outage || policy->retry_timeout_ms < 0
                          ? INT64_MAX
                          : policy->retry_timeout_ms - (now_ms - pipeline->first_failure_ms);

    if (!pipeline->fault.error.retriable || left_ms <= 0) {
        return false;
    }
    int64_t most_ms = is_outage ? LONGEST_OUTAGE_PAUSE_MS : policy->retry_delay_max_ms;
    int64_t delay_ms = task_back_off_ms(pipeline->attempt++, most_ms);
    struct error trouble;

    plugin_error_import(&pipeline->fault.error, ERROR_DATA, &trouble);
    task_set_trouble(pipeline->task, &trouble);
    pipeline->was_interrupted =
        !task_sleep(pipeline->task, delay_ms < left_ms ? delay_ms : left_ms) ||
        !task_await_turn(pipeline->task);
    return !pipeline->was_interrupted;
}

/* Takes the result of a call, and says whether to make it again. */
static inline bool retries(struct pipeline *pipeline, bool succeeded, const char *stage,
                           const struct weir_class *about)
{
    if (!succeeded) {
        pipeline->fault.stage = stage;
        pipeline->fault.class_name = about->name;
        if (back_off(pipeline, stage != transform_stage)) {
            pipeline->fault.error = (struct weir_error){0};
            return true;
        }
    }
    if (pipeline->attempt) {
        pipeline->attempt = 0;
        task_set_trouble(pipeline->task, NULL);
    }
    return false;
}

/* A plugin need not set every part of its error, so none may be left from the last. */
static void forget_fault(struct pipeline *pipeline)
{
    if (pipeline->fault.stage) {
        pipeline->fault = (struct fault){0};
    }
}

const struct fault *pipeline_fault(const struct pipeline *pipeline)
{
    return pipeline->was_interrupted ? NULL : &pipeline->fault;
}

/* Transforms */

static enum weir_verdict apply_step(struct pipeline *pipeline, const struct open_step *step,
                                    struct weir_record *record)
{
    if (step->predicate && step->predicate->test(step->predicate_state, record) == step->negate) {
        return WEIR_KEEP;
    }
    const struct weir_record given = *record;
    enum weir_verdict verdict;

    do {
        verdict = step->transform->apply(step->transform_state, record, pipeline->workspace,
                                         &pipeline->fault.error);
        if (verdict == WEIR_FAIL) {
            *record = given;
        }
    } while (retries(pipeline, verdict != WEIR_FAIL, transform_stage, &step->transform->about));
    return verdict;
}

static enum weir_verdict transform(struct pipeline *pipeline, struct weir_record *record)
{
    enum weir_verdict verdict = WEIR_KEEP;

    for (size_t i = 0; verdict == WEIR_KEEP && i < pipeline->step_count; i++) {
        verdict = apply_step(pipeline, &pipeline->steps[i], record);
    }
    return verdict;
}

/* To bytes */

static bool write_bytes(struct pipeline *pipeline, enum converter_role role, const char *topic,
                        struct typed_datum value, struct slice *out)
{
    struct open_converter *converter = &pipeline->converters[role];
    bool is_null;
    bool written;

    do {
        is_null = false;
        converter->bytes.length = 0;
        written = converter->class->write(converter->state, topic, &value, pipeline->workspace,
                                          &converter->bytes, &is_null, &pipeline->fault.error);
    } while (retries(pipeline, written, converter_stages[role], &converter->class->about));
    *out = is_null ? (struct slice){0}
                   : (struct slice){buffer_reserve(&converter->bytes, 0) - converter->bytes.length,
                                    converter->bytes.length};
    return written;
}

static bool write_headers(struct pipeline *pipeline, const struct weir_record *record,
                          struct record *out)
{
    if (record->header_count == 0) {
        return true;
    }
    struct arena *arena = workspace_arena(pipeline->workspace);
    struct record_header *headers = arena_alloc(arena, record->header_count, sizeof *headers);

    for (size_t i = 0; i < record->header_count; i++) {
        const struct weir_header *header = &record->headers[i];
        struct slice bytes;

        if (!write_bytes(pipeline, CONVERTER_HEADER, record->topic,
                         (struct typed_datum){header->schema, header->value}, &bytes)) {
            return false;
        }
        headers[i].name = slice_of(header->name);
        headers[i].value =
            (struct slice){bytes.data ? arena_text(arena, bytes) : NULL, bytes.length};
    }
    out->headers = headers;
    out->header_count = record->header_count;
    return true;
}

enum weir_verdict pipeline_encode(struct pipeline *pipeline, const struct weir_record *given,
                                  struct topic_record *out)
{
    struct weir_record record = *given;

    forget_fault(pipeline);
    workspace_adopt(pipeline->workspace, &record);
    enum weir_verdict verdict = transform(pipeline, &record);

    if (verdict != WEIR_KEEP) {
        return verdict;
    }
    *out = (struct topic_record){.topic = record.topic,
                                 .partition = record.partition,
                                 .record.timestamp_ms = record.timestamp_ms};
    bool written =
        write_headers(pipeline, &record, &out->record) &&
        write_bytes(pipeline, CONVERTER_KEY, record.topic,
                    (struct typed_datum){record.key_schema, record.key}, &out->record.key) &&
        write_bytes(pipeline, CONVERTER_VALUE, record.topic,
                    (struct typed_datum){record.value_schema, record.value}, &out->record.value);

    return written ? WEIR_KEEP : WEIR_FAIL;
}

/* From bytes */

static bool read_bytes(struct pipeline *pipeline, enum converter_role role, const char *topic,
                       struct slice bytes, const struct weir_schema **schema,
                       struct weir_datum *datum)
{
    const struct open_converter *converter = &pipeline->converters[role];
    struct typed_datum value = {0};
    bool was_read;

    do {
        was_read = converter->class->read(converter->state, topic, bytes, pipeline->workspace,
                                          &value, &pipeline->fault.error);
    } while (retries(pipeline, was_read, converter_stages[role], &converter->class->about));
    *schema = value.schema;
    *datum = value.datum;
    return was_read;
}

static bool read_headers(struct pipeline *pipeline, const struct record *record,
                         struct weir_record *out)
{
    if (record->header_count == 0) {
        return true;
    }
    struct arena *arena = workspace_arena(pipeline->workspace);
    struct weir_header *headers = arena_alloc(arena, record->header_count, sizeof *headers);

    for (size_t i = 0; i < record->header_count; i++) {
        headers[i].name = arena_text(arena, record->headers[i].name);
        if (!read_bytes(pipeline, CONVERTER_HEADER, out->topic, record->headers[i].value,
                        &headers[i].schema, &headers[i].value)) {
            return false;
        }
    }
    out->headers = headers;
    out->header_count = record->header_count;
    return true;
}

enum weir_verdict pipeline_decode(struct pipeline *pipeline, const struct topic_record *given,
                                  struct weir_record *out)
{
    const struct record *record = &given->record;

    forget_fault(pipeline);
    *out = (struct weir_record){.topic = given->topic,
                                .partition = given->partition,
                                .offset = (int64_t)record->offset,
                                .timestamp_ms = record->timestamp_ms};
    bool was_read =
        read_bytes(pipeline, CONVERTER_KEY, out->topic, record->key, &out->key_schema, &out->key) &&
        read_bytes(pipeline, CONVERTER_VALUE, out->topic, record->value, &out->value_schema,
                   &out->value) &&
        read_headers(pipeline, record, out);

    return was_read ? transform(pipeline, out) : WEIR_FAIL;
}

enum weir_verdict pipeline_transform(struct pipeline *pipeline, struct weir_record *record)
{
    forget_fault(pipeline);
    return transform(pipeline, record);
}
