/*
 * aggregates.h - PostgreSQL's aggregates beyond count, sum, avg, min and max.
 *
 * Each table ends with a zeroed entry. The encodings of the states are part of the storage format.
 */
#pragma once

#include "expr/aggregate.h"

/* Their argument is a record of the arguments as written, so that NULLs reach them. */
extern const struct aggregate_function collecting_aggregates[];

extern const struct aggregate_function boolean_aggregates[];
extern const struct aggregate_function bit_aggregates[];
extern const struct aggregate_function numeric_spread_aggregates[];
extern const struct aggregate_function float_spread_aggregates[];
/* Their argument is a record of two doubles, y and x, or NULL if either is. */
extern const struct aggregate_function regression_aggregates[];

/* The only one of `more_arguments` is a constant: a fraction from 0 to 1, or an array of them. */
extern const struct aggregate_function aggregate_percentile_cont; /* Two marks for a fraction. */
extern const struct aggregate_function aggregate_percentile_disc; /* One. */
extern const struct aggregate_function aggregate_mode;

/* approx_count_distinct. Its argument is DISTINCT, and is what the function gives for a value. */
extern const struct aggregate_function aggregate_sketch;
extern const struct function function_sketch_cell;

/* For a constant that is a fraction, or an array of them. One may be NULL. */
size_t percentile_fraction_count(const struct expr *fractions);
struct value percentile_fraction(const struct expr *fractions, size_t index);
