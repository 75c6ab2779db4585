/*
 * state.h - what the parts of the task that writes topics share.
 *
 * Threads: the task's.
 */
#pragma once

#include "debezium/signals.h"
#include "mysql/binlog/reader.h"
#include "mysql/topics/types.h"

/* A table of a captured database, as it is at the stream's place in the log. */
struct my_known {
    struct my_layout *layout;
    const char *definition; /* The server's CREATE statement, if the layout came from one. */
    /* A layout from the catalog holds only after the last DDL, which ends at this rank. Or 0. */
    uint64_t holds_from;
    struct debezium_table *table; /* Made when it is first needed. */
};

struct my_history {
    struct my_known **items;
    size_t count;
    uint64_t generation; /* Changes with the items, and is never 0. */
    uint64_t noted_generation;
    uint64_t digest; /* Of what was last noted. */
    struct weir_datum partition;
};

/* How much of the transaction at the reader's point has gone out: whole events, and then rows. */
struct my_progress {
    uint64_t events;
    uint64_t rows;
};

enum my_stage {
    MY_STAGE_SNAPSHOT,
    MY_STAGE_LEARNING, /* There is a position, and no layouts for it. */
    MY_STAGE_STREAM,
};

struct my_task {
    struct weir_task_host *host;
    const struct my_config *config;
    struct my_settings settings;
    struct debezium_emitter emitter;
    struct debezium_signals *signals;
    bool has_comments;
    uint32_t server_id;

    enum my_stage stage;
    struct my_link link;
    struct my_link chunk_link;
    struct my_server server;
    struct my_history history;
    struct my_snapshot *snapshot; /* The one that is running, or NULL. */
    struct my_values values;
    int64_t snapshot_at_ms;
    /* A snapshot was cut short. Streaming from its point takes back rows that have gone since. */
    bool keeps_point;
    bool awaits_commit; /* Of the point where a snapshot began. */
    int64_t failures;   /* In a row. */

    struct my_reader reader;
    struct my_progress progress;
    bool is_positioned;     /* The reader's point is of this server's log. */
    uint64_t expected_file; /* With no GTIDs, the mark of the point's file, or 0. */
    bool checks_file;
    bool counts_gtids;  /* The point's set is whole, so it can be resumed from. */
    bool has_begun;     /* The open transaction has rows of captured tables. */
    struct buffer gtid; /* Of the open transaction. */
    struct buffer transaction_id;
    int64_t begin_ms;
    uint64_t window_rank; /* Which the stream must pass before a signalled chunk goes out. */
    uint32_t event_seconds;
    uint32_t event_server_id;
    bool has_moved; /* Since the offset was last noted. */
    int64_t note_due_ms;
};

enum my_source_field {
    MY_SOURCE_SERVER_ID,
    MY_SOURCE_GTID,
    MY_SOURCE_FILE,
    MY_SOURCE_POSITION,
    MY_SOURCE_ROW,
    MY_SOURCE_THREAD,
    MY_SOURCE_QUERY,
    MY_SOURCE_FIELD_COUNT,
};

/* For rows that were read just now, and not from the log. It borrows `fields` and the point. */
struct debezium_origin my_task_present_origin(const struct my_task *task,
                                              struct weir_datum fields[MY_SOURCE_FIELD_COUNT]);
bool my_task_captures(const struct my_task *task, struct my_name name);
bool my_task_is_ending(const struct my_task *task);
bool my_task_mode_is(const struct my_task *task, const char *snapshot_mode);
/* Whether the server can find the reader's point by its GTIDs. */
bool my_task_has_gtids(const struct my_task *task);
/* Opens a connection for reading rows, and runs database.initial.statements on it. */
MUST_CHECK bool my_task_open_link(const struct my_task *task, struct my_link *link,
                                  struct error *err);
PRINTF_LIKE(3, 4)
void my_task_log(const struct my_task *task, enum weir_log_level level, const char *format, ...);
/* Memory that lasts for the batch. */
struct arena *my_task_arena(const struct my_task *task);
