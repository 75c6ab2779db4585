/*
 * syntax.h - the syntax tree of a query.
 *
 * It records what was written and gives it no meaning: names are unresolved,
 * literals are text, and shorthands such as BETWEEN are not expanded. The binder
 * applies a dialect to it.
 *
 * Ownership: a tree is immutable and lives in the arena given to sql_parse.
 */
#pragma once

#include "sql/statement.h"

/* The parser enforces these, so later passes may recurse over a tree. */
enum {
    SQL_MAX_NAME_BYTES = 255,
    SQL_MAX_DEPTH = 500,
    SQL_MAX_TERMS = 100000,  /* In a statement, counting an operand once for each use of it. */
    SQL_MAX_TABLES = 64,     /* In a query of ksqlDB's dialect. */
    SQL_MAX_RELATIONS = 500, /* A statement's SELECTs, VALUES lists and items of FROM together. */
    SQL_MAX_COLUMNS = 1600,
    SQL_MAX_PROPERTIES = 1000,
    SQL_MAX_STATEMENTS = 10000,
};

struct sql_names {
    struct sql_name *items;
    size_t count;
};

struct sql_exprs {
    const struct sql_expr **items;
    size_t count;
};

/* Only ksqlDB's grammar gives any but the first. The comments say what the parts are. */
enum sql_type_form {
    SQL_TYPE_NAMED,
    SQL_TYPE_ARRAY,  /* the element */
    SQL_TYPE_MAP,    /* the key, the value */
    SQL_TYPE_STRUCT, /* the fields, which alone have names */
};

struct sql_type_part {
    struct sql_name name;
    const struct sql_type *type;
};

struct sql_type {
    enum sql_type_form form;
    struct sql_type_part *parts;
    size_t part_count;
    int depth;
    struct sql_path name; /* The words of "double precision" and its like make one part. */
    int32_t modifiers[2];
    size_t modifier_count;
    const char *unit; /* The "day" of INTERVAL '1' DAY, or NULL. */
    bool is_array;
};

struct sql_column {
    struct sql_path table; /* No parts if the column stands alone. */
    struct sql_name name;
};

struct sql_sort {
    const struct sql_expr *expr;
    bool descending;
    bool nulls_first;
};

struct sql_sorts {
    struct sql_sort *items;
    size_t count;
};

enum sql_frame_unit {
    SQL_RANGE,
    SQL_ROWS,
    SQL_GROUPS,
};

/* In the order of the rows. */
enum sql_edge_kind {
    SQL_UNBOUNDED_PRECEDING,
    SQL_PRECEDING,
    SQL_CURRENT_ROW,
    SQL_FOLLOWING,
    SQL_UNBOUNDED_FOLLOWING,
};

struct sql_edge {
    enum sql_edge_kind kind;
    const struct sql_expr *distance; /* Or NULL. */
};

struct sql_over {
    struct sql_position position;
    struct sql_name name; /* In a WINDOW clause. */
    struct sql_name base; /* The window that it builds on. Its text is NULL if there is none. */
    bool is_reference;    /* OVER name, with no parentheses. */
    struct sql_exprs partition;
    struct sql_sorts order;
    bool has_frame; /* Without one, the rest is the default frame. */
    enum sql_frame_unit unit;
    struct sql_edge start;
    struct sql_edge end;
};

struct sql_function {
    struct sql_path name;
    bool star;
    bool distinct;
    const struct sql_expr *filter; /* Or NULL. */
    struct sql_sorts order;
    bool is_within_group;
    const struct sql_over *over; /* Or NULL. */
};

/* The comments give the member of the union, then the arguments. */
enum sql_expr_kind {
    SQL_NULL,
    SQL_BOOLEAN,     /* boolean */
    SQL_NUMBER,      /* text, perhaps with a minus sign */
    SQL_STRING,      /* text */
    SQL_COLUMN,      /* column */
    SQL_STAR,        /* column.table */
    SQL_OPERATOR,    /* text, such as "+", "not", "like", "in" or "is null"; the operands */
    SQL_ANY,         /* text, the operator; value, array or SQL_QUERY_ROWS */
    SQL_ALL,         /* the same */
    SQL_FUNCTION,    /* function, also for EXTRACT, TRIM, AT TIME ZONE and their like */
    SQL_AND,         /* two or more operands */
    SQL_OR,          /* two or more operands */
    SQL_BETWEEN,     /* symmetric; value, low, high */
    SQL_CASE,        /* condition, result, ..., the ELSE result */
    SQL_SIMPLE_CASE, /* operand, then value, result, ..., the ELSE result */
    SQL_CAST,        /* type; value */
    SQL_LITERAL,     /* type; the string of DATE '2024-01-31' */
    SQL_COLLATE,     /* collation; value */
    SQL_ARRAY,       /* the elements */
    SQL_SUBSCRIPT,   /* array, index */
    SQL_FIELD,       /* field, whose text is NULL for `->*` and `.*`; the struct */
    SQL_MAP,         /* key, value, ... */
    SQL_STRUCT,      /* names, of the fields; their values */
    SQL_LAMBDA,      /* names, of the variables; the body */
    SQL_VARIABLE,    /* text, the folded name of an enclosing lambda's variable */
    SQL_UNIT,        /* text, such as "DAYS" */
    SQL_SLICE,       /* array, low, high. A bound that was left out is the extreme integer. */
    SQL_ROW,         /* the fields */
    SQL_NAMED,       /* field, the name of a function's parameter; the value */
    SQL_SUBQUERY,    /* query, of one row */
    SQL_QUERY_ROWS,  /* query, after IN, ANY or ALL */
    SQL_EXISTS,      /* query */
    SQL_ARRAY_QUERY, /* query */
    SQL_ROLLUP,      /* its elements. These three are only in GROUP BY. */
    SQL_CUBE,
    SQL_GROUPING_SETS,
};

struct sql_expr {
    enum sql_expr_kind kind;
    struct sql_position position; /* Of the operator, if it has one. */
    int depth;                    /* Of the tree below, which is 1 for a leaf. */
    size_t terms;                 /* Its share of SQL_MAX_TERMS. */
    struct slice source;          /* In the parsed text. A whole expression or operand has it. */
    struct sql_exprs arguments;
    union {
        bool boolean;
        bool symmetric;
        const char *text;
        const struct sql_column *column;
        const struct sql_function *function;
        const struct sql_type *type;
        const struct sql_path *collation;
        const struct sql_name *field;
        const struct sql_names *names;
        const struct sql_query *query;
    };
};

enum sql_join_kind {
    SQL_INNER_JOIN, /* With no condition for CROSS JOIN and for a comma. */
    SQL_LEFT_JOIN,
    SQL_RIGHT_JOIN,
    SQL_FULL_JOIN,
};

struct sql_join {
    enum sql_join_kind kind;
    const struct sql_from *sides[2];
    bool natural;
    struct sql_names using_columns;
    const struct sql_expr *condition; /* Or NULL. */
};

enum sql_from_kind {
    SQL_FROM_TABLE,
    SQL_FROM_JOIN,
    SQL_FROM_QUERY,
    SQL_FROM_FUNCTIONS,
};

struct sql_from {
    enum sql_from_kind kind;
    struct sql_position position;
    struct sql_name alias; /* Its text is NULL if there is none. */
    struct sql_names column_aliases;
    const struct sql_type **column_types; /* One for each alias, if they were given with types. */
    bool is_lateral;
    bool with_ordinality;
    union {
        struct sql_path table;
        struct sql_join join;
        const struct sql_query *query;
        struct sql_exprs functions; /* Several only in ROWS FROM. */
    };
};

struct sql_item {
    const struct sql_expr *expr;
    struct sql_name alias; /* Its text is NULL if there is none. */
    struct sql_position position;
};

/* Clauses that were left out are NULL or empty. */
struct sql_select {
    bool distinct;
    struct sql_exprs distinct_on;
    struct sql_item *items;
    size_t item_count;
    const struct sql_from *from;
    const struct sql_expr *where;
    struct sql_exprs group_by;
    bool has_distinct_sets; /* GROUP BY DISTINCT */
    const struct sql_expr *having;
    struct sql_over *windows;
    size_t window_count;
};

/* One of the queries that WITH names. */
struct sql_common_table {
    struct sql_name name;
    struct sql_names columns;
    const struct sql_query *query;
};

enum sql_query_kind {
    SQL_SELECT_QUERY,
    SQL_VALUES_QUERY,
    SQL_UNION,
    SQL_INTERSECT,
    SQL_EXCEPT,
};

/* Whatever gives rows. What applies to a whole result belongs here, and not in its SELECT. */
struct sql_query {
    enum sql_query_kind kind;
    struct sql_position position; /* Of the operator, if it has one. */
    uint64_t digest;              /* Of a subquery's text, by which GROUP BY knows it again. */
    struct sql_select select;
    struct sql_exprs rows; /* Of VALUES. Each is a SQL_ROW. */
    const struct sql_query *sides[2];
    bool keeps_duplicates; /* UNION ALL and its like. */

    struct sql_common_table *common_tables;
    size_t common_table_count;
    bool is_recursive;
    struct sql_sorts order;
    const struct sql_expr *offset;
    const struct sql_expr *limit;
    bool with_ties;
};
