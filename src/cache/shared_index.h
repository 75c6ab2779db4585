/*
 * shared_index.h - a mirror's rows by other columns, kept once for all the joins that want them.
 *
 * A join sees only the rows that its scan has reached. So an index is built by the
 * backfills that use it, as far as the furthest has come, and no join waits for one.
 * It holds a copy of each short row. A long one is read from the mirror.
 *
 *     state   space, the columns' key, identity, a hash of any copy    a bag
 *
 * Threads: whoever holds the engine.
 */
#pragma once

#include "cache/mirror.h"

struct shared_index {
    struct epoch *epoch;
    uint32_t space;
    struct buffer definition; /* Equal for indexes that would hold the same. */
    struct buffer cursor;     /* The last mirror key that it covers. */
    bool is_complete;
    bool is_abandoned; /* It may have missed changes, and goes when the epoch ends. */
    struct shared_index *next;

    /* While it has users: */
    size_t user_count;
    struct mirror *mirror;
    size_t *columns;
    size_t column_count;
    struct shared_index *next_of_mirror;
    struct buffer key;
    struct buffer id;
    struct buffer row;
};

/* Takes up those that are stored. */
void shared_indexes_load(struct epoch *epoch);
/* Adds the removal of those that nothing uses to the epoch. */
void shared_indexes_sweep(struct epoch *epoch);
void shared_indexes_free(struct epoch *epoch);

/* The mirror must have an identity. */
struct shared_index *shared_index_acquire(struct mirror *mirror, struct column_list columns);
void shared_index_release(struct shared_index *index);

/* A change to the whole row under a mirror key. */
void shared_index_offer(struct shared_index *index, struct slice key, struct change change);
/* The next row that a backfill has read. Save the index before the epoch ends. */
void shared_index_extend(struct shared_index *index, struct slice key, struct change change);
void shared_index_save(struct shared_index *index, bool is_complete);

/* The mirror key of a member, less its space. Members are in this order. */
struct slice shared_index_identity(const struct bag_member *member);
