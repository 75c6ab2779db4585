/*
 * store.h - ordered keys and values on RocksDB: everything that Weir keeps.
 *
 * Writes are atomic batches. After a crash the store holds all of them up to
 * some point, and after store_sync that point is no earlier than the call.
 *
 * Once anything has failed, every write does too: see health.h.
 *
 * Threads: any may use a store. A batch or iterator belongs to one at a time.
 */
#pragma once

#include "base/error.h"

struct store;
struct store_batch;
struct store_iterator;
struct store_snapshot;

/* Data with different habits is kept in different files. */
enum store_family {
    STORE_META,   /* Small records under text keys, such as "catalog/view/7". */
    STORE_LOG,    /* Journals and the embedded log's topics: written and deleted in order. */
    STORE_TABLES, /* Mirrored tables. */
    STORE_STATE,  /* Operators' state and views' rows. */
    STORE_FAMILY_COUNT,
};

enum store_result {
    STORE_FOUND,
    STORE_MISSING,
    STORE_FAILED
};

#define STORE_IN_MEMORY ":memory:"

/* Creates the directory if need be. Refuses one that is in use, damaged or of a newer format. */
struct store *store_open(const char *directory, size_t memory_bytes, struct error *err);
/*
 * As store_open, for one of `count` that hold little but STORE_STATE. They share the block cache of
 * the first, which must outlive them.
 */
struct store *store_open_beside(struct store *first, const char *directory, size_t count,
                                struct error *err);
void store_close(struct store *store);
/* Whether the error is a store's own failure to read or write, rather than damage or another's. */
bool store_may_mend(const struct error *err);
/* Reads all of it, and so checks every checksum. */
MUST_CHECK bool store_verify(struct store *store, struct error *err);
/* For whoever brings in new data: fails with ERROR_UNAVAILABLE while intake should stop. */
MUST_CHECK bool store_check_room(struct store *store, struct error *err);

/* The first key of STORE_META until a restore has finished. store_open refuses such a store. */
#define STORE_RESTORING_KEY "!restoring"
struct store *store_open_for_restoring(const char *directory, size_t memory_bytes,
                                       struct error *err);

struct store_batch *store_batch_create(struct store *store);
void store_batch_destroy(struct store_batch *batch);
void store_batch_put(struct store_batch *batch, enum store_family family, struct slice key,
                     struct slice value);
void store_batch_delete(struct store_batch *batch, enum store_family family, struct slice key);
/* Only for dropping a whole object: range deletions slow reads until they are compacted. */
void store_batch_delete_prefix(struct store_batch *batch, enum store_family family,
                               struct slice prefix);
/* For a log back end that starts a store afresh. No key may begin with eight bytes of 0xff. */
void store_batch_delete_all(struct store_batch *batch, enum store_family family);
void store_batch_clear(struct store_batch *batch);
size_t store_batch_size(const struct store_batch *batch);
bool store_batch_is_empty(const struct store_batch *batch);
bool store_batch_deletes_prefixes(const struct store_batch *batch);

enum store_change_kind {
    STORE_PUT,
    STORE_DELETE,
    STORE_DELETE_PREFIX
};

struct store_change {
    enum store_change_kind kind;
    enum store_family family;
    struct slice key; /* Or the prefix. */
    struct slice value;
};

/* Gives the batch's changes in order: start with `*place` 0. They last until the batch changes. */
bool store_batch_next(const struct store_batch *batch, size_t *place, struct store_change *out);
void store_batch_add(struct store_batch *batch, const struct store_change *change);

/* Empties the batch. Only a log back end calls this: all else writes through log_commit. */
MUST_CHECK bool store_write(struct store *store, struct store_batch *batch, struct error *err);
/*
 * As store_write, and much cheaper for a batch of about store_bulk_bytes, but a crash may keep its
 * changes to `family` without the others. That is STORE_STATE or STORE_TABLES. One thread at a
 * time.
 */
MUST_CHECK bool store_write_bulk(struct store *store, enum store_family family,
                                 struct store_batch *batch, struct error *err);
size_t store_bulk_bytes(const struct store *store);
MUST_CHECK bool store_sync(struct store *store, struct error *err);

struct store_snapshot *store_snapshot_create(struct store *store);
void store_snapshot_destroy(struct store_snapshot *snapshot);

/* Replaces the contents of `value`. Without a snapshot it reads the latest. */
MUST_CHECK enum store_result store_get(struct store *store, const struct store_snapshot *snapshot,
                                       enum store_family family, struct slice key,
                                       struct buffer *value, struct error *err);

/*
 * Reads the latest values of keys that are in order, for much less than as many calls
 * of store_get. It calls `found` for each that has one, with the key's index.
 */
MUST_CHECK bool store_get_many(struct store *store, enum store_family family,
                               const struct slice *keys, size_t count,
                               void (*found)(void *context, size_t index, struct slice value),
                               void *context, struct error *err);

/* Without a snapshot it sees the store as it is now. A bulk iterator spares the block cache. */
struct store_iterator *store_iterator_create(struct store *store,
                                             const struct store_snapshot *snapshot,
                                             enum store_family family, bool bulk);
/* It gives each range from its last key to its first. */
struct store_iterator *store_iterator_create_backward(struct store *store,
                                                      enum store_family family);
void store_iterator_destroy(struct store_iterator *iterator);
/* Makes `next` give the keys from `start` up to, but not including, `end`. */
void store_iterator_seek(struct store_iterator *iterator, struct slice start, struct slice end);
void store_iterator_seek_all(struct store_iterator *iterator);
/* The same for the keys from `start` on that have the prefix. */
void store_iterator_seek_prefix(struct store_iterator *iterator, struct slice prefix,
                                struct slice start);
/* The slices last until the iterator's next call. */
MUST_CHECK enum store_result store_iterator_next(struct store_iterator *iterator, struct slice *key,
                                                 struct slice *value, struct error *err);

/* Turns a prefix into the least key that follows all keys with it. Not every byte may be 0xff. */
void store_prefix_end(struct buffer *prefix);

/* An estimate of the bytes that keys with the prefix take in the store's sorted files. */
uint64_t store_prefix_size(struct store *store, enum store_family family, struct slice prefix);
/*
 * Has the files of a range rewritten in the background. Left alone, a quiet store would keep
 * deleted keys on disk for ever. A prefix's deletion does this by itself.
 */
void store_reclaim(struct store *store, enum store_family family, struct slice start,
                   struct slice end);
/* Moves recent writes of tables and state into those files, so that their sizes count. */
void store_settle(struct store *store);
