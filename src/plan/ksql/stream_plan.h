/*
 * stream_plan.h - a query in ksqlDB's dialect as a tree of operators: plain, read-only data.
 *
 * Operators pass *events*, as Kafka Streams passes records. An event has a key, a row, a time and
 * perhaps a window. Its key may be missing, and so may its row: in a table that is a deletion, and
 * in a stream a record with a null value. Expressions see only the row, so a row repeats whatever
 * they need of the key, the time and the window.
 *
 * An expression that fails gives NULL, or false in a condition, and a line in the processing log.
 * Formats and partition counts matter only at the two ends: the runtime repartitions by itself.
 *
 * Ownership: a plan lives wholly in one arena, with its sources and types.
 */
#pragma once

#include "expr/ksql/aggregator.h"
#include "plan/ksql/source.h"

enum stream_node_kind {
    STREAM_SOURCE,
    STREAM_FILTER,
    STREAM_PROJECT,
    STREAM_FLAT_MAP,
    STREAM_REKEY,
    STREAM_AGGREGATE,
    STREAM_JOIN,
};

/* Gives a row for each element of the longest array, with NULLs for the shorter ones. */
struct stream_flat_map {
    const struct table_function_call *calls; /* Their results follow the input's columns. */
    size_t call_count;
};

/* Gives the same row under a new key, and keeps the window. On a table it must be one-to-one. */
struct stream_rekey {
    const struct expr *const *keys;
    /*
     * For an event with no row, these are evaluated instead, over the old key's columns. If it is
     * NULL, or one of them is, that part of the new key is NULL.
     */
    const struct expr *const *keys_from_key;
    bool drops_rowless; /* As the rekeying for a join does. */
};

struct stream_window {
    enum window_kind kind;
    int64_t size_ms; /* A session's gap. */
    int64_t advance_ms;
    int64_t grace_ms; /* These two have their defaults applied. */
    int64_t retention_ms;
};

/*
 * Its row is the keys, the calls' results, and then ROWTIME, WINDOWSTART and WINDOWEND. It drops
 * events with no row, and those with a NULL among the keys. It always gives a table.
 */
struct stream_aggregate {
    const struct expr *const *keys;
    const struct aggregator_call *calls;
    size_t call_count;
    struct stream_window window;
    bool emits_final;
};

enum stream_join_kind {
    STREAM_INNER_JOIN,
    STREAM_LEFT_JOIN,
    STREAM_RIGHT_JOIN,
    STREAM_OUTER_JOIN,
};

/*
 * Its row is the left one, the right one, and then the event's key, ROWTIME, WINDOWSTART and
 * WINDOWEND. Its key is the left's. Which inputs are tables says what join it is. Without a
 * foreign key, both sides have keys of the same types, and events with equal keys and windows pair.
 */
struct stream_join {
    enum stream_join_kind kind;
    /* Two streams pair if the right's time is from `before_ms` before the left's to `after_ms`. */
    int64_t before_ms;
    int64_t after_ms;
    int64_t grace_ms;
    bool has_grace; /* Only then does an outer result wait for its window to close. */
    const struct expr *foreign_key; /* Over the left row, of the type of the right's one key. */
    /*
     * Over the joined row, what a side's event must meet to be kept and paired, or NULL. One that
     * does not still moves the join's time on.
     */
    const struct expr *keeps[2];
};

struct stream_node {
    enum stream_node_kind kind;
    const struct stream_node *inputs[2];
    size_t input_count;

    /* Of what it gives. */
    bool is_table;
    enum window_kind window;
    const struct type *const *key_types;
    size_t key_count;
    size_t column_count;
    const bool *is_used; /* For each column of a source's row, whether an expression names it. */

    union {
        const struct ksql_source *source;
        const struct expr *condition;         /* A stream's event with no row does not pass. */
        const struct expr *const *projection; /* An event with no row passes as it is. */
        struct stream_flat_map flat_map;
        struct stream_rekey rekey;
        struct stream_aggregate aggregate;
        struct stream_join join;
    };
};

/* Where a push query's column is in a deletion, which has no row. */
enum {
    PUSH_NOT_IN_KEY = -1,
    PUSH_WINDOW_START = -2,
    PUSH_WINDOW_END = -3,
};

struct stream_plan {
    const struct stream_node *root;

    /*
     * A persistent query writes the root's key and row as this one's key and value. The rule for
     * its time is evaluated over a row of this source.
     */
    const struct ksql_source *target;
    bool is_queryable;    /* The target is a table whose rows are also kept for reading. */
    bool writes_no_topic; /* The query of a CREATE SOURCE TABLE only keeps them. */
    int64_t retention_ms; /* Of the windows kept. */

    /* A push query has no target, and sends the root's rows. */
    const struct column *columns;
    const int *key_places; /* For each column, its position in the key or a PUSH_ constant. */
    int64_t limit;         /* Negative for none. */
    bool ends_at_present;  /* A pull query on a stream stops at the ends that it found. */

    bool starts_at_end[2]; /* For streams, and for tables outside joins. */
    bool merges_updates;   /* False if cache.max.bytes.buffering is 0. */
};

/* The values of one key column that rows may have, from `=` and IN. */
struct pull_choices {
    const struct value *values; /* Of the column's type. */
    size_t count;
};

/* A pull query on a table or view. Its expressions are over the source's row. */
struct pull_plan {
    const struct ksql_source *source;
    /* For the leading key columns that WHERE pins. It only narrows what is read. */
    const struct pull_choices *choices;
    size_t choice_count;
    const struct expr *condition; /* All of WHERE, or NULL. */
    const struct expr *const *projection;
    const struct column *columns;
    const bool *is_key; /* For each column, whether the schema's text marks it KEY. */
    size_t column_count;
    int64_t limit; /* Negative for none. */
};
