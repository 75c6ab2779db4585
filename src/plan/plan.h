/*
 * plan.h - a view's query as a tree of operators: plain, read-only data.
 *
 * The same statement over the same schemas always gives the same plan.
 * Ownership: a plan lives in the arena given to plan_view, and points into the
 * schemas that the resolver returned.
 */
#pragma once

#include "data/schema.h"
#include "expr/aggregate.h"
#include "sql/statement.h"

enum plan_kind {
    PLAN_SCAN,
    PLAN_FILTER,
    PLAN_PROJECT,
    PLAN_JOIN,
    PLAN_AGGREGATE
};
enum plan_join_kind {
    PLAN_INNER_JOIN,
    PLAN_LEFT_JOIN
};

/* Gives the listed columns of a table. */
struct plan_scan {
    size_t table; /* Index into plan.tables. */
    struct column_list columns;
};

/* Passes the rows for which the condition is true. */
struct plan_filter {
    const struct expr *condition;
};

/* Gives one expression for each of the node's columns. */
struct plan_project {
    const struct expr *const *exprs;
};

/* Gives the left input's columns, then the right's. */
struct plan_join {
    enum plan_join_kind kind;
    /*
     * keys[0] are over the left row and keys[1] over the right. Rows pair up when
     * no key is NULL and the keys encode alike. With no keys, all rows do.
     */
    const struct expr *const *keys[2];
    size_t key_count;
    const struct expr *condition; /* What else a pair must meet, over the joined row. Or NULL. */
    /* A side never has two rows under one key, even midway through a transaction. */
    bool is_unique[2];
};

/* Gives the group keys, then the calls. With no keys it always gives one row. */
struct plan_aggregate {
    const struct expr *const *keys;
    size_t key_count;
    const struct aggregate_call *calls;
    size_t call_count;
};

struct plan_node {
    enum plan_kind kind;
    const struct plan_node *inputs[2];
    size_t input_count;
    size_t column_count;
    /*
     * No row can occur twice, even midway through a transaction. A join indexes
     * such an input without reading, so scans under a join keep their table's
     * identity columns.
     */
    bool is_set;
    union {
        struct plan_scan scan;
        struct plan_filter filter;
        struct plan_project project;
        struct plan_join join;
        struct plan_aggregate aggregate;
    };
};

struct plan_table {
    uint32_t id; /* Chosen by the resolver. Names of one table have one id. */
    const struct table_schema *schema;
};

struct plan {
    const struct plan_node *root;
    const struct column *columns; /* One for each of the root's. */
    size_t column_count;
    /*
     * With `has_key`, the columns that name a row; none means at most one row.
     * Without it the query preserves no key, and its rows can only be listed.
     */
    bool has_key;
    struct column_list key;
    const struct plan_table *tables; /* Each table once. */
    size_t table_count;
};

struct plan_resolver {
    /* Finds the table that a FROM item names. The planner adds the position to an error. */
    bool (*resolve)(void *context, const struct sql_path *name, struct plan_table *out,
                    struct error *err);
    void *context;
};

/* Plans a SQL_CREATE_VIEW statement. NULL on failure, with a position and a hint. */
const struct plan *plan_view(const struct sql_statement *statement,
                             const struct plan_resolver *resolver, struct arena *arena,
                             struct error *err);

/* Appends the tree, one operator a line. Plans whose stored state differs give different texts. */
void plan_describe(const struct plan *plan, struct buffer *out);
