/*
 * consumer.h - reads topics as a member of a group, whose members share the partitions.
 *
 * It reads committed records only, and only those that are durable. A partition with no
 * committed offset is read from its start. Topics may appear later. No call waits for long,
 * and one that fails with ERROR_UNAVAILABLE says what it waits for and may be made again.
 *
 * Threads: one at a time for a consumer, and any for the calls on a group.
 */
#pragma once

#include <jansson.h>

#include "base/arena.h"
#include "log/log.h"
#include "weir_connector.h"

struct consumer;

enum {
    GROUP_NO_OFFSET = -1
};

/* Where a group stands in one partition. */
struct group_offset {
    const char *topic;
    int32_t partition;
    int64_t offset;       /* Of the next record to read, or GROUP_NO_OFFSET. */
    const char *metadata; /* A text of up to 1 KB that was committed with it, or NULL. */
};

struct consumer_spec {
    const char *group; /* Unless `overrides` has a "group.id". */
    const char *client_id;
    struct weir_list topics;
    const char *pattern; /* Instead of `topics`: one in Java's syntax that matches whole names. */
    json_t *overrides;   /* An object of strings under Java's names, or NULL. */
    bool wants_large_polls; /* Then max.poll.records is 5,000 by default, not 500. */

    /*
     * Both are called from inside consumer_poll, before it has taken any record, and may call
     * consumer_commit. The first gets the committed offsets, and may change where reading
     * starts. The second says that the consumer is about to lose all its partitions.
     */
    void (*on_assigned)(void *context, struct group_offset *offsets, size_t count);
    void (*on_revoked)(void *context);
    void *context;
};

/* Checks one key of `overrides`, with no I/O. */
MUST_CHECK bool consumer_check_setting(struct log *log, const char *name, const char *value,
                                       struct error *err);

/* It copies the spec, and does no I/O. */
struct consumer *consumer_open(struct log *log, const struct consumer_spec *spec,
                               struct error *err);
/*
 * Waits for the time at most, and gives the records that are ready: no more than
 * max.poll.records, and not much over a megabyte. They last until the next poll.
 */
MUST_CHECK bool consumer_poll(struct consumer *consumer, int timeout_ms,
                              const struct topic_record **records, size_t *count,
                              struct error *err);
/* Any thread. Ends the wait of the poll under way, or of the next one. */
void consumer_wake(struct consumer *consumer);
/* While it is paused, polls give no records and skip none, but keep it in its group. */
void consumer_set_paused(struct consumer *consumer, bool is_paused);
/* Returns once they are stored. ERROR_CONFLICT means that it has lost its partitions. */
MUST_CHECK bool consumer_commit(struct consumer *consumer, const struct group_offset *offsets,
                                size_t count, struct error *err);
/* Leaves the group, with no call of on_revoked and no commit. */
void consumer_close(struct consumer *consumer);

/* `overrides` are for the admin client, and may be NULL. The result lives in `arena`. */
MUST_CHECK bool group_read_offsets(struct log *log, const char *group, json_t *overrides,
                                   struct arena *arena, struct group_offset **offsets,
                                   size_t *count, struct error *err);
/* GROUP_NO_OFFSET removes one. These two fail with ERROR_CONFLICT while the group has members. */
MUST_CHECK bool group_alter_offsets(struct log *log, const char *group, json_t *overrides,
                                    const struct group_offset *offsets, size_t count,
                                    struct error *err);
MUST_CHECK bool group_delete(struct log *log, const char *group, json_t *overrides,
                             struct error *err);
