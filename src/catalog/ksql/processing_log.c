/* The topic and the stream where queries tell of records that they could not process. */
#include "base/logger.h"
#include "catalog/ksql/state.h"
#include "log/topics.h"

void processing_log_prepare(struct catalog *catalog)
{
    struct ksql_state *state = catalog->ksql;
    const struct ksql_settings *settings = state->settings;
    struct topic_spec spec = {.name = settings->log_topic,
                              .partitions = (int32_t)settings->log_partitions,
                              .replicas = settings->log_replicas ? (int32_t)settings->log_replicas
                                                                 : TOPIC_DEFAULT};
    struct error err;

    if (state->has_log_topic || !settings->creates_log_topic) {
        return;
    }
    state->has_log_topic = true;
    if (!topics_create(catalog->log, &spec, &err)) {
        error_context(&err, "creating the processing log");
        logger_report(LOGGER_WARNING, &err);
    }
}

/* The fields are ksqlDB's, and a record that could not be read also has its place. */
const char *processing_log_statement(const struct ksql_settings *settings, struct arena *arena)
{
    if (!settings->log_topic || !settings->creates_log_stream) {
        return NULL;
    }
    return arena_printf(
        arena,
        "CREATE STREAM %s (logger STRING, level STRING, time BIGINT, message STRUCT<type INT, "
        "deserializationError STRUCT<target STRING, errorMessage STRING, recordB64 STRING, "
        "cause ARRAY<STRING>, `topic` STRING, partition INT, offset BIGINT>, "
        "recordProcessingError STRUCT<errorMessage STRING, record STRING, cause ARRAY<STRING>>, "
        "productionError STRUCT<errorMessage STRING>, "
        "serializationError STRUCT<target STRING, errorMessage STRING, record STRING, "
        "cause ARRAY<STRING>, `topic` STRING>>) "
        "WITH (KAFKA_TOPIC='%s', KEY_FORMAT='KAFKA', VALUE_FORMAT='JSON')",
        settings->log_stream, settings->log_topic);
}
