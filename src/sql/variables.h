/* variables.h - puts the values of variables where a statement says ${name}. */
#pragma once

#include "sql/statement.h"

/* A zeroed set is empty and ready. It borrows the names and values. */
struct variables {
    struct sql_variable *items;
    size_t count;
    size_t added_bytes; /* By all substitutions so far. */
};

struct substitution {
    struct slice text; /* The statement with the values in it. Its data is NULL if it has none. */
    struct slice rest; /* What follows the statement. */
    struct sql_position rest_position;
};

/* A NULL value undefines it. */
void variables_set(struct variables *variables, const char *name, const char *value,
                   struct arena *arena);
/*
 * Substitutes in the first statement of `text`. Between quotes a value stays text, and a name that
 * is not defined is left alone. Elsewhere it must be one name or literal.
 */
MUST_CHECK bool variables_substitute(struct variables *variables, struct slice text,
                                     struct sql_position position, struct arena *arena,
                                     struct substitution *out, struct error *err);
