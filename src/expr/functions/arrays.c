/* Building arrays and looking into them. */
#include "data/array.h"
#include "data/row.h"
#include "expr/function.h"

static bool same_shape(const struct array_shape *left, const struct array_shape *right)
{
    size_t size = left->dimension_count * sizeof left->lengths[0];

    return left->dimension_count == right->dimension_count &&
           memcmp(left->lengths, right->lengths, size) == 0 &&
           memcmp(left->lower_bounds, right->lower_bounds, size) == 0;
}

/* Arrays of one shape make an array with one more dimension. A NULL counts as an empty one. */
static bool stack_arrays(const struct call *call, struct array_shape *shape,
                         struct buffer *elements)
{
    struct array_reader first;

    array_open(&call->arguments[0], &first);
    for (size_t i = 0; i < call->expr->argument_count; i++) {
        struct array_reader reader;

        array_open(&call->arguments[i], &reader);
        if (!same_shape(&first.shape, &reader.shape)) {
            return call_fail(
                call,
                "multidimensional arrays must have array expressions with matching dimensions");
        }
        buffer_append_slice(elements, reader.decoder.rest);
    }
    if (first.shape.dimension_count == ARRAY_MAX_DIMENSIONS) {
        return call_fail(call, "number of array dimensions (7) exceeds the maximum allowed (6)");
    }
    for (size_t i = 0; i < first.shape.dimension_count; i++) {
        shape->lengths[i + 1] = first.shape.lengths[i];
        shape->lower_bounds[i + 1] = first.shape.lower_bounds[i];
    }
    shape->dimension_count = first.remaining ? first.shape.dimension_count + 1 : 0;
    return true;
}

static bool stacks_arrays(const struct expr *expr)
{
    return expr->argument_count && expr->arguments[0]->type->id == TYPE_ARRAY;
}

static bool build(const struct call *call, struct value *out)
{
    size_t count = call->expr->argument_count;
    struct array_shape shape = {
        .dimension_count = count > 0, .lengths = {(int32_t)count}, .lower_bounds = {1}};
    struct buffer elements = {0};
    bool is_built = true;

    if (stacks_arrays(call->expr)) {
        is_built = stack_arrays(call, &shape, &elements);
    } else {
        row_encode(call->arguments, count, &elements);
    }
    *out = array_value(&shape, buffer_slice(&elements), call->arena);
    buffer_free(&elements);
    return is_built;
}

/* NULL outside the bounds, or unless there is one subscript for each dimension. */
static bool subscript(const struct call *call, struct value *out)
{
    struct array_reader reader;
    int64_t position = 0;

    array_open(&call->arguments[0], &reader);
    if (reader.shape.dimension_count != call->expr->argument_count - 1) {
        return true;
    }
    for (size_t i = 0; i < reader.shape.dimension_count; i++) {
        int64_t offset = call->arguments[i + 1].integer - reader.shape.lower_bounds[i];

        if (offset < 0 || offset >= reader.shape.lengths[i]) {
            return true;
        }
        position = position * reader.shape.lengths[i] + offset;
    }
    for (; position >= 0; position--) {
        array_next(&reader, out);
    }
    return true;
}

static bool equals_any(const struct call *call, struct value *out)
{
    const struct value *sought = &call->arguments[0];
    bool is_unknown = value_is_null(&call->arguments[1]);
    struct array_reader reader;
    struct value element;

    array_open(&call->arguments[1], &reader);
    while (array_next(&reader, &element)) {
        if (value_is_null(sought) || value_is_null(&element)) {
            is_unknown = true;
        } else if (value_compare(call_type(call, 0), sought, &element) == 0) {
            *out = value_integer(true);
            return true;
        }
    }
    *out = is_unknown ? (struct value){0} : value_integer(false);
    return true;
}

static bool cardinality(const struct call *call, struct value *out)
{
    struct array_reader reader;

    array_open(&call->arguments[0], &reader);
    *out = value_integer((int64_t)reader.remaining);
    return true;
}

static bool dimension_length(const struct call *call, struct value *out)
{
    int64_t dimension = call->arguments[1].integer;
    struct array_reader reader;

    array_open(&call->arguments[0], &reader);
    if (dimension >= 1 && dimension <= (int64_t)reader.shape.dimension_count) {
        *out = value_integer(reader.shape.lengths[dimension - 1]);
    }
    return true;
}

const struct function function_array = {
    .name = "array", .eval = build, .accepts_null = true, .can_fail = stacks_arrays};
const struct function function_subscript = {
    .name = "subscript", .eval = subscript, .never_fails = true};
const struct function function_equals_any = {.name = "= any",
                                             .eval = equals_any,
                                             .accepts_null = true,
                                             .never_fails = true,
                                             .collation_use = COLLATION_EQUALITY};

const struct function array_functions[] = {
    {.name = "cardinality",
     .parameters = {TYPE_ARRAY},
     .result = TYPE_INTEGER,
     .eval = cardinality,
     .never_fails = true},
    {.name = "array_length",
     .parameters = {TYPE_ARRAY, TYPE_INTEGER},
     .result = TYPE_INTEGER,
     .eval = dimension_length,
     .never_fails = true},
    {0},
};
