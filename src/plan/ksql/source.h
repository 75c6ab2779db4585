/*
 * source.h - a stream or table as a query sees it: plain, read-only data.
 *
 * Its rows hold the key's columns, the value's, the header columns, and then the pseudocolumns.
 */
#pragma once

#include "format/serde/serde.h"

enum window_kind {
    WINDOW_NONE,
    WINDOW_TUMBLING,
    WINDOW_HOPPING,
    WINDOW_SESSION,
};

/* All of them are BIGINT, but for ROWPARTITION. The last two are NULL with no window. */
enum pseudocolumn {
    PSEUDO_ROWTIME,
    PSEUDO_ROWPARTITION,
    PSEUDO_ROWOFFSET,
    PSEUDO_WINDOWSTART,
    PSEUDO_WINDOWEND,
    PSEUDO_COUNT,
};

struct header_column {
    struct column column;
    const char *key; /* For HEADER('key'). NULL for HEADERS. */
};

/* Where a row's time comes from. */
struct time_rule {
    /* Over the source's row, giving milliseconds as a BIGINT. NULL for the record's own time. */
    const struct expr *expr;
    const char *column; /* For descriptions, and to tell rules apart. Both may be NULL. */
    const char *format;
};

struct ksql_source {
    const char *name;
    bool is_table;
    bool is_read_only;      /* CREATE SOURCE made it. */
    bool is_legacy;         /* It, or what it derives from, was made WITH (KEY=...). */
    const char *legacy_key; /* The value column that its own KEY names, or NULL. */

    /*
     * If set, it is the materialized view with that name, and has no topic. Its columns are the
     * view's key columns, and then the others in order, each under ksql_type_for.
     */
    const char *view;

    const char *topic;
    struct serde_spec key;
    struct serde_spec value;
    const struct header_column *headers;
    size_t header_count;
    enum window_kind window; /* Of its keys. */
    int64_t window_size_ms;
    struct time_rule time;
};

static inline size_t source_pseudocolumn(const struct ksql_source *source, enum pseudocolumn which)
{
    return source->key.column_count + source->value.column_count + source->header_count + which;
}

static inline size_t source_row_width(const struct ksql_source *source)
{
    return source_pseudocolumn(source, PSEUDO_COUNT);
}
