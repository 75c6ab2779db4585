/* join_block.h - the filters and joins that are being ordered. See join_order.c. */
#pragma once

#include "plan/optimize.h"

enum {
    MOST_MEMBERS = 64 /* A larger block is ordered in pieces. */
};

typedef uint64_t member_set;

struct condition {
    const struct expr *expr;
    member_set members;
    member_set sides[2]; /* Of an equality that could be a key. Otherwise empty. */
    bool can_fail;
    bool is_placed;
};

/* In the order in which they are evaluated, where several meet. */
struct conditions {
    struct condition *items;
    size_t count;
};

struct member {
    const struct relation *relation;
    const struct relation *join; /* The left, semi, anti or mark join whose right side it is. */
    struct ids columns;          /* Those that it adds. */
    member_set needs;
    bool can_fail;
    bool has_key;

    /* The part that has grown from it. No members if it has been joined to another. */
    member_set members;
    bool is_keyed;
    struct exprs key;
    bool is_filtered;
};

struct block {
    struct optimizer *optimizer;
    struct planner *planner;
    struct member members[MOST_MEMBERS];
    size_t count;
    struct exprs written;
    struct conditions conditions;
};

/* How two parts would join, best first. */
enum link {
    LINK_REDUCING,
    LINK_FILTERED_LOOKUP,
    LINK_LAST_LOOKUP, /* In a part that looks nothing up itself. */
    LINK_LOOKUP,
    LINK_KEY,
    LINK_OPTIONAL_KEY,
    LINK_FAILING_KEY,
    LINK_OPTIONAL,
    LINK_CONDITION,
    LINK_CROSS,
    LINK_IMPOSSIBLE,
};

struct step {
    enum link link;
    size_t left;
    size_t right;
};

static inline member_set bit(size_t member)
{
    return (member_set)1 << member;
}

static inline bool within(member_set some, member_set all)
{
    return (some & ~all) == 0;
}

member_set block_members_of(const struct block *block, const struct expr *expr);
struct conditions block_analyse(const struct block *block, struct exprs list);
void block_imply_conditions(struct block *block);
/* Takes the conditions that read only `members`. */
struct exprs block_take(const struct block *block, struct conditions *conditions,
                        member_set members, bool with_failing);
enum link conditions_best_link(const struct conditions *conditions, member_set left,
                               member_set right);
/*
 * A key is computed for every row of its input, matched or not. So equalities
 * that can fail are keys only when the alternative is to compare all pairs, and
 * then only the first: it may be the guard of the others.
 */
struct exprs block_take_keys(const struct block *block, struct conditions *conditions,
                             member_set left, member_set right);
/* Whether each row of `from` finds at most one of `to`. */
bool block_looks_up(const struct block *block, const struct member *from, const struct member *to);
/* Greedy, and in the written order among equals. */
struct step block_choose_step(const struct block *block);
