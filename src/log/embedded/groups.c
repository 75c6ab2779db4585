#include "log/embedded/groups.h"

#include <inttypes.h>

enum {
    PLACE_BYTES = 8 /* A key ends in a topic's id and a partition. */
};

static struct slice group_prefix(struct buffer *key, const char *group)
{
    key->length = 0;
    buffer_append_byte(key, KEY_GROUP);
    buffer_append_sized(key, slice_of(group));
    return buffer_slice(key);
}

static struct slice offset_key(struct buffer *key, const char *group, const struct topic *topic,
                               int32_t partition)
{
    group_prefix(key, group);
    buffer_append_big_endian(key, topic->id, 4);
    buffer_append_big_endian(key, (uint64_t)partition, 4);
    return buffer_slice(key);
}

static void decode_offset(struct slice value, struct arena *arena, struct group_offset *out)
{
    struct decoder decoder = {.rest = value};

    out->offset = decode_signed(&decoder);
    out->metadata = decoder.rest.length ? arena_text(arena, decoder.rest) : NULL;
}

bool groups_get(struct broker *broker, const char *group, const struct topic *topic,
                struct arena *arena, struct group_offset *out, struct error *err)
{
    struct buffer key = {0};
    struct buffer value = {0};
    enum store_result result =
        store_get(broker->log.store, NULL, STORE_LOG,
                  offset_key(&key, group, topic, out->partition), &value, err);

    out->offset = GROUP_NO_OFFSET;
    if (result == STORE_FOUND) {
        decode_offset(buffer_slice(&value), arena, out);
    }
    buffer_free(&key);
    buffer_free(&value);
    return result != STORE_FAILED;
}

static bool add_offset(struct broker *broker, const char *group, const struct group_offset *offset,
                       struct store_batch *batch, struct error *err)
{
    struct topic *topic = broker_find(broker, offset->topic);
    bool exists = topic && offset->partition >= 0 && offset->partition < topic->partition_count;
    struct buffer key = {0};
    struct buffer value = {0};

    if (!exists) {
        error_set(err, ERROR_NOT_FOUND, "there is no partition %" PRId32 " of topic \"%s\"",
                  offset->partition, offset->topic);
        return false;
    }
    offset_key(&key, group, topic, offset->partition);
    if (offset->offset == GROUP_NO_OFFSET) {
        store_batch_delete(batch, STORE_LOG, buffer_slice(&key));
    } else {
        buffer_append_signed(&value, offset->offset);
        buffer_append_text(&value, offset->metadata ? offset->metadata : "");
        store_batch_put(batch, STORE_LOG, buffer_slice(&key), buffer_slice(&value));
    }
    buffer_free(&key);
    buffer_free(&value);
    return true;
}

bool groups_put(struct broker *broker, const char *group, const struct group_offset *offsets,
                size_t count, struct error *err)
{
    struct store_batch *batch = store_batch_create(broker->log.store);
    bool is_well = true;

    for (size_t i = 0; is_well && i < count; i++) {
        is_well = add_offset(broker, group, &offsets[i], batch, err);
    }
    is_well = is_well && store_write(broker->log.store, batch, err);
    store_batch_destroy(batch);
    return is_well;
}

static struct store_iterator *iterate(struct broker *broker, struct slice prefix)
{
    struct store_iterator *iterator =
        store_iterator_create(broker->log.store, NULL, STORE_LOG, false);

    store_iterator_seek_prefix(iterator, prefix, prefix);
    return iterator;
}

static struct decoder place_of(struct slice key)
{
    return (struct decoder){.rest = slice_from(key, key.length - PLACE_BYTES)};
}

bool groups_forget_topic(struct broker *broker, const struct topic *topic,
                         struct store_batch *batch, struct error *err)
{
    struct store_iterator *iterator = iterate(broker, (struct slice){(char[]){KEY_GROUP}, 1});
    enum store_result result;
    struct slice key;
    struct slice value;

    while ((result = store_iterator_next(iterator, &key, &value, err)) == STORE_FOUND) {
        struct decoder place = place_of(key);

        if (decode_big_endian(&place, 4) == topic->id) {
            store_batch_delete(batch, STORE_LOG, key);
        }
    }
    store_iterator_destroy(iterator);
    return result != STORE_FAILED;
}

/* Offsets go with their topic, so there is one. */
static const char *topic_name(struct broker *broker, uint64_t id)
{
    struct topic *topic;

    for (size_t index = 0; (topic = broker_next(broker, &index));) {
        if (topic->id == id) {
            return topic->name;
        }
    }
    return "";
}

static bool read_offsets(struct log *log, const char *group, json_t *overrides, struct arena *arena,
                         struct group_offset **offsets, size_t *count, struct error *err)
{
    struct broker *broker = broker_of(log);
    struct buffer prefix = {0};
    enum store_result result;
    struct slice key;
    struct slice value;

    if (!embedded_accept_overrides(CLIENT_ADMIN, overrides, err)) {
        return false;
    }
    pthread_mutex_lock(&broker->lock);
    struct store_iterator *iterator = iterate(broker, group_prefix(&prefix, group));

    while ((result = store_iterator_next(iterator, &key, &value, err)) == STORE_FOUND) {
        struct decoder place = place_of(key);

        *offsets = arena_extend(arena, *offsets, *count, sizeof **offsets);
        struct group_offset *offset = &(*offsets)[(*count)++];

        offset->topic = arena_string(arena, topic_name(broker, decode_big_endian(&place, 4)));
        offset->partition = (int32_t)decode_big_endian(&place, 4);
        decode_offset(value, arena, offset);
    }
    store_iterator_destroy(iterator);
    pthread_mutex_unlock(&broker->lock);
    buffer_free(&prefix);
    return result != STORE_FAILED;
}

static bool alter_offsets(struct log *log, const char *group, json_t *overrides,
                          const struct group_offset *offsets, size_t count, struct error *err)
{
    struct broker *broker = broker_of(log);

    if (!embedded_accept_overrides(CLIENT_ADMIN, overrides, err)) {
        return false;
    }
    pthread_mutex_lock(&broker->lock);
    bool is_altered = members_exist(broker, group) ? group_refuse_busy(group, err)
                                                   : groups_put(broker, group, offsets, count, err);

    pthread_mutex_unlock(&broker->lock);
    return is_altered && log_sync(log, err);
}

static bool remove_group(struct log *log, const char *group, json_t *overrides, struct error *err)
{
    struct broker *broker = broker_of(log);
    struct buffer prefix = {0};

    if (!embedded_accept_overrides(CLIENT_ADMIN, overrides, err)) {
        return false;
    }
    struct store_batch *batch = store_batch_create(log->store);

    store_batch_delete_prefix(batch, STORE_LOG, group_prefix(&prefix, group));
    pthread_mutex_lock(&broker->lock);
    bool is_removed = members_exist(broker, group) ? group_refuse_busy(group, err)
                                                   : store_write(log->store, batch, err);

    pthread_mutex_unlock(&broker->lock);
    store_batch_destroy(batch);
    buffer_free(&prefix);
    return is_removed && log_sync(log, err);
}

const struct groups_backend embedded_groups = {
    .read_offsets = read_offsets,
    .alter_offsets = alter_offsets,
    .remove = remove_group,
};
