/*
 * The embedded log: records in the store's log family, in the same batch as the state.
 *
 *     name NUL 'p'                      the number of partitions
 *     name NUL partition 's'            the first offset kept
 *     name NUL partition 'e'            the next offset
 *     name NUL partition 'r' offset     timestamp, key, value
 */
#include <assert.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/memory.h"
#include "log/backend.h"

enum {
    PARTITIONS_TAG = 'p',
    START_TAG = 's',
    END_TAG = 'e',
    RECORD_TAG = 'r'
};

struct partition {
    _Atomic uint64_t start;
    _Atomic uint64_t end;
    uint64_t assigned; /* The end once the commit in progress succeeds. */
};

struct embedded_topic {
    struct topic topic;
    struct embedded_topic *next;
    char *name;
    uint32_t partition_count;
    struct partition *partitions;
};

struct embedded_log {
    struct log log;
    struct store *store;
    pthread_mutex_t lock; /* Guards the list, and orders appends. */
    struct embedded_topic *topics;
};

static struct embedded_log *log_of(struct log *log)
{
    return (struct embedded_log *)log;
}

static struct embedded_topic *topic_of(struct topic *topic)
{
    return (struct embedded_topic *)topic;
}

static struct partition *partition_of(struct topic *topic, uint32_t partition)
{
    assert(partition < topic_of(topic)->partition_count);
    return &topic_of(topic)->partitions[partition];
}

static struct slice topic_prefix(struct topic *topic)
{
    const char *name = topic_of(topic)->name;

    return (struct slice){name, strlen(name) + 1};
}

static struct slice partition_key(struct buffer *key, struct topic *topic, uint32_t partition,
                                  uint8_t tag)
{
    buffer_set(key, topic_prefix(topic));
    buffer_append_big_endian(key, partition, 4);
    buffer_append_byte(key, tag);
    return buffer_slice(key);
}

static struct slice record_key(struct buffer *key, struct topic *topic, uint32_t partition,
                               uint64_t offset)
{
    partition_key(key, topic, partition, RECORD_TAG);
    buffer_append_big_endian(key, offset, 8);
    return buffer_slice(key);
}

static void put_number(struct store_batch *batch, struct slice key, uint64_t number)
{
    struct buffer value = {0};

    buffer_append_varint(&value, number);
    store_batch_put(batch, STORE_LOG, key, buffer_slice(&value));
    buffer_free(&value);
}

/* A missing number is 0. */
static bool get_number(struct store *store, struct slice key, uint64_t *out, struct error *err)
{
    struct buffer value = {0};
    enum store_result result = store_get(store, NULL, STORE_LOG, key, &value, err);

    *out = decode_varint(&(struct decoder){.rest = buffer_slice(&value)});
    buffer_free(&value);
    return result != STORE_FAILED;
}

static bool settle_partition_count(struct embedded_topic *topic, uint32_t wanted, struct error *err)
{
    struct store *store = log_of(topic->topic.log)->store;
    struct buffer key = {0};
    uint64_t stored;

    buffer_set(&key, topic_prefix(&topic->topic));
    buffer_append_byte(&key, PARTITIONS_TAG);
    bool succeeded = get_number(store, buffer_slice(&key), &stored, err);

    if (succeeded && stored == 0) {
        struct store_batch *batch = store_batch_create(store);

        put_number(batch, buffer_slice(&key), wanted);
        succeeded = store_write(store, batch, err);
        store_batch_destroy(batch);
    }
    topic->partition_count = stored ? (uint32_t)stored : wanted;
    buffer_free(&key);
    return succeeded;
}

static bool load_partitions(struct embedded_topic *topic, struct error *err)
{
    struct store *store = log_of(topic->topic.log)->store;
    struct buffer key = {0};
    bool loaded = true;

    topic->partitions = memory_alloc(topic->partition_count, sizeof *topic->partitions);
    for (uint32_t i = 0; loaded && i < topic->partition_count; i++) {
        uint64_t start = 0;
        uint64_t end = 0;

        loaded = get_number(store, partition_key(&key, &topic->topic, i, START_TAG), &start, err) &&
                 get_number(store, partition_key(&key, &topic->topic, i, END_TAG), &end, err);
        topic->partitions[i].start = start;
        topic->partitions[i].end = end;
        topic->partitions[i].assigned = end;
    }
    buffer_free(&key);
    return loaded;
}

static void free_topic(struct embedded_topic *topic)
{
    free(topic->partitions);
    free(topic->name);
    free(topic);
}

static struct topic *find_or_load(struct embedded_log *log, const char *name, uint32_t partitions,
                                  struct error *err)
{
    for (struct embedded_topic *topic = log->topics; topic; topic = topic->next) {
        if (strcmp(topic->name, name) == 0) {
            return &topic->topic;
        }
    }
    struct embedded_topic *topic = memory_alloc(1, sizeof *topic);

    topic->topic.log = &log->log;
    topic->name = memory_string(name);
    if (!settle_partition_count(topic, partitions, err) || !load_partitions(topic, err)) {
        free_topic(topic);
        return NULL;
    }
    topic->next = log->topics;
    log->topics = topic;
    return &topic->topic;
}

static struct topic *embedded_topic(struct log *log, const char *name, uint32_t partitions,
                                    struct error *err)
{
    pthread_mutex_lock(&log_of(log)->lock);
    struct topic *topic = find_or_load(log_of(log), name, partitions, err);

    pthread_mutex_unlock(&log_of(log)->lock);
    return topic;
}

static bool embedded_drop_topic(struct log *base, struct topic *topic, struct error *err)
{
    struct embedded_log *log = log_of(base);
    struct store_batch *batch = store_batch_create(log->store);
    struct embedded_topic **link = &log->topics;

    store_batch_delete_prefix(batch, STORE_LOG, topic_prefix(topic));
    bool dropped = store_write(log->store, batch, err);

    store_batch_destroy(batch);
    pthread_mutex_lock(&log->lock);
    while (*link != topic_of(topic)) {
        link = &(*link)->next;
    }
    *link = (*link)->next;
    pthread_mutex_unlock(&log->lock);
    free_topic(topic_of(topic));
    return dropped;
}

/* The length is one more than it is, and 0 for null. */
static void append_nullable(struct buffer *out, struct slice bytes)
{
    buffer_append_varint(out, bytes.data ? bytes.length + 1 : 0);
    if (bytes.data) {
        buffer_append_slice(out, bytes);
    }
}

static struct slice decode_nullable(struct decoder *decoder)
{
    uint64_t length = decode_varint(decoder);

    return length ? decode_bytes(decoder, length - 1) : (struct slice){0};
}

static void add_records(const struct log_append *appends, size_t count, struct store_batch *batch)
{
    struct buffer key = {0};
    struct buffer value = {0};

    for (const struct log_append *append = appends; append < appends + count; append++) {
        uint64_t offset = partition_of(append->topic, append->partition)->assigned++;

        value.length = 0;
        buffer_append_signed(&value, append->record.timestamp_ms);
        append_nullable(&value, append->record.key);
        append_nullable(&value, append->record.value);
        store_batch_put(batch, STORE_LOG,
                        record_key(&key, append->topic, append->partition, offset),
                        buffer_slice(&value));
        put_number(batch, partition_key(&key, append->topic, append->partition, END_TAG),
                   offset + 1);
    }
    buffer_free(&key);
    buffer_free(&value);
}

static bool embedded_commit(struct log *base, const struct log_append *appends, size_t count,
                            struct store_batch *state, struct error *err)
{
    struct embedded_log *log = log_of(base);

    if (count == 0) {
        return store_write(log->store, state, err);
    }
    pthread_mutex_lock(&log->lock);
    add_records(appends, count, state);
    bool written = store_write(log->store, state, err);

    for (size_t i = 0; i < count; i++) {
        struct partition *partition = partition_of(appends[i].topic, appends[i].partition);

        if (written) {
            partition->end = partition->assigned;
        } else {
            partition->assigned = partition->end;
        }
    }
    pthread_mutex_unlock(&log->lock);
    for (size_t i = 0; written && i < count; i++) {
        topic_announce(appends[i].topic);
    }
    return written;
}

static bool embedded_sync(struct log *log, struct error *err)
{
    return store_sync(log_of(log)->store, err);
}

static uint64_t embedded_end(struct topic *topic, uint32_t partition)
{
    return partition_of(topic, partition)->end;
}

static uint64_t embedded_start(struct topic *topic, uint32_t partition)
{
    return partition_of(topic, partition)->start;
}

static enum store_result embedded_read(struct topic *topic, uint32_t partition, uint64_t offset,
                                       struct buffer *storage, struct record *out,
                                       struct error *err)
{
    uint64_t start = embedded_start(topic, partition);

    out->offset = offset < start ? start : offset;
    if (out->offset >= embedded_end(topic, partition)) {
        return STORE_MISSING;
    }
    struct buffer key = {0};
    enum store_result result =
        store_get(log_of(topic->log)->store, NULL, STORE_LOG,
                  record_key(&key, topic, partition, out->offset), storage, err);

    buffer_free(&key);
    if (result == STORE_FAILED) {
        return result;
    }
    struct decoder decoder = {.rest = buffer_slice(storage)};

    out->timestamp_ms = decode_signed(&decoder);
    out->key = decode_nullable(&decoder);
    out->value = decode_nullable(&decoder);
    if (result == STORE_MISSING || decoder.failed) {
        error_set(err, ERROR_STORAGE, "record %" PRIu64 " of topic \"%s\" is damaged", out->offset,
                  topic_of(topic)->name);
        return STORE_FAILED;
    }
    return STORE_FOUND;
}

static void embedded_trim(struct topic *topic, uint32_t partition, uint64_t offset,
                          struct store_batch *state)
{
    uint64_t start = embedded_start(topic, partition);
    struct buffer key = {0};

    if (offset <= start) {
        return;
    }
    for (; start < offset; start++) {
        store_batch_delete(state, STORE_LOG, record_key(&key, topic, partition, start));
    }
    put_number(state, partition_key(&key, topic, partition, START_TAG), offset);
    partition_of(topic, partition)->start = offset;
    buffer_free(&key);
}

static void embedded_close(struct log *base)
{
    struct embedded_log *log = log_of(base);

    while (log->topics) {
        struct embedded_topic *topic = log->topics;

        log->topics = topic->next;
        free_topic(topic);
    }
    free(log);
}

static const struct log_backend embedded_backend = {
    .close = embedded_close,
    .topic = embedded_topic,
    .drop_topic = embedded_drop_topic,
    .commit = embedded_commit,
    .sync = embedded_sync,
    .read = embedded_read,
    .end = embedded_end,
    .start = embedded_start,
    .trim = embedded_trim,
};

struct log *log_open_embedded(struct store *store, struct error *err)
{
    /* Whatever recovery found is taken as safe from here on, so make it so. */
    if (!store_sync(store, err)) {
        return NULL;
    }
    struct embedded_log *log = memory_alloc(1, sizeof *log);

    log->log.backend = &embedded_backend;
    log->store = store;
    pthread_mutex_init(&log->log.watch_lock, NULL);
    pthread_mutex_init(&log->lock, NULL);
    return &log->log;
}
