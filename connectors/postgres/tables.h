/*
 * tables.h - the tables being captured, and the life of each.
 *
 *     NEW -> WAITING -> COPYING -> COPIED -> LIVE
 *
 * Whatever the stream cannot describe sends a table back to WAITING, through load_begin.
 * A table that cannot be captured is FAILED until the cause goes.
 *
 * Threads: the thread of `run`.
 */
#pragma once

#include "postgres/load.h"
#include "postgres/publisher.h"
#include "postgres/survey.h"

enum pg_phase {
    PG_NEW,     /* Not yet looked up. */
    PG_WAITING, /* For the publication, or for its turn to load. */
    PG_COPYING,
    PG_COPIED, /* The stream has yet to pass the load's position. */
    PG_LIVE,
    PG_FAILED,
};

struct pg_table {
    uint32_t id;
    struct arena arena;
    struct weir_table_name name;
    const char *stored_state; /* From the previous run, or NULL. */
    struct pg_shape *shape;   /* NULL while it is NEW. */
    enum pg_phase phase;
    uint64_t load_order;   /* From COPIED on: earlier transactions are in the load. */
    uint64_t missed_order; /* While COPYING: the latest transaction that could not be reported. */
    int64_t retry_at_ms;
    unsigned failures; /* In a row. */
};

struct pg_tables {
    struct pg_context *context;
    struct pg_link *link;
    struct pg_table **items;
    size_t count;
    uint64_t generation; /* Changes when a table or a shape comes or goes. */

    struct pg_survey survey;        /* Of the latest check. */
    struct buffer checked_snapshot; /* The shapes reflect all that it shows. */

    struct pg_load *load;
    struct pg_table *loading; /* NULL if the load has been cancelled. */
    struct pg_publisher publisher;
    int64_t removal_retry_at_ms;
    size_t next_removal;
};

void pg_tables_init(struct pg_tables *tables, struct pg_context *context, struct pg_link *link);
void pg_tables_free(struct pg_tables *tables);
/* A check must follow before anything else is done. */
void pg_tables_apply(struct pg_tables *tables, const struct pg_requests *requests);

/* Takes a survey, and follows every schema change up to it. */
MUST_CHECK bool pg_tables_check(struct pg_tables *tables, struct error *err);
/* Collects the jobs that have ended and starts what is due. `server` is the stream's. */
MUST_CHECK bool pg_tables_work(struct pg_tables *tables, const char *server, struct error *err);

/* Whether the table needs the changes of the transaction with this order. */
bool pg_table_takes_changes(const struct pg_table *table, uint64_t order);
/* Says that the transaction did something to the table that could not be reported. */
void pg_tables_miss(struct pg_tables *tables, struct pg_table *table, uint64_t order);
/* For when the stream has a gap. */
void pg_tables_reload_all(struct pg_tables *tables);

/* The least position that a finished copy waits for, or UINT64_MAX. */
uint64_t pg_tables_awaited(const struct pg_tables *tables);
/* Ends the loads that the stream, now at `position`, has passed. */
void pg_tables_end_loads(struct pg_tables *tables, uint64_t position);
