/*
 * stream_syntax.h - the syntax tree of a query in ksqlDB's dialect.
 *
 * Ownership: as in syntax.h.
 */
#pragma once

#include "sql/syntax.h"

enum {
    SQL_NO_DURATION = -1
};

enum sql_window_kind {
    SQL_NO_WINDOW,
    SQL_TUMBLING,
    SQL_HOPPING,
    SQL_SESSION,
};

struct sql_window {
    enum sql_window_kind kind;
    struct sql_position position;
    int64_t size_ms;
    int64_t advance_ms;
    int64_t retention_ms; /* These two may be SQL_NO_DURATION. */
    int64_t grace_ms;
};

enum sql_stream_join_kind {
    SQL_STREAM_INNER,
    SQL_STREAM_LEFT,
    SQL_STREAM_RIGHT,
    SQL_STREAM_OUTER,
};

/* What FROM or a JOIN names. For FROM, only the first two are set. */
struct sql_stream_input {
    struct sql_path name;
    struct sql_name alias; /* Its text is NULL if there is none. */
    enum sql_stream_join_kind join;
    bool has_within;
    int64_t before_ms;
    int64_t after_ms;
    int64_t grace_ms; /* Or SQL_NO_DURATION. */
    const struct sql_expr *condition;
};

enum sql_emit {
    SQL_NO_EMIT,
    SQL_EMIT_CHANGES,
    SQL_EMIT_FINAL,
};

/* Clauses that were left out are NULL or empty. */
struct sql_stream_query {
    struct sql_position position;
    struct sql_item *items;
    size_t item_count;
    struct sql_stream_input *inputs;
    size_t input_count;
    struct sql_window window;
    const struct sql_expr *where;
    struct sql_exprs group_by;
    struct sql_exprs partition_by;
    const struct sql_expr *having;
    enum sql_emit emit;
    int64_t limit; /* Negative for none. */
};

/* These read the value of a property, such as WINDOW_SIZE='5 MINUTES' or TIMESTAMP='`at`'. */
MUST_CHECK bool sql_parse_duration(const char *text, struct arena *arena, int64_t *out_ms,
                                   struct error *err);
/* The name is folded to upper case unless it is quoted. NULL on failure. */
const char *sql_parse_identifier(const char *text, struct arena *arena, struct error *err);
