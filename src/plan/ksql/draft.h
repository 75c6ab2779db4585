/*
 * draft.h - a query in ksqlDB's dialect while it is being planned.
 *
 * The plan grows from its sources upwards, one clause at a time. The draft says where each
 * column that the query may name is in the row of the node on top.
 */
#pragma once

#include "plan/ksql/with.h"

/* What FROM or a JOIN names. The arrays go by position in the source's row. */
struct draft_input {
    const struct ksql_source *source;
    const char *alias;
    int *places;   /* In the top row, or -1. */
    bool *is_used; /* A query with joins is planned twice, and the first time finds this out. */
};

/* A column of an input. */
struct origin {
    size_t input;
    size_t position;
};

/* One column of the top node's key. */
struct draft_key {
    const struct sql_expr *node; /* How the query writes it. */
    const char *name;            /* What `*` calls it. */
    const struct expr *expr;     /* Over the top row. */
};

/* One column of the result. */
struct draft_output {
    const char *name;
    const struct sql_expr *node;
    const struct expr *expr;
    struct sql_position position;
    bool is_from_star;
    int key; /* Which of the keys it is, or a PUSH_ constant. */
};

enum draft_stage {
    STAGE_ROWS,      /* Columns are those of the inputs. */
    STAGE_OLD_KEY,   /* Only the key's columns are known, and the row is the key. */
    STAGE_SELECT,    /* As STAGE_ROWS, with table functions. */
    STAGE_GROUPS,    /* Columns are only those grouped by, beside aggregates. */
    STAGE_ARGUMENTS, /* As STAGE_ROWS, within an aggregate or table function. */
};

struct draft {
    const struct ksql_planner *planner;
    const struct sql_stream_query *query;
    struct arena *arena;
    struct error *err;
    const char *target_name; /* NULL unless the query is persistent. */
    bool is_pull;

    struct draft_input *inputs;
    size_t input_count;
    size_t joined_count; /* Of the inputs, those that may be named so far. */
    bool knows_uses;

    struct stream_node *top;
    struct draft_key *keys;
    size_t key_count;
    const char *key_role;        /* What an error calls the keys. */
    const char *key_choices;     /* The columns that could stand for a join's key, or NULL. */
    const char *join_key_name;   /* Of a join's own key, which no input has. */
    const struct expr *join_key; /* Over the top row. */
    bool is_repartitioned;

    enum draft_stage stage;
    const char *clause;
    uint64_t inputs_named; /* A bit for each that a column was found in. */

    const struct sql_expr **calls; /* Of aggregates, or of table functions, as they are met. */
    size_t call_count;
    struct aggregator_call *aggregates;
    struct table_function_call *table_functions;
    size_t first_call; /* The place of its result. */

    struct draft_output *outputs;
    size_t output_count;
    const char *layout; /* See struct persistent_plan. */
};

/* draft.c */

/* Finds the inputs, and reads the first. `first` is its source, or NULL to find that too. */
MUST_CHECK bool draft_open(struct draft *draft, const struct ksql_source *first);
/* Starts again from the first input, knowing which columns are used. */
void draft_restart(struct draft *draft);
struct stream_node *draft_read(struct draft *draft, size_t input);
/* A node over `input` that gives the same key and columns, until the caller changes them. */
struct stream_node *draft_node(struct draft *draft, enum stream_node_kind kind,
                               const struct stream_node *input);
void draft_set_key_types(struct draft *draft, struct stream_node *node,
                         const struct expr *const *keys, size_t count);
PRINTF_LIKE(2, 3) void draft_note_layout(struct draft *draft, const char *format, ...);

/* A column node that names exactly this. */
const struct sql_expr *draft_column_node(struct draft *draft, struct origin origin);
/* It marks the column as used. */
const struct expr *draft_column(struct draft *draft, struct origin origin);
/* False, with no error, unless the node is a column of exactly one input. */
bool draft_origin(const struct draft *draft, const struct sql_expr *node, struct origin *out);
/* The input with that alias, or -1 with an error. */
int draft_find_input(const struct draft *draft, const struct sql_path *alias);
/* Whether two expressions mean the same, however their columns are qualified. */
bool draft_same(const struct draft *draft, const struct sql_expr *left,
                const struct sql_expr *right);
/* PSEUDO_WINDOWSTART or PSEUDO_WINDOWEND if the node names one, and otherwise PSEUDO_COUNT. */
enum pseudocolumn draft_window_bound(const struct sql_expr *node);

/* `clause` names the place for errors. */
struct ksql_scope draft_scope(struct draft *draft, enum draft_stage stage, const char *clause);
const struct expr *draft_bind(struct draft *draft, enum draft_stage stage, const char *clause,
                              const struct sql_expr *node);
enum ksql_function_kind draft_call_kind(const struct sql_expr *node);
/* The first call of that kind in the expression, or NULL. */
const struct sql_expr *draft_find_call(const struct sql_expr *node, enum ksql_function_kind kind);

/* joins.c */
MUST_CHECK bool draft_join_all(struct draft *draft);

/* early_filters.c */

/* Tells an inner join of streams which events `where` is sure to refuse. Leaves any other node. */
void draft_filter_early(struct draft *draft, struct stream_node *node, const struct expr *where);

/* outputs.c */

/* Generates names that no input's column has. A zeroed one is ready. */
struct namer {
    struct name_series *series;
    size_t count;
};

/* The next of STEM, STEM_1, STEM_2 and so on. */
const char *namer_next(struct namer *namer, const struct draft *draft, const char *stem);
/* What an expression that is no column is called, with no alias. */
const char *namer_name(struct namer *namer, const struct draft *draft, const struct sql_expr *node);
/* Expands the stars, and names and binds each column. */
MUST_CHECK bool draft_select(struct draft *draft, enum draft_stage stage);

/* grouping.c */
bool draft_is_grouped(const struct draft *draft);
/* Adds the aggregate and HAVING, and selects. */
MUST_CHECK bool draft_group(struct draft *draft);
/* The scope's `resolve` in STAGE_GROUPS. */
MUST_CHECK bool draft_resolve_grouped(struct draft *draft, const struct sql_expr *node,
                                      const struct expr **out);

/* stream_query.c */

/* Plans every clause. The outputs are then over the top node's row. */
MUST_CHECK bool draft_plan(struct draft *draft);
/* A plan with the options that the properties give, and no root. */
struct stream_plan *draft_new_plan(const struct ksql_planner *planner);
/* Refuses the clauses that a pull query cannot have. */
MUST_CHECK bool draft_check_pull(const struct sql_stream_query *query, struct error *err);
