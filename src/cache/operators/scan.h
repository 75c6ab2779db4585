/*
 * scan.h - where a table's changes enter a view.
 *
 * A new view reads the mirror in key order, behind a cursor. A live change at or
 * before the cursor passes. One after it is left for the backfill to find.
 */
#pragma once

#include "cache/operators/operator.h"

/* A join's wish to find the scan's rows by some columns. */
struct index_use {
    struct column_list columns; /* Of the table, in their order. */
    struct shared_index *index; /* While the scan reads a mirror. */
    struct index_use *next;
};

struct scan {
    struct step step;
    bool is_backfilled;
    struct buffer cursor; /* The last mirror key that was read. Empty before the first. */
    uint64_t rows_read;
    /* How many left joins have it on their right. Those are read first, to save padding rows. */
    size_t outer_depth;
    struct mirror *mirror;
    struct scan *next_reader; /* Of the same table. */
    struct index_use *index_uses;
};

extern const struct operator_class scan_operator;

/* Whether the backfill has come to a mirror key. */
static inline bool scan_has_reached(const struct scan *scan, struct slice key)
{
    return scan->is_backfilled || slice_compare(key, buffer_slice(&scan->cursor)) <= 0;
}

/* The scan's columns of a whole row, in `arena`. */
const struct value *scan_project(const struct scan *scan, const struct value *row,
                                 struct arena *arena);

/* Offers a change to the whole row under a mirror key. The row must be in the epoch's intake. */
void scan_offer(struct scan *scan, struct slice key, struct change change);
