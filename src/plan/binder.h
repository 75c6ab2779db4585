/*
 * binder.h - gives a syntax tree PostgreSQL's meaning: its names, types and rules of grouping.
 *
 * Every function that can fail returns NULL or false, having set the binder's
 * error with a position and a hint.
 */
#pragma once

#include "plan/query.h"
#include "sql/syntax.h"

/* A column as FROM presents it. */
struct field {
    const char *name;
    const char *table; /* For messages. NULL for a column that USING merged. */
    const struct expr *expr;
    const char *unavailable;
};

struct fields {
    const struct field **items;
    size_t count;
};

/* What a qualifier can name: a table, or a join with an alias. */
struct range {
    const char *name;
    const struct table_schema *schema; /* NULL if the name is an alias. */
    const char *hidden_name;           /* The table's own name, if an alias hides it. */
    struct fields fields;
};

struct scope {
    struct range *ranges;
    size_t range_count;
    struct fields fields; /* What an unqualified name can mean, in the order of `*`. */
};

/* A mention of a column outside any aggregate call, for the error if it is not grouped. */
struct reference {
    const struct field *field;
    struct sql_position position;
};

struct binder {
    struct query *query;
    const struct typing *typing;
    const struct plan_resolver *resolver;
    struct arena *arena;
    struct error *err;
    const struct scope *scope;
    const char *no_aggregates_in; /* The place being bound, if it allows none. */
    struct reference *references;
    size_t reference_count;
};

MUST_CHECK bool bind_query(const struct sql_query *syntax, const struct plan_resolver *resolver,
                           struct arena *arena, struct query *out, struct error *err);

/* bind_names.c */

/* Finds what a name means: its exact match, or else an unquoted name's match in any case. */
struct name_search {
    const char *wanted;
    bool quoted;
    size_t found; /* The tag of the first of the best matches. */
    size_t count; /* Of the best matches. */
    bool is_exact;
};

struct name_search name_search_start(const struct sql_name *name, struct arena *arena);
void name_search_offer(struct name_search *search, const char *candidate, size_t tag);
/* In lower case unless quoted, and cut to PostgreSQL's 63 bytes. */
const char *fold_name(const struct sql_name *name, struct arena *arena);

PRINTF_LIKE(4, 5)
void binder_fail(struct binder *binder, struct sql_position position, enum error_code code,
                 const char *format, ...);
/* Completes an error that a function of typing.h or the resolver has set. */
void binder_locate(struct binder *binder, struct sql_position position);

void fields_add(struct fields *fields, const struct field *field, struct arena *arena);
struct name_search fields_search(const struct fields *fields, const struct sql_name *name,
                                 struct arena *arena);
/* The one field of that name. */
const struct field *binder_find_field(struct binder *binder, const struct fields *fields,
                                      const struct sql_name *name);
/* The fields of the table that the path names, or of the whole scope if it is empty. */
const struct fields *binder_find_fields(struct binder *binder, const struct sql_path *table);
const struct expr *binder_use_field(struct binder *binder, const struct field *field,
                                    struct sql_position position);
const struct expr *bind_column(struct binder *binder, const struct sql_column *column);

/* bind_from.c */
MUST_CHECK bool bind_from(struct binder *binder, const struct sql_from *from, struct block *block,
                          struct scope *scope);

/* bind_expr.c */
const struct expr *bind_expr(struct binder *binder, const struct sql_expr *syntax);
/* A boolean expression. `construct` names its place: "WHERE". */
const struct expr *bind_condition(struct binder *binder, const struct sql_expr *syntax,
                                  const char *construct);
/* typing_call, with the position. */
const struct expr *binder_call(struct binder *binder, const char *name,
                               const struct expr *const *arguments, size_t count,
                               struct sql_position position);
/* The last part of a name that is unqualified or in pg_catalog. `what` is "function" or the like.
 */
const char *binder_builtin_name(struct binder *binder, const struct sql_path *path,
                                const char *what);

/* bind_cast.c */
/* A SQL_CAST or SQL_LITERAL. */
const struct expr *bind_cast(struct binder *binder, const struct sql_expr *syntax);
/* What PostgreSQL calls a column that is a cast to the type. */
const char *cast_column_name(const struct sql_type *type, struct arena *arena);
