/* What both back ends ask of a record, and where it goes. */
#include <inttypes.h>
#include <librdkafka/rdkafka.h>

#include "base/text.h"
#include "log/backend.h"

enum {
    BATCH_AND_RECORD_OVERHEAD = 61 + 21,
    HEADER_OVERHEAD = 6
};

struct record_rules record_rules_of(json_t *config, int32_t partitions)
{
    const char *policy = client_settings_text(config, "cleanup.policy");
    const char *largest = client_settings_text(config, "max.message.bytes");
    struct record_rules rules = {.partitions = partitions,
                                 .needs_key = policy && strstr(policy, "compact")};

    if (!largest || !text_to_integer(text_trim(slice_of(largest)), &rules.largest_bytes)) {
        rules.largest_bytes = INT32_MAX;
    }
    return rules;
}

size_t record_size(const struct record *record)
{
    size_t size = BATCH_AND_RECORD_OVERHEAD + record->key.length + record->value.length;

    for (size_t i = 0; i < record->header_count; i++) {
        size += HEADER_OVERHEAD + record->headers[i].name.length + record->headers[i].value.length;
    }
    return size;
}

bool record_refuse_partition(const struct topic_record *record, struct error *err)
{
    error_set(err, ERROR_DATA, "topic \"%s\" has no partition %" PRId32, record->topic,
              record->partition);
    return false;
}

bool record_check(const struct topic_record *record, const struct record_rules *rules,
                  struct error *err)
{
    size_t size = record_size(&record->record);

    if (size > (uint64_t)rules->largest_bytes) {
        error_set(err, ERROR_DATA, "a record of %zu bytes is too large for topic \"%s\"", size,
                  record->topic);
        error_cause(err, "The limit is %" PRId64 " bytes.", rules->largest_bytes);
        error_hint(err, "Raise the topic's max.message.bytes and the producer's max.request.size.");
    } else if (record->partition < RECORD_ANY_PARTITION || record->partition >= rules->partitions) {
        record_refuse_partition(record, err);
    } else if (record->record.timestamp_ms < RECORD_NO_TIMESTAMP) {
        error_set(err, ERROR_DATA, "a record for topic \"%s\" has a negative timestamp",
                  record->topic);
    } else if (rules->needs_key && !record->record.key.data) {
        error_set(err, ERROR_DATA, "a record for compacted topic \"%s\" has no key", record->topic);
    } else {
        return true;
    }
    return false;
}

int32_t record_partition(struct slice key, int32_t partitions)
{
    return rd_kafka_msg_partitioner_murmur2(NULL, key.data, key.length, partitions, NULL, NULL);
}
