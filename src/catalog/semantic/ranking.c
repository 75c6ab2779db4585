#include "catalog/semantic/ranking.h"

#include <stdlib.h>

enum {
    LEAST_SURPLUS = 1024
};

static int compare_rows(const void *left, const void *right)
{
    return slice_compare(((const struct ranked_row *)left)->order,
                         ((const struct ranked_row *)right)->order);
}

static void append(struct ranking *ranking, struct slice order, const struct value *values)
{
    struct value *copies = arena_alloc(&ranking->arena, ranking->width, sizeof *copies);

    for (size_t i = 0; i < ranking->width; i++) {
        copies[i] = value_copy(&values[i], &ranking->arena);
    }
    ranking->rows =
        arena_extend(&ranking->arena, ranking->rows, ranking->count, sizeof *ranking->rows);
    ranking->rows[ranking->count++] =
        (struct ranked_row){arena_copy(&ranking->arena, order), copies};
}

void ranking_settle(struct ranking *ranking)
{
    if (ranking->rows) {
        qsort(ranking->rows, ranking->count, sizeof *ranking->rows, compare_rows);
    }
    ranking->count = ranking->count < ranking->most ? ranking->count : (size_t)ranking->most;
}

void ranking_add(struct ranking *ranking, struct slice order, const struct value *values)
{
    append(ranking, order, values);
    if (ranking->count < LEAST_SURPLUS || ranking->count / 2 < ranking->most) {
        return;
    }
    struct ranking kept = {.width = ranking->width, .most = ranking->most};

    ranking_settle(ranking);
    for (size_t i = 0; i < ranking->count; i++) {
        append(&kept, ranking->rows[i].order, ranking->rows[i].values);
    }
    arena_free(&ranking->arena);
    *ranking = kept;
}
