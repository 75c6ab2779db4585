/*
 * link.h - a connection for reading, whose every call its owner can give up.
 *
 * No client library can be interrupted everywhere, so a thread of the link's own makes the
 * driver's calls, and borrows nothing. It also reads one batch of rows ahead. A link that is
 * closed while the database hangs goes away when its call returns.
 *
 * After any failure, only jdbc_link_close may follow.
 * Threads: its owner's.
 */
#pragma once

#include "jdbc/reader.h"

struct jdbc_link;

struct jdbc_tables {
    struct jdbc_table *items;
    size_t count;
};

/* Connects. It copies both arguments. NULL on failure. */
struct jdbc_link *jdbc_link_open(const struct jdbc_url *url, const struct jdbc_owner *owner,
                                 struct jdbc_error *err);
/* NULL is passed over. */
void jdbc_link_close(struct jdbc_link *link);

MUST_CHECK bool jdbc_link_begin(struct jdbc_link *link, enum jdbc_isolation isolation,
                                struct jdbc_error *err);
MUST_CHECK bool jdbc_link_commit(struct jdbc_link *link, struct jdbc_error *err);

/* The result lives in `arena`. */
MUST_CHECK bool jdbc_link_list_tables(struct jdbc_link *link, struct arena *arena,
                                      struct jdbc_tables *out, struct jdbc_error *err);
/* See jdbc_reader. The result lives in `arena`, which must be empty. */
MUST_CHECK bool jdbc_link_describe(struct jdbc_link *link, const char *query,
                                   const struct jdbc_table *table, struct arena *arena,
                                   struct jdbc_result *out, struct jdbc_error *err);

/* Starts a query whose rows have `width` values. All must be read before another call. */
void jdbc_link_start(struct jdbc_link *link, const char *query, size_t width);
/* Gives the next row, until the next call, or NULL after the last. A NUL follows each value. */
MUST_CHECK bool jdbc_link_next(struct jdbc_link *link, const struct weir_value **row,
                               struct jdbc_error *err);
/* Runs a query of one value, and gives that in `arena`. A NULL, or no row, is empty. */
MUST_CHECK bool jdbc_link_ask(struct jdbc_link *link, const char *query, struct arena *arena,
                              struct slice *out, struct jdbc_error *err);
