/*
 * array.h - arrays of up to six dimensions, each with its own lower bound.
 *
 * How a value holds one is part of the storage format: a byte with the number of
 * dimensions, for each a varint length and a signed varint lower bound, and then
 * the elements as a row (row.h), last subscript fastest. An empty array has no
 * dimensions.
 */
#pragma once

#include "data/value.h"

enum {
    ARRAY_MAX_DIMENSIONS = 6
};

struct array_shape {
    size_t dimension_count;
    int32_t lengths[ARRAY_MAX_DIMENSIONS];
    int32_t lower_bounds[ARRAY_MAX_DIMENSIONS];
};

struct array_reader {
    struct array_shape shape;
    size_t remaining; /* Elements. */
    struct decoder decoder;
};

/* Damaged bytes read as an empty array, or as NULL elements. */
void array_open(const struct value *array, struct array_reader *out);
/* False after the last element. The element points into the array's bytes. */
bool array_next(struct array_reader *reader, struct value *out);
/* `elements` is a row with as many values as the shape has room for. */
struct value array_value(const struct array_shape *shape, struct slice elements,
                         struct arena *arena);

int array_compare(const struct type *type, const struct value *left, const struct value *right);

MUST_CHECK bool array_parse(const struct type *type, struct slice text, struct arena *arena,
                            struct value *out, struct error *err);
void array_print(const struct type *type, const struct value *value, struct buffer *out);

/* How array_write nests and separates elements, and writes each, NULL or not. */
struct array_syntax {
    char open;
    char separator;
    char close;
    void (*write_element)(const struct type *array_type, const struct value *element,
                          struct buffer *out);
};

void array_write(const struct type *type, const struct value *value,
                 const struct array_syntax *syntax, struct buffer *out);
