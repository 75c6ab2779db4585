/*
 * query.h - a query whose names are resolved and whose expressions are typed.
 *
 * The binder makes one, and the planner turns it into operators. Each mention of
 * a table in FROM is a *source*. The columns of all sources are numbered in one
 * sequence of *slots*, and a column expression holds a slot, so it means the same
 * wherever the planner puts it. The results of the aggregate calls take the slots
 * after those.
 */
#pragma once

#include "plan/exprs.h"
#include "plan/plan.h"
#include "plan/typing.h"

/* Bit n stands for source n. */
typedef uint64_t source_set;

struct source {
    size_t table; /* Index into query.tables. */
    const struct table_schema *schema;
    size_t first_slot;
    /* The schema's, or empty if one of the columns is unavailable. */
    struct column_list identity;
    struct column_list primary_key;
};

struct slot {
    size_t source;
    const struct column *column;
};

/* One source, or the whole right side of a left join. */
struct member {
    source_set sources;
    size_t source;
    const struct block *optional; /* NULL for a source. */
    struct exprs on;              /* The conjuncts of the left join's condition. */
};

/*
 * Members whose joins may run in any order, as long as an optional one follows
 * the sources that its condition reads. The first member is never optional.
 */
struct block {
    struct member *members;
    size_t member_count;
    struct exprs conditions; /* The conjuncts that hold for every row of the block. */
    source_set sources;
};

struct grouping {
    struct exprs keys;
    struct aggregate_call *calls;
    size_t call_count;
};

struct query {
    struct typing typing;
    struct plan_table *tables;
    size_t table_count;
    struct source *sources;
    size_t source_count;
    struct slot *slots;
    size_t slot_count;
    source_set optional_sources; /* Those whose columns a left join may pad with NULLs. */

    struct block from;
    bool is_grouped;
    struct grouping grouping;
    /* The keys after these are columns that a grouped primary key determines. */
    size_t written_key_count;
    struct exprs having;
    struct exprs outputs;
    struct column *columns; /* One for each output. */
    bool distinct;          /* Only if is_grouped: otherwise DISTINCT has become the grouping. */
};

static inline source_set source_bit(size_t source)
{
    return (source_set)1 << source;
}

static inline bool sources_within(source_set some, source_set all)
{
    return (some & ~all) == 0;
}

/* The sources that an expression with no aggregate call reads. */
source_set query_sources_of(const struct query *query, const struct expr *expr);
/* Returns the index of the call, which is that of an earlier one if they are the same. */
size_t grouping_add_call(struct grouping *grouping, const struct aggregate_call *call,
                         struct arena *arena);
/* Adds the key, unless it is one already. */
void grouping_add_key(struct grouping *grouping, const struct expr *key, struct arena *arena);
/* Whether the source has a primary key, and each of its columns is one of the group keys. */
bool grouping_has_primary_key(const struct grouping *grouping, const struct source *source);
