/*
 * model_source.h - a small database in memory, which writes a feed as a connector does.
 *
 * Its tables "a", "b" and "m" have the columns (id int, k int, v numeric(8,2), t text).
 * The first two are keyed by id, and "m" is a multiset. A position is the number of
 * transactions so far, and the tables are remembered at each.
 */
#pragma once

#include "log/log.h"
#include "recompute.h"

/* Table ids count from 1. */
enum {
    MODEL_TABLE_COUNT = 3,
    MODEL_TABLE_SLOTS = MODEL_TABLE_COUNT + 1
};

struct model_load {
    bool is_running;
    size_t position; /* Of its snapshot. */
    size_t rows_sent;
};

struct model_source {
    struct arena arena;
    struct log *log;
    struct journal *journal;
    struct store_batch *batch;
    uint64_t random;
    int64_t key_range; /* Of column k. A small one makes large groups. */
    int64_t last_id;

    struct table_schema schemas[MODEL_TABLE_SLOTS];
    struct relation tables[MODEL_TABLE_SLOTS];
    struct model_load loads[MODEL_TABLE_SLOTS];
    struct relation **history; /* The tables at each position. */
    size_t position;
    struct buffer record;
};

void model_open(struct model_source *source, struct store *store, struct log *log, uint64_t seed,
                int64_t key_range);
void model_close(struct model_source *source);
/* From 0 up to, but not including, `bound`. */
size_t model_random(struct model_source *source, size_t bound);
/* 0 if there is no such table. */
uint32_t model_table_id(const struct model_source *source, const char *name);

/* Adds rows with no changes in the feed, as if the stream had been lost. A load must follow. */
void model_fill(struct model_source *source, uint32_t table, size_t rows);
/* Random inserts, updates, deletes and truncations. A long transaction is written in parts. */
void model_transact(struct model_source *source, size_t changes);
/* Writes the first parts of a transaction that never commits. */
void model_abandon_transaction(struct model_source *source);

void model_begin_load(struct model_source *source, uint32_t table);
/* Sends more rows of each running load, and ends those that are done. */
void model_continue_loads(struct model_source *source, size_t rows);
