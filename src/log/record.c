/* What both back ends ask of a record, and where it goes. */
#include <inttypes.h>
#include <librdkafka/rdkafka.h>

#include "log/backend.h"

enum {
    BATCH_AND_RECORD_OVERHEAD = 61 + 21,
    HEADER_OVERHEAD = 6
};

size_t record_size(const struct record *record)
{
    size_t size = BATCH_AND_RECORD_OVERHEAD + record->key.length + record->value.length;

    for (size_t i = 0; i < record->header_count; i++) {
        size += HEADER_OVERHEAD + record->headers[i].name.length + record->headers[i].value.length;
    }
    return size;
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
        error_set(err, ERROR_DATA, "topic \"%s\" has no partition %" PRId32, record->topic,
                  record->partition);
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
