/*
 * reasoner.h - what dependencies.c, which gathers rules, shares with keys.c, which applies them.
 *
 * What two rows may have in common is a *fact*: that a column is equal in them, that it is
 * identical too (1.0 is not 1.00), that they stem from the same row of some relation below, or that
 * an outer join padded both or neither. *Rules* lead from facts to facts.
 */
#pragma once

#include "plan/dependencies.h"

struct rule {
    size_t premise_count;
    size_t missing;
    struct fact *conclusion;
    bool is_constant; /* It comes from a condition such as a = 1. */
};

struct use {
    struct rule *rule;
    struct use *next;
};

struct fact {
    struct use *uses;
    struct fact *next;
    struct fact *next_pending;
    struct fact *alias; /* Towards the one that stands for all that are always equal. */
    bool holds;
    bool held;
    bool is_table_row;
};

struct candidate {
    size_t id;
    size_t output;
    bool is_group_key;
    bool is_dropped;
};

struct reasoner {
    struct planner *planner;
    struct arena arena;
    size_t *visits;
    struct fact **columns; /* Two for each: equal, and identical. */
    struct fact *facts;
    struct fact *always;
    struct fact *pending;
    struct use *rules;
    struct ids primary; /* Columns of primary keys. */
    struct candidate *candidates;
    size_t candidate_count;
};

/* Gathers the rules and the candidates, and returns the fact that two rows are the same one. */
struct fact *reasoner_start(struct reasoner *reasoner, const struct relation *relation);
struct fact *reasoner_equal(struct reasoner *reasoner, size_t id);
/* The same for all columns that are always equal. */
struct fact *reasoner_class(struct reasoner *reasoner, size_t id);
/* relation_find_key, within the budget of a search that is under way. */
bool reasoner_find_key(struct planner *planner, const struct relation *relation,
                       struct exprs outputs, size_t *visits, struct column_list *out);
