/*
 * table.h - a table that is made from Debezium's events, and how it is stored.
 *
 * Nobody can load such a table again, so Weir keeps every row, whether or not a view reads it.
 * Each row is in an *entry* with the position of its last event, which stays after a delete.
 * That is how replays are told. In STORE_TABLES, after four zero bytes, "i" and the connector's id:
 *
 *     "h"                 where the connector stands
 *     "t"  number         a table
 *     "r"  number  id     an entry, where the id is made from the key
 *
 * A stored row names its columns by ids, so it outlasts changes to them. A truncate, or a fresh
 * snapshot, kills rows by raising the table's *generation*. A later pass removes them.
 *
 * Threads: whoever holds the connector's lock.
 */
#pragma once

#include "base/map.h"
#include "connect/ingest/encodings.h"
#include "data/schema.h"
#include "weir_connector.h"

enum {
    TABLE_SNAPSHOTS_KEPT = 8,
    ENTRY_MOST_DIGESTS = 16,
};

struct column_facts {
    uint32_t id;
    struct value fill; /* For the rows that are older than the column. */
    enum seen_encoding seen;
    bool is_untyped; /* It has had only nulls, and no schema. */
};

/* Its mark orders it among the table's snapshots, even if the database's log starts over. */
struct snapshot {
    uint64_t major;
    uint64_t mark;
};

/* All that is stored of a table but its rows. */
struct table_facts {
    struct table_schema schema; /* It has no columns until an event has shown some. */
    struct column_facts *columns;
    uint32_t last_column_id;
    struct source_position shaped_at; /* Of the event that last changed the columns. */
    uint64_t row_count;               /* An estimate. */

    uint64_t generation;
    uint64_t truncated_generation; /* 0 if it never was. */
    struct source_position truncated_at;
    bool truncate_is_of_old_log;

    struct snapshot snapshots[TABLE_SNAPSHOTS_KEPT]; /* The latest first. */
    bool snapshots_have_one_position;
    struct snapshot ended;     /* The latest to end, which is to replace the older rows. */
    struct snapshot replacing; /* The latest to have done so. */
    uint64_t replaced_generation;
    uint64_t *partition_marks; /* Of the latest snapshot met in each partition of a topic. */
    size_t partition_count;

    struct slice last_deleted; /* An id. A key change may need that row's large values. */
    int64_t swept_ms;          /* 0 if a pass is due. */
};

struct ingest_table {
    struct map_item item; /* Its schema and name. */
    struct ingest_table *next;
    uint32_t number;
    struct arena arena; /* For the facts. */
    struct table_facts facts;
    bool is_stored;
    struct weir_list key_names; /* Of a posted table, by the config. Empty until it is asked for. */

    /* Of the batch under way */
    bool is_touched;
    bool must_reload;

    uint32_t captured_id; /* 0 if no view reads it. */
    bool needs_load;      /* Its changes go to the feed only when it does not. */
    int64_t retry_ms;     /* Of a load that failed: when to try again, if more has come by then. */
    bool has_news;        /* Since its last load began. */
};

struct entry {
    bool is_live;
    bool was_deleted; /* Ever, by an event. */
    uint64_t generation;
    uint64_t snapshot_mark; /* Of the latest snapshot that it is known to follow or to be from. */
    uint64_t read_major;    /* 0 unless its row is from a snapshot. */
    struct source_position position;      /* Of its last event that was not such a row. */
    uint32_t digests[ENTRY_MOST_DIGESTS]; /* Of the events at that position. */
    size_t digest_count;
    int64_t deleted_ms;
    struct slice
        row; /* Empty if it is deleted, but for the copy that batch.c keeps of a large one. */
};

/* Replaces the contents of `key`. `part` is one of the letters above, or empty for all. */
struct slice table_store_key(uint32_t connector, const char *part, struct buffer *key);
struct slice table_facts_key(uint32_t connector, const struct ingest_table *table,
                             struct buffer *key);
/* An empty id gives the prefix of all entries. */
struct slice table_entry_key(uint32_t connector, const struct ingest_table *table, struct slice id,
                             struct buffer *key);

void table_encode_facts(const struct ingest_table *table, struct buffer *out);
/* Replaces the facts, and frees the old ones. */
MUST_CHECK bool table_decode_facts(struct ingest_table *table, struct slice stored,
                                   struct error *err);

void entry_encode(const struct entry *entry, struct buffer *out);
struct entry entry_decode(struct slice stored);
bool entry_is_truncated(const struct table_facts *facts, const struct entry *entry);
/* Whether it holds a row of the table now. */
bool entry_is_visible(const struct table_facts *facts, const struct entry *entry);

/* Appends the stored form of a row that has a value for each column. */
void table_pack_row(const struct table_facts *facts, const struct value *row, struct buffer *out);
/* Fills a value for each of today's columns. It fails if one no longer fits its column's type. */
MUST_CHECK bool table_unpack_row(const struct table_facts *facts, struct slice stored,
                                 struct arena *arena, struct value *row, struct error *err);
/* Appends what stands for one column of a key. It survives most changes of type. */
void table_append_id(const struct type *type, const struct value *value, struct buffer *id);
