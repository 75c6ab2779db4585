/*
 * converter.h - between a record's key, value or header and the bytes in a topic.
 *
 * Each task opens its own converters, and uses them on its thread. A retriable error says that
 * a service is out of reach, which is no fault of the record, so the call is retried for ever.
 */
#pragma once

#include "base/buffer.h"
#include "weir_connector.h"

enum converter_role {
    CONVERTER_KEY,
    CONVERTER_VALUE,
    CONVERTER_HEADER
};

/* A value and its kept schema, which may be NULL. */
struct typed_datum {
    const struct weir_schema *schema;
    struct weir_datum datum;
};

struct converter {
    struct weir_class about;
    bool is_for_headers_only;

    /* Checks the config, which outlives the result. NULL on failure. */
    void *(*open)(const void *config, enum converter_role role, struct weir_error *err);
    /* Appends the bytes to `out`, or sets `is_null`, which starts as false. */
    bool (*write)(void *converter, const char *topic, const struct typed_datum *value,
                  struct weir_workspace *workspace, struct buffer *out, bool *is_null,
                  struct weir_error *err);
    /* `bytes.data` is NULL for null. The result lasts for the batch, and may point into `bytes`. */
    bool (*read)(void *converter, const char *topic, struct slice bytes,
                 struct weir_workspace *workspace, struct typed_datum *out, struct weir_error *err);
    void (*close)(void *converter);
};

/* It ends with NULL. */
extern const struct converter *const builtin_converters[];
