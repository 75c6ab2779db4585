/*
 * dependencies.h - which columns of a query's joined rows determine which others.
 *
 * Take any two joined rows at one commit. Given slots in which they are equal,
 * with NULL equal to NULL, the tables' keys and the query's equalities tell where
 * else they must be. The answers may fall short, and are never wrong.
 */
#pragma once

#include "plan/query.h"

struct dependencies {
    const struct query *query;
    struct dependency *items;
    size_t count;
    size_t *classes; /* For each slot, a number that it shares with those it always equals. */
};

/* What two rows are known to share. */
struct agreement {
    bool *slots;     /* Equal, though perhaps spelt differently. */
    source_set rows; /* The very same row of the source, or padding in both. */
};

struct dependencies dependencies_find(const struct query *query, struct arena *arena);
/* Adds all that follows. `with_constants` lets conditions such as a = 1 count. */
void dependencies_close(const struct dependencies *dependencies, bool with_constants,
                        struct agreement *agreement);
/* Whether the expression, which has no aggregate call, must give equal values. */
bool agreement_covers(const struct query *query, const struct agreement *agreement,
                      const struct expr *expr);
/* The slot of a column, also under a cast that keeps values apart. Otherwise NO_INDEX. */
size_t query_slot_of(const struct query *query, const struct expr *expr);
