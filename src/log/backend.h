/*
 * backend.h - what a log back end implements, and what both are given.
 *
 * The public headers describe each operation. Their callers' arguments have been checked as far
 * as no back end is needed. A back end's log, producers, consumers and scans begin with the
 * structs here.
 */
#pragma once

#include <pthread.h>

#include "log/client_settings.h"
#include "log/consumer.h"
#include "log/follower.h"
#include "log/outbox.h"
#include "log/producer.h"
#include "log/topics.h"

struct topics_backend {
    bool (*create)(struct log *log, const struct topic_spec *spec, struct error *err);
    bool (*configure)(struct log *log, const char *name, json_t *config, struct error *err);
    bool (*remove)(struct log *log, const char *name, struct error *err);
    bool (*list)(struct log *log, json_t *names, struct error *err);
    bool (*count_partitions)(struct log *log, const char *name, int32_t *count, struct error *err);
    /* NULL if there is only ever one. */
    bool (*count_replicas)(struct log *log, const char *name, int32_t *count, struct error *err);
    bool (*read_config)(struct log *log, const char *name, json_t *config, struct error *err);
    bool (*read_ranges)(struct log *log, const char *name, struct offset_range *ranges,
                        int32_t count, struct error *err);
    /* Visits the records from `positions`, one for each partition, and moves those on. */
    bool (*scan)(struct log *log, const char *name, int64_t *positions, int32_t count,
                 topic_visitor *visit, void *context, struct error *err);
    /* The same, with a client that it leaves in `*kept` for the next call. Both may be NULL. */
    bool (*scan_keeping)(struct log *log, void **kept, const char *name, int64_t *positions,
                         int32_t count, topic_visitor *visit, void *context, struct error *err);
    void (*close_kept)(void *kept);
};

struct producer_backend {
    struct producer *(*open)(struct log *log, const struct producer_spec *spec, struct error *err);
    bool (*prepare)(struct producer *producer, struct error *err);
    bool (*send)(struct producer *producer, const struct topic_record *record, struct error *err);
    bool (*push)(struct producer *producer, struct error *err);
    bool (*commit)(struct producer *producer, struct error *err);
    void (*close)(struct producer *producer);
};

struct consumer_backend {
    /* It calls consumer_init. */
    struct consumer *(*open)(struct log *log, const struct consumer_spec *spec, struct error *err);
    /* Fills the consumer's `records` with those that are ready, and does not wait for more. */
    bool (*take)(struct consumer *consumer, struct error *err);
    bool (*commit)(struct consumer *consumer, const struct group_offset *offsets, size_t count,
                   struct error *err);
    /* It calls consumer_release. */
    void (*close)(struct consumer *consumer);
};

struct groups_backend {
    bool (*read_offsets)(struct log *log, const char *group, json_t *overrides, struct arena *arena,
                         struct group_offset **offsets, size_t *count, struct error *err);
    bool (*alter_offsets)(struct log *log, const char *group, json_t *overrides,
                          const struct group_offset *offsets, size_t count, struct error *err);
    bool (*remove)(struct log *log, const char *group, json_t *overrides, struct error *err);
};

struct follower_backend {
    struct follower *(*open)(struct log *log, const struct follower_spec *spec, struct error *err);
    enum store_result (*next)(struct follower *follower, size_t *topic, struct topic_record *out,
                              struct error *err);
    void (*close)(struct follower *follower);
};

struct log_backend {
    bool is_remote;
    void (*close)(struct log *log);
    /* `records` is a list, or NULL. */
    bool (*commit)(struct log *log, const struct outbox_entry *records, struct store_batch *state,
                   struct error *err);
    bool (*sync)(struct log *log, struct error *err);
    bool (*check_setting)(enum client_role role, const char *name, const char *value,
                          struct error *err);
    const struct topics_backend *topics;
    const struct producer_backend *producer;
    const struct consumer_backend *consumer;
    const struct groups_backend *groups;
    const struct follower_backend *follower;
};

struct log {
    const struct log_backend *backend;
    struct store *store;
    json_t *settings; /* Never changed. */
    char *cluster_id;
    _Atomic bool is_interrupted;
    struct log_standing standing;
    _Atomic bool is_replaced; /* By another Weir of its group, whose work it must not repeat. */

    pthread_mutex_t journals_lock; /* Guards the list, and every watcher while it is called. */
    struct journal *journals;

    pthread_mutex_t append_lock;
    struct producer *appenders[2]; /* Kept from one append to the next: for users, and for Weir. */
};

struct producer {
    struct log *log;
};

struct follower {
    struct log *log;
    struct follower_spec spec;
    bool is_at_end;
};

struct consumer {
    struct log *log;
    struct arena spec_arena;
    struct consumer_spec spec; /* With the group in force, and no overrides. */
    json_t *settings;
    struct pattern *pattern;
    bool is_paused;

    struct topic_record *records;
    size_t record_count;
    size_t most_records;
    struct arena poll_arena;

    int64_t next_take_ms; /* When `take` is due even if nobody calls consumer_notify. */
    pthread_mutex_t lock; /* Guards the two flags. Nothing is locked inside it. */
    pthread_cond_t changed;
    bool is_notified;
    bool is_woken;
};

/* On Kafka, a group's own topics are its group.id with these. An annex adds its number. */
#define CHANGELOG_SUFFIX "-weir-changelog"
#define COMMANDS_SUFFIX "-weir-commands"
#define BULLETIN_SUFFIX "-weir-catalog"
#define REPARTITION_SUFFIX "-weir-repartition"

enum {
    CONSUMER_POLL_BYTES = 1024 * 1024
};

/* Fills the common part of a log, but for its cluster's id. */
void log_init(struct log *log, const struct log_backend *backend, struct store *store,
              json_t *settings);

/* Adds the entries to the batch. journals_settle must follow its write. */
void journals_stage(const struct log_append *appends, size_t count, struct store_batch *state);
void journals_settle(const struct log_append *appends, size_t count, bool is_written);
void journals_close(struct log *log);
void appender_close(struct log *log);

/* After a failure there is nothing to release. */
MUST_CHECK bool consumer_init(struct consumer *consumer, struct log *log,
                              const struct consumer_spec *spec, struct error *err);
void consumer_release(struct consumer *consumer);
/* Whether it subscribes to the topic. */
bool consumer_wants(struct consumer *consumer, const char *topic);
/* Any thread. Says that `take` may have something to do. */
void consumer_notify(struct consumer *consumer);

/* These set the error and return false. */
bool topics_refuse_missing(const char *name, struct error *err);
bool record_refuse_partition(const struct topic_record *record, struct error *err);
bool group_refuse_busy(const char *group, struct error *err);
bool consumer_refuse_lost(const struct consumer *consumer, struct error *err);
bool producer_refuse_fenced(const char *transactional_id, struct error *err);

/* From a topic's settings. What they leave out is no limit. */
struct record_rules record_rules_of(json_t *config, int32_t partitions);
MUST_CHECK bool record_rules_read(struct log *log, const char *topic, struct record_rules *rules,
                                  struct error *err);
/* What it takes alone in one of Kafka's batches, at most. Size limits apply to this. */
size_t record_size(const struct record *record);
/* Fails with ERROR_DATA. */
MUST_CHECK bool record_check(const struct topic_record *record, const struct record_rules *rules,
                             struct error *err);
