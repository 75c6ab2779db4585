/*
 * emitter.h - sends Debezium's records: changes, tombstones, transactions and heartbeats.
 *
 * Records carry no offsets. The connector notes one at the end of each poll, for the last
 * change that it was told went out. A false result is a failure, unless `is_ending` is set:
 * then the connector notes its offset and returns from `poll` with true.
 *
 * Threads: the task's, inside `poll`.
 */
#pragma once

#include "debezium/table.h"

/* The release of Debezium whose events these equal. */
#define DEBEZIUM_VERSION "3.7.1.Final"

enum {
    CONTEXT_HEADER_COUNT = 4
};

/* What differs between databases. */
struct debezium_flavor {
    const char *connector;   /* "postgresql" */
    const char *source_name; /* Of the source block's schema. */
    bool has_schemas;        /* Namespaces are schemas, and not databases. */
    /* The source block's fields after "table". */
    const struct weir_field *source_fields;
    size_t source_field_count;
};

enum snapshot_mark {
    SNAPSHOT_FALSE,
    SNAPSHOT_TRUE,
    SNAPSHOT_FIRST,
    SNAPSHOT_FIRST_IN_TABLE,
    SNAPSHOT_LAST_IN_TABLE,
    SNAPSHOT_LAST,
    SNAPSHOT_INCREMENTAL,
};

/* Where an event comes from. */
struct debezium_origin {
    int64_t time_us;
    enum snapshot_mark snapshot;
    const char *database;            /* Only with `has_schemas`. */
    struct slice sequence;           /* Null if its `data` is NULL. */
    const struct weir_datum *fields; /* One for each of the flavor's. */
    struct slice transaction_id;     /* Needed only if the config sends transactions. */
};

struct debezium_change {
    char operation;                   /* c, u, d, t or r */
    const struct weir_value *old_row; /* Either may be NULL. */
    const struct weir_value *new_row;
};

struct table_count {
    char *id;
    int64_t count;
};

struct debezium_emitter {
    const struct debezium_config *config;
    const struct debezium_flavor *flavor;
    struct weir_task_host *host;
    struct debezium_style style; /* For making tables. */
    struct weir_datum partition; /* Of its offsets: {"server": prefix}. */
    bool is_ending;
    bool is_muted; /* Events are counted and not sent: for the part of a transaction sent before. */
    /* Sees each streamed change, unless it is muted or an update that is left out. May be NULL. */
    void (*observe)(void *observer, const struct debezium_table *table,
                    const struct debezium_change *change);
    void *observer;

    char skipped[sizeof "cudt"];
    const char *transaction_topic;
    const char *heartbeat_topic;
    const char *context_values[CONTEXT_HEADER_COUNT];
    int64_t heartbeat_due_ms;
    double snapshot_due_ms; /* When the rate limit allows the next row of a snapshot. */
    bool in_transaction;
    int64_t event_count;
    struct table_count *counts;
    size_t counted_tables;
};

/* Checks all that `debezium_emitter_init` would refuse, with no task. */
MUST_CHECK bool debezium_check_config(const struct debezium_selection *selection,
                                      struct error *err);
/* The emitter starts zeroed, borrows the rest, and must be freed even after a failure. */
MUST_CHECK bool debezium_emitter_init(struct debezium_emitter *emitter,
                                      const struct debezium_selection *selection,
                                      const struct debezium_flavor *flavor,
                                      struct weir_task_host *host, struct error *err);
void debezium_emitter_free(struct debezium_emitter *emitter);

/* With a tombstone after a delete, and as a delete and an insert if the key changed. */
MUST_CHECK bool debezium_emit_change(struct debezium_emitter *emitter, struct debezium_table *table,
                                     const struct debezium_change *change,
                                     const struct debezium_origin *origin, struct error *err);
/* These two do nothing unless the config sends transactions. Beginning again starts afresh. */
MUST_CHECK bool debezium_emit_begin(struct debezium_emitter *emitter, struct slice id,
                                    int64_t time_ms, struct error *err);
MUST_CHECK bool debezium_emit_end(struct debezium_emitter *emitter, struct slice id,
                                  int64_t time_ms, struct error *err);
/* If it is, the connector runs heartbeat.action.query and calls debezium_emit_heartbeat. */
bool debezium_heartbeat_is_due(const struct debezium_emitter *emitter);
MUST_CHECK bool debezium_emit_heartbeat(struct debezium_emitter *emitter, struct error *err);

/* For a connector's own kinds of record. Structs last for the batch. */

/* `table` may be NULL where the flavor has no schemas. */
struct weir_datum debezium_source_block(struct debezium_emitter *emitter,
                                        const struct debezium_origin *origin, const char *namespace,
                                        const char *table);
/* Counts an event of the open transaction under that name. Null if there is none. */
struct weir_datum debezium_count_event(struct debezium_emitter *emitter,
                                       const struct debezium_origin *origin, const char *name);
/* A key and a value that are structs. `partition` may be WEIR_NONE. */
MUST_CHECK bool debezium_emit_plain(struct debezium_emitter *emitter, const char *topic,
                                    int32_t partition, struct weir_datum key,
                                    struct weir_datum value, struct error *err);
/* The same with the context's headers, as a change has. */
MUST_CHECK bool debezium_emit_with_context(struct debezium_emitter *emitter, const char *topic,
                                           int32_t partition, struct weir_datum key,
                                           struct weir_datum value, struct error *err);
/* A partition for private offsets: {"server": prefix, "weir": name}. It lives in `arena`. */
struct weir_datum debezium_private_partition(const struct debezium_config *config, const char *name,
                                             struct arena *arena);
