/*
 * datum.h - making, comparing and looking into the values of Connect's data model.
 *
 * Ownership: a datum borrows what it is made from.
 */
#pragma once

#include "base/slice.h"
#include "weir_connector.h"

enum {
    DATUM_MAX_DEPTH = 1000 /* Of arrays, maps and structs in what is read or written as text. */
};

#define DATUM_NULL ((struct weir_datum){0})
#define MILLIS_PER_DAY INT64_C(86400000)

static inline struct weir_datum datum_boolean(bool truth)
{
    return (struct weir_datum){.type = WEIR_DATUM_BOOLEAN, .boolean = truth};
}

/* An integer or an instant. As in Java, a narrow type takes the low bits. */
static inline struct weir_datum datum_integer(enum weir_datum_type type, int64_t number)
{
    unsigned spare = type == WEIR_DATUM_INT8    ? 56
                     : type == WEIR_DATUM_INT16 ? 48
                     : type == WEIR_DATUM_INT32 ? 32
                                                : 0;

    return (struct weir_datum){.type = type,
                               .integer = (int64_t)((uint64_t)number << spare) >> spare};
}

static inline struct weir_datum datum_real(enum weir_datum_type type, double real)
{
    return (struct weir_datum){.type = type,
                               .real = type == WEIR_DATUM_FLOAT32 ? (float)real : real};
}

static inline struct weir_datum datum_string(struct slice text)
{
    return (struct weir_datum){.type = WEIR_DATUM_STRING, .bytes = {text.data, text.length}};
}

static inline struct weir_datum datum_bytes(struct slice bytes)
{
    return (struct weir_datum){.type = WEIR_DATUM_BYTES, .bytes = {bytes.data, bytes.length}};
}

static inline struct weir_datum datum_array(const struct weir_datum *items, size_t count)
{
    return (struct weir_datum){.type = WEIR_DATUM_ARRAY, .array = {items, count}};
}

/* The entries stay in this order. java_map.h gives them the order that Java would. */
static inline struct weir_datum datum_map(const struct weir_entry *entries, size_t count)
{
    return (struct weir_datum){.type = WEIR_DATUM_MAP, .map = {entries, count}};
}

static inline struct weir_datum datum_struct(const struct weir_schema *schema,
                                             const struct weir_datum *fields)
{
    return (struct weir_datum){.type = WEIR_DATUM_STRUCT, .structure = {fields, schema}};
}

/* Of a string, bytes or a decimal. */
static inline struct slice datum_slice(const struct weir_datum *datum)
{
    return (struct slice){datum->bytes.data, datum->bytes.length};
}

static inline bool datum_is_null(const struct weir_datum *datum)
{
    return datum->type == WEIR_DATUM_NULL;
}

static inline bool datum_type_is_integer(enum weir_datum_type type)
{
    return type >= WEIR_DATUM_INT8 && type <= WEIR_DATUM_INT64;
}

static inline bool datum_type_is_real(enum weir_datum_type type)
{
    return type == WEIR_DATUM_FLOAT32 || type == WEIR_DATUM_FLOAT64;
}

static inline bool datum_type_has_bytes(enum weir_datum_type type)
{
    return type == WEIR_DATUM_STRING || type == WEIR_DATUM_BYTES || type == WEIR_DATUM_DECIMAL;
}

static inline bool datum_type_is_container(enum weir_datum_type type)
{
    return type >= WEIR_DATUM_ARRAY && type <= WEIR_DATUM_STRUCT;
}

/* A struct's field. If that is null and `with_default` is set, the field's default. */
static inline const struct weir_datum *datum_field(const struct weir_datum *structure, size_t index,
                                                   bool with_default)
{
    const struct weir_datum *field = &structure->structure.fields[index];

    return with_default && datum_is_null(field)
               ? &structure->structure.schema->fields[index].schema->default_value
               : field;
}

/* A map's value for a string key. It is a null datum if there is none. */
const struct weir_datum *datum_lookup(const struct weir_datum *map, struct slice key);

/* A total order. Maps compare entry by entry, and structs need kept schemas. */
int datum_compare(const struct weir_datum *left, const struct weir_datum *right);
/* The same type and value. Unlike datum_compare, it ignores the order of a map's entries. */
bool datum_equal(const struct weir_datum *left, const struct weir_datum *right);

/* As Connect's messages name it: "INT32". */
const char *datum_type_name(enum weir_datum_type type);
/* The class that would hold it in Java, for messages: "java.lang.Integer". */
const char *datum_class_name(const struct weir_datum *datum);

/* A copy that ends in a NUL, and lasts for the batch. */
struct slice datum_copy_text(struct weir_workspace *workspace, struct slice text);
