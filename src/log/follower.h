/*
 * follower.h - reads some topics together, from positions that its caller keeps, with no group.
 *
 * It reads committed and durable records. On the embedded log they come in the order written.
 * On Kafka they are merged by time, and a partition that is known to hold more is waited for, so
 * the order does not depend on how fetches fall. At equal times the earlier topic goes first.
 *
 * Threads: one at a time. Only opening waits for a broker.
 */
#pragma once

#include "log/log.h"

struct follower;

/* On Kafka, the position of a partition that is not to be read. It is past any offset. */
#define FOLLOWER_UNREAD INT64_MAX

struct followed_topic {
    const char *name;
    int32_t partition_count;
    int64_t *positions; /* Of the next record in each partition. The follower moves them on. */
};

struct follower_spec {
    const struct followed_topic *topics; /* They must outlive the follower. */
    size_t topic_count;
    /* Called from any thread when there may be more to read. It must not block or use the log. */
    void (*wake)(void *context);
    /* Optional: the time to merge by, in place of the record's. */
    int64_t (*time_of)(void *context, size_t topic, const struct topic_record *record);
    void *context;
};

struct follower *follower_open(struct log *log, const struct follower_spec *spec,
                               struct error *err);
/*
 * STORE_MISSING means that nothing is ready. `wake` has been or will be called if something is.
 * The record lasts until the next call. After a failure the follower can only be closed.
 */
MUST_CHECK enum store_result follower_next(struct follower *follower, size_t *topic,
                                           struct topic_record *out, struct error *err);
/* Whether it has given all that it knows its topics to hold. */
bool follower_is_at_end(const struct follower *follower);
void follower_close(struct follower *follower);
