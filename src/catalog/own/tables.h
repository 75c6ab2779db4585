/*
 * tables.h - the tables that Weir owns: their rows, and the one feed that carries their changes.
 *
 * A statement is one transaction of that feed, committed together with its rows. Views read a
 * mirror, as they do of any table, so a statement never waits for the engine. These keys are part
 * of the storage format:
 *
 *     tables   0x80000000 + id, generation, primary key    the row: see layout.h
 *     meta     the feed's fact "table/" id                 generation, rows, version loaded
 *
 * TRUNCATE begins a new generation. The feed's position is "weir:" and a count of transactions.
 *
 * Threads: any, while it holds the lock. Creating and dropping take the statement lock too.
 */
#pragma once

#include "catalog/entries.h"
#include "catalog/feeder.h"
#include "catalog/own/layout.h"

#define OWN_POSITION_PREFIX "weir:"

struct own_table {
    struct own_table *next;
    struct table_entry *entry;
    struct own_layout layout; /* In the entry's arena. */
    uint64_t generation;
    uint64_t row_count;
    int64_t loaded_version;
};

struct own_tables {
    struct feeder feeder;
    pthread_mutex_t lock;
    struct own_table *list;
    int64_t transaction_count;
};

/* For tables.c. They take the lock themselves. */
MUST_CHECK bool own_tables_open(struct catalog *catalog, struct table_entry *entry,
                                struct error *err);
/* Once the engine has the table: loads it, unless that has been done for its present layout. */
void own_tables_install(struct table_entry *entry);
/* Adds the removal of its rows to the batch, and refuses more writes. It ignores other kinds. */
void own_tables_erase(const struct table_entry *entry, struct store_batch *batch);
void own_tables_forget(struct table_entry *entry);
/* It accepts NULL. */
void own_tables_close(struct own_tables *tables);

/* Takes the lock, and gives the table with the id. NULL, with no lock, if it has been dropped. */
struct own_table *own_tables_lock(struct own_tables *tables, uint32_t id);
void own_tables_unlock(struct own_tables *tables);

/* Replaces the contents of `key` with the prefix of the table's rows. */
void own_table_start_key(const struct own_table *table, struct buffer *key);
MUST_CHECK bool own_table_decode(const struct own_table *table, struct slice stored,
                                 struct value *row, struct error *err);
/* Discards any transaction that was not committed. */
void own_tables_begin(struct own_tables *tables);
/* `next` is the table as the transaction leaves it. It is not durable until the log is synced. */
MUST_CHECK bool own_tables_commit(struct own_tables *tables, struct own_table *table,
                                  const struct own_table *next, struct error *err);
/* Gives the engine all its rows, under its present layout. */
MUST_CHECK bool own_tables_load(struct own_tables *tables, struct own_table *table,
                                struct error *err);
