/*
 * shipper.h - the store's keys and values as a changelog's records, and back.
 *
 *     'i'                  the changelog's format and random id. It is the first record.
 *     'o'                  the session that took the changelog over last
 *     'c'                  ends each commit, so that one always outlasts compaction
 *     's' family key       an entry's value, or a tombstone
 *     'p' hash number      a piece of an entry too large for one record, or a tombstone
 *
 * The pieces of an entry are adjacent, and each begins with their count. Together they hold the
 * family, the key and the value. The store keeps an index of such entries under local keys, since
 * a change to one must remove its pieces, and the pieces' tombstones do not name its key.
 *
 * Threads: one at a time.
 */
#pragma once

#include "base/map.h"
#include "log/record.h"
#include "store/store.h"

#define ENTRY_IDENTITY "i"
#define ENTRY_OWNER "o"
#define ENTRY_COMMIT "c"

/* A value with NULL data is a tombstone. */
typedef bool entry_sender(void *context, struct slice key, struct slice value, struct error *err);

/* A zeroed one with its store and seed set is ready for shipper_load. */
struct shipper {
    struct store *store;
    uint64_t seed; /* Of the hashes: the changelog's id. */
    struct map large;
    struct large_entry *changed; /* Those that the index in the store has yet to hear of. */
    struct buffer key;
    struct buffer piece;

    struct buffer assembly; /* The pieces replayed so far of one entry. */
    uint64_t next_piece;
    uint64_t next_piece_offset;
};

/* Replaces what it knows of large entries with the store's index. */
MUST_CHECK bool shipper_load(struct shipper *shipper, struct error *err);
void shipper_free(struct shipper *shipper);

/*
 * Sends the batch's changes. A prefix's deletion becomes a tombstone for each key, so the store
 * must hold every earlier batch by then. After a failure the same batches may be sent again.
 */
MUST_CHECK bool shipper_send(struct shipper *shipper, const struct store_batch *batch,
                             entry_sender *send, void *context, struct error *err);
/* Once what was sent has been committed: adds its changes to the index. */
void shipper_settle(struct shipper *shipper, struct store_batch *batch);

/* Adds what the record stands for to the batch, which it may write. shipper_load must follow. */
MUST_CHECK bool shipper_replay(struct shipper *shipper, const struct record *record,
                               struct store_batch *batch, struct error *err);
/* Whether replay is between the pieces of an entry. */
bool shipper_is_midway(const struct shipper *shipper);
