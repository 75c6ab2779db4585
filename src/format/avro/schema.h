/*
 * schema.h - an Avro schema, parsed.
 *
 * A named type that is used again is the same object, so a type may contain itself.
 * Ownership: types last until their schema is freed.
 */
#pragma once

#include <jansson.h>

#include "base/arena.h"
#include "weir_connector.h"

enum {
    AVRO_MAX_DEPTH = 100,    /* Of types inside each other. */
    AVRO_MAX_TYPES = 200000, /* In one schema, with each use of a named one counted in full. */
};

enum avro_kind {
    AVRO_NULL,
    AVRO_BOOLEAN,
    AVRO_INT,
    AVRO_LONG,
    AVRO_FLOAT,
    AVRO_DOUBLE,
    AVRO_BYTES,
    AVRO_STRING,
    AVRO_ARRAY,
    AVRO_MAP,
    AVRO_RECORD,
    AVRO_ENUM,
    AVRO_FIXED,
    AVRO_UNION,
};

/* A record's field, or with only its type a union's branch. */
struct avro_member {
    const char *name;
    const struct avro_type *type;
    const json_t *node;
};

struct avro_type {
    enum avro_kind kind;
    const json_t *node;            /* Its properties. */
    const char *name;              /* With its namespace. One with no name has its kind's. */
    const struct avro_type *items; /* Of an array or a map. */
    struct avro_member *members;
    size_t count; /* Of members, of an enum's symbols, or of a fixed's bytes. */
};

/* A zeroed one is empty and ready. */
struct avro_schema {
    struct arena arena;
    json_t *documents;
    json_t *names; /* Of each named type, its place among `named`. */
    const struct avro_type **named;
    const struct avro_type *root; /* Of the latest text. */
};

/* The text may use the types that earlier ones named. */
MUST_CHECK bool avro_schema_parse(struct avro_schema *schema, struct slice text,
                                  struct weir_error *err);
void avro_schema_free(struct avro_schema *schema);

/* NULL unless the type has it, as a string. */
const char *avro_property(const struct avro_type *type, const char *name);
struct slice avro_symbol(const struct avro_type *type, size_t index);
/* Without its namespace. */
const char *avro_simple_name(const struct avro_type *type);
/* Whether it is a record that stands for an entry of a Connect map. */
bool avro_is_map_entry(const struct avro_type *type);
