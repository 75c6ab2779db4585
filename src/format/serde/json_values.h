/*
 * json_values.h - values of ksqlDB's types from and to JSON, with its coercions.
 *
 * Ownership: a shape lives in its arena, and borrows its type.
 */
#pragma once

#include "data/schema.h"
#include "data/value.h"
#include "format/json_reader.h"

enum json_style {
    JSON_FOR_RECORDS, /* Dates and times are numbers. */
    JSON_WITH_SCHEMA, /* The same, and a map may also be read from a list of its entries. */
    JSON_FOR_CLIENTS, /* They are ISO 8601 texts. Reading changes no value to fit its type. */
};

struct json_field {
    struct slice name;
    size_t position;
};

/* What is worked out once for reading a type. */
struct json_shape {
    const struct type *type;
    enum json_style style;
    struct json_shape *parts;  /* Of each field, or of the elements. */
    struct json_field *fields; /* In the order declared. */
    struct json_field *sorted; /* By name, without regard to case. */
    bool has_twins;            /* Two names differ only in case. */
};

/* The struct with a field for each column. */
const struct type *json_row_type(const struct column *columns, size_t count, struct arena *arena);
void json_shape_make(const struct type *type, enum json_style style, struct arena *arena,
                     struct json_shape *out);

/* The result may point into the node's text. An error names the path, and quotes no value. */
MUST_CHECK bool json_to_value(const struct json_shape *shape, const struct json_node *node,
                              struct arena *arena, struct value *out, struct error *err);
/* The same for a struct, giving a value for each of its fields. */
MUST_CHECK bool json_to_fields(const struct json_shape *shape, const struct json_node *node,
                               struct arena *arena, struct value *out, struct error *err);
/* Appends the node with no white space, and its numbers as Java prints them. */
void json_node_write(const struct json_node *node, struct arena *scratch, struct buffer *out);

void json_from_text(struct slice text, struct buffer *out);
void json_from_value(const struct type *type, const struct value *value, enum json_style style,
                     struct arena *scratch, struct buffer *out);
