/* topics_append: a request's records, through one producer that the log keeps. */
#include "log/backend.h"
#include "log/own_topics.h"

bool record_rules_read(struct log *log, const char *topic, struct record_rules *rules,
                       struct error *err)
{
    json_t *config = json_object();
    int32_t partitions = 0;
    /* On Kafka, a user who may write a topic need not have the right to read its settings. */
    bool is_read = topics_count_partitions(log, topic, &partitions, err) &&
                   (topics_read_config(log, topic, config, err) || err->code == ERROR_CONFIG);

    *rules = record_rules_of(config, partitions);
    json_decref(config);
    return is_read;
}

static struct producer *open_appender(struct log *log, bool is_own, struct error *err)
{
    struct producer_spec spec = {
        .client_id = "weir-appender",
        .transactional_id = log_has_free_transactions(log) ? "weir/appender" : NULL,
        .may_write_internal = is_own,
        /* Above any request, so that only the topic's own limit counts. */
        .overrides = json_pack("{ss}", "max.request.size", "8388608"),
    };
    struct producer *producer = producer_open(log, &spec, err);

    json_decref(spec.overrides);
    return producer;
}

void appender_close(struct log *log)
{
    pthread_mutex_lock(&log->append_lock);
    for (size_t i = 0; i < COUNT_OF(log->appenders); i++) {
        if (log->appenders[i]) {
            producer_close(log->appenders[i]);
            log->appenders[i] = NULL;
        }
    }
    pthread_mutex_unlock(&log->append_lock);
}

static bool send_all(struct log *log, bool is_own, const struct topic_record *records, size_t count,
                     struct error *err)
{
    struct producer **appender = &log->appenders[is_own];

    if (!*appender) {
        *appender = open_appender(log, is_own, err);
    }
    if (!*appender) {
        return false;
    }
    bool is_sent = true;

    for (size_t i = 0; is_sent && i < count; i++) {
        is_sent = producer_send(*appender, &records[i], err);
    }
    if (is_sent && producer_commit(*appender, err)) {
        return true;
    }
    /* What it still holds must not arrive after the caller has heard of the failure. */
    producer_close(*appender);
    *appender = NULL;
    return false;
}

bool topics_append(struct log *log, const char *name, const struct topic_record *records,
                   size_t count, struct error *err)
{
    struct record_rules rules;

    if (!(log_outlives_store(log) || store_check_room(log->store, err)) ||
        !record_rules_read(log, name, &rules, err)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        if (!record_check(&records[i], &rules, err)) {
            error_context(err, "records[%zu]", i);
            return false;
        }
    }
    pthread_mutex_lock(&log->append_lock);
    bool is_sent = send_all(log, false, records, count, err);

    pthread_mutex_unlock(&log->append_lock);
    return is_sent && log_sync(log, err);
}

bool own_topics_append(struct log *log, const struct topic_record *record, struct error *err)
{
    pthread_mutex_lock(&log->append_lock);
    bool is_sent = send_all(log, true, record, 1, err);

    pthread_mutex_unlock(&log->append_lock);
    return is_sent;
}
