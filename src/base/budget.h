/*
 * budget.h - how memory.limit is shared out.
 *
 * Each holder of memory that grows with the data keeps within its share. The
 * program itself, connectors' buffers and requests take a fixed part first.
 */
#pragma once

#include <stddef.h>

enum {
    BUDGET_FIXED_BYTES = 24 * 1024 * 1024
};

/* In 64ths of the rest. */
enum budget_share {
    BUDGET_BLOCK_CACHE = 9,
    BUDGET_WRITE_BUFFER = 3, /* Each of two, for each of the store's three large families. */
    BUDGET_STATE_CACHE = 13,
    BUDGET_EPOCH = 9, /* Changes to state that wait for their commit. */
    BUDGET_HELD_GROUPS = 11,
    BUDGET_ROW_CACHE = 5,
};

static inline size_t budget_rest(size_t limit)
{
    return limit / 2 < BUDGET_FIXED_BYTES ? limit / 2 : limit - BUDGET_FIXED_BYTES;
}

static inline size_t budget_bytes(size_t limit, enum budget_share share)
{
    return budget_rest(limit) / 64 * share;
}

/* The limit whose shares are that fraction of this one's. The fixed part is not taken again. */
static inline size_t budget_part(size_t limit, size_t numerator, size_t denominator)
{
    size_t rest = budget_rest(limit) / denominator * numerator;

    return rest + (rest < BUDGET_FIXED_BYTES ? rest : BUDGET_FIXED_BYTES);
}
