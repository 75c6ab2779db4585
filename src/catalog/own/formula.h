/*
 * formula.h - an expression of a statement about one of Weir's own tables, over one of its rows.
 *
 * It is planned as a view's only column would be, so it means the same. The clock stands still.
 */
#pragma once

#include "plan/plan.h"
#include "sql/syntax.h"

struct formula_scope {
    const struct table_schema *schema; /* NULL if there is no row. */
    const struct sql_name *alias;      /* Or NULL. */
    bool has_excluded; /* The row is followed by the one that ON CONFLICT calls `excluded`. */
    int64_t now;
    struct arena *arena;
};

struct formula {
    const struct plan_node *node; /* NULL for a literal. */
    const struct expr *result;    /* Over the node's row. */
    const struct type *given;     /* Before it was converted for its column. */
    const struct type *bounded;   /* A string type whose length the result must fit, or NULL. */
};

/* With a column, the result is converted as PostgreSQL does to store it. Without, it is a
 * condition. */
MUST_CHECK bool formula_bind(const struct formula_scope *scope, const struct sql_expr *syntax,
                             const struct column *column, struct formula *out, struct error *err);
/* The same for the text of a column's DEFAULT. NULL text gives NULL. */
MUST_CHECK bool formula_bind_default(const struct formula_scope *scope, const char *text,
                                     const struct column *column, struct formula *out,
                                     struct error *err);
MUST_CHECK bool formula_eval(const struct formula *formula, const struct value *row,
                             struct arena *arena, struct value *out, struct error *err);
/* The row that a scan, and any projections above it, make of a table's. NULL on failure. */
const struct value *formula_run_node(const struct plan_node *node, const struct value *row,
                                     struct arena *arena, struct error *err);
/* A column's type, as PostgreSQL, CQL or ksqlDB names it. NULL on failure. */
const struct type *formula_type(const struct sql_type *syntax, struct arena *arena,
                                struct error *err);
