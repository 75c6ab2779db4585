/*
 * log.h - named, partitioned topics of records, and the commits that write them.
 *
 * Callers cannot tell which back end runs. Every write of state goes through
 * log_commit with the records that belong to it, so that a back end can make
 * both durable together. Order holds within a partition only. Offsets grow, but
 * may have gaps.
 *
 * Ownership: the log owns its topics. Callers borrow one until it is dropped.
 * Threads: any.
 */
#pragma once

#include <jansson.h>

#include "log/record.h"
#include "store/store.h"

struct log;
struct topic;

struct log_append {
    struct topic *topic;
    uint32_t partition;
    struct record record;
};

/* The log on this machine, in `store`, which must outlive it. */
struct log *log_open_embedded(struct store *store, struct error *err);
/* Whether the server setting is the log's to read, such as "bootstrap.servers" or "producer.acks".
 */
bool log_takes_setting(const char *name);
/*
 * The log that the settings choose. They are an object of strings: those that it takes, and
 * "group.id". On Kafka it first brings the store up to date, and waits for the broker until
 * `is_stopping` says to give up.
 */
struct log *log_open(struct store *store, json_t *settings, bool (*is_stopping)(void),
                     struct error *err);
/* Makes every call that waits for a broker give up soon, because the server is stopping. */
void log_interrupt(struct log *log);
void log_close(struct log *log);
/* The id of the Kafka cluster, or of the embedded log. It lasts as long as the log. */
const char *log_cluster_id(struct log *log);
/* Whether transactions cost nothing extra, as on the embedded log. */
bool log_has_free_transactions(struct log *log);

/* Opens the topic, and creates it with `partitions` if there is none. */
struct topic *log_topic(struct log *log, const char *name, uint32_t partitions, struct error *err);
/* Removes the topic and its records. Nobody may use it any more. */
MUST_CHECK bool log_drop_topic(struct log *log, struct topic *topic, struct error *err);

/* Writes the records and the state, all or nothing, and empties `state`. */
MUST_CHECK bool log_commit(struct log *log, const struct log_append *appends, size_t count,
                           struct store_batch *state, struct error *err);
/* Makes every earlier commit durable. */
MUST_CHECK bool log_sync(struct log *log, struct error *err);

/* Reads the first record at or after `offset`. It points into `storage`. */
MUST_CHECK enum store_result topic_read(struct topic *topic, uint32_t partition, uint64_t offset,
                                        struct buffer *storage, struct record *out,
                                        struct error *err);
/* The offset after the last record. */
uint64_t topic_end(struct topic *topic, uint32_t partition);
/* The offset before which the partition has been trimmed. */
uint64_t topic_start(struct topic *topic, uint32_t partition);
/* Discards the records before `offset`, no earlier than `state` is committed. */
void topic_trim(struct topic *topic, uint32_t partition, uint64_t offset,
                struct store_batch *state);

/* Sets the one function that is called after each append. It must not block or use the log. */
void topic_watch(struct topic *topic, void (*appended)(void *context), void *context);
