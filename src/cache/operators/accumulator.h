/*
 * accumulator.h - one aggregate call's state in one group.
 *
 * It is small, and stored with its group. What it must also know about each value
 * is stored apart, so no change reads a whole group unless the result holds it:
 *
 *     VALUES     call, group key, value key          copies of a DISTINCT value
 *     VALUES     call, group key, value id           a bag in the order of min, max or percentile
 *     VALUES     call, group key, copies, value id   a bag for mode, the commonest first
 *     VALUES     call, group key, order, value       a bag of the values to collect
 *     SPELLINGS  call, group key, value key, value   a bag of the ways it is written
 */
#pragma once

#include "cache/operators/operator.h"

enum aggregate_part {
    AGGREGATE_GROUPS,
    AGGREGATE_VALUES,
    AGGREGATE_SPELLINGS,
    AGGREGATE_SPILL
};

struct accumulator {
    int64_t count;
    void *state; /* The function's own, or what its kind needs. */
};

/* Which call of which group, and the memory that its accumulator uses. */
struct accumulator_site {
    struct step *step;
    size_t call;
    struct slice group_key;
    struct arena *arena;
};

/* `stored` is NULL for a new group. */
void accumulator_load(struct accumulator *accumulator, const struct accumulator_site *site,
                      struct decoder *stored);
/* The value is not NULL, except for count(*). `order` places it among the values to collect. */
void accumulator_add(struct accumulator *accumulator, const struct accumulator_site *site,
                     const struct value *value, struct slice order, int64_t weight);
/* After additions, and before the result is read or stored. */
void accumulator_settle(struct accumulator *accumulator, const struct accumulator_site *site);
/* The result may point into the site's arena. */
MUST_CHECK bool accumulator_result(const struct accumulator *accumulator,
                                   const struct accumulator_site *site, struct value *out,
                                   struct error *err);
void accumulator_store(const struct accumulator *accumulator, const struct accumulator_site *site,
                       struct buffer *out);
