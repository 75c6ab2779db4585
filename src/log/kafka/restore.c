#include "log/kafka/restore.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/logger.h"
#include "log/identity.h"
#include "log/kafka/cluster.h"

enum {
    AFTER_IDENTITY = 1 /* No entry is at an earlier offset. */
};

static const char checkpoint_key[] = LOG_LOCAL_PREFIX "checkpoint";

struct replay {
    struct shipper *shipper;
    struct checkpoint *checkpoint;
    struct wait *wait;
    struct store_batch *batch;
    bool is_too_old;
    bool must_rebuild;
    uint64_t record_count;
    bool failed;
    struct error error;
};

bool checkpoint_read(struct store *store, struct checkpoint *out, struct error *err)
{
    struct buffer value = {0};
    enum store_result result =
        store_get(store, NULL, STORE_META, slice_of(checkpoint_key), &value, err);
    struct decoder decoder = {.rest = buffer_slice(&value)};

    out->changelog_id = decode_varint(&decoder);
    out->offset = decode_signed(&decoder);
    out->as_of_ms = decode_signed(&decoder);
    buffer_free(&value);
    return result != STORE_FAILED;
}

void checkpoint_put(const struct checkpoint *checkpoint, struct store_batch *batch)
{
    struct buffer value = {0};

    buffer_append_varint(&value, checkpoint->changelog_id);
    buffer_append_signed(&value, checkpoint->offset);
    buffer_append_signed(&value, checkpoint->as_of_ms);
    store_batch_put(batch, STORE_META, slice_of(checkpoint_key), buffer_slice(&value));
    buffer_free(&value);
}

/* Half, to leave time for the replay itself and for clocks that disagree. */
bool checkpoint_is_too_old(const struct checkpoint *checkpoint, const struct changelog_topic *topic)
{
    return clock_wall_ms() - checkpoint->as_of_ms > topic->tombstone_life_ms / 2;
}

bool checkpoint_start_again(struct checkpoint *checkpoint, struct store *store, struct error *err)
{
    struct store_batch *batch = store_batch_create(store);

    for (int family = 0; family < STORE_FAMILY_COUNT; family++) {
        store_batch_delete_all(batch, family);
    }
    *checkpoint = (struct checkpoint){checkpoint->changelog_id, 0, clock_wall_ms()};
    checkpoint_put(checkpoint, batch);
    bool is_emptied = identity_keep(store, batch, err) && store_write(store, batch, err);

    store_batch_destroy(batch);
    return is_emptied;
}

/* The store may then hold part of a commit, but nothing reads it before replay has ended. */
static bool write_progress(struct replay *replay, int64_t offset)
{
    replay->checkpoint->offset = offset;
    checkpoint_put(replay->checkpoint, replay->batch);
    return store_write_bulk(replay->shipper->store, STORE_STATE, replay->batch, &replay->error);
}

static bool visit(void *context, const struct topic_record *found)
{
    struct replay *replay = context;
    const struct record *record = &found->record;

    if (slice_equal(record->key, slice_of(ENTRY_OWNER)) ||
        slice_equal(record->key, slice_of(ENTRY_IDENTITY))) {
        return true;
    }
    if (replay->is_too_old) {
        replay->must_rebuild = true;
        return false;
    }
    replay->record_count++;
    replay->failed = !shipper_replay(replay->shipper, record, replay->batch, &replay->error);
    if (!replay->failed &&
        store_batch_size(replay->batch) >= store_bulk_bytes(replay->shipper->store) &&
        !shipper_is_midway(replay->shipper)) {
        replay->failed = !write_progress(replay, (int64_t)record->offset + 1);
    }
    if (!replay->failed && replay->record_count % 1024 == 0 && wait_is_stopping(replay->wait)) {
        error_set(&replay->error, ERROR_UNAVAILABLE, "the server is stopping");
        replay->failed = true;
    }
    return !replay->failed;
}

/* Entries may outlast a crash without their checkpoint, so one that tells their age goes first. */
static bool note_start(struct replay *replay)
{
    return replay->checkpoint->offset > 0 || write_progress(replay, AFTER_IDENTITY);
}

static bool replay_to_end(struct replay *replay, const char *topic, struct error *err)
{
    replay->failed = !note_start(replay);
    int64_t position = replay->checkpoint->offset;

    while (!replay->failed &&
           !kafka_scan(replay->wait->log, topic, &position, 1, visit, replay, err)) {
        if (!wait_goes_on(replay->wait, err)) {
            return false;
        }
    }
    if (!replay->failed && !replay->must_rebuild) {
        replay->checkpoint->as_of_ms = clock_wall_ms();
        replay->failed = !write_progress(replay, position);
    }
    if (replay->failed) {
        *err = replay->error;
        error_context(err, "restoring from topic \"%s\"", topic);
    }
    return !replay->failed;
}

bool restore_store(const struct changelog_topic *topic, struct shipper *shipper,
                   struct checkpoint *checkpoint, struct wait *wait, struct error *err)
{
    struct replay replay = {.shipper = shipper,
                            .checkpoint = checkpoint,
                            .wait = wait,
                            .batch = store_batch_create(shipper->store)};

    if (checkpoint->offset == 0) {
        checkpoint->as_of_ms = clock_wall_ms();
    }
    replay.is_too_old = checkpoint_is_too_old(checkpoint, topic);
    bool is_restored = replay_to_end(&replay, topic->name, err);

    if (is_restored && replay.must_rebuild) {
        logger_write(LOGGER_WARNING,
                     "the data directory is too far behind topic \"%s\" to catch up, and is "
                     "rebuilt from it",
                     topic->name);
        replay.is_too_old = false;
        replay.must_rebuild = false;
        is_restored = checkpoint_start_again(checkpoint, shipper->store, err) &&
                      replay_to_end(&replay, topic->name, err);
    }
    if (is_restored && replay.record_count) {
        logger_write(LOGGER_INFO, "replayed %" PRIu64 " records of topic \"%s\"",
                     replay.record_count, topic->name);
    }
    store_batch_destroy(replay.batch);
    return is_restored && shipper_load(shipper, err);
}
