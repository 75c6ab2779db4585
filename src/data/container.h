/*
 * container.h - ksqlDB's arrays, maps and structs, as lists of values.
 *
 * How a value holds them is part of the storage format. An array is as in array.h. A struct is
 * the row (row.h) of its fields. A map is the row of each key and then its value, with no key
 * twice, in the order in which it is iterated.
 */
#pragma once

#include "data/value.h"

/* An array's elements, a struct's fields, or a map's keys and values in turn. */
struct value_list {
    struct value *items;
    size_t count;
};

/* The value is not NULL. The list is in `arena`, and its items point into the value. */
struct value_list container_open(const struct type *type, const struct value *value,
                                 struct arena *arena);
/* A value of the type, wholly in `arena`. */
struct value container_build(const struct type *type, const struct value *items, size_t count,
                             struct arena *arena);
