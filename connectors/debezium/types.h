/*
 * types.h - how a column's values appear in events, in each handling mode.
 *
 * A type reads PostgreSQL's text for a value, as views do. A connector whose text differs,
 * or that has further types, fills in a struct debezium_type of its own.
 *
 * Ownership: a type borrows the config, and lives in the arena that it is made with.
 */
#pragma once

#include "base/arena.h"
#include "debezium/config.h"
#include "format/record/datum.h"

struct debezium_type;

/* What `convert` works with. Its result lasts for the batch, and may point into the text. */
struct conversion {
    const struct debezium_type *type;
    const struct weir_schema *schema; /* The kept one, for the structs that it makes. */
    struct weir_workspace *workspace;
    struct arena *arena; /* The workspace's. */
};

struct debezium_type {
    struct weir_schema schema; /* With no default. It is optional if it or the column is. */
    /* False if the schema cannot hold the value. NULL means that events leave the column out. */
    bool (*convert)(const struct conversion *conversion, struct slice text, struct weir_datum *out);
    const char *zero; /* The text that stands in for an absent value of a NOT NULL column. */
    bool is_text;     /* Masks apply to it. */
    int32_t digits;   /* A decimal's scale, or a time's fractional digits. */
    int variant;      /* For `convert`. */
    const void *detail;
    /* Makes an unchanged value's placeholder. NULL leaves that to the schema's type. */
    bool (*stand_in)(const struct conversion *conversion, struct slice placeholder,
                     struct weir_datum *out);
};

/* Schemas */

const struct weir_schema *debezium_schema(enum weir_datum_type type, bool optional);
/* Version 1 of a schema with that name. */
struct weir_schema debezium_named(enum weir_datum_type type, const char *name);
struct weir_schema debezium_struct(const char *name, const struct weir_field *fields, size_t count);
void debezium_add_parameter(struct weir_schema *schema, const char *name, const char *value,
                            struct arena *arena);
/* A kept struct's value, with room for its fields, which start as nulls. */
struct weir_datum *debezium_make_struct(const struct weir_schema *schema, struct arena *arena,
                                        struct weir_datum *out);

/* Types */

/* A boolean ("t" or "1"), an integer, a float, or a string that is taken as it is. */
struct debezium_type debezium_plain(enum weir_datum_type type);
/* The same under a name, such as "io.debezium.data.Json". */
struct debezium_type debezium_logical(enum weir_datum_type type, const char *name);
/* `name` is "io.debezium.data.Enum" or "...EnumSet", and `allowed` has commas. */
struct debezium_type debezium_enum(const char *name, const char *allowed, struct arena *arena);
/* `precision` is 0 to leave it out of the schema. */
struct debezium_type debezium_decimal(const struct debezium_config *config, int32_t precision,
                                      int32_t scale, struct arena *arena);
/* Always Connect's Decimal, whatever the mode. */
struct debezium_type debezium_exact_decimal(int32_t precision, int32_t scale, struct arena *arena);
struct debezium_type debezium_variable_decimal(const struct debezium_config *config);
/* From "\x00ff". */
struct debezium_type debezium_bytes(const struct debezium_config *config);
/* From the bytes themselves. */
struct debezium_type debezium_raw_bytes(const struct debezium_config *config);
/* From "0101". With `is_padded`, the bytes hold `length` bits, and else end at the highest 1. */
struct debezium_type debezium_bits(int32_t length, bool is_padded, struct arena *arena);
/* From "[1,2.5]": a DoubleVector or a FloatVector. */
struct debezium_type debezium_vector(enum weir_datum_type element);

/* `digits` is the column's fractional digits. */
struct debezium_type debezium_date(const struct debezium_config *config);
/* It may be negative, or longer than a day. */
struct debezium_type debezium_time(const struct debezium_config *config, int32_t digits);
struct debezium_type debezium_timestamp(const struct debezium_config *config, int32_t digits);
struct debezium_type debezium_zoned_time(const struct debezium_config *config, int32_t digits);
struct debezium_type debezium_zoned_timestamp(const struct debezium_config *config, int32_t digits);
struct debezium_type debezium_interval(const struct debezium_config *config, int32_t digits,
                                       bool as_text);

/* Schemas of io.debezium.data.geometry: (x, y, wkb, srid) and (wkb, srid, extensions). */
extern const struct weir_schema debezium_point_schema;
extern const struct weir_schema debezium_geometry_schema;
