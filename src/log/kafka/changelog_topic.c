#include "log/kafka/changelog_topic.h"

#include <stdio.h>

#include "base/text.h"
#include "log/kafka/cluster.h"
#include "log/kafka/restore.h"

enum {
    DEFAULT_TOMBSTONE_LIFE_MS = 24 * 3600 * 1000
};

bool changelog_topic_create(struct log *log, struct changelog_topic *topic, struct error *err)
{
    const char *group = client_settings_text(log->settings, "group.id");
    uint32_t annex = cluster_of(log)->annex;

    if (annex) {
        snprintf(topic->name, sizeof topic->name, "%s" CHANGELOG_SUFFIX "-%u", group, annex);
    } else {
        snprintf(topic->name, sizeof topic->name, "%s" CHANGELOG_SUFFIX, group);
    }
    /* Compaction leaves the newest segment alone, so segments are small. */
    struct topic_spec spec = {
        .name = topic->name,
        .partitions = 1,
        .replicas = TOPIC_DEFAULT,
        .config = json_pack("{ssssss}", "cleanup.policy", "compact", "segment.bytes", "67108864",
                            "max.message.bytes", "1048588"),
    };
    json_t *config = json_object();
    bool is_ready =
        topics_create(log, &spec, err) && topics_read_config(log, topic->name, config, err);
    const char *policy = client_settings_text(config, "cleanup.policy");
    const char *life = client_settings_text(config, "delete.retention.ms");

    if (is_ready && policy && strcmp(policy, "compact") != 0) {
        error_set(err, ERROR_CONFIG, "topic \"%s\" has cleanup.policy \"%s\"", topic->name, policy);
        error_cause(err, "It holds Weir's state, which Kafka would then delete.");
        error_hint(err, "Set its cleanup.policy to compact.");
        is_ready = false;
    }
    if (!life || !text_to_integer(slice_of(life), &topic->tombstone_life_ms)) {
        topic->tombstone_life_ms = DEFAULT_TOMBSTONE_LIFE_MS;
    }
    json_decref(spec.config);
    json_decref(config);
    return is_ready;
}

struct identity {
    bool has_records;
    uint64_t format;
    uint64_t id;
};

static bool take_identity(void *context, const struct topic_record *first)
{
    struct identity *identity = context;
    struct decoder decoder = {.rest = first->record.value};

    identity->has_records = true;
    if (slice_equal(first->record.key, slice_of(ENTRY_IDENTITY))) {
        identity->format = decode_varint(&decoder);
        identity->id = decode_varint(&decoder);
    }
    return false;
}

bool changelog_topic_check(struct log *log, struct changelog_topic *topic,
                           struct checkpoint *checkpoint, struct error *err)
{
    struct identity identity = {0};
    struct offset_range range;
    int64_t position = 0;

    if (!topics_read_ranges(log, topic->name, &range, 1, err) ||
        !kafka_scan(log, topic->name, &position, 1, take_identity, &identity, err)) {
        return false;
    }
    if (identity.has_records && identity.format != CHANGELOG_FORMAT) {
        error_set(err, ERROR_STORAGE, "topic \"%s\" is not a changelog of format %d", topic->name,
                  CHANGELOG_FORMAT);
        error_cause(err, "A later release wrote it, or another program, or its start was deleted.");
        error_hint(err, "Run the release that wrote it, or choose another group.id.");
        return false;
    }
    if (checkpoint->changelog_id &&
        (checkpoint->changelog_id != identity.id || checkpoint->offset > range.end)) {
        error_set(err, ERROR_CONFIG, "the data directory does not match topic \"%s\"", topic->name);
        error_cause(err, "The topic has been deleted, or has lost records, since it was written.");
        error_hint(err, "To go on with what Kafka holds now, set data.dir to an empty directory.");
        return false;
    }
    topic->is_new = !identity.has_records;
    checkpoint->changelog_id = identity.id;
    return true;
}
