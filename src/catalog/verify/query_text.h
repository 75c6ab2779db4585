/*
 * query_text.h - a view's query, as its database can run it.
 *
 * Tables get their full names, each view that it reads becomes a WITH query, and the clock's
 * functions give one fixed time. The rest is as it was typed, so the database needs its own
 * definition of any function that CREATE FUNCTION or a plugin gave Weir.
 */
#pragma once

#include "catalog/drafts.h"

struct weir_table_name;

/* Set the first field. Everything is in its arena. */
struct query_text {
    struct draft *draft;
    struct connector_entry *source; /* The one connector that it reads. */
    struct weir_table_name *tables;
    size_t table_count;
    uint32_t clock; /* The id of that table, or 0. */

    struct text_piece *pieces;
    size_t piece_count;
    size_t length;
};

/* The caller holds the statement lock. It fails if the view reads anything but one database. */
MUST_CHECK bool query_text_build(struct query_text *text, const struct view_entry *view,
                                 struct error *err);
/* `now` is a timestamptz. With `as_json`, the columns that it marks are given as their JSON. */
const char *query_text_finish(const struct query_text *text, const struct plan *plan,
                              const bool *as_json, int64_t now, bool is_mysql);
/* The node that applies the query's last LIMIT or OFFSET, or NULL. */
const struct plan_node *query_text_last_limit(const struct plan *plan);
