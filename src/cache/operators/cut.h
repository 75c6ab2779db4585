/*
 * cut.h - a place among a partition's ordered rows, which moves at the cost of those it crosses.
 *
 * A cut may fall between two copies of one row. A new copy joins those after the
 * cut, and a removal takes from those before it first.
 */
#pragma once

#include "cache/operators/ordered.h"

/* A zeroed cut is before every row. */
struct cut {
    struct slice id; /* Rows with a lesser id are before it. */
    int64_t copies;  /* So are this many of the row with this id. */
    int64_t count;   /* All that are before it. */
};

void cut_encode(const struct cut *cut, struct buffer *out);
struct cut cut_decode(struct decoder *decoder);

/* Counts a change to the partition, and returns how much of its weight is before the cut. */
int64_t cut_take(struct cut *cut, const struct bag_member *change);

/*
 * These move a cut in the partition at hand. A row that comes to be before the cut is given out
 * with `sign`, and one that ceases to be with its opposite. They return false if the output fills
 * first. The cut's id then lasts as long as that output does.
 */
bool cut_move_to_count(struct ordered *ordered, struct cut *cut, int64_t count, int sign);
bool cut_move_to_id(struct ordered *ordered, struct cut *cut, struct slice id, int sign);

/* Finds the last row before the cut. It lasts until the bags are next used. */
bool cut_last_row(struct ordered *ordered, const struct cut *cut, struct bag_member *out);
