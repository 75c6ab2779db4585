/* restore.h - how far the store has come in its changelog, and bringing it to the end. */
#pragma once

#include "log/kafka/shipper.h"
#include "log/kafka/wait.h"

struct checkpoint {
    uint64_t changelog_id; /* 0 in a store that has none. */
    int64_t offset;        /* The store holds all that was committed before it. */
    int64_t as_of_ms;      /* It has missed no tombstone that is older. */
};

MUST_CHECK bool checkpoint_read(struct store *store, struct checkpoint *out, struct error *err);
void checkpoint_put(const struct checkpoint *checkpoint, struct store_batch *batch);

/*
 * Replays the topic from the checkpoint, which it moves. A store that may have missed tombstones,
 * which Kafka keeps only for `tombstone_life_ms`, is emptied and rebuilt instead.
 */
MUST_CHECK bool restore_store(const char *topic, int64_t tombstone_life_ms, struct shipper *shipper,
                              struct checkpoint *checkpoint, struct wait *wait, struct error *err);
