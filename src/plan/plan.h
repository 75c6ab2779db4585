/*
 * plan.h - a view's query as operators: plain, read-only data.
 *
 * A node may be the input of several others, and then it runs once for them all.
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
    PLAN_AGGREGATE,
    PLAN_UNIT,  /* No input, and always one row of no columns. */
    PLAN_UNION, /* The rows of both inputs, which have the same columns. */
    PLAN_UNNEST,
    PLAN_BOUND,
    PLAN_TOP,
    PLAN_WINDOW,
};

/* The comments give the columns. */
enum plan_join_kind {
    PLAN_INNER_JOIN, /* The left input's, then the right's. */
    PLAN_LEFT_JOIN,  /* The same. */
    PLAN_FULL_JOIN,  /* The same. */
    PLAN_SEMI_JOIN,  /* The left input's, of the rows that have a partner. */
    PLAN_ANTI_JOIN,  /* The left input's, of the rows that have none. */
    PLAN_MARK_JOIN,  /* The left input's, then a boolean for whether the row has a partner. */
};

/*
 * now() is the only column, a timestamptz, of the only row of a table that the resolver
 * gives for this schema and name. Time passes as updates of that row.
 */
#define PLAN_CLOCK_SCHEMA "pg_catalog"
#define PLAN_CLOCK_TABLE "weir_clock"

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

struct plan_join {
    enum plan_join_kind kind;
    /*
     * keys[0] are over the left row and keys[1] over the right. Rows pair up when
     * no key is NULL and the keys encode alike. With no keys, all rows do.
     */
    const struct expr *const *keys[2];
    size_t key_count;
    const bool *nulls_match; /* For each key, whether NULL pairs with NULL. NULL for none. */
    /* What else a pair must meet, over the left row's columns and then the right's. Or NULL. */
    const struct expr *condition;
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

/*
 * Gives the input's columns, an element of each array, and with `is_numbered` a bigint that counts
 * from 1. There is a row for each element of the longest array, and the others are padded.
 */
struct plan_unnest {
    const struct expr *const *arrays;
    size_t array_count;
    bool is_numbered;
};

/*
 * Gives the left rows whose `values[0]` is above, or else below, the `values[1]` of the right row
 * with the same keys. A NULL passes nothing. When the bound moves, only the rows that it crosses
 * are read, where a join would read them all. The right input has at most one row for each key at
 * a commit. The two values encode alike, as join keys do, and in their order.
 */
struct plan_bound {
    const struct expr *const *keys[2];
    size_t key_count;
    const struct expr *values[2];
    bool is_above;
    bool or_equal;
};

#define PLAN_NO_LIMIT INT64_MAX

/*
 * Gives the rows of each partition that OFFSET and LIMIT leave, with NULL equal to NULL. The rows'
 * own bytes break ties. With `with_ties`, the peers of the last row are given too. Midway through a
 * transaction it may give more than the limit, so it makes no join's side unique.
 */
struct plan_top {
    const struct expr *const *partition;
    size_t partition_count;
    struct ordering order;
    int64_t offset;
    int64_t limit;
    bool with_ties;
};

enum window_function {
    WINDOW_ROW_NUMBER,
    WINDOW_RANK,
    WINDOW_DENSE_RANK,
    WINDOW_PERCENT_RANK,
    WINDOW_CUME_DIST,
    WINDOW_NTILE, /* `number` is the buckets. */
    WINDOW_SHIFT, /* lag and lead: `value` at `number` rows after this one, or else `fallback`. */
    WINDOW_NTH,   /* `value` at the frame's row `number`, from 1. -1 is its last. */
    WINDOW_AGGREGATE,
};

enum frame_unit {
    FRAME_ROWS,
    FRAME_GROUPS, /* Also RANGE, when neither edge has a distance. */
    FRAME_RANGE,
};

struct frame_edge {
    bool is_unbounded;
    int64_t distance; /* In rows or groups. It is negative before the current one. */
    /*
     * For FRAME_RANGE: the value of the only order key at the edge, over the current row, such as
     * `day - interval '7 days'`. It encodes as the key does. NULL means the current row's own.
     */
    const struct expr *value;
};

struct window_call {
    enum window_function function;
    const struct type *type;
    int64_t number;
    const struct expr *value;
    const struct expr *fallback;     /* Over the current row. Or NULL. */
    struct aggregate_call aggregate; /* With neither DISTINCT nor an order. */
    enum frame_unit unit;            /* The frame matters to the last two functions alone. */
    struct frame_edge start;
    struct frame_edge end;
};

/*
 * Gives the input's columns, then the calls. A change costs as much as the rows whose results it
 * may move. So an aggregate of a whole partition is better planned as a grouping and a join.
 */
struct plan_window {
    const struct expr *const *partition;
    size_t partition_count;
    struct ordering order;
    const struct window_call *calls;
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
        struct plan_unnest unnest;
        struct plan_bound bound;
        struct plan_top top;
        struct plan_window window;
    };
};

struct plan_table {
    uint32_t id; /* Chosen by the resolver. Names of one table have one id. */
    const struct table_schema *schema;
    uint64_t estimated_rows; /* Known only to EXPLAIN, so it must not shape a plan. */
};

struct plan {
    const struct plan_node *root;
    const struct column *columns; /* One for each of the root's. */
    size_t column_count;          /* Those that readers see. Any more are for `order`. */
    struct ordering order;        /* The query's last ORDER BY. Each key is a column of the root. */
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

/* The type that a function of the clock gives, or NULL if the name is of none. */
const char *plan_clock_type(const char *name);
