/*
 * comparison.h - compares a view's rows with its database's, in bounded memory.
 *
 * Both go to a scratch space of the store, under a hash of their key, and are then read side by
 * side. Values are the same if SQL calls them equal. Floats need only be close, since a sum
 * depends on the order of its terms.
 *
 * Threads: one comparison at a time.
 */
#pragma once

#include <jansson.h>

#include "cache/board.h"
#include "log/log.h"

struct weir_value;

enum {
    COMPARISON_MOST_SHOWN = 100
};

struct comparison_result {
    uint64_t row_count; /* The database's. */
    uint64_t difference_count;
    uint64_t tie_count; /* Of rows that the database chose otherwise among equals, under a LIMIT. */
    json_t *differences; /* The first of them. The caller releases it. */
};

/* It borrows the reading, which is live. */
struct comparison *comparison_open(const struct reading *reading, struct log *log, bool is_mysql);
/* For each column, whether the database must give its JSON and not its text. */
const bool *comparison_json_columns(const struct comparison *comparison);
MUST_CHECK bool comparison_add(struct comparison *comparison, const struct weir_value *row,
                               struct error *err);
MUST_CHECK bool comparison_finish(struct comparison *comparison, struct comparison_result *out,
                                  struct error *err);
/* It accepts NULL. */
void comparison_close(struct comparison *comparison);
