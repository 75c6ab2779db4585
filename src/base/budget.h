/*
 * budget.h - how memory.limit is shared out.
 *
 * Each holder of memory that grows with the data keeps within its share. What
 * remains is for the program itself, connectors' buffers and requests.
 */
#pragma once

#include <stddef.h>

/* In 64ths of the limit. */
enum budget_share {
    BUDGET_BLOCK_CACHE = 14,
    BUDGET_WRITE_BUFFER = 3, /* Each of two, for each of the store's three large families. */
    BUDGET_STATE_CACHE = 12,
    BUDGET_EPOCH = 6, /* Changes to state that wait for their commit. */
    BUDGET_ROW_CACHE = 5,
};

static inline size_t budget_bytes(size_t limit, enum budget_share share)
{
    return limit / 64 * share;
}
