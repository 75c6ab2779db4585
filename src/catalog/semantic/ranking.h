/*
 * ranking.h - rows in order, of which only the first so many are kept.
 *
 * Threads: one at a time.
 */
#pragma once

#include "data/value.h"

struct ranked_row {
    struct slice order;
    const struct value *values;
};

/* Set the first two fields. */
struct ranking {
    size_t width;
    uint64_t most;

    struct arena arena;
    struct ranked_row *rows;
    size_t count;
};

/* It copies both. */
void ranking_add(struct ranking *ranking, struct slice order, const struct value *values);
/* Puts the rows in order, and leaves no more than `most`. */
void ranking_settle(struct ranking *ranking);
