/* routine.h - a function that CREATE FUNCTION defines in SQL. */
#pragma once

#include "sql/syntax.h"

enum {
    SQL_MAX_PARAMETERS = 100
};

struct sql_parameter {
    struct sql_name name; /* Its text is NULL if it has none. */
    const struct sql_type *type;
    const char *type_text;           /* As it was written. */
    const struct sql_expr *fallback; /* Its DEFAULT, or NULL. */
};

/* For DROP FUNCTION it has only parameters, and `cascades`. */
struct sql_routine {
    bool lists_parameters;
    struct sql_parameter *parameters;
    size_t parameter_count;
    const struct sql_type *result;
    bool is_strict;
    /* $1 is a column with that name. A body that has FROM is a subquery of its first row. */
    const struct sql_expr *body;
    bool cascades;
};

/* The functions that a view can call, and what planning it has made of them. */
struct sql_library {
    const struct sql_statement *functions;
    size_t count;
    bool *is_called;
    bool *is_open; /* Its body is being bound. */
    int depth;
    size_t call_count;
};
