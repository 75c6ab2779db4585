/* parts.h - what the parts of the `debezium` source share. They hold its lock unless they say. */
#pragma once

#include <pthread.h>

#include "connect/ingest/declaration.h"
#include "connect/ingest/ingest.h"
#include "connect/ingest/table.h"

struct ingest_config {
    struct ingest_settings settings;
    const char *key_columns;
    struct weir_list included;
    struct weir_list excluded;
    const char *statement;
};

struct key_rule {
    struct pattern *tables;
    struct weir_list columns;
};

/* What the config says of posted tables. */
struct table_rules {
    struct key_rule *keys;
    size_t key_count;
    struct pattern **included; /* Both end with NULL. */
    struct pattern **excluded;
};

/* Events that are applied in memory, to be committed together or forgotten. */
struct batch {
    struct arena arena;   /* Until its end. */
    struct arena scratch; /* For one event. */
    struct map changes;   /* By their keys in the store. */
    struct row_change *first_change;
    struct store_batch *writes;
    struct json_reader reader;
    struct buffer key;
    struct buffer id;
    struct buffer value;
    struct buffer row;
};

/* One reading of all of a table's entries, to load it and to remove what is dead. */
struct pass {
    struct ingest_table *table; /* NULL if there is none under way. */
    struct store_snapshot *snapshot;
    struct buffer cursor;
    uint32_t loaded_id; /* 0 if it only removes. */
    uint64_t order;
    uint64_t row_count;
};

struct ingest {
    struct arena arena;
    const struct declaration *declaration; /* NULL if its events are posted. */
    const struct ingest_settings *settings;
    struct table_rules rules;
    struct weir_host *interface;
    struct host *host;
    struct feed_writer *writer;
    struct store *store;
    struct log *log;
    uint32_t id;

    struct topic_scan *scan; /* These two are the run's. It is open while records keep coming. */
    int64_t scanned_ms;

    pthread_mutex_t lock; /* Guards these. It is held while the log commits. */
    struct ingest_table *tables;
    struct map tables_by_name;
    struct batch batch;
    struct pass pass;
    uint32_t last_number;
    uint64_t order;       /* Of the last transaction. */
    uint64_t fingerprint; /* Of the declaration by which the topic was read. */
    int64_t *offsets;     /* Of the next record to read in each partition. */
    int32_t offset_count;

    pthread_mutex_t quick_lock; /* Guards the rest. It is never held for long. */
    pthread_cond_t changed;
    bool is_running;
    bool has_work;
    _Atomic bool is_stopping;
    uint64_t ticket;
};

/* ingest.c */
void ingest_wake(struct ingest *ingest);

/* tables.c */
MUST_CHECK bool rules_read(const struct ingest_config *config, struct arena *arena,
                           struct table_rules *out, struct error *err);
void rules_free(struct table_rules *rules);
bool rules_select(const struct table_rules *rules, const struct table_schema *table,
                  struct arena *scratch);
MUST_CHECK bool rules_find_key(const struct table_rules *rules, const struct table_schema *table,
                               struct arena *scratch, struct weir_list *out, struct error *err);
struct ingest_table *tables_named(struct ingest *ingest, const char *schema, const char *name);
/* A table with the schema's names and columns, which is not stored yet. */
struct ingest_table *tables_add(struct ingest *ingest, const struct table_schema *schema);
void tables_remove(struct ingest *ingest, struct ingest_table *table);
/* Reads where the connector stands, and every table. */
MUST_CHECK bool tables_restore(struct ingest *ingest, struct error *err);
/* Adds where the connector stands to the batch's writes. */
void tables_save_head(struct ingest *ingest);

/* batch.c */
/* An event's origin, if that is a topic. */
struct event_origin {
    size_t partition;
    struct slice old_key; /* From the header of a key change, or empty. */
    bool may_wait;        /* For the other half of that. It then fails with ERROR_UNAVAILABLE. */
};

/* After a failure, the batch has all of the event or none. ERROR_STORAGE is final. */
MUST_CHECK bool batch_apply(struct ingest *ingest, struct ingest_table *table,
                            const struct event *event, struct event_origin origin,
                            struct error *err);
/* For a record with a key and no value. `follows_gap` says that the one before it is gone. */
MUST_CHECK bool batch_apply_tombstone(struct ingest *ingest, struct ingest_table *table,
                                      struct slice key, bool follows_gap, struct error *err);
MUST_CHECK bool batch_commit(struct ingest *ingest, struct error *err);
/* Forgets it, and what it did to tables' facts. */
MUST_CHECK bool batch_discard(struct ingest *ingest, struct error *err);
void batch_free(struct batch *batch);
/* The text of the feed's position, in the batch's scratch memory. */
const char *batch_position(struct ingest *ingest);

/* pass.c */
/* Tells the feed that the table is not current, and has it loaded again. */
void pass_request_load(struct ingest *ingest, struct ingest_table *table);
void pass_abandon(struct ingest *ingest, const struct ingest_table *table);
/* Does a little of a pass, if one is due. Call it only when no event is waiting. */
MUST_CHECK bool pass_work(struct ingest *ingest, bool *has_more, struct error *err);

/* topic_reader.c. It takes the lock itself. */
/* Reads up to the topic's end as of now. ERROR_DATA is a record that it cannot get past. */
MUST_CHECK bool topic_read_to_end(struct ingest *ingest, struct error *err);
void topic_stop_reading(struct ingest *ingest);
