/* The embedded producer: records gather in batches, and one write stores them all. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/logger.h"
#include "log/embedded/batch.h"
#include "log/embedded/broker.h"

enum {
    PUSH_BYTES = 1024 * 1024, /* Outside a transaction, this much is written without a call. */
    DEFAULT_TRANSACTION_BYTES = 64 * 1024 * 1024,
    MOST_IDLE_TARGETS = 64
};

/* A batch that has no offsets yet. */
struct staged {
    struct staged *next;
    struct target *target;
    int32_t partition;
    int64_t count;
    struct buffer records;
};

/* A topic that the producer sends to, as it was when `version` was the broker's. */
struct target {
    struct map_item item;
    struct topic *topic;
    uint64_t version;
    struct record_rules rules;
    bool stamps_on_append;
    int32_t keyless_partition;
    struct staged **open_batches; /* For each partition, or NULL. */
    struct target *next;
};

struct embedded_producer {
    struct producer producer;
    struct broker *broker;
    int64_t largest_record;
    int64_t largest_transaction;

    char *transactional_id;
    bool is_prepared;
    _Atomic bool is_fenced;
    struct embedded_producer *next_transactional;

    struct map targets_by_name;
    struct target *targets;
    struct target *latest_target;

    struct staged *staged;
    struct staged **staged_end;
    uint64_t staged_count;
    size_t staged_bytes;
};

static struct embedded_producer *self(struct producer *producer)
{
    return (struct embedded_producer *)producer;
}

static struct producer *open_producer(struct log *log, const struct producer_spec *spec,
                                      struct error *err)
{
    json_t *settings = client_settings_merge(log->settings, CLIENT_PRODUCER, spec->overrides);
    int64_t largest_record = INT32_MAX;
    int64_t largest_transaction = DEFAULT_TRANSACTION_BYTES;
    bool is_valid = embedded_accept_overrides(CLIENT_PRODUCER, spec->overrides, err) &&
                    client_settings_number(settings, "max.request.size", &largest_record, err) &&
                    client_settings_number(settings, "buffer.memory", &largest_transaction, err);

    json_decref(settings);
    if (!is_valid) {
        return NULL;
    }
    struct embedded_producer *producer = memory_alloc(1, sizeof *producer);

    producer->producer.log = log;
    producer->broker = broker_of(log);
    producer->largest_record = largest_record;
    producer->largest_transaction = largest_transaction;
    producer->transactional_id =
        spec->transactional_id ? memory_string(spec->transactional_id) : NULL;
    producer->is_prepared = !spec->transactional_id;
    producer->staged_end = &producer->staged;
    return &producer->producer;
}

static void fence_others(struct embedded_producer *producer)
{
    struct broker *broker = producer->broker;

    pthread_mutex_lock(&broker->lock);
    for (struct embedded_producer *other = broker->transactional_producers; other;
         other = other->next_transactional) {
        if (strcmp(other->transactional_id, producer->transactional_id) == 0) {
            other->is_fenced = true;
        }
    }
    producer->next_transactional = broker->transactional_producers;
    broker->transactional_producers = producer;
    pthread_mutex_unlock(&broker->lock);
    producer->is_prepared = true;
}

static bool prepare(struct producer *base, struct error *err)
{
    struct embedded_producer *producer = self(base);

    if (!producer->is_prepared) {
        fence_others(producer);
    }
    return !producer->is_fenced || producer_refuse_fenced(producer->transactional_id, err);
}

static struct topic *find_or_create(struct broker *broker, const char *name, struct error *err)
{
    struct topic *topic = broker_find(broker, name);

    if (topic || !topics_check_name(name, err)) {
        return topic;
    }
    if (!broker->config.creates_topics) {
        error_set(err, ERROR_UNAVAILABLE, "topic \"%s\" does not exist", name);
        error_cause(err, "The server's auto.create.topics.enable is false.");
        error_hint(err, "Create the topic.");
        return NULL;
    }
    return broker_create(broker, &(struct topic_spec){.name = name, .partitions = TOPIC_DEFAULT},
                         err);
}

static struct target *add_target(struct embedded_producer *producer, struct topic *topic)
{
    struct target *target = memory_alloc(1, sizeof *target);

    target->topic = topic_hold(topic);
    target->item.key = topic->item.key;
    target->keyless_partition = (int32_t)arc4random_uniform((uint32_t)topic->partition_count);
    target->open_batches = memory_alloc((size_t)topic->partition_count, sizeof(struct staged *));
    target->next = producer->targets;
    producer->targets = target;
    map_insert(&producer->targets_by_name, &target->item, map_hash(target->item.key));
    return target;
}

/* `target` may be NULL. It needs the lock. */
static struct target *refresh_target(struct embedded_producer *producer, struct target *target,
                                     const char *name, struct error *err)
{
    struct topic *topic = find_or_create(producer->broker, name, err);

    if (!topic) {
        return NULL;
    }
    if (target && target->topic != topic) {
        map_remove(&producer->targets_by_name, &target->item, map_hash(target->item.key));
        target = NULL;
    }
    if (!target) {
        target = add_target(producer, topic);
    }
    int64_t largest = topic->config.max_message_bytes;

    target->version = producer->broker->topics_version;
    target->stamps_on_append = topic->config.stamps_on_append;
    target->rules = (struct record_rules){
        .partitions = topic->partition_count,
        .largest_bytes = largest < producer->largest_record ? largest : producer->largest_record,
        .needs_key = topic->config.compacts,
    };
    return target;
}

static struct target *find_target(struct embedded_producer *producer, const char *name,
                                  struct error *err)
{
    struct target *target = producer->latest_target;

    if (!target || strcmp(target->topic->name, name) != 0) {
        target = map_find(&producer->targets_by_name, slice_of(name), map_hash(slice_of(name)));
    }
    if (!target || target->version != producer->broker->topics_version) {
        pthread_mutex_lock(&producer->broker->lock);
        target = refresh_target(producer, target, name, err);
        pthread_mutex_unlock(&producer->broker->lock);
    }
    producer->latest_target = target;
    return target;
}

/* It needs the lock, and nothing may be staged. */
static void forget_targets(struct embedded_producer *producer)
{
    while (producer->targets) {
        struct target *target = producer->targets;

        producer->targets = target->next;
        topic_release(target->topic);
        free(target->open_batches);
        free(target);
    }
    map_free(&producer->targets_by_name);
    producer->latest_target = NULL;
}

/* Records with no key stay with one partition for a batch, as in Java. */
static void end_batch(struct target *target, int32_t partition)
{
    target->open_batches[partition] = NULL;
    if (partition == target->keyless_partition) {
        target->keyless_partition = (partition + 1) % target->rules.partitions;
    }
}

static void discard_staged(struct embedded_producer *producer)
{
    while (producer->staged) {
        struct staged *staged = producer->staged;

        producer->staged = staged->next;
        if (staged->target->open_batches[staged->partition] == staged) {
            end_batch(staged->target, staged->partition);
        }
        buffer_free(&staged->records);
        free(staged);
    }
    producer->staged_end = &producer->staged;
    producer->staged_count = 0;
    producer->staged_bytes = 0;
}

/* Gives the batches their offsets. Those for a deleted topic count as sent before it went. */
static void place_batches(struct embedded_producer *producer, struct store_batch *writes)
{
    struct broker *broker = producer->broker;
    struct batch head = {.first_sequence = broker->next_sequence, .written_ms = clock_wall_ms()};
    struct buffer key = {0};
    struct buffer value = {0};

    broker->next_sequence += producer->staged_count;
    for (struct staged *staged = producer->staged; staged; staged = staged->next) {
        struct topic *topic = staged->target->topic;
        struct partition *partition = &topic->partitions[staged->partition];

        if (topic->is_deleted) {
            continue;
        }
        head.first_offset = partition->end;
        value.length = 0;
        batch_write_head(&head, &value);
        buffer_append_slice(&value, buffer_slice(&staged->records));
        partition->end += staged->count;
        partition->bytes += (int64_t)staged->records.length;
        store_batch_put(writes, STORE_LOG,
                        topic_batch_key(&key, topic, staged->partition, partition->end - 1),
                        buffer_slice(&value));
        topic_put_partition(topic, staged->partition, partition, writes);
    }
    broker_put_counters(broker, writes);
    buffer_free(&key);
    buffer_free(&value);
}

static void take_back_offsets(struct embedded_producer *producer)
{
    for (struct staged *staged = producer->staged; staged; staged = staged->next) {
        struct topic *topic = staged->target->topic;

        if (!topic->is_deleted) {
            topic->partitions[staged->partition].end -= staged->count;
            topic->partitions[staged->partition].bytes -= (int64_t)staged->records.length;
        }
    }
}

/* It needs the lock. */
static bool store_staged(struct embedded_producer *producer, struct store_batch *writes,
                         struct error *err)
{
    struct broker *broker = producer->broker;

    if (producer->is_fenced) {
        return producer_refuse_fenced(producer->transactional_id, err);
    }
    place_batches(producer, writes);
    bool is_written = store_write(broker->log.store, writes, err);

    if (!is_written) {
        take_back_offsets(producer);
        return false;
    }
    for (struct staged *staged = producer->staged; staged; staged = staged->next) {
        staged->target->topic->last_sequence = broker->next_sequence;
    }
    members_notify(broker);
    return true;
}

static bool commit_with(struct embedded_producer *producer, struct store_batch *writes,
                        struct error *err)
{
    pthread_mutex_lock(&producer->broker->lock);
    bool is_written = store_staged(producer, writes, err);

    discard_staged(producer);
    if (producer->targets_by_name.count > MOST_IDLE_TARGETS) {
        forget_targets(producer);
    }
    pthread_mutex_unlock(&producer->broker->lock);
    return is_written;
}

static bool commit(struct producer *base, struct error *err)
{
    struct embedded_producer *producer = self(base);

    if (!prepare(base, err)) {
        return false;
    }
    if (!producer->staged) {
        return true;
    }
    struct store_batch *writes = store_batch_create(base->log->store);
    bool is_written = commit_with(producer, writes, err);

    store_batch_destroy(writes);
    return is_written;
}

static bool push(struct producer *base, struct error *err)
{
    return self(base)->transactional_id ? prepare(base, err) : commit(base, err);
}

static void stage(struct embedded_producer *producer, struct target *target, int32_t partition,
                  struct record record)
{
    struct staged *staged = target->open_batches[partition];

    if (!staged) {
        staged = memory_alloc(1, sizeof *staged);
        staged->target = target;
        staged->partition = partition;
        target->open_batches[partition] = staged;
        *producer->staged_end = staged;
        producer->staged_end = &staged->next;
    }
    size_t before = staged->records.length;

    if (record.timestamp_ms == RECORD_NO_TIMESTAMP || target->stamps_on_append) {
        record.timestamp_ms = clock_wall_ms();
    }
    batch_write_record(&record, (uint64_t)staged->count++, producer->staged_count++,
                       &staged->records);
    producer->staged_bytes += staged->records.length - before;
    if (staged->records.length >= BATCH_TARGET_BYTES) {
        end_batch(target, partition);
    }
}

static bool refuse_large_transaction(const struct embedded_producer *producer, struct error *err)
{
    error_set(err, ERROR_CONFIG, "transaction \"%s\" is larger than %" PRId64 " bytes",
              producer->transactional_id, producer->largest_transaction);
    error_cause(err, "The embedded log holds a transaction in memory until it commits.");
    error_hint(err, "Commit smaller batches, or raise the producer's buffer.memory.");
    return false;
}

static bool send_record(struct producer *base, const struct topic_record *record, struct error *err)
{
    struct embedded_producer *producer = self(base);
    struct target *target = prepare(base, err) ? find_target(producer, record->topic, err) : NULL;
    int32_t partition = record->partition;

    if (!target || !record_check(record, &target->rules, err)) {
        return false;
    }
    if (partition == RECORD_ANY_PARTITION) {
        partition = record->record.key.data
                        ? record_partition(record->record.key, target->rules.partitions)
                        : target->keyless_partition;
    }
    stage(producer, target, partition, record->record);
    if (!producer->transactional_id) {
        return producer->staged_bytes < PUSH_BYTES || commit(base, err);
    }
    return producer->staged_bytes <= (uint64_t)producer->largest_transaction ||
           refuse_large_transaction(producer, err);
}

/* The records were checked against their topics as those were. One may have been replaced since. */
bool broker_commit_records(struct broker *broker, const struct outbox_entry *records,
                           struct store_batch *state, struct error *err)
{
    if (!broker->outbox_producer) {
        broker->outbox_producer = open_producer(&broker->log, &(struct producer_spec){0}, err);
    }
    struct embedded_producer *producer = self(broker->outbox_producer);

    for (; producer && records; records = records->next) {
        const struct topic_record *record = &records->record;
        struct target *target = find_target(producer, record->topic, err);

        if (target) {
            stage(producer, target, record->partition % target->rules.partitions, record->record);
        } else if (err->code == ERROR_STORAGE) {
            return false;
        } else {
            error_context(err, "a query's record is dropped");
            logger_report(LOGGER_WARNING, err);
        }
    }
    return producer && commit_with(producer, state, err);
}

static void close_producer(struct producer *base)
{
    struct embedded_producer *producer = self(base);
    struct broker *broker = producer->broker;
    struct embedded_producer **link = &broker->transactional_producers;

    discard_staged(producer);
    pthread_mutex_lock(&broker->lock);
    forget_targets(producer);
    while (*link && *link != producer) {
        link = &(*link)->next_transactional;
    }
    if (*link) {
        *link = producer->next_transactional;
    }
    pthread_mutex_unlock(&broker->lock);
    free(producer->transactional_id);
    free(producer);
}

const struct producer_backend embedded_producer = {
    .open = open_producer,
    .prepare = prepare,
    .send = send_record,
    .push = push,
    .commit = commit,
    .close = close_producer,
};
