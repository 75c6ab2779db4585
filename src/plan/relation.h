/*
 * relation.h - the algebra in which a query is planned.
 *
 * Every column of a statement has a number of its own, so an expression means the same wherever the
 * planner puts it. A subquery reads the query around it through *parameters*, which are columns
 * that no relation gives, until decorrelation removes them.
 *
 * Relations are immutable. The inputs of a join have no column in common, so a second use of a
 * relation goes through relation_renamed.
 *
 * Failure is sticky: past a limit the first error is kept, and functions return placeholders.
 * Ownership: relations and sets live in the planner's scratch arena, and expressions in the plan's.
 */
#pragma once

#include "plan/exprs.h"
#include "plan/plan.h"
#include "plan/typing.h"

enum {
    CLOCK_COLUMN = 0, /* Stands for now() until expand.h has placed it. */
    MOST_COLUMNS = 50000,
    MOST_OPERATORS = 5000,
    MOST_OPERATOR_DEPTH = 1000,
    MOST_EXPRESSION_NODES = 400000,
};

struct clock_mention {
    const struct expr *expr;
    struct sql_position position;
};

struct planner {
    struct typing typing;
    const struct plan_resolver *resolver;
    struct sql_library *library;   /* Or NULL. */
    const struct sql_query *query; /* The view's, or NULL. */
    struct arena *arena;
    struct arena *scratch;
    size_t arena_size; /* Before planning began. */
    struct error *err;
    bool failed;
    struct sql_position position; /* Of the query, for errors that have no better place. */
    struct plan_table *tables;
    size_t table_count;
    const struct relation **scans; /* One for each mention of a table. */
    size_t scan_count;
    const struct type **types; /* Of each column. */
    size_t column_count;
    struct ids parameters;
    size_t relation_count;
    struct clock_mention *clock_mentions;
    size_t clock_mention_count;
};

/* The comments give the columns. `exprs` define `defined`, and the rest of a node's are `results`.
 */
enum relation_kind {
    RELATION_SCAN,   /* Results. */
    RELATION_UNIT,   /* None. */
    RELATION_FILTER, /* The input's. */
    RELATION_MAP,    /* The input's unless it hides them, and the defined. */
    RELATION_JOIN,   /* As in plan.h. A mark is the result. */
    RELATION_GROUP,  /* The defined, which are its keys, and a result for each call. */
    RELATION_UNION,  /* The defined: `exprs` on the left, and `right_exprs` on the right. */
    RELATION_UNNEST, /* The input's, the elements of `exprs`, and their number as the result. */
    RELATION_TOP,    /* The input's. `exprs` are the partition, as for a window. */
    RELATION_WINDOW, /* The input's, and a result for each call. */
    RELATION_SHARED, /* The input's. It is computed once for all that read it. */
};

struct relation {
    enum relation_kind kind;
    const struct relation *inputs[2];
    struct exprs conditions; /* The conjuncts of a filter or join. */
    struct exprs exprs;
    struct exprs right_exprs;
    struct exprs defined;
    struct exprs results;
    size_t table;
    bool hides_input;

    enum plan_join_kind join_kind;
    size_t key_count; /* Once it is ordered: its first conditions, as left = right. */
    bool is_swapped;  /* It was written as a right join. */
    bool is_lookup;   /* A left row has at most one partner. */
    /*
     * Of a semi, anti or mark join whose right input has at most one row for each key: an order
     * comparison, as left against right. The mark is its value, which may be NULL.
     */
    const struct expr *bound;
    bool has_every_bound; /* Each left row has a right one, whose value is not NULL. */

    const struct aggregate_call *calls;
    struct ids carried; /* Keys of a group that its other keys determine. */
    const struct window_call *windows;
    struct ordering order;
    int64_t offset;
    int64_t limit;
    bool with_ties;

    /* relation_make sets the rest. */
    size_t serial;
    struct ids columns;
    struct ids not_null;
    struct ids parameters;
    size_t size; /* As a tree, in which what is shared counts once. */
    size_t depth;
    bool is_risky; /* It has an expression that expr_is_risky. */
};

PRINTF_LIKE(4, 5)
void planner_fail(struct planner *planner, struct sql_position position, enum error_code code,
                  const char *format, ...);
/* `what` completes "It needs ...". */
void planner_fail_limit(struct planner *planner, const char *what, size_t limit);
const struct expr *planner_column(struct planner *planner, const struct type *type);
const struct expr *planner_column_at(struct planner *planner, size_t id);
/* The table's index, or NO_INDEX with the resolver's error. */
size_t planner_find_table(struct planner *planner, const struct sql_path *name);

const struct relation *relation_make(struct planner *planner, struct relation draft);
const struct relation *relation_over(struct planner *planner, const struct relation *relation,
                                     const struct relation *left, const struct relation *right);
const struct relation *relation_scan(struct planner *planner, size_t table);
const struct relation *relation_unit(struct planner *planner);
const struct relation *relation_filter(struct planner *planner, const struct relation *input,
                                       struct exprs conditions);
const struct relation *relation_where(struct planner *planner, const struct relation *input,
                                      const struct expr *condition);
/* Adds a column to the relation, and returns it. */
const struct expr *relation_extend(struct planner *planner, const struct relation **relation,
                                   const struct expr *expr);
const struct relation *relation_join(struct planner *planner, enum plan_join_kind kind,
                                     const struct relation *left, const struct relation *right,
                                     struct exprs conditions);
/* A left join in which no row has two partners. */
const struct relation *relation_lookup(struct planner *planner, const struct relation *left,
                                       const struct relation *right, struct exprs conditions);
const struct relation *relation_shared(struct planner *planner, const struct relation *input);
/* The same rows under new columns, which are added to `renaming`. */
const struct relation *relation_renamed(struct planner *planner, const struct relation *input,
                                        struct substitution *renaming);
/* The same, with only those of its columns that are in `kept`. */
const struct relation *relation_renamed_part(struct planner *planner, const struct relation *input,
                                             struct ids kept, struct substitution *renaming);
/* `expr` where a row of the relation is there, and NULL where an outer join has padded it. */
const struct expr *relation_pad(struct planner *planner, const struct relation **relation,
                                const struct expr *expr);
bool relation_is_total(const struct relation *relation); /* A group with no keys. */

/* A group being put together. Each function returns the column, which may be an earlier one. */
struct grouping {
    struct relation draft;
    struct aggregate_call *calls;
};

struct grouping grouping_start(const struct relation *input);
/* With the keys and calls of a group, and another input. */
struct grouping grouping_resume(struct planner *planner, const struct relation *group,
                                const struct relation *input);
const struct expr *grouping_add_key(struct planner *planner, struct grouping *grouping,
                                    const struct expr *key);
const struct expr *grouping_add_call(struct planner *planner, struct grouping *grouping,
                                     const struct aggregate_call *call);
const struct expr *grouping_add_count(struct planner *planner, struct grouping *grouping);
/* For min, max and any_value, which give a value of their argument's type. */
const struct expr *grouping_add_choice(struct planner *planner, struct grouping *grouping,
                                       const struct aggregate_function *function,
                                       const struct expr *argument);
/* What a call gives for no rows, where a left join has left its result NULL. */
const struct expr *aggregate_or_empty(const struct aggregate_call *call, const struct expr *result,
                                      struct arena *arena);

struct ordering ordering_joined(struct ordering first, struct ordering second, struct arena *arena);
bool window_calls_equal(const struct window_call *left, const struct window_call *right);

/* Gives what takes the place of a whole expression. */
typedef const struct expr *expr_mapper(void *context, const struct expr *expr);

struct mapping {
    expr_mapper *map;
    void *context;
    struct arena *arena;
};

struct exprs exprs_mapped(struct exprs list, struct mapping mapping);
struct ordering ordering_mapped(struct ordering order, struct mapping mapping);
struct aggregate_call aggregate_mapped(struct aggregate_call call, struct mapping mapping);
struct window_call window_mapped(struct window_call call, struct mapping mapping);
/* A draft of the node, with each of its own expressions mapped. */
struct relation relation_mapped(const struct relation *relation, struct mapping mapping);
struct mapping mapping_of_substitution(struct planner *planner,
                                       const struct substitution *substitution);
/* Changes nothing, and adds each expression that it meets to the list. */
struct mapping mapping_into_list(struct planner *planner, struct exprs *list);
