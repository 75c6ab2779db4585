/*
 * stretch.h - the rows of a window's partition around one place, read as they are wanted.
 *
 * Row 0 is the first whose id is not less than the anchor, and row -1 is the one before.
 * The rows last as long as the step's output does. It uses both of the bags' cursors.
 */
#pragma once

#include "cache/operators/ordered.h"

enum {
    STRETCH_COPY_BYTES = 8 /* Each copy of a row is a member, whose id ends in its number. */
};

struct stretch_row {
    const struct value *values;
    struct slice id;
    struct slice order_key;
    int64_t group; /* Peers have one number, and the next group has the next. */
};

struct stretch_half {
    struct stretch_row **rows; /* From the anchor outwards. */
    size_t count;
    bool is_open;
    bool is_whole;
};

struct stretch {
    struct ordered *ordered;
    struct slice anchor;
    struct stretch_half after;
    struct stretch_half before;
};

/* NULL outside the partition. */
const struct stretch_row *stretch_at(struct stretch *stretch, int64_t index);
/* The index at a distance, which may be of any size. */
int64_t stretch_step(int64_t index, int64_t distance);
/* The first row of a row's frame, or with `is_end` the one after its last. */
int64_t stretch_edge(struct stretch *stretch, int64_t index, enum frame_unit unit,
                     const struct frame_edge *edge, bool is_end);
