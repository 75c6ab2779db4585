/* restore.h - how far the store has come in its changelog, and bringing it to the end. */
#pragma once

#include "log/kafka/changelog_topic.h"
#include "log/kafka/shipper.h"
#include "log/kafka/wait.h"

struct checkpoint {
    uint64_t changelog_id; /* 0 in a store that has none. */
    int64_t offset;        /* The store holds all that was committed before it. */
    int64_t as_of_ms;      /* It has missed no tombstone that is older. */
};

MUST_CHECK bool checkpoint_read(struct store *store, struct checkpoint *out, struct error *err);
void checkpoint_put(const struct checkpoint *checkpoint, struct store_batch *batch);
/* Whether Kafka may have dropped tombstones that the store has missed. */
bool checkpoint_is_too_old(const struct checkpoint *checkpoint,
                           const struct changelog_topic *topic);
/* Empties the store, in one write, but for its identity. */
MUST_CHECK bool checkpoint_start_again(struct checkpoint *checkpoint, struct store *store,
                                       struct error *err);

/* Replays the topic from the checkpoint, which it moves. A store that is too old is rebuilt. */
MUST_CHECK bool restore_store(const struct changelog_topic *topic, struct shipper *shipper,
                              struct checkpoint *checkpoint, struct wait *wait, struct error *err);
