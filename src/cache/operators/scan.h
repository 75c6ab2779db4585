/*
 * scan.h - where a table's changes enter a view.
 *
 * A new view reads the mirror in key order, behind a cursor. A live change at or
 * before the cursor passes. One after it is left for the backfill to find.
 */
#pragma once

#include "cache/operators/operator.h"

struct scan {
    struct step step;
    bool is_backfilled;
    struct buffer cursor; /* The last mirror key that was read. Empty before the first. */
    uint64_t rows_read;
    /* How many left joins have it on their right. Those are read first, to save padding rows. */
    size_t outer_depth;
    struct scan *next_reader; /* Of the same table. */
};

extern const struct operator_class scan_operator;

/* Offers a change to the whole row under a mirror key. The row must be in the epoch's intake. */
void scan_offer(struct scan *scan, struct slice key, struct change change);
