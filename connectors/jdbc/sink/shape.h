/*
 * shape.h - how records with the same table, operation and schemas become rows.
 *
 * Ownership: a shape is kept in the workspace, so it is sure to last only for the batch.
 */
#pragma once

#include "jdbc/sink/change.h"
#include "jdbc/sink/column_type.h"
#include "jdbc/sink/placeholder.h"

enum column_source {
    FROM_TOPIC,
    FROM_PARTITION,
    FROM_OFFSET,
    FROM_HEADER,
    FROM_KEY,
    FROM_KEY_FIELD,
    FROM_ROW,
    FROM_ROW_FIELD,
};

struct shape_column {
    const char *name; /* As the table spells it, once that is known. */
    const struct weir_schema *schema;
    struct column_type type;
    enum column_source source;
    size_t index; /* Of the field or header. */
    size_t rank;  /* Its place in a new table. */
    enum column_target target;
};

struct shape {
    enum change_kind kind;
    const char *schema_name; /* May be NULL. */
    const char *table_name;
    struct shape_column *columns; /* The key's first. */
    size_t column_count;
    size_t key_count;
    bool is_partial;     /* It leaves out columns whose values are unavailable. */
    uint64_t checked_at; /* For whoever compares it with the table. */
};

struct shaper {
    const struct jdbc_sink_config *config;
    const struct jdbc_driver *driver;
    struct weir_workspace *workspace;
    struct placeholder placeholder;
    struct buffer signature;
};

/* NULL, with JDBC_BAD_ROW, if the record does not suit the config. */
struct shape *shape_of(struct shaper *shaper, const struct change *change, struct jdbc_error *err);
struct weir_datum shape_value(const struct shaper *shaper, const struct shape_column *column,
                              const struct change *change);
/* A copy that lasts as long as shapes do. */
char *shape_keep_text(struct weir_workspace *workspace, struct slice text);
/* The table's name, quoted. */
void shape_append_table(const struct jdbc_driver *driver, const struct shape *shape,
                        struct buffer *out);
