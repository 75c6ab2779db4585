#include "log/embedded/broker.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/json.h"

static const struct slice counters_key = {(const char[]){KEY_COUNTERS}, 1};
static const struct slice topics_prefix = {(const char[]){KEY_TOPIC}, 1};

static struct slice definition_key(struct buffer *key, const struct topic *topic)
{
    buffer_set(key, topics_prefix);
    buffer_append_text(key, topic->name);
    return buffer_slice(key);
}

static struct slice data_prefix(struct buffer *key, const struct topic *topic)
{
    key->length = 0;
    buffer_append_byte(key, KEY_DATA);
    buffer_append_big_endian(key, topic->id, 4);
    return buffer_slice(key);
}

static struct slice partition_key(struct buffer *key, const struct topic *topic, uint8_t tag,
                                  int32_t partition)
{
    data_prefix(key, topic);
    buffer_append_byte(key, tag);
    buffer_append_big_endian(key, (uint64_t)partition, 4);
    return buffer_slice(key);
}

struct slice topic_batch_key(struct buffer *key, const struct topic *topic, int32_t partition,
                             int64_t offset)
{
    partition_key(key, topic, KEY_BATCH, partition);
    buffer_append_big_endian(key, (uint64_t)offset, 8);
    return buffer_slice(key);
}

void topic_seek(struct store_iterator *iterator, const struct topic *topic, int32_t partition,
                int64_t start, int64_t end)
{
    struct buffer first = {0};
    struct buffer last = {0};

    store_iterator_seek(iterator, topic_batch_key(&first, topic, partition, start),
                        topic_batch_key(&last, topic, partition, end));
    buffer_free(&first);
    buffer_free(&last);
}

int64_t topic_batch_end(struct slice key)
{
    struct decoder decoder = {.rest = slice_from(key, key.length - 8)};

    return (int64_t)decode_big_endian(&decoder, 8) + 1;
}

bool topic_refuse_damaged(const struct topic *topic, struct error *err)
{
    error_set(err, ERROR_STORAGE, "topic \"%s\" is damaged", topic->name);
    return false;
}

void topic_put_partition(const struct topic *topic, int32_t index, const struct partition *state,
                         struct store_batch *batch)
{
    struct buffer key = {0};
    struct buffer value = {0};

    buffer_append_signed(&value, state->start);
    buffer_append_signed(&value, state->end);
    buffer_append_signed(&value, state->bytes);
    buffer_append_signed(&value, state->clean_end);
    buffer_append_signed(&value, state->clean_bytes);
    buffer_append_signed(&value, state->oldest_tombstone_ms);
    store_batch_put(batch, STORE_LOG, partition_key(&key, topic, KEY_PARTITION, index),
                    buffer_slice(&value));
    buffer_free(&key);
    buffer_free(&value);
}

/* One that was never written to is not stored, and reads as zeros. */
static bool load_partition(struct store *store, struct topic *topic, int32_t index,
                           struct error *err)
{
    struct partition *state = &topic->partitions[index];
    struct buffer key = {0};
    struct buffer value = {0};
    enum store_result result = store_get(
        store, NULL, STORE_LOG, partition_key(&key, topic, KEY_PARTITION, index), &value, err);
    struct decoder decoder = {.rest = buffer_slice(&value)};

    state->start = decode_signed(&decoder);
    state->end = decode_signed(&decoder);
    state->bytes = decode_signed(&decoder);
    state->clean_end = decode_signed(&decoder);
    state->clean_bytes = decode_signed(&decoder);
    state->oldest_tombstone_ms = decode_signed(&decoder);
    buffer_free(&key);
    buffer_free(&value);
    return result != STORE_FAILED;
}

struct topic *topic_hold(struct topic *topic)
{
    topic->references++;
    return topic;
}

void topic_release(struct topic *topic)
{
    if (--topic->references == 0) {
        json_decref(topic->own_settings);
        free(topic->partitions);
        free(topic->name);
        free(topic);
    }
}

static struct topic *new_topic(struct slice name, uint32_t id, int32_t partitions)
{
    struct topic *topic = memory_alloc(1, sizeof *topic);

    topic->name = memcpy(memory_alloc(name.length + 1, 1), name.data, name.length);
    topic->item.key = slice_of(topic->name);
    topic->id = id;
    topic->partition_count = partitions;
    topic->partitions = memory_alloc((size_t)partitions, sizeof *topic->partitions);
    return topic_hold(topic);
}

static bool load_topic(struct broker *broker, struct slice name, struct slice text,
                       struct error *err)
{
    json_t *definition = json_parse_object(text, err);

    if (!definition) {
        return false;
    }
    struct topic *topic =
        new_topic(name, (uint32_t)json_integer_value(json_object_get(definition, "id")),
                  (int32_t)json_integer_value(json_object_get(definition, "partitions")));

    topic->own_settings = json_incref(json_object_get(definition, "config"));
    json_decref(definition);
    map_insert(&broker->topics, &topic->item, map_hash(topic->item.key));
    bool is_loaded = topic_config_read(&broker->config, topic->own_settings, &topic->config, err);

    for (int32_t i = 0; is_loaded && i < topic->partition_count; i++) {
        is_loaded = load_partition(broker->log.store, topic, i, err);
    }
    return is_loaded;
}

void broker_put_counters(struct broker *broker, struct store_batch *batch)
{
    struct buffer value = {0};

    buffer_append_varint(&value, broker->next_sequence);
    buffer_append_varint(&value, broker->next_topic_id);
    store_batch_put(batch, STORE_LOG, counters_key, buffer_slice(&value));
    buffer_free(&value);
}

static bool load_counters(struct broker *broker, struct error *err)
{
    struct buffer value = {0};
    enum store_result result =
        store_get(broker->log.store, NULL, STORE_LOG, counters_key, &value, err);
    struct decoder decoder = {.rest = buffer_slice(&value)};

    broker->next_sequence = decode_varint(&decoder);
    broker->next_topic_id = (uint32_t)decode_varint(&decoder);
    buffer_free(&value);
    return result != STORE_FAILED;
}

bool broker_load(struct broker *broker, struct error *err)
{
    struct store_iterator *iterator =
        store_iterator_create(broker->log.store, NULL, STORE_LOG, false);
    enum store_result result;
    struct slice key;
    struct slice value;

    store_iterator_seek_prefix(iterator, topics_prefix, topics_prefix);
    do {
        result = store_iterator_next(iterator, &key, &value, err);
    } while (result == STORE_FOUND && load_topic(broker, slice_from(key, 1), value, err));
    store_iterator_destroy(iterator);
    return result == STORE_MISSING && load_counters(broker, err);
}

void broker_unload(struct broker *broker)
{
    struct topic *topic;

    for (size_t index = 0; (topic = broker_next(broker, &index));) {
        topic_release(topic);
    }
    map_free(&broker->topics);
}

bool broker_sync_to(struct broker *broker, uint64_t sequence, struct error *err)
{
    bool is_synced = true;

    pthread_mutex_lock(&broker->sync_lock);
    if (broker->synced_sequence < sequence) {
        /* A write in progress has raised the sequence already, so wait until it is done. */
        pthread_mutex_lock(&broker->lock);
        uint64_t written = broker->next_sequence;

        pthread_mutex_unlock(&broker->lock);
        is_synced = store_sync(broker->log.store, err);
        if (is_synced) {
            broker->synced_sequence = written;
        }
    }
    pthread_mutex_unlock(&broker->sync_lock);
    return is_synced;
}

struct topic *broker_find(struct broker *broker, const char *name)
{
    return map_find(&broker->topics, slice_of(name), map_hash(slice_of(name)));
}

struct topic *broker_next(struct broker *broker, size_t *index)
{
    while (*index < broker->topics.capacity) {
        struct map_item *item = broker->topics.slots[(*index)++].item;

        if (item) {
            return (struct topic *)item;
        }
    }
    return NULL;
}

static void announce_change(struct broker *broker)
{
    broker->topics_version++;
    members_notify(broker);
}

static bool write_definition(struct broker *broker, const struct topic *topic, json_t *settings,
                             struct error *err)
{
    json_t *definition = json_pack("{sIsisO}", "id", (json_int_t)topic->id, "partitions",
                                   topic->partition_count, "config", settings);
    struct store_batch *batch = store_batch_create(broker->log.store);
    struct buffer key = {0};
    struct buffer text = {0};

    json_append(definition, &text);
    store_batch_put(batch, STORE_LOG, definition_key(&key, topic), buffer_slice(&text));
    broker_put_counters(broker, batch);
    bool is_written = store_write(broker->log.store, batch, err);

    store_batch_destroy(batch);
    buffer_free(&key);
    buffer_free(&text);
    json_decref(definition);
    return is_written;
}

bool broker_configure(struct broker *broker, struct topic *topic, json_t *settings,
                      struct error *err)
{
    json_t *own = settings ? json_deep_copy(settings) : json_object();
    struct topic_config config;

    if (!topic_config_read(&broker->config, own, &config, err) ||
        !write_definition(broker, topic, own, err)) {
        error_context(err, "topic \"%s\"", topic->name);
        json_decref(own);
        return false;
    }
    json_decref(topic->own_settings);
    topic->own_settings = own;
    topic->config = config;
    announce_change(broker);
    return true;
}

struct topic *broker_create(struct broker *broker, const struct topic_spec *spec, struct error *err)
{
    int32_t partitions =
        spec->partitions == TOPIC_DEFAULT ? (int32_t)broker->config.partitions : spec->partitions;

    if (partitions < 1 || partitions > MOST_PARTITIONS) {
        error_set(err, ERROR_INVALID, "topic \"%s\" cannot have %" PRId32 " partitions", spec->name,
                  partitions);
        error_hint(err, "Give it from 1 to %d.", MOST_PARTITIONS);
        return NULL;
    }
    struct topic *topic = new_topic(slice_of(spec->name), broker->next_topic_id++, partitions);

    if (!broker_configure(broker, topic, spec->config, err)) {
        topic_release(topic);
        return NULL;
    }
    map_insert(&broker->topics, &topic->item, map_hash(topic->item.key));
    return topic;
}

bool broker_delete(struct broker *broker, struct topic *topic, struct error *err)
{
    struct store_batch *batch = store_batch_create(broker->log.store);
    struct buffer key = {0};

    store_batch_delete(batch, STORE_LOG, definition_key(&key, topic));
    store_batch_delete_prefix(batch, STORE_LOG, data_prefix(&key, topic));
    bool is_deleted = groups_forget_topic(broker, topic, batch, err) &&
                      store_write(broker->log.store, batch, err);

    store_batch_destroy(batch);
    buffer_free(&key);
    if (is_deleted) {
        map_remove(&broker->topics, &topic->item, map_hash(topic->item.key));
        topic->is_deleted = true;
        topic_release(topic);
        announce_change(broker);
    }
    return is_deleted;
}
