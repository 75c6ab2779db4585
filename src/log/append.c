/* topics_append: a request's records, through one producer that the log keeps. */
#include "base/text.h"
#include "log/backend.h"

static bool read_rules(struct log *log, const char *name, struct record_rules *rules,
                       struct error *err)
{
    json_t *config = json_object();
    bool is_read = topics_count_partitions(log, name, &rules->partitions, err) &&
                   topics_read_config(log, name, config, err);
    const char *policy = client_settings_text(config, "cleanup.policy");
    const char *largest = client_settings_text(config, "max.message.bytes");

    rules->needs_key = policy && strstr(policy, "compact");
    if (!largest || !text_to_integer(slice_of(largest), &rules->largest_bytes)) {
        rules->largest_bytes = INT32_MAX;
    }
    json_decref(config);
    return is_read;
}

static struct producer *open_appender(struct log *log, struct error *err)
{
    /* The topic's own limit has been checked, and small batches pass any usual one. */
    json_t *overrides = json_pack("{ssss}", "max.request.size", "8388608", "batch.size", "16384");
    struct producer_spec spec = {
        .client_id = "weir-appender",
        .transactional_id = log_has_free_transactions(log) ? "weir/appender" : NULL,
        .overrides = overrides,
    };

    if (log_has_free_transactions(log)) {
        json_object_del(overrides, "batch.size");
    }
    struct producer *producer = producer_open(log, &spec, err);

    json_decref(overrides);
    return producer;
}

static bool send_all(struct log *log, const struct topic_record *records, size_t count,
                     struct error *err)
{
    if (!log->appender) {
        log->appender = open_appender(log, err);
    }
    if (!log->appender) {
        return false;
    }
    bool is_sent = true;

    for (size_t i = 0; is_sent && i < count; i++) {
        is_sent = producer_send(log->appender, &records[i], err);
    }
    if (is_sent && producer_commit(log->appender, err)) {
        return true;
    }
    /* What it still holds must not arrive after the caller has heard of the failure. */
    producer_close(log->appender);
    log->appender = NULL;
    return false;
}

bool topics_append(struct log *log, const char *name, const struct topic_record *records,
                   size_t count, struct error *err)
{
    struct record_rules rules;

    if (!read_rules(log, name, &rules, err)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        if (!record_check(&records[i], &rules, err)) {
            error_context(err, "records[%zu]", i);
            return false;
        }
    }
    pthread_mutex_lock(&log->append_lock);
    bool is_sent = send_all(log, records, count, err);

    pthread_mutex_unlock(&log->append_lock);
    return is_sent && log_sync(log, err);
}
