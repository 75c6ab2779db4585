/*
 * type.h - SQL types, with PostgreSQL's meaning.
 *
 * A type is immutable. It is static, or lives in the arena of the schema or plan
 * that mentions it. A domain is its base type.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

/* The numbers are stored: add new ones at the end. The comments say how a value holds each. */
enum type_id {
    TYPE_UNKNOWN,     /* bytes: a quoted literal or NULL whose type the binder has yet to choose */
    TYPE_BOOLEAN,     /* integer: 0 or 1 */
    TYPE_SMALLINT,    /* integer */
    TYPE_INTEGER,     /* integer */
    TYPE_BIGINT,      /* integer */
    TYPE_REAL,        /* float, with a value that single precision holds exactly */
    TYPE_DOUBLE,      /* float */
    TYPE_NUMERIC,     /* decimal if the digits fit one, else bytes */
    TYPE_TEXT,        /* bytes: UTF-8 */
    TYPE_VARCHAR,     /* bytes: UTF-8 */
    TYPE_CHAR,        /* bytes: UTF-8, with its padding */
    TYPE_BYTEA,       /* bytes */
    TYPE_DATE,        /* integer */
    TYPE_TIME,        /* integer */
    TYPE_TIMETZ,      /* bytes */
    TYPE_TIMESTAMP,   /* integer */
    TYPE_TIMESTAMPTZ, /* integer */
    TYPE_INTERVAL,    /* bytes */
    TYPE_UUID,        /* bytes */
    TYPE_JSON,        /* bytes: the text as it was entered */
    TYPE_JSONB,       /* bytes: the text as PostgreSQL prints it */
    TYPE_ENUM,        /* bytes: the label */
    TYPE_ARRAY,       /* bytes */
    TYPE_OTHER,       /* bytes: the database's text for a type that Weir only carries */
    TYPE_STRUCT,      /* bytes: see container.h. With a name, it is PostgreSQL's record. */
    TYPE_MAP,         /* bytes. Only ksqlDB's dialect has it. */
    TYPE_ID_COUNT,
};

enum case_rule {
    CASE_ASCII,  /* Only A to Z have a case. */
    CASE_SIMPLE, /* Unicode, one character to one, as the C library maps it. */
    CASE_ICU,    /* ICU's full mapping for `locale`. */
};

struct collation {
    const char *name;
    const char *locale;
    bool sorts_by_bytes; /* If not, only `order` can say how it sorts. */
    bool deterministic;  /* If not, texts with different bytes may be equal. */
    enum case_rule case_rule;
    bool is_explicit;  /* A COLLATE clause chose it, so it prevails over others. Not stored. */
    const char *order; /* The library, version and locale that sort it: see sorting.h. Or NULL. */
    bool orders_keys;  /* Keys and comparisons follow `order`, and not the bytes. Not stored. */
};

struct type_field {
    const char *name;
    const struct type *type;
};

struct type {
    enum type_id id;
    /*
     * With `has_modifier`: the digits of a numeric, the characters of a varchar or
     * char, or the fractional digits of a time, timestamp or interval.
     */
    bool has_modifier;
    int32_t precision;
    int32_t scale;
    const char *name;                /* Of an enum, a record or TYPE_OTHER. */
    const struct type *element;      /* Of an array, or a map's values. */
    const struct type *key;          /* Of a map. */
    const struct type_field *fields; /* Of a struct. */
    size_t field_count;
    char delimiter;            /* Of an array, in its text. */
    const char *const *labels; /* Of an enum, in sort order. */
    size_t label_count;
    const struct collation *collation; /* Of strings, citext and a sorted jsonb. NULL means "C". */
};

/* The static type with no modifier. Not for enums, containers or TYPE_OTHER. */
const struct type *type_simple(enum type_id id);

/* As PostgreSQL's format_type prints it, such as "numeric(10,2)". */
const char *type_name(const struct type *type, struct arena *arena);

/* Whether key_encode gives equal bytes for exactly the values that the database calls equal. */
bool type_has_equality(const struct type *type);
/* Whether key_encode also sorts them as the database does. */
bool type_has_order(const struct type *type);
/* Whether equal values are also identical. They are not for 1.0 and 1.00, or 0 and -0. */
bool type_equal_means_identical(const struct type *type);

/* Whether both are the same in every respect, modifiers and collation included. */
bool type_identical(const struct type *left, const struct type *right);
/* As type_name, without modifiers, as PostgreSQL's messages name a type. Arrays are "array". */
const char *type_base_name(const struct type *type);
/* Whether it is the TYPE_OTHER of this name, in whatever schema. */
bool type_is_carried(const struct type *type, const char *name);
/* The position of an enum's label, or label_count if it has none such. */
size_t type_label_position(const struct type *type, struct slice label);
/* NULL counts as "C". */
bool collation_identical(const struct collation *left, const struct collation *right);

static inline bool type_is_record(const struct type *type)
{
    return type->id == TYPE_STRUCT && type->name;
}

static inline bool type_is_json(const struct type *type)
{
    return type->id == TYPE_JSON || type->id == TYPE_JSONB;
}

static inline bool type_is_integer(const struct type *type)
{
    return type->id == TYPE_SMALLINT || type->id == TYPE_INTEGER || type->id == TYPE_BIGINT;
}

static inline bool type_is_float(const struct type *type)
{
    return type->id == TYPE_REAL || type->id == TYPE_DOUBLE;
}

static inline bool type_is_string(const struct type *type)
{
    return type->id == TYPE_TEXT || type->id == TYPE_VARCHAR || type->id == TYPE_CHAR;
}

/* Whether an integer type can hold the number. */
static inline bool type_holds_integer(const struct type *type, int64_t number)
{
    return type->id == TYPE_BIGINT ||
           number == (type->id == TYPE_INTEGER ? (int32_t)number : (int16_t)number);
}
