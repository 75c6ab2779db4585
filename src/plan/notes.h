/*
 * notes.h - what is learnt of each relation before its operators are built: which columns tell its
 * rows apart, and which of them are read.
 */
#pragma once

#include "plan/decorrelate.h"

/* A node, and where the relation's columns are in its rows. */
struct built {
    const struct plan_node *node;
    struct substitution places;
};

struct note {
    const struct relation *relation;
    struct ids needed;
    /* With `has_identity`, no two rows agree in these, even midway through a transaction. */
    bool has_identity;
    bool is_direct; /* They are the key of one table or group, and no join is between. */
    bool is_grouped;
    struct exprs identity;
    struct built built;
};

struct builder {
    struct planner *planner;
    struct note *notes; /* By serial, so inputs come before their readers. */
    size_t node_count;
};

/* Notes the relation and all below it, given that only `outputs` are read of it. */
struct builder notes_take(struct planner *planner, const struct relation *relation,
                          struct exprs outputs);

struct note *note_of(const struct builder *builder, const struct relation *relation);
bool note_needs_column(const struct note *note, const struct expr *column);
/* Whether all that the relation adds to its first input's rows is unread. */
bool note_is_idle(const struct note *note);
/* The relation less the expressions and calls whose columns are unread. */
struct relation note_pruned(struct planner *planner, const struct note *note);
/* The columns of one input that a relation reads or passes on. */
struct ids note_needed_from(struct builder *builder, const struct note *note, size_t side);
