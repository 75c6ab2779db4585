/*
 * pass.h - one reading of a table or of the custom query: its columns as they are now, the
 * place of a row in the mode's order, and the SQL that finds the rows after a place.
 */
#pragma once

#include "jdbc/source/poller.h"

/* Only the parts that the mode has count. */
struct place {
    struct jdbc_moment time;
    int64_t id;
};

struct pass {
    struct poller *poller;
    const struct jdbc_table *table; /* NULL for the custom query. */
    const char *select;
    struct jdbc_result result;
    size_t id_column;
    const char *id_text; /* In SQL, as the other text is. */
    size_t *time_columns;
    size_t time_count;
    const char *time_text;
    struct arena arena;
    struct arena result_arena;
    struct buffer query;
};

/* Which rows a query gives. */
struct span {
    const struct place *after;        /* NULL for all. */
    const struct jdbc_moment *before; /* May be NULL. */
    bool is_ordered;
    const char *suffix;
};

/* Inside the poller's transaction. The table outlives the pass, which must be freed in any case. */
MUST_CHECK bool pass_open(struct pass *pass, struct poller *poller, const struct jdbc_table *table,
                          struct jdbc_error *err);
/* It leaves the pass zeroed, and a zeroed one may be freed. */
void pass_free(struct pass *pass);
/* The column with that name, or else with that name in another case. */
MUST_CHECK bool pass_find_column(const struct pass *pass, const char *name, size_t *out,
                                 struct jdbc_error *err);

/* The database's time, less `delay_ms`. No row that is stamped from now on will sort before it. */
MUST_CHECK bool pass_read_clock(struct pass *pass, int64_t delay_ms, struct jdbc_moment *out,
                                struct jdbc_error *err);
/* Starts the query on the poller's link. */
void pass_start(struct pass *pass, struct span span);
/* Counts a table's rows that are not after `start`, and those that are stamped after `future`. */
MUST_CHECK bool pass_count_strays(struct pass *pass, const struct place *start,
                                  const struct jdbc_moment *future, int64_t counts[2],
                                  struct jdbc_error *err);
/* A NULL is below every value. */
MUST_CHECK bool pass_place_of(const struct pass *pass, const struct weir_value *row,
                              struct place *out, struct jdbc_error *err);
int place_compare(const struct place *left, const struct place *right);
/* Says in the error's message what was being read. */
void pass_explain(const struct poller *poller, const struct jdbc_table *table,
                  struct jdbc_error *err);
