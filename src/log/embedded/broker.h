/*
 * broker.h - the embedded log's topics, in memory and in the store's log family.
 *
 *     'n'                            the next sequence number and topic id
 *     't' name                       a topic: JSON with its id, partitions and own settings
 *     'd' id 'p' partition           where the partition stands
 *     'd' id 'b' partition offset    a batch, under the last offset that it was written with
 *     'g' group id partition         a group's committed offset, and its metadata
 *     'j' ...                        journals
 *
 * Ids and partitions take 4 bytes and offsets 8, big-endian. No id is used twice.
 *
 * Threads: `lock` guards the broker and its topics, and orders writes. The functions here
 * expect it held unless they say otherwise. A topic's name, id and partition count never change.
 */
#pragma once

#include "base/map.h"
#include "log/backend.h"
#include "log/embedded/config.h"

enum {
    KEY_COUNTERS = 'n',
    KEY_TOPIC = 't',
    KEY_DATA = 'd',
    KEY_PARTITION = 'p',
    KEY_BATCH = 'b',
    KEY_GROUP = 'g'
};

struct partition {
    int64_t start;
    int64_t end;
    int64_t bytes;
    int64_t clean_end; /* Before it, no two records have the same key. */
    int64_t clean_bytes;
    int64_t oldest_tombstone_ms; /* When it was written, of those before clean_end. 0 if none. */
};

struct topic {
    struct map_item item; /* Its name. */
    char *name;
    uint32_t id;
    int32_t partition_count;
    struct partition *partitions;
    json_t *own_settings;
    struct topic_config config;
    size_t references;
    _Atomic bool is_deleted;
    uint64_t last_sequence; /* The broker's next sequence after its latest write. */
};

struct broker {
    struct log log;
    struct broker_config config;

    pthread_mutex_t lock;
    struct map topics;
    _Atomic uint64_t topics_version; /* Counts creations, deletions and changes of settings. */
    uint32_t next_topic_id;
    _Atomic uint64_t next_sequence;
    struct member *members;
    struct embedded_follower *followers;
    struct embedded_producer *transactional_producers;
    struct producer *outbox_producer; /* Made when it is first needed. */

    pthread_mutex_t sync_lock;
    uint64_t synced_sequence; /* Records before it are durable. */

    struct cleaner *cleaner;
};

extern const struct topics_backend embedded_topics;
extern const struct producer_backend embedded_producer;
extern const struct consumer_backend embedded_consumer;
extern const struct groups_backend embedded_groups;
extern const struct follower_backend embedded_follower;

static inline struct broker *broker_of(struct log *log)
{
    return (struct broker *)log;
}

/* Reads the topics from the store. It needs no lock, and neither does the second. */
MUST_CHECK bool broker_load(struct broker *broker, struct error *err);
void broker_unload(struct broker *broker);
/* Without the lock. Makes the records before the sequence durable, sharing the work. */
MUST_CHECK bool broker_sync_to(struct broker *broker, uint64_t sequence, struct error *err);

/* NULL if there is none. */
struct topic *broker_find(struct broker *broker, const char *name);
/* Steps through the topics: start with `*index` 0, and go on until NULL. */
struct topic *broker_next(struct broker *broker, size_t *index);
struct topic *broker_create(struct broker *broker, const struct topic_spec *spec,
                            struct error *err);
MUST_CHECK bool broker_configure(struct broker *broker, struct topic *topic, json_t *settings,
                                 struct error *err);
MUST_CHECK bool broker_delete(struct broker *broker, struct topic *topic, struct error *err);
void broker_put_counters(struct broker *broker, struct store_batch *batch);

/* A held topic stays in memory even if it is deleted. */
struct topic *topic_hold(struct topic *topic);
void topic_release(struct topic *topic);
void topic_put_partition(const struct topic *topic, int32_t index, const struct partition *state,
                         struct store_batch *batch);

/* These need no lock. */
struct slice topic_batch_key(struct buffer *key, const struct topic *topic, int32_t partition,
                             int64_t offset);
/* Makes the iterator give the batches from the one that holds `start` to the one before `end`. */
void topic_seek(struct store_iterator *iterator, const struct topic *topic, int32_t partition,
                int64_t start, int64_t end);
/* The offset after the batch with this key. */
int64_t topic_batch_end(struct slice key);
/* Sets the error and returns false. */
bool topic_refuse_damaged(const struct topic *topic, struct error *err);

/* Tells the consumers whose partitions have grown, or all if the set of topics has changed. */
void members_notify(struct broker *broker);
void followers_notify(struct broker *broker);
/* Without the lock. Stores the records and the state in one write. */
MUST_CHECK bool broker_commit_records(struct broker *broker, const struct outbox_entry *records,
                                      struct store_batch *state, struct error *err);
/* Adds the deletion of every group's offsets in the topic. */
MUST_CHECK bool groups_forget_topic(struct broker *broker, const struct topic *topic,
                                    struct store_batch *batch, struct error *err);
