/*
 * topics.h - making, finding and reading the topics that users see.
 *
 * Threads: any, but a scan belongs to one at a time. On Kafka these calls wait for the
 * broker, for a few seconds at most, and then fail with ERROR_UNAVAILABLE.
 */
#pragma once

#include <jansson.h>

#include "base/arena.h"
#include "log/log.h"

struct topic_scan;

enum {
    TOPIC_DEFAULT = -1
};

struct topic_spec {
    const char *name;
    int32_t partitions; /* Either may be TOPIC_DEFAULT. */
    int32_t replicas;
    json_t *config; /* An object of strings under Kafka's names, such as "retention.ms", or NULL. */
    json_t *admin_overrides; /* The same, for the client that creates it. */
};

/* The offsets that a partition holds: from `start` up to, but not including, `end`. */
struct offset_range {
    int64_t start;
    int64_t end;
};

typedef bool topic_visitor(void *context, const struct topic_record *record);

/* Kafka's rules: 1 to 249 ASCII letters, digits, '.', '_' and '-', but not "." or "..". */
MUST_CHECK bool topics_check_name(const char *name, struct error *err);
/* Whether it is where Kafka or a Weir keeps its own state, which may hold secrets. */
bool topics_is_internal(struct log *log, const char *name);
/* Checks one key of an admin client's overrides, with no I/O. */
MUST_CHECK bool topics_check_admin_setting(struct log *log, const char *name, const char *value,
                                           struct error *err);

/* A topic that exists is left as it is. */
MUST_CHECK bool topics_create(struct log *log, const struct topic_spec *spec, struct error *err);
/* Fails with ERROR_NOT_FOUND if there is no such topic. */
MUST_CHECK bool topics_count_partitions(struct log *log, const char *name, int32_t *count,
                                        struct error *err);
/* Of its first partition. */
MUST_CHECK bool topics_count_replicas(struct log *log, const char *name, int32_t *count,
                                      struct error *err);
/* Fills a range for each of the first `count` partitions. */
MUST_CHECK bool topics_read_ranges(struct log *log, const char *name, struct offset_range *ranges,
                                   int32_t count, struct error *err);
/* Adds the settings in force, with defaults, to the object. */
MUST_CHECK bool topics_read_config(struct log *log, const char *name, json_t *config,
                                   struct error *err);
/* Replaces the topic's own settings. Those that are left out go back to their defaults. */
MUST_CHECK bool topics_configure(struct log *log, const char *name, json_t *config,
                                 struct error *err);
/* Adds every topic's name to the array, in any order. */
MUST_CHECK bool topics_list(struct log *log, json_t *names, struct error *err);
/* Removes the topic, its records and every group's offsets in it. */
MUST_CHECK bool topics_delete(struct log *log, const char *name, struct error *err);
/*
 * Appends records for one topic, which must exist, and returns once they are durable. If one
 * is unfit it fails with ERROR_DATA and appends none. ERROR_UNAVAILABLE may leave some appended.
 */
MUST_CHECK bool topics_append(struct log *log, const char *name, const struct topic_record *records,
                              size_t count, struct error *err);

/* Reads a topic from its start, with no group. It does no I/O until it is run. */
struct topic_scan *topic_scan_open(struct log *log, const char *name);
/*
 * Visits the committed records from where the last run ended up to the end as of this call,
 * or until `visit` returns false, which still counts as a visit. A topic that is missing fails
 * with ERROR_NOT_FOUND. On the embedded log, records come in the order written.
 */
MUST_CHECK bool topic_scan_run(struct topic_scan *scan, topic_visitor *visit, void *context,
                               struct error *err);
/* The offset at which the next run starts, in each partition that it knows of. */
const int64_t *topic_scan_positions(const struct topic_scan *scan, int32_t *count);
void topic_scan_seek(struct topic_scan *scan, const int64_t *positions, int32_t count);
/* For frequent runs: on Kafka, it keeps its connections from one to the next. */
void topic_scan_keep_connected(struct topic_scan *scan);
void topic_scan_close(struct topic_scan *scan);
