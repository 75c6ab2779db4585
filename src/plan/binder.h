/*
 * binder.h - gives a syntax tree PostgreSQL's meaning: its names, types and rules of grouping.
 *
 * Every function that can fail returns NULL or false, having set the binder's
 * error with a position and a hint.
 */
#pragma once

#include "plan/expand.h"
#include "sql/syntax.h"

/* A column as FROM presents it. An outer join changes its expression. */
struct field {
    const char *name;
    const char *table; /* For messages. NULL for a column that USING merged. */
    const struct expr *expr;
    const char *unavailable;
};

struct fields {
    struct field **items;
    size_t count;
};

/* What a qualifier can name: a table, a subquery, a function, or a join with an alias. */
struct range {
    const char *name;
    const struct table_schema *schema; /* NULL if the name is an alias. */
    const char *hidden_name;           /* The table's own name, if an alias hides it. */
    struct fields fields;
    bool is_scalar;              /* A function of one column, whose whole row is that value. */
    const struct expr *presence; /* True unless an outer join padded it. NULL if none can. */
};

struct scope {
    struct range *ranges;
    size_t range_count;
    struct fields fields; /* What an unqualified name can mean, in the order of `*`. */
    const struct scope *outer;
    const struct boundary *boundary; /* The innermost one around it. */
};

/* A query whose outputs may still hold subqueries and the clock. */
struct bound_query {
    const struct relation *relation;
    struct exprs outputs;
    const char **names;
    /* Of its rows, where SQL or a function gives one. The keys have not been made sortable. */
    struct ordering order;
};

/* An item of FROM. */
struct source {
    const struct relation *relation;
    struct scope scope;
    struct ordering order;
};

/* A mention of a column outside any aggregate call, for the error if it is not grouped. */
struct reference {
    const struct field *field;
    struct sql_position position;
};

/* The calls over one partition and order. */
struct window {
    struct exprs partition;
    struct ordering order;
    struct window_call *calls;
    struct exprs results;
    bool is_whole; /* Its calls are aggregates of the whole partition. */
};

/* How often a SELECT has named its own columns, and those of queries around it. */
struct mentions {
    size_t own;
    size_t outer;
};

/* What one SELECT gathers while its expressions are bound. */
struct level {
    const struct sql_select *select; /* NULL for expressions that belong to none. */
    const char *no_aggregates_in;    /* The place being bound, if it allows none. */
    const char *no_windows_in;
    const char *no_sets_in;
    struct ordering input_order;
    struct grouping grouping;
    bool is_past_from;
    bool has_grouping_call;
    struct window *windows;
    size_t window_count;
    struct reference *references;
    size_t reference_count;
    struct mentions mentions;
    struct known_subquery *subqueries;
    size_t subquery_count;
};

/* Where names are being looked up. */
struct context {
    const struct scope *scope;
    const struct scope *lateral; /* The same, with the items of FROM that come earlier. */
    struct level *level;
    struct boundary *boundary;
    struct common_table *common_tables;
};

/* The edge of a subquery. A column from outside it is passed in as a parameter. */
struct boundary {
    struct context outside;
    bool is_subquery;              /* And not the right side of a lateral join. */
    struct substitution arguments; /* From each parameter to its value outside. */
};

struct binder {
    struct planner *planner;
    const struct typing *typing;
    struct arena *arena;
    struct error *err;
    struct context at;
};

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

#define binder_fail(binder, ...) planner_fail((binder)->planner, __VA_ARGS__)
/* Completes an error that a function of typing.h or the resolver has set. */
void binder_locate(struct binder *binder, struct sql_position position);

void fields_add(struct fields *fields, struct field *field, struct arena *arena);
struct name_search fields_search(const struct fields *fields, const struct sql_name *name,
                                 struct arena *arena);
/* The one field of that name. */
struct field *binder_find_field(struct binder *binder, const struct fields *fields,
                                const struct sql_name *name);
/* The expression of a field of the scope, as seen from where the binder is. */
const struct expr *binder_use_field(struct binder *binder, const struct scope *scope,
                                    const struct field *field, struct sql_position position);
const struct expr *bind_column(struct binder *binder, const struct sql_column *column);
/* Adds the columns of `*` or `table.*` to the outputs. */
MUST_CHECK bool bind_star(struct binder *binder, const struct sql_expr *star,
                          struct bound_query *out);
/* `table.*` as one value. */
const struct expr *bind_whole_row(struct binder *binder, const struct sql_path *table);
/* The table that a bare name or `table.*` means, or NULL if the expression is not a whole row. */
const struct sql_path *binder_whole_row_name(struct binder *binder, const struct sql_expr *syntax);

void boundary_enter(struct binder *binder, struct boundary *boundary);
void boundary_leave(struct binder *binder, const struct boundary *boundary);
/* What stands inside the boundary for an expression outside it. */
const struct expr *boundary_pass(struct binder *binder, struct boundary *boundary,
                                 const struct expr *expr);

/* bind_query.c */

/* Outputs that are bare literals keep TYPE_UNKNOWN, for a set operation to choose their type. */
MUST_CHECK bool bind_query(struct binder *binder, const struct sql_query *syntax,
                           struct bound_query *out);
/* The same, with those made text. */
MUST_CHECK bool bind_settled_query(struct binder *binder, const struct sql_query *syntax,
                                   struct bound_query *out);
/* `*is_found` says whether WITH has a query of that name. */
MUST_CHECK bool bind_common_table(struct binder *binder, const struct sql_name *name,
                                  bool *is_found, struct bound_query *out);
void bound_query_add(struct bound_query *query, const char *name, const struct expr *expr,
                     struct arena *arena);
/* Expands an expression that may have several readers, and makes a column of a large one. */
struct mapping finishing_mapping(struct stage *stage);
/* Does that to the outputs, but leaves the clock in them. */
void bound_query_finish(struct binder *binder, struct bound_query *query);
/* Gives the first columns the names of the list. */
MUST_CHECK bool bound_query_rename(struct binder *binder, struct bound_query *query,
                                   const char *table, const struct sql_names *names);
MUST_CHECK bool binder_require_equality(struct binder *binder, const struct expr *expr,
                                        struct sql_position position);
/* An order whose keys have been through typing_sortable, which must have accepted them before. */
struct ordering binder_sortable(struct binder *binder, struct ordering order);
/* Keeps the rows that OFFSET and LIMIT leave. */
MUST_CHECK bool bind_limits(struct binder *binder, const struct sql_query *syntax,
                            struct bound_query *query);
/* A constant of type bigint. `what` names it: "LIMIT". */
const struct expr *bind_count(struct binder *binder, const struct sql_expr *syntax,
                              const char *what);

/* bind_select.c */
MUST_CHECK bool bind_select(struct binder *binder, const struct sql_query *syntax,
                            struct bound_query *out);
/* A key of ORDER BY or GROUP BY, which may be an output's name or position. */
const struct expr *bind_key(struct binder *binder, const struct sql_expr *syntax,
                            const struct bound_query *query, const char *clause);
/* With a `query`, its outputs may be named. */
MUST_CHECK bool bind_sorts(struct binder *binder, struct sql_sorts sorts,
                           const struct bound_query *query, struct ordering *out);
/* The name that PostgreSQL gives a column. */
const char *output_name(const struct sql_item *item, struct arena *arena);

/* bind_group.c */

/* Turns expressions over a SELECT's rows into ones over its groups. */
struct group_reader {
    struct binder *binder;
    struct exprs keys;
    size_t written_count; /* The keys after these are columns that a primary key determines. */
    struct ids *sets;     /* Which keys each grouping set has, by their place. */
    size_t set_count;
    struct ids input;
    struct exprs columns; /* One for each key. */
    const struct expr *set_number;
};

MUST_CHECK bool bind_group_by(struct binder *binder, const struct bound_query *query,
                              struct group_reader *reader);
/* An ungrouped column fails the planner. */
struct mapping group_reader_mapping(struct group_reader *reader, const struct relation *input);
/* Groups the stage's rows. Everything that is read of the groups has been mapped by now. */
void group_reader_build(struct group_reader *reader, struct stage *stage);
const struct expr *bind_grouping_call(struct binder *binder, const struct sql_expr *syntax);

/* bind_from.c and bind_join.c */
MUST_CHECK bool bind_from(struct binder *binder, const struct sql_from *from, struct source *out);
MUST_CHECK bool bind_join(struct binder *binder, const struct sql_from *from, struct source *out);
void scope_add_range(struct scope *scope, struct range range, struct arena *arena);

/* bind_call.c */
const struct expr *bind_function(struct binder *binder, const struct sql_expr *syntax);
bool binder_is_aggregate(const struct binder *binder, const char *name);
/* `implied` is the order of its input, for a call that depends on one and has none of its own. */
MUST_CHECK bool bind_aggregate_call(struct binder *binder, const char *name,
                                    const struct sql_expr *syntax, struct ordering implied,
                                    struct aggregate_call *out);
MUST_CHECK bool bind_set_call(struct binder *binder, const struct sql_expr *syntax,
                              struct set_call *out);
/* Unnests the calls in the expressions that return sets, and puts their elements in their place. */
void stage_unnest(struct stage *stage, struct exprs *exprs, struct ordering *order);
bool expr_returns_set(const struct expr *expr);

/* bind_routine.c */
/* Whether CREATE FUNCTION has defined the name that the call has. */
bool is_routine_call(struct binder *binder, const struct sql_expr *syntax);
const struct expr *bind_routine_call(struct binder *binder, const struct sql_expr *syntax);

/* bind_window.c */
const struct expr *bind_window_call(struct binder *binder, const char *name,
                                    const struct sql_expr *syntax);
bool is_window_function(const char *name);
void window_map(struct window *window, struct mapping mapping);
void window_build(struct binder *binder, struct window *window, struct stage *stage);

/* bind_subquery.c */
/* A subquery by itself, or after ANY or ALL. */
const struct expr *bind_subquery(struct binder *binder, const struct sql_expr *syntax);
/* An operator of which an operand is a row that is written out. */
const struct expr *bind_row_operator(struct binder *binder, const struct sql_expr *syntax);
bool is_row_operator(struct binder *binder, const struct sql_expr *syntax);
const struct expr *bind_row(struct binder *binder, const struct sql_expr *syntax);

/* bind_expr.c */
const struct expr *bind_expr(struct binder *binder, const struct sql_expr *syntax);
/* With a `construct`, each must be a boolean. */
const struct expr **bind_arguments(struct binder *binder, const struct sql_expr *syntax,
                                   const char *construct);
/* Returns the result of a function of typing.h, having located its error if it is NULL. */
const struct expr *binder_located(struct binder *binder, const struct expr *result,
                                  struct sql_position position);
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
const struct type *bind_named_type(struct binder *binder, const struct sql_type *syntax);
const struct expr *bind_cast(struct binder *binder, const struct sql_expr *syntax);
/* What PostgreSQL calls a column that is a cast to the type. */
const char *cast_column_name(const struct sql_type *type, struct arena *arena);
