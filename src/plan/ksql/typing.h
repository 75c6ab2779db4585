/*
 * typing.h - ksqlDB's types, and its rules for expressions.
 *
 * Its types are held as PostgreSQL's nearest are: INT, BIGINT, DOUBLE, BOOLEAN, DATE, TIME and
 * TIMESTAMP as those, STRING as text, BYTES as bytea, DECIMAL as numeric, and an ARRAY as one of a
 * single dimension, whose elements may be arrays. A bare NULL has TYPE_UNKNOWN.
 *
 * Where ksqlDB turns a failed part of an expression into NULL, expr_eval succeeds and leaves the
 * error set. A caller that wants to log it empties the error's message first.
 *
 * Each function returns NULL or false on failure, with a position.
 */
#pragma once

#include <jansson.h>

#include "expr/ksql/aggregator.h"
#include "sql/syntax.h"

struct ksql_scope {
    struct arena *arena;
    json_t *properties; /* The statement's: an object of strings, or NULL. */
    /*
     * Asked first of each node that is not a lambda's variable. It sets `*out` for what the caller
     * knows: every column, and calls of aggregate and table functions, and grouping expressions.
     * It leaves NULL there for the rest.
     */
    bool (*resolve)(void *context, const struct sql_expr *node, const struct expr **out,
                    struct error *err);
    /* A type that CREATE TYPE made, or NULL. The result must outlive the arena or be in it. */
    const struct type *(*find_type)(void *context, const char *name);
    void *context;
};

const struct type *ksql_bind_type(const struct ksql_scope *scope, const struct sql_type *type,
                                  struct error *err);
const struct expr *ksql_bind(const struct ksql_scope *scope, const struct sql_expr *node,
                             struct error *err);
/* Requires a boolean. `clause` names the place for the error, as "WHERE" does. */
const struct expr *ksql_bind_condition(const struct ksql_scope *scope, const struct sql_expr *node,
                                       const char *clause, struct error *err);
/* Converts as INSERT VALUES does: numbers widen, strings become times, containers go by parts. */
const struct expr *ksql_coerce(const struct ksql_scope *scope, const struct expr *expr,
                               const struct type *type, struct error *err);
/* As CAST does. */
const struct expr *ksql_cast(const struct ksql_scope *scope, const struct expr *expr,
                             const struct type *type, struct error *err);
/* The field at that position of a struct. */
const struct expr *ksql_field(const struct ksql_scope *scope, const struct expr *expr,
                              size_t position);

enum ksql_function_kind {
    KSQL_NO_FUNCTION,
    KSQL_SCALAR_FUNCTION,
    KSQL_AGGREGATE_FUNCTION,
    KSQL_TABLE_FUNCTION,
};

/* The name may have any letter case. */
enum ksql_function_kind ksql_function_kind_of(const char *name);
/* `node` is the call. Its arguments are bound in `scope`. */
MUST_CHECK bool ksql_bind_aggregate(const struct ksql_scope *scope, const struct sql_expr *node,
                                    struct aggregator_call *out, struct error *err);
MUST_CHECK bool ksql_bind_table_function(const struct ksql_scope *scope,
                                         const struct sql_expr *node,
                                         struct table_function_call *out, struct error *err);

/* The "functions" of SHOW FUNCTIONS, and the fields of DESCRIBE FUNCTION or NULL. Both are new. */
json_t *ksql_list_functions(void);
json_t *ksql_describe_function(const char *name);
