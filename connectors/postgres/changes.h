/*
 * changes.h - turns the rows of the stream into changes to captured tables.
 *
 * A row's layout is what the stream last said of its relation, never what the catalog
 * says, which may be ahead. A row that does not fit its table's shape is a miss.
 *
 * Threads: the thread of `run`.
 */
#pragma once

#include "postgres/pgoutput.h"
#include "postgres/tables.h"

struct pg_changes {
    struct pg_tables *tables;
    struct pg_relation *relations; /* Sorted by OID. */
    size_t relation_count;
    uint32_t announced; /* The relation that the previous message described, or 0. */
    uint64_t order;     /* Of the open transaction. */
    uint32_t xid;
    bool reported; /* The host knows of the open transaction. */
};

/* `changes` starts zeroed but for `tables`. This makes it so again, for a new connection. */
void pg_changes_reset(struct pg_changes *changes);
void pg_changes_begin(struct pg_changes *changes, const struct pgoutput_message *begin);
/* Takes a relation, an insert, an update, a delete or a truncate. */
MUST_CHECK bool pg_changes_take(struct pg_changes *changes, const struct pgoutput_message *message,
                                struct error *err);
