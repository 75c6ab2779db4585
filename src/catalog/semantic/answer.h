/*
 * answer.h - follows a recipe over one reading of its running query.
 *
 * Threads: any. It never waits for the engine.
 */
#pragma once

#include "cache/board.h"
#include "catalog/semantic/ranking.h"
#include "catalog/semantic/recipe.h"

enum {
    ANSWER_MOST_MB = 32 /* Of groups and rows in memory. */
};

/* It borrows from the recipe and the reading. */
struct answer {
    struct arena arena;
    struct column *columns;
    size_t column_count;
    const struct ranked_row *rows;
    size_t row_count;
    struct ranking ranking;
};

/* The reading is live. Free the answer whatever happens. */
MUST_CHECK bool answer_compute(const struct recipe *recipe, const struct reading *reading,
                               struct answer *out, struct error *err);
void answer_free(struct answer *answer);
