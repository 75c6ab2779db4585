/*
 * routine.h - the table of ksqlDB's functions: scalar, aggregate and table functions alike.
 *
 * A row alone drives the choice among overloads, the checks, and DESCRIBE FUNCTION. Rows with
 * one name stand together, and the first has the description.
 */
#pragma once

#include "expr/function.h"
#include "expr/ksql/aggregator.h"

enum {
    ROUTINE_MAX_VARIABLES = 3 /* Of a lambda. Its row has room for that many. */
};

#define ROUTINE_NUMBERS "INT BIGINT DECIMAL DOUBLE"
#define ROUTINE_ORDERED ROUTINE_NUMBERS " STRING BYTES DATE TIME TIMESTAMP"

struct routine {
    const char *name;
    const char *doc;
    /*
     * Each parameter is a type and a name, as in "ARRAY<T> items, (T) => R change". One letter
     * stands for a type that is the same wherever the letter is, ANY for any type, and UNIT for a
     * unit of time. A type that ends in "..." takes any number of arguments, or an array of them.
     * One after "const" takes a literal, which goes into an aggregate's settings.
     */
    const char *takes;
    size_t optional; /* So many of the last parameters may be left out. */
    /* A DECIMAL here is wide enough for each argument that is taken as one. */
    const char *gives;
    /* If set, the row stands for one signature for each of these types, written X. */
    const char *each;
    /* If set, it changes the type that `gives` spells. */
    const struct type *(*adjust)(const struct type *type, const struct expr *const *arguments,
                                 size_t count, struct arena *arena);

    const char *shown; /* If set, DESCRIBE FUNCTION shows it in place of `gives`. */

    /* As in struct function. */
    bool (*eval)(const struct call *call, struct value *out);
    int variant;
    bool accepts_null;

    bool makes_rows; /* A table function, whose `eval` gives the array of its rows. */
    const struct aggregator *aggregator;
    const char *limit_property; /* It sets the aggregate's `limit`. */
};

/* The `parameters` of every aggregator_call. */
struct aggregate_settings {
    size_t limit;     /* Of the values kept. SIZE_MAX for none. */
    bool keeps_nulls; /* An ignoreNulls argument was false. */
};

struct routine_family {
    const char *category;
    const struct routine *routines; /* It ends with a zeroed row, as does the list of families. */
};

extern const struct routine_family routine_families[];

/* The first row with that name, in any letter case, or NULL. */
const struct routine *routine_find(const char *name);
/* The next row with the same name, or NULL. */
const struct routine *routine_next(const struct routine *routine);

/* An `eval` for a call whose origin is a routine, and whose last argument is an array of the rest.
 */
bool routine_spread(const struct call *call, struct value *out);

extern const struct routine array_routines[];
extern const struct routine collecting_routines[];
extern const struct routine distinct_count_routines[];
extern const struct routine encoding_routines[];
extern const struct routine json_routines[];
extern const struct routine lambda_routines[];
extern const struct routine map_routines[];
extern const struct routine math_routines[];
extern const struct routine null_routines[];
extern const struct routine regex_routines[];
extern const struct routine statistic_routines[];
extern const struct routine string_routines[];
extern const struct routine table_routines[];
extern const struct routine time_routines[];
extern const struct routine url_routines[];
