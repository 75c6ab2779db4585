/*
 * relay.h - a view's rows as a table, for the views that read it.
 *
 * The table has the view's id. It is loaded from a snapshot of the view, as a captured one is from
 * its database, and again whenever the view is rebuilt. After that it takes the view's changes in
 * the epoch that makes them. Those that do not fit the epoch wait in its stash. The table is a
 * multiset, because midway through a transaction a key may have several rows.
 *
 * Threads: whoever holds the engine.
 */
#pragma once

#include "cache/table.h"
#include "plan/plan.h"

struct view;

struct relay {
    struct view *view;
    struct table *table;
    bool is_following;     /* The table has had, or is loading, the view's present build. */
    struct buffer changes; /* This epoch's, as entries of a feed. */
    struct store_snapshot *snapshot; /* These two are set during a load. */
    struct store_iterator *slots;
};

/* The schema under which other views see the plan's rows. It points into the plan. */
struct table_schema relay_schema(const char *name, const struct plan *plan);

/* It borrows the table, whose feed is NULL. */
struct relay *relay_open(struct view *view, struct table *table);
/* It accepts NULL. */
void relay_close(struct relay *relay);
/* The view's state is about to be discarded. It accepts NULL. */
void relay_let_go(struct relay *relay);
/* Adds to the epoch that no table follows the view. */
void relay_erase(struct epoch *epoch, uint32_t id);

/* From the view's output. */
void relay_add(struct relay *relay, struct slice row, int64_t weight);
/* After the view has finished the epoch, and before its readers do. */
void relay_pass_on(struct relay *relay, bool are_readers_ready);

/* Loading takes epochs of its own. Both accept NULL. */
bool relay_has_work(const struct relay *relay);
void relay_work(struct relay *relay);
