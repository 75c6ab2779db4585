#include "connect/runtime/source_offsets.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/logger.h"
#include "log/topics.h"

#define WRITER_HEADER "weir"

struct offsets_topic {
    struct offsets_topic *next;
    char *name;
    struct topic_scan *scan; /* NULL until the topic is known to exist. */
    /* By connector, then by sorted partition: {"key", "partition", "offset", "is_from_java"}. */
    json_t *connectors;
};

struct source_offsets {
    const struct worker_config *config;
    struct log *log;

    pthread_mutex_t log_lock; /* Guards the scans and the producer. */
    struct producer *producer;
    pthread_mutex_t topics_lock; /* Guards the list and its contents, and never waits. */
    struct offsets_topic *topics;
};

struct source_offsets *source_offsets_create(const struct worker_config *config, struct log *log)
{
    struct source_offsets *offsets = memory_alloc(1, sizeof *offsets);

    offsets->config = config;
    offsets->log = log;
    pthread_mutex_init(&offsets->log_lock, NULL);
    pthread_mutex_init(&offsets->topics_lock, NULL);
    return offsets;
}

void source_offsets_destroy(struct source_offsets *offsets)
{
    while (offsets->topics) {
        struct offsets_topic *topic = offsets->topics;

        offsets->topics = topic->next;
        if (topic->scan) {
            topic_scan_close(topic->scan);
        }
        json_decref(topic->connectors);
        free(topic->name);
        free(topic);
    }
    if (offsets->producer) {
        producer_close(offsets->producer);
    }
    free(offsets);
}

static struct offsets_topic *topic_named(struct source_offsets *offsets, const char *name)
{
    pthread_mutex_lock(&offsets->topics_lock);
    struct offsets_topic *topic = offsets->topics;

    while (topic && strcmp(topic->name, name) != 0) {
        topic = topic->next;
    }
    if (!topic) {
        topic = memory_alloc(1, sizeof *topic);
        topic->name = memory_string(name);
        topic->connectors = json_object();
        topic->next = offsets->topics;
        offsets->topics = topic;
    }
    pthread_mutex_unlock(&offsets->topics_lock);
    return topic;
}

/* The worker's first. Returns how many there are. */
static size_t topics_of(struct source_offsets *offsets, const struct offsets_owner *owner,
                        struct offsets_topic *out[2])
{
    out[0] = topic_named(offsets, offsets->config->offsets_topic.name);
    out[1] = owner->own_topic ? topic_named(offsets, owner->own_topic) : out[0];
    return out[1] == out[0] ? 1 : 2;
}

char *source_offsets_name(const json_t *partition)
{
    return json_dumps(partition, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);
}

/* Reading */

struct reading {
    struct source_offsets *offsets;
    struct offsets_topic *topic;
};

static json_t *parse(struct slice text)
{
    return text.data ? json_loadb(text.data, text.length, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL)
                     : json_null();
}

static bool is_from_java(const struct record *record)
{
    return record->header_count == 0 ||
           !slice_equal(record->headers[0].name, slice_of(WRITER_HEADER));
}

static void apply(struct offsets_topic *topic, const char *connector, json_t *partition,
                  json_t *offset, const struct record *record)
{
    json_t *partitions = json_object_get(topic->connectors, connector);
    char *sorted = source_offsets_name(partition);

    if (!partitions) {
        partitions = json_object();
        json_object_set_new(topic->connectors, connector, partitions);
    }
    if (json_is_null(offset)) {
        json_object_del(partitions, sorted);
    } else {
        json_object_set_new(partitions, sorted,
                            json_pack("{ss% sO sO sb}", "key", record->key.data, record->key.length,
                                      "partition", partition, "offset", offset, "is_from_java",
                                      is_from_java(record)));
    }
    free(sorted);
}

static bool visit(void *context, const struct topic_record *found)
{
    struct reading *reading = context;
    json_t *key = parse(found->record.key);
    json_t *offset = parse(found->record.value);
    const char *connector;
    json_t *partition;

    if (offset && json_unpack(key, "[so]", &connector, &partition) == 0) {
        pthread_mutex_lock(&reading->offsets->topics_lock);
        apply(reading->topic, connector, partition, offset, &found->record);
        json_decref(key);
        json_decref(offset);
        pthread_mutex_unlock(&reading->offsets->topics_lock);
        return true;
    }
    logger_write(LOGGER_WARNING,
                 "record %ju in partition %d of topic \"%s\" is not a source's offset",
                 (uintmax_t)found->record.offset, found->partition, found->topic);
    json_decref(key);
    json_decref(offset);
    return true;
}

/* Reading a topic's settings takes a right that the user may lack. */
static void warn_unless_compacted(struct source_offsets *offsets, const char *name)
{
    json_t *config = json_object();
    struct error unused;
    const char *policy = topics_read_config(offsets->log, name, config, &unused)
                             ? json_string_value(json_object_get(config, "cleanup.policy"))
                             : NULL;

    if (policy && strcmp(policy, "compact") != 0) {
        logger_write(LOGGER_WARNING,
                     "topic \"%s\" has cleanup.policy \"%s\", so retention can remove sources' "
                     "offsets, and they would then start again. Set it to compact.",
                     name, policy);
    }
    json_decref(config);
}

static bool create_topic(struct source_offsets *offsets, const char *name, struct error *err)
{
    struct topic_spec spec = {.name = name,
                              .partitions = (int32_t)offsets->config->offsets_topic.partitions,
                              .replicas = (int32_t)offsets->config->offsets_topic.replicas,
                              .config = json_pack("{ss}", "cleanup.policy", "compact")};
    bool created = topics_create(offsets->log, &spec, err);

    json_decref(spec.config);
    return created;
}

static bool catch_up(struct source_offsets *offsets, struct offsets_topic *topic, struct error *err)
{
    pthread_mutex_lock(&offsets->log_lock);
    if (!topic->scan && create_topic(offsets, topic->name, err)) {
        warn_unless_compacted(offsets, topic->name);
        topic->scan = topic_scan_open(offsets->log, topic->name);
    }
    bool is_current =
        topic->scan && topic_scan_run(topic->scan, visit, &(struct reading){offsets, topic}, err);

    pthread_mutex_unlock(&offsets->log_lock);
    if (!is_current) {
        error_context(err, "reading offsets from topic \"%s\"", topic->name);
    }
    return is_current;
}

json_t *source_offsets_read(struct source_offsets *offsets, const struct offsets_owner *owner,
                            struct error *err)
{
    struct offsets_topic *topics[2];
    size_t count = topics_of(offsets, owner, topics);

    for (size_t i = 0; i < count; i++) {
        if (!catch_up(offsets, topics[i], err)) {
            return NULL;
        }
    }
    json_t *merged = json_object();

    pthread_mutex_lock(&offsets->topics_lock);
    for (size_t i = 0; i < count; i++) {
        json_object_update_new(
            merged, json_deep_copy(json_object_get(topics[i]->connectors, owner->connector)));
    }
    pthread_mutex_unlock(&offsets->topics_lock);
    return merged;
}

/* Writing */

static void append_key(struct source_offsets *offsets, const struct offsets_topic *topic,
                       const char *connector, json_t *partition, struct buffer *out)
{
    char *sorted = source_offsets_name(partition);

    pthread_mutex_lock(&offsets->topics_lock);
    json_t *known = json_object_get(json_object_get(topic->connectors, connector), sorted);

    if (known) {
        buffer_append_text(out, json_string_value(json_object_get(known, "key")));
    }
    pthread_mutex_unlock(&offsets->topics_lock);
    if (!known) {
        json_t *key = json_pack("[sO]", connector, partition);

        json_append(key, out);
        json_decref(key);
    }
    free(sorted);
}

static bool send_change(struct source_offsets *offsets, const struct offsets_topic *topic,
                        const char *connector, json_t *change, struct producer *producer,
                        struct error *err)
{
    json_t *offset = json_object_get(change, "offset");
    struct record_header header = {.name = slice_of(WRITER_HEADER)};
    struct buffer key = {0};
    struct buffer value = {0};

    append_key(offsets, topic, connector, json_object_get(change, "partition"), &key);
    if (!json_is_null(offset)) {
        json_append(offset, &value);
    }
    struct topic_record record = {.topic = topic->name,
                                  .partition = RECORD_ANY_PARTITION,
                                  .record = {.key = buffer_slice(&key),
                                             .value = buffer_slice(&value),
                                             .timestamp_ms = RECORD_NO_TIMESTAMP,
                                             .headers = &header,
                                             .header_count = 1}};
    bool sent = producer_send(producer, &record, err);

    buffer_free(&key);
    buffer_free(&value);
    return sent;
}

bool source_offsets_send(struct source_offsets *offsets, const struct offsets_owner *owner,
                         json_t *changes, struct producer *producer, struct error *err)
{
    struct offsets_topic *topics[2];
    size_t count = topics_of(offsets, owner, topics);
    const char *unused;
    json_t *change;

    json_object_foreach (changes, unused, change) {
        for (size_t i = 0; i < count; i++) {
            if (!send_change(offsets, topics[i], owner->connector, change, producer, err)) {
                return false;
            }
        }
    }
    return true;
}

/* It has a producer of its own, because a task's may be for another user or cluster. */
bool source_offsets_write(struct source_offsets *offsets, const struct offsets_owner *owner,
                          json_t *changes, struct error *err)
{
    pthread_mutex_lock(&offsets->log_lock);
    if (!offsets->producer) {
        offsets->producer =
            producer_open(offsets->log, &(struct producer_spec){.client_id = "weir-offsets"}, err);
    }
    /* What an earlier call left waiting goes first, so that retries pile nothing up. */
    bool written = offsets->producer && producer_commit(offsets->producer, err) &&
                   source_offsets_send(offsets, owner, changes, offsets->producer, err) &&
                   producer_commit(offsets->producer, err);

    if (!written && offsets->producer && err->code != ERROR_UNAVAILABLE) {
        producer_close(offsets->producer);
        offsets->producer = NULL;
    }
    pthread_mutex_unlock(&offsets->log_lock);
    return written;
}
