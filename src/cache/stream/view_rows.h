/* view_rows.h - a materialized view's rows, as those of a source in ksqlDB's dialect. */
#pragma once

#include "cache/board.h"
#include "plan/ksql/source.h"

/* A zeroed one with its source set is ready. */
struct view_rows {
    const struct ksql_source *source;
    const bool *is_used;  /* For each of its columns. NULL if all are. */
    struct shape *shape;  /* Held. */
    size_t *places;       /* In the view's row, for each column. Past its end if that is gone. */
    struct buffer prefix; /* Of the rows' keys in the store. */
};

void view_rows_free(struct view_rows *rows);
/* Fails unless the view is live, and still has the source's key and the columns in use. */
MUST_CHECK bool view_rows_adopt(struct view_rows *rows, const struct reading *reading,
                                struct error *err);
/* The source's row for what the store holds. It may point into that. */
struct value *view_rows_decode(const struct view_rows *rows, struct slice stored, int64_t time_ms,
                               struct arena *arena);
/* Appends what follows the prefix for a key of the source. False if the view has none like it. */
bool view_rows_append_id(const struct view_rows *rows, const struct value *key, struct arena *arena,
                         struct buffer *out);
