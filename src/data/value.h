/*
 * value.h - one SQL value.
 *
 * A value says how it is held and not what it means: that takes its type. So
 * rows are copied, encoded and compared for identity with no type at hand.
 * Each SQL value has exactly one representation.
 *
 * Ownership: a value borrows its bytes.
 */
#pragma once

#include "base/error.h"
#include "data/type.h"

enum value_kind {
    VALUE_NULL,
    VALUE_INTEGER,
    VALUE_FLOAT,
    VALUE_DECIMAL, /* integer / 10^scale */
    VALUE_BYTES,
    VALUE_UNCHANGED, /* Only in a feed's updates: the column keeps its old value. */
};

enum {
    VALUE_MAX_LENGTH = 1024 * 1024 * 1024 - 1 /* In bytes, as in PostgreSQL. */
};

/* A zeroed value is NULL. */
struct value {
    uint8_t kind; /* enum value_kind */
    int16_t scale;
    uint32_t length; /* Of `bytes`. */
    union {
        int64_t integer;
        double real;
        const char *bytes;
    };
};

static inline struct value value_integer(int64_t integer)
{
    return (struct value){.kind = VALUE_INTEGER, .integer = integer};
}

static inline struct value value_float(double real)
{
    return (struct value){.kind = VALUE_FLOAT, .real = real};
}

static inline struct value value_bytes(struct slice bytes)
{
    return (struct value){
        .kind = VALUE_BYTES, .length = (uint32_t)bytes.length, .bytes = bytes.data};
}

static inline struct slice value_slice(const struct value *value)
{
    return (struct slice){value->bytes, value->length};
}

static inline bool value_is_null(const struct value *value)
{
    return value->kind == VALUE_NULL;
}

/* A boolean that is neither false nor NULL. */
static inline bool value_is_true(const struct value *value)
{
    return value->kind == VALUE_INTEGER && value->integer != 0;
}

/* A char without the spaces at its end. */
static inline struct slice value_unpadded(const struct value *value)
{
    struct slice text = value_slice(value);

    while (text.length && text.data[text.length - 1] == ' ') {
        text.length--;
    }
    return text;
}

/* The same value, with its bytes in `arena`. */
struct value value_copy(const struct value *value, struct arena *arena);
/* Whether both have the same representation. Two NULLs do. */
bool value_identical(const struct value *left, const struct value *right);
/* Orders two values that are not NULL, as key_encode does. */
int value_compare(const struct type *type, const struct value *left, const struct value *right);

/*
 * Reads what PostgreSQL's input function for the type reads, with the time zone
 * UTC. Modifiers are not applied: a cast does that. The result may point into
 * `text` or `arena`. A spelling that depends on the clock or on a setting is
 * refused. The text of json, jsonb and TYPE_OTHER is taken as it is.
 */
MUST_CHECK bool value_parse(const struct type *type, struct slice text, struct arena *arena,
                            struct value *out, struct error *err);

/* Appends what PostgreSQL's output function gives for a value that is not NULL, in UTC. */
void value_print(const struct type *type, const struct value *value, struct buffer *out);
