/*
 * tables.h - the tables being captured, and the life of each.
 *
 *     NEW -> WAITING -> COPYING -> COPIED -> LIVE
 *
 * Whatever the log cannot describe sends a table back to WAITING. A load checks the shape
 * inside its snapshot, and any later DDL is in the log. So no row is read with a wrong shape,
 * however far the catalog is ahead. An *order* is the rank of a transaction's start.
 *
 * Threads: the thread of `run`.
 */
#pragma once

#include "mysql/views/load.h"

enum my_phase {
    MY_NEW,
    MY_WAITING,
    MY_COPYING,
    MY_COPIED, /* The stream has yet to pass the load's position. */
    MY_LIVE,
    MY_FAILED,
};

struct my_table {
    uint32_t id;
    struct arena arena;
    struct my_name name;
    const char *stored_state; /* From the previous run, or NULL. */
    struct my_shape *shape;   /* NULL while it is NEW. */
    uint64_t estimated_rows;
    enum my_phase phase;
    uint64_t load_order;   /* From COPIED on: earlier transactions are in the load. */
    uint64_t missed_order; /* While COPYING: the latest transaction that was not reported. */
    int64_t check_at_ms;   /* When to read its shape again. */
    int64_t retry_at_ms;
    int64_t contested_until_ms; /* A load was in vain lately, for what was missed during it. */
    unsigned failures;          /* In a row. */
};

struct my_tables {
    struct my_context *context;
    struct my_link *link;
    const struct my_server *server;
    struct my_table **items;
    size_t count;
    uint64_t generation; /* Changes when a table or a shape comes or goes. Never 0. */
    uint64_t awaited;    /* The least order that a finished copy waits for, or UINT64_MAX. */
    bool has_news;       /* Some table is due for a check or a load. */

    struct my_load *load;
    struct my_table *loading; /* NULL if the load has been cancelled. */
    uint64_t load_floor;      /* The stream had begun every transaction before this. */
    int64_t load_started_ms;
    bool is_troubled;
    struct error trouble;
};

void my_tables_apply(struct my_tables *tables, const struct my_requests *requests);
void my_tables_free(struct my_tables *tables);

/* Reads the shapes that are due, or all. One that is locked just now is put off. */
MUST_CHECK bool my_tables_check(struct my_tables *tables, bool all, struct error *err);
/* Collects a load that has ended, and starts the next. It must be at `floor` or later. */
void my_tables_work(struct my_tables *tables, uint64_t floor);
/* Ends the loads that the stream, now at `rank`, has passed. */
void my_tables_end_loads(struct my_tables *tables, uint64_t rank);
/* Whether the stream must wait for a load, which it could otherwise spoil again and again. */
bool my_tables_hold_stream(const struct my_tables *tables);

bool my_table_takes_changes(const struct my_table *table, uint64_t order);
/* Says that the transaction did something to the table that could not be reported. */
void my_tables_miss(struct my_tables *tables, struct my_table *table, uint64_t order,
                    const char *reason);
/* Says that the table's definition may have changed. */
void my_tables_doubt(struct my_tables *tables, struct my_table *table);
/* Gives up the load that is running, if there is one. Its table waits for another. */
void my_tables_stop_load(struct my_tables *tables);
/* For when the stream has a gap. */
void my_tables_reload_all(struct my_tables *tables);
