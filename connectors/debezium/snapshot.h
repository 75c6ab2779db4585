/*
 * snapshot.h - the rows of a snapshot that stops the stream, marked as first and last.
 *
 * It holds each row back until the next shows that it was not the last.
 * Threads: the task's, inside `poll`.
 */
#pragma once

#include "debezium/emitter.h"

/* A copy of one row. */
struct held_row {
    struct debezium_table *table; /* NULL if it holds none. */
    struct weir_value *values;
    size_t capacity;
    struct buffer bytes;
};

/* It starts zeroed but for the first two, which stay the same for every row. */
struct debezium_snapshot {
    struct debezium_emitter *emitter;
    struct debezium_origin origin;
    struct held_row held;
    bool held_is_first_in_table;
    uint64_t row_count;
};

/* The table must last until the call after its last row's. */
MUST_CHECK bool debezium_snapshot_add(struct debezium_snapshot *snapshot,
                                      struct debezium_table *table, const struct weir_value *row,
                                      struct error *err);
/* After the last row of the last table. */
MUST_CHECK bool debezium_snapshot_finish(struct debezium_snapshot *snapshot, struct error *err);
void debezium_snapshot_free(struct debezium_snapshot *snapshot);

/* How many rows this poll may read, by the batch size and the rate limit. If none, it has waited.
 */
int64_t debezium_snapshot_room(const struct debezium_emitter *emitter);

/* Whether the first snapshot reads the table, by snapshot.include.collection.list. */
bool debezium_snapshot_includes(const struct debezium_emitter *emitter, const char *id);
/* The SELECT that snapshot.select.statement.overrides gives for the table, or NULL. */
const char *debezium_snapshot_statement(const struct debezium_config *config, const char *id);
/* The next of database.initial.statements, in which ";;" is a ";". NULL after the last. */
const char *debezium_next_statement(const char **rest, struct arena *arena);
