/*
 * rows.h - gathers neighbouring changes of one shape into one statement, and runs it.
 *
 * Changes reach the database in the order given, across tables too.
 * A zeroed one, with its session set, is ready.
 */
#pragma once

#include "base/map.h"
#include "jdbc/sink/session.h"

struct rows {
    struct session *session;
    const struct shape *shape;
    struct jdbc_value *values; /* A row after another, each in the order of the shape's columns. */
    size_t capacity;
    size_t row_count;
    size_t byte_count;
    struct map keys; /* Of an upsert, which may not meet a row twice. */
    struct arena arena;
    struct buffer text;
};

/* It may first run the statement so far. */
MUST_CHECK bool rows_add(struct rows *rows, const struct shape *shape, const struct change *change,
                         struct jdbc_error *err);
MUST_CHECK bool rows_flush(struct rows *rows, struct jdbc_error *err);
void rows_discard(struct rows *rows);
void rows_free(struct rows *rows);
