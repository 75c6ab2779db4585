/*
 * Neighbouring records with one URL share a request. If the server refuses it, they go one
 * at a time, so that only those to blame are rejected.
 */
#include <curl/curl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/version.h"
#include "common/record_text.h"
#include "common/stopping.h"
#include "format/record/datum.h"
#include "format/record/failure.h"
#include "http_sink/client.h"
#include "http_sink/http_sink.h"

struct sink_task {
    const struct http_sink_config *config;
    struct weir_task_host *host;
    struct http_client *client;
    struct buffer url;
    struct buffer next_url;
    struct buffer body;
    int64_t retry_count;
};

enum outcome {
    ACCEPTED,
    REFUSED, /* The records are to blame. */
    FAILED
};

static void *sink_start(const void *config, struct weir_task_host *host, struct weir_error *err)
{
    struct http_client *client = http_client_open(config, host, err);

    if (!client) {
        return NULL;
    }
    struct sink_task *task = memory_alloc(1, sizeof *task);

    *task = (struct sink_task){.config = config, .host = host, .client = client};
    return task;
}

static void sink_stop(void *context)
{
    struct sink_task *task = context;

    http_client_close(task->client);
    buffer_free(&task->url);
    buffer_free(&task->next_url);
    buffer_free(&task->body);
    free(task);
}

/* Requests */

/* Nothing, a dot or two would name another resource however they were escaped. */
static bool escape_in_url(struct slice text, struct buffer *out)
{
    if (slice_starts_with(slice_of(".."), text)) {
        return false;
    }
    char *escaped = curl_easy_escape(NULL, text.data, (int)text.length);

    buffer_append_text(out, escaped);
    curl_free(escaped);
    return true;
}

static bool find_url(const struct sink_task *task, const struct weir_record *record,
                     struct buffer *out, struct weir_error *err)
{
    out->length = 0;
    return record_text_fill(task->config->url, record, escape_in_url, out, err);
}

static bool writes_json(const struct sink_task *task)
{
    return strcmp(task->config->body_format, "json") == 0;
}

static void append_punctuation(struct sink_task *task, const char *in_array, const char *text)
{
    if (writes_json(task) && task->config->is_array) {
        text = in_array;
    }
    for (; *text; text++) {
        bool is_line_end = text[0] == '\\' && text[1] == 'n';

        buffer_append_byte(&task->body, is_line_end ? '\n' : (uint8_t)*text);
        text += is_line_end;
    }
}

static bool add_to_body(struct sink_task *task, const struct weir_record *record, bool is_first,
                        struct weir_error *err)
{
    size_t length = task->body.length;

    append_punctuation(task, is_first ? "[" : ",",
                       is_first ? task->config->batch_prefix : task->config->batch_separator);
    if (!writes_json(task)) {
        record_text_append(&record->value, &task->body);
    } else if (!record_text_append_json(record, task->host->workspace, &task->body, err)) {
        task->body.length = length;
        return false;
    }
    return true;
}

static bool add_neighbour(struct sink_task *task, const struct weir_record *record,
                          struct weir_error *err)
{
    return !datum_is_null(&record->value) && find_url(task, record, &task->next_url, err) &&
           slice_equal(buffer_slice(&task->next_url), buffer_slice(&task->url)) &&
           add_to_body(task, record, false, err);
}

static bool may_retry(struct sink_task *task)
{
    return task->config->max_retries < 0 || task->retry_count++ < task->config->max_retries;
}

static enum outcome send_request(struct sink_task *task, const char *method, struct weir_error *err)
{
    const struct http_sink_config *config = task->config;
    struct http_reply reply;

    if (!http_client_send(task->client, method, buffer_text(&task->url), buffer_slice(&task->body),
                          &reply, err)) {
        err->retriable = err->retriable && (host_is_stopping(task->host) || may_retry(task));
        err->retry_after_ms = config->retry_backoff_ms;
        return FAILED;
    }
    long status = reply.status;

    if (status / 100 == 2 || (strcmp(method, "DELETE") == 0 && (status == 404 || status == 410))) {
        return ACCEPTED;
    }
    failure_set(err, CONNECT_EXCEPTION, "http.api.url answered with status %ld", status);
    err->retriable = http_sink_lists_status(config->retry_statuses, status) && may_retry(task);
    err->retry_after_ms = reply.retry_after_ms > config->retry_backoff_ms
                              ? reply.retry_after_ms
                              : config->retry_backoff_ms;
    /* A wrong login or address would cost every record. */
    bool is_of_config = status < 400 || status == 401 || status == 403 || status == 407 ||
                        status == 405 || (status == 404 && !strstr(config->url, "${"));

    return err->retriable || is_of_config ? FAILED : REFUSED;
}

/* `count` is how many it may take, and then how many it took. */
static enum outcome send_values(struct sink_task *task, const struct weir_record *records,
                                size_t *count, struct weir_error *err)
{
    size_t most = *count;

    *count = 1;
    task->body.length = 0;
    if (!find_url(task, records, &task->url, err) || !add_to_body(task, records, true, err)) {
        return REFUSED;
    }
    while (*count < most && add_neighbour(task, &records[*count], err)) {
        ++*count;
    }
    append_punctuation(task, "]", task->config->batch_suffix);
    return send_request(task, task->config->method, err);
}

/* Records */

static void log_record(struct sink_task *task, const struct weir_record *record, const char *why)
{
    struct buffer message = {0};

    buffer_printf(&message, "passed over offset %" PRId64 " of %s-%" PRId32 ": %s", record->offset,
                  record->topic, record->partition, why);
    task->host->log(task->host, WEIR_LOG_WARNING, buffer_text(&message));
    buffer_free(&message);
}

static enum outcome send_tombstone(struct sink_task *task, const struct weir_record *record,
                                   struct weir_error *err)
{
    const char *behaviour = task->config->on_null;

    if (strcmp(behaviour, "delete") == 0) {
        task->body.length = 0;
        return find_url(task, record, &task->url, err) ? send_request(task, "DELETE", err)
                                                       : REFUSED;
    }
    if (strcmp(behaviour, "fail") == 0) {
        failure_set(err, DATA_EXCEPTION, "the record's value is null");
        return REFUSED;
    }
    if (strcmp(behaviour, "log") == 0) {
        log_record(task, record, "its value is null");
    }
    return ACCEPTED;
}

static bool goes_on_without(struct sink_task *task, const struct weir_record *records, size_t index,
                            const struct weir_error *why)
{
    if (strcmp(task->config->on_error, "fail") == 0) {
        return task->host->reject(task->host, index, why);
    }
    log_record(task, &records[index], why->message);
    return true;
}

static bool sink_put(void *context, const struct weir_record *records, size_t count,
                     struct weir_error *err)
{
    struct sink_task *task = context;
    size_t batch_size = (size_t)task->config->batch_size;
    size_t suspects_end = 0;

    for (size_t first = 0; task->host->delivered(task->host, first) && first < count;) {
        bool is_tombstone = datum_is_null(&records[first].value);
        size_t taken = first < suspects_end || is_tombstone ? 1 : count - first;

        taken = taken < batch_size ? taken : batch_size;
        enum outcome outcome = is_tombstone ? send_tombstone(task, &records[first], err)
                                            : send_values(task, &records[first], &taken, err);

        if (outcome == FAILED) {
            return false;
        }
        if (outcome == REFUSED && taken > 1) {
            suspects_end = first + taken;
        } else if (outcome == ACCEPTED || goes_on_without(task, records, first, err)) {
            task->retry_count = 0;
            first += taken;
        } else {
            return false;
        }
    }
    return true;
}

const struct weir_sink http_sink = {
    .about = {.name = "io.confluent.connect.http.HttpSinkConnector",
              .alias = "http",
              .version = VERSION_TEXT,
              .options = http_sink_options,
              .config_size = sizeof(struct http_sink_config)},
    .task_class_name = "io.confluent.connect.http.HttpSinkTask",
    .start = sink_start,
    .put = sink_put,
    .stop = sink_stop,
};
