/*
 * encodings.h - reads the values in Debezium's events as SQL values.
 *
 * A field's schema says how it is encoded. Without one, that follows from the column's type,
 * the settings, and values that could be only one thing. A value that is still in doubt fails.
 */
#pragma once

#include "connect/ingest/event.h"
#include "data/value.h"

/* Debezium's own settings. A mode is NULL if the user has not said. */
struct encoding_settings {
    const char *decimal_mode;
    const char *time_mode;
    const char *binary_mode;
    const char *placeholder;
};

/* Stored numbers: how a column's earlier values without a schema were encoded. */
enum seen_encoding {
    SEEN_NOTHING,
    SEEN_MILLIS,
    SEEN_MICROS,
    SEEN_NANOS,
    SEEN_BASE64,
    SEEN_PLAIN, /* Digits, or hexadecimal. */
};

struct value_source {
    const struct encoding_settings *settings;
    struct slice connector; /* The event's, such as "mysql". */
    enum seen_encoding *seen;
    struct arena *arena;
};

/* The result is VALUE_UNCHANGED for the placeholder. It points into the node or the arena. */
MUST_CHECK bool encoding_read(const struct value_source *source, const struct json_node *node,
                              const struct json_node *schema, const struct type *type,
                              struct value *out, struct error *err);

/* The type that the schema or else the value suggests. NULL if neither says anything. */
const struct type *encoding_type_of(const struct json_node *node, const struct json_node *schema,
                                    struct arena *arena);

/* Converts a value that is not NULL, by its text if there is no cast. */
MUST_CHECK bool encoding_convert(const struct type *from, const struct type *to,
                                 const struct value *value, struct arena *arena, struct value *out,
                                 struct error *err);
