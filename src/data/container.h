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

/* For reading the same items one at a time: value_decode each, while any bytes are left. */
struct decoder container_items(const struct type *type, const struct value *value);
size_t container_count(const struct type *type, const struct value *value);

static inline bool type_is_container(const struct type *type)
{
    return type->id == TYPE_ARRAY || type->id == TYPE_MAP || type->id == TYPE_STRUCT;
}

static inline const struct type *container_item_type(const struct type *type, size_t position)
{
    if (type->id == TYPE_STRUCT) {
        return type->fields[position].type;
    }
    return type->id == TYPE_MAP && position % 2 == 0 ? type->key : type->element;
}
