/*
 * mirror.h - the cache's copy of a table's rows.
 *
 * It knows the old row of every change, so the database need send only the key.
 * A row is stored under its identity, or in a multiset under its own id. The value
 * is the number of copies and then the row.
 *
 * Threads: whoever holds the engine.
 */
#pragma once

#include "cache/operators/scan.h"
#include "format/feed.h"

struct mirror {
    uint32_t space;
    const struct table_schema *schema;
    struct slice encoded_schema;
    uint64_t row_count;
    uint64_t change_count;        /* In this run. */
    struct scan *readers;         /* Linked by `next_reader`. Every change is offered to each. */
    struct shared_index *indexes; /* Those that its readers use, linked by `next_of_mirror`. */
    _Atomic bool is_probed;       /* Some of its rows may be remembered. */

    struct epoch *epoch;
    uint64_t changed_in; /* The number of the last epoch that wrote to it. */
    struct arena arena;
    struct buffer key;
    struct buffer stored;
    struct value *values; /* Scratch for one row. */
};

enum mirror_result {
    MIRROR_DONE,
    MIRROR_PAUSED,      /* Call again in a later epoch, with the same arguments. */
    MIRROR_ROW_MISSING, /* The change names a row that is not there. */
};

/* NULL if the schema is damaged, which fails the epoch's state. */
struct mirror *mirror_create(struct epoch *epoch, uint32_t space, struct slice encoded_schema);
void mirror_destroy(struct mirror *mirror);

void mirror_add_reader(struct mirror *mirror, struct scan *scan);
void mirror_remove_reader(struct scan *scan);

/* Appends a column's part of the key that a row is stored under. */
void mirror_encode_identity(const struct type *type, const struct value *value, struct buffer *key);
/* The row under a key, for a join. It lasts until the next call on the join's state. */
bool mirror_probe(struct mirror *mirror, struct state *state, struct slice key, struct slice *row);

/* Adds a row of a load. Nothing may read the mirror until a later epoch. */
void mirror_load(struct mirror *mirror, struct slice row);
/* Notes the row that a coming change will read, for state_fetch_rows. */
void mirror_expect(struct mirror *mirror, const struct feed_entry *change);
/* Applies an insert, update or delete. */
enum mirror_result mirror_apply(struct mirror *mirror, const struct feed_entry *change);
/*
 * Makes the mirror equal to `target`, or empty if that is NULL, by the changes that
 * it takes. `cursor` starts empty, and must be kept with the epoch's commit.
 */
enum mirror_result mirror_become(struct mirror *mirror, const struct mirror *target,
                                 struct buffer *cursor);
/* Gives one reader the rows after its cursor, until the end or until the epoch should end. */
void mirror_backfill(struct mirror *mirror, struct scan *scan);
