/*
 * Compaction may remove an entry whose successor is in a later commit, so the store can be wrong
 * at a commit in between. Such a removal leaves a gap in the offsets. After one, and at the start,
 * no commit is reported until the end of the topic has been reached.
 */
#include "log/replica.h"

#include <stdlib.h>

#include "base/clock.h"
#include "log/kafka/cluster.h"
#include "log/kafka/restore.h"

enum {
    RECORDS_IN_A_STEP = 1024,
    WRITE_BYTES = 1024 * 1024,
    IDLE_CHECKPOINT_MS = 60 * 1000,
};

struct replica {
    struct log *log;
    struct replica_spec spec;
    struct changelog_topic topic;
    struct followed_topic followed;
    int64_t position;
    struct follower *follower;
    struct shipper shipper;
    struct checkpoint checkpoint;
    struct store_batch *batch;

    int64_t furthest_next; /* The next record's offset, at most, if none is missing. */
    bool is_whole;
    bool is_watched_changed;
};

static bool prepare(struct replica *replica, struct error *err)
{
    if (!changelog_topic_create(replica->log, &replica->topic, err) ||
        !checkpoint_read(replica->log->store, &replica->checkpoint, err) ||
        !changelog_topic_check(replica->log, &replica->topic, &replica->checkpoint, err)) {
        return false;
    }
    if (replica->topic.is_new) {
        error_set(err, ERROR_UNAVAILABLE, "topic \"%s\" is still empty", replica->topic.name);
        return false;
    }
    replica->shipper.seed = replica->checkpoint.changelog_id;
    return (!checkpoint_is_too_old(&replica->checkpoint, &replica->topic) ||
            checkpoint_start_again(&replica->checkpoint, replica->log->store, err)) &&
           shipper_load(&replica->shipper, err);
}

struct replica *replica_open(struct log *log, const struct replica_spec *spec, struct error *err)
{
    struct replica *replica = memory_alloc(1, sizeof *replica);
    struct follower_spec reading = {.topics = &replica->followed,
                                    .topic_count = 1,
                                    .wake = spec->wake,
                                    .context = spec->context};

    replica->log = log;
    replica->spec = *spec;
    replica->shipper.store = log->store;
    replica->batch = store_batch_create(log->store);
    replica->is_watched_changed = true;
    if (prepare(replica, err)) {
        replica->position = replica->checkpoint.offset;
        replica->followed = (struct followed_topic){replica->topic.name, 1, &replica->position};
        replica->follower = follower_open(log, &reading, err);
    }
    if (!replica->follower) {
        replica_close(replica);
        return NULL;
    }
    return replica;
}

void replica_close(struct replica *replica)
{
    if (replica->follower) {
        follower_close(replica->follower);
    }
    store_batch_destroy(replica->batch);
    shipper_free(&replica->shipper);
    free(replica);
}

static bool write_progress(struct replica *replica, struct error *err)
{
    replica->checkpoint.offset = replica->position;
    checkpoint_put(&replica->checkpoint, replica->batch);
    return store_write(replica->log->store, replica->batch, err);
}

static bool end_commit(struct replica *replica, struct error *err)
{
    if (replica->is_whole) {
        replica->checkpoint.as_of_ms = clock_wall_ms();
    }
    if (!write_progress(replica, err)) {
        return false;
    }
    if (!replica->is_whole) {
        return true;
    }
    if (!replica->spec.on_commit(replica->spec.context, replica->is_watched_changed, err)) {
        return false;
    }
    replica->is_watched_changed = false;
    replica->log->standing.offset = replica->position;
    return true;
}

/* An entry in pieces does not show its key. */
static bool may_be_watched(const struct replica *replica, struct slice key)
{
    if (!replica->spec.watched_prefix) {
        return false;
    }
    return key.length < 2 || key.data[0] != 's' ||
           (key.data[1] == STORE_META &&
            slice_starts_with(slice_from(key, 2), slice_of(replica->spec.watched_prefix)));
}

static bool take(struct replica *replica, const struct record *record, struct error *err)
{
    bool ends_commit = slice_equal(record->key, slice_of(ENTRY_COMMIT));
    bool is_claim = slice_equal(record->key, slice_of(ENTRY_OWNER));

    replica->is_whole &= (int64_t)record->offset <= replica->furthest_next;
    replica->furthest_next = (int64_t)record->offset + 1 + (ends_commit || is_claim);
    if (ends_commit || is_claim || slice_equal(record->key, slice_of(ENTRY_IDENTITY))) {
        return !ends_commit || end_commit(replica, err);
    }
    replica->is_watched_changed |= may_be_watched(replica, record->key);
    if (!shipper_replay(&replica->shipper, record, replica->batch, err)) {
        return false;
    }
    return store_batch_size(replica->batch) < WRITE_BYTES || shipper_is_midway(&replica->shipper) ||
           write_progress(replica, err);
}

/* A follower that is cut off also seems to be at the end, so the broker is asked. */
static bool is_checkpoint_due(const struct replica *replica)
{
    struct offset_range range;
    struct error ignored;

    return clock_wall_ms() - replica->checkpoint.as_of_ms > IDLE_CHECKPOINT_MS &&
           topics_read_ranges(replica->log, replica->topic.name, &range, 1, &ignored) &&
           range.end <= replica->position;
}

/* Only committed records are read, so the end is between commits. */
static bool rest_at_end(struct replica *replica, struct error *err)
{
    bool was_whole = replica->is_whole;

    replica->is_whole = true;
    if (replica->furthest_next < replica->position) {
        replica->furthest_next = replica->position;
    }
    if (!was_whole || is_checkpoint_due(replica)) {
        return end_commit(replica, err);
    }
    replica->log->standing.offset = replica->position;
    return true;
}

enum store_result replica_step(struct replica *replica, struct error *err)
{
    enum store_result result = STORE_FOUND;
    struct topic_record found;
    size_t topic;

    if (checkpoint_is_too_old(&replica->checkpoint, &replica->topic)) {
        error_set(err, ERROR_UNAVAILABLE, "the standby is too far behind to catch up");
        return STORE_FAILED;
    }
    for (size_t i = 0; result == STORE_FOUND && i < RECORDS_IN_A_STEP; i++) {
        result = follower_next(replica->follower, &topic, &found, err);
        if (result == STORE_FOUND && !take(replica, &found.record, err)) {
            return STORE_FAILED;
        }
    }
    if (result == STORE_MISSING && follower_is_at_end(replica->follower) &&
        !rest_at_end(replica, err)) {
        return STORE_FAILED;
    }
    return result;
}
