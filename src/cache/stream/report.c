#include "cache/stream/report.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/logger.h"
#include "cache/stream/query.h"
#include "format/base64.h"

/* ksqlDB's numbers, and the fields that go with them. */
enum line_type {
    DESERIALIZATION_ERROR,
    RECORD_PROCESSING_ERROR,
    PRODUCTION_ERROR,
    SERIALIZATION_ERROR,
};

static const char *const detail_names[] = {"deserializationError", "recordProcessingError",
                                           "productionError", "serializationError"};

enum {
    RETRY_MS = 1000,
    LONGEST_QUOTE = 64 * 1024
};

static bool has_outlet(struct site *site)
{
    struct error err;

    pthread_mutex_lock(&site->log_lock);
    if (site->processing_log && !site->has_log_outlet && clock_steady_ms() >= site->log_retry_ms) {
        site->has_log_outlet =
            outlet_open(&site->log_outlet, site->log, site->processing_log, &err);
        site->log_retry_ms = clock_steady_ms() + RETRY_MS;
    }
    bool is_open = site->has_log_outlet;

    pthread_mutex_unlock(&site->log_lock);
    return is_open;
}

/* It takes the details. A query that fails on the log's own lines must not feed itself. */
static void write_line(struct query *query, enum line_type type, json_t *details)
{
    struct site *site = query->site;

    if (!has_outlet(site) ||
        (query->record && strcmp(query->record->topic, site->processing_log) == 0)) {
        json_decref(details);
        return;
    }
    struct record record = {.timestamp_ms = clock_wall_ms()};
    json_t *line = json_pack("{ss so sI s{si so}}", "level", "ERROR", "logger",
                             json_sprintf("processing.%s", query->name), "time",
                             (json_int_t)record.timestamp_ms, "message", "type", type,
                             detail_names[type], details);
    struct epoch *durable = query->plan->target ? query->epoch : &site->durable;
    struct buffer text = {0};
    struct error err;

    json_append(line, &text);
    record.value = buffer_slice(&text);
    if (!outbox_add(&durable->outbox, &site->log_outlet, 0, &record, &err)) {
        logger_report(LOGGER_WARNING, &err);
    }
    buffer_free(&text);
    json_decref(line);
}

static json_t *details_of(const struct query *query, const struct error *err)
{
    json_t *details = json_pack(
        "{so so}", "errorMessage", json_of_text(slice_of(err->message)), "cause",
        err->cause[0] ? json_pack("[o]", json_of_text(slice_of(err->cause))) : json_array());
    const struct topic_record *record = query->record;

    if (record) {
        json_object_update_new(details, json_pack("{ss si sI}", "topic", record->topic, "partition",
                                                  record->partition, "offset",
                                                  (json_int_t)record->record.offset));
    }
    return details;
}

static json_t *quote(const struct site *site, struct slice bytes)
{
    struct buffer text = {0};

    if (!site->logs_rows || !bytes.data || bytes.length > LONGEST_QUOTE) {
        return json_null();
    }
    base64_encode(bytes, &text);
    json_t *quoted = json_string(buffer_text(&text));

    buffer_free(&text);
    return quoted;
}

void report_unread_record(struct query *query, const struct codec *codec, const struct error *err)
{
    const struct record *record = &query->record->record;
    json_t *details = details_of(query, err);

    if (query->status.records_skipped++ == 0) {
        logger_write(LOGGER_WARNING,
                     "query %s skips a record of topic \"%s\" that it cannot read. The processing "
                     "log has each one.",
                     query->name, query->record->topic);
    }
    json_object_set_new(details, "target", json_string(codec->key_failed ? "key" : "value"));
    json_object_set_new(details, "recordB64",
                        quote(query->site, codec->key_failed ? record->key : record->value));
    write_line(query, DESERIALIZATION_ERROR, details);
}

void report_failed_row(struct query *query, const struct error *err)
{
    query->status.rows_failed++;
    write_line(query, RECORD_PROCESSING_ERROR, details_of(query, err));
}

void report_dropped_row(struct query *query, const char *message)
{
    error_set(&query->epoch->error, ERROR_DATA, "%s", message);
    report_failed_row(query, &query->epoch->error);
}

void report_unwritten_row(struct query *query, const struct codec *codec, const struct error *err)
{
    json_t *details = details_of(query, err);

    query->status.rows_failed++;
    if (codec) {
        json_object_set_new(details, "target", json_string(codec->key_failed ? "key" : "value"));
    }
    write_line(query, codec ? SERIALIZATION_ERROR : PRODUCTION_ERROR, details);
}
