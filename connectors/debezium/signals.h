/*
 * signals.h - snapshots that users ask for, by inserting rows into the signal table.
 *
 * An *incremental* snapshot reads a table in chunks of its key's order, while the stream goes
 * on. Reading a chunk opens a *window*. A change that is streamed in the window takes its row
 * out of the chunk, since the change is at least as new. Once the stream has passed every commit
 * that the chunk may reflect, the connector closes the window, and the other rows go out.
 *
 * A *blocking* snapshot is the connector's usual one, of some tables, while the stream waits.
 *
 * What remains to be done is a private offset, so it outlives a restart.
 * Threads: the task's, inside `poll`, and between transactions.
 */
#pragma once

#include "debezium/emitter.h"

struct debezium_signals;

struct chunk_query {
    const struct debezium_table *table;
    struct column_list order;
    const char *const *after; /* A text for each column of the order. NULL for the first chunk. */
    const char *filter;       /* The user's SQL condition, or NULL. */
    int64_t limit;
};

/* What the connector offers. An error with the code ERROR_UNAVAILABLE makes it try again. */
struct debezium_reader {
    void *context;
    /* Calls `found` for each table that topics capture. */
    bool (*list_tables)(void *context,
                        void (*found)(void *, const char *namespace, const char *name),
                        void *argument, struct error *err);
    /* The table as it is now, completed. The caller frees it. */
    struct debezium_table *(*describe)(void *context, const char *namespace, const char *name,
                                       struct error *err);
    /*
     * Calls `take` for each row, in order. They must reflect every transaction that was
     * streamed so far. It notes the position that the stream has to pass.
     */
    bool (*read_chunk)(void *context, const struct chunk_query *query,
                       void (*take)(void *, const struct weir_value *row), void *argument,
                       struct error *err);
};

struct blocking_request {
    const char *namespace;
    const char *name;
    const char *statement; /* The user's SELECT, or NULL. */
};

/* It becomes the emitter's observer. Call it in the task's `start`. NULL on failure. */
struct debezium_signals *debezium_signals_open(struct debezium_emitter *emitter,
                                               struct debezium_reader reader, struct error *err);
/* `signals` may be NULL. */
void debezium_signals_close(struct debezium_signals *signals);

/* Acts on the signals that came, and opens a window if a chunk is due. */
MUST_CHECK bool debezium_signals_work(struct debezium_signals *signals, struct error *err);
bool debezium_signals_have_window(const struct debezium_signals *signals);
/* Sends the chunk. The origin's mark is set here. */
MUST_CHECK bool debezium_signals_close_window(struct debezium_signals *signals,
                                              struct debezium_origin origin, struct error *err);
/* For when the stream's connection is lost: the chunk will be read again. */
void debezium_signals_drop_window(struct debezium_signals *signals);

/* The tables that await a blocking snapshot, in `arena`. They stay until `count` are finished. */
struct blocking_request *debezium_signals_blocking(const struct debezium_signals *signals,
                                                   struct arena *arena, size_t *count);
void debezium_signals_finish_blocking(struct debezium_signals *signals, size_t count);

/* At the end of each poll, before the connector notes its own offset. */
void debezium_signals_note_offset(struct debezium_signals *signals);
