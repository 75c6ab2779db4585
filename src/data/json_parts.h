/*
 * json_parts.h - looking into the text of a json or jsonb value, without building a tree.
 *
 * A part is the text of one JSON value, with no white space around it. Text that is not JSON gives
 * wrong parts, but stays in bounds.
 */
#pragma once

#include "data/value.h"

/* In the order of jsonb. Keys store the numbers. */
enum part_kind {
    PART_NULL = 2,
    PART_STRING,
    PART_NUMBER,
    PART_BOOLEAN,
    PART_ARRAY,
    PART_OBJECT
};

/* Goes through an array's elements or an object's members. A scalar has none. */
struct part_reader {
    struct slice rest;
    bool is_object;
    struct slice key; /* A string part. */
    struct slice value;
};

struct slice part_of(const struct value *value);
enum part_kind part_kind_of(struct slice part);
struct part_reader part_open(struct slice part);
bool part_next(struct part_reader *reader);
int64_t part_count(struct slice part);
/* Whether it nests deeper than JSON_TEXT_MAX_DEPTH, as a database's may. Test before recursing. */
bool part_is_too_deep(struct slice part);
/* A string without its quotes and escapes, and any other part as it is. It may use `arena`. */
struct slice part_text(struct slice part, struct arena *arena);

static inline bool part_is_scalar(struct slice part)
{
    return part_kind_of(part) < PART_ARRAY;
}

/* Each gives an empty slice if there is none. Of members with one key, the last counts. */
struct slice part_member(struct slice object, struct slice key, struct arena *arena);
/* A negative index counts from the end. */
struct slice part_element(struct slice array, int64_t index);
