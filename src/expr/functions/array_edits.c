/* Searching, joining and cutting arrays. The binder has given all elements one type. */
#include "expr/functions/family.h"

enum bound {
    LOWER_BOUND,
    UPPER_BOUND,
    DIMENSION_COUNT
};

static struct array_reader open_argument(const struct call *call, size_t argument)
{
    struct array_reader reader;

    array_open(&call->arguments[argument], &reader);
    return reader;
}

static bool finish(const struct call *call, const struct array_shape *shape,
                   const struct buffer *elements, struct value *out)
{
    if ((int64_t)shape->lower_bounds[0] + shape->lengths[0] > INT32_MAX) {
        return fail_out_of_range("integer", call->err);
    }
    if (!call_require_length(call, elements->length)) {
        return false;
    }
    *out = array_value(elements->length ? shape : &(struct array_shape){0}, buffer_slice(elements),
                       call->arena);
    return true;
}

/* Whether `part` has the shape of one step along the first dimension of `whole`, or of several. */
static bool fits_within(const struct array_shape *whole, const struct array_shape *part)
{
    size_t skipped = whole->dimension_count == part->dimension_count;
    size_t size = (whole->dimension_count - 1) * sizeof whole->lengths[0];

    return whole->dimension_count - part->dimension_count <= 1 &&
           memcmp(whole->lengths + 1, part->lengths + skipped, size) == 0 &&
           memcmp(whole->lower_bounds + 1, part->lower_bounds + skipped, size) == 0;
}

static bool concatenate(const struct call *call, struct value *out)
{
    struct array_reader sides[] = {open_argument(call, 0), open_argument(call, 1)};
    size_t deeper = sides[1].shape.dimension_count > sides[0].shape.dimension_count;
    struct array_shape shape = sides[deeper].shape;
    const struct array_shape *other = &sides[1 - deeper].shape;
    struct buffer *elements = workbench_text();

    if (!other->dimension_count) {
        *out = call->arguments[deeper || value_is_null(&call->arguments[0])];
        return true;
    }
    if (!fits_within(&shape, other)) {
        return call_fail(call, "cannot concatenate incompatible arrays");
    }
    shape.lengths[0] += other->dimension_count == shape.dimension_count ? other->lengths[0] : 1;
    buffer_append_slice(elements, sides[0].decoder.rest);
    buffer_append_slice(elements, sides[1].decoder.rest);
    return finish(call, &shape, elements, out);
}

/* The variant is the argument that is the array. */
static bool extend(const struct call *call, struct value *out)
{
    size_t array = (size_t)call_variant(call);
    struct array_reader reader = open_argument(call, array);
    struct array_shape shape = {
        .dimension_count = 1,
        .lengths = {(int32_t)reader.remaining + 1},
        .lower_bounds = {reader.remaining ? reader.shape.lower_bounds[0] : 1}};
    struct buffer *elements = workbench_text();

    if (reader.shape.dimension_count > 1) {
        return call_fail(call, "argument must be empty or one-dimensional array");
    }
    for (size_t i = 0; i < 2; i++) {
        if (i == array) {
            buffer_append_slice(elements, reader.decoder.rest);
        } else {
            value_encode(&call->arguments[i], elements);
        }
    }
    return finish(call, &shape, elements, out);
}

static bool is_sought(const struct call *call, const struct value *element)
{
    const struct value *sought = &call->arguments[1];

    return value_is_null(element) || value_is_null(sought)
               ? value_is_null(element) && value_is_null(sought)
               : value_compare(call_type(call, 0)->element, element, sought) == 0;
}

/* It gives the first, or with an array for a result all of them. */
static bool positions(const struct call *call, struct value *out)
{
    struct array_reader reader = open_argument(call, 0);
    struct array_builder found = array_builder_start();
    bool wants_all = call->expr->type->id == TYPE_ARRAY;
    struct value element;

    if (reader.shape.dimension_count > 1) {
        return call_fail(call,
                         "searching for elements in multidimensional arrays is not supported");
    }
    if (reader.remaining && call_count(call) > 2 && value_is_null(&call->arguments[2])) {
        return call_fail(call, "initial position must not be null");
    }
    for (int64_t i = reader.remaining ? reader.shape.lower_bounds[0] : 0;
         array_next(&reader, &element); i++) {
        if ((call_count(call) > 2 && i < call_integer(call, 2)) || !is_sought(call, &element)) {
            continue;
        }
        if (!wants_all) {
            *out = value_integer(i);
            return true;
        }
        array_builder_add(&found, value_integer(i));
    }
    return !wants_all || value_is_null(&call->arguments[0]) ||
           array_builder_finish(&found, call, out);
}

/* With no replacement, the elements are removed. */
static bool replace(const struct call *call, struct value *out)
{
    struct array_reader reader = open_argument(call, 0);
    struct array_shape shape = reader.shape;
    struct buffer *elements = workbench_text();
    struct value element;

    if (call_count(call) == 2 && shape.dimension_count > 1) {
        return call_fail(call, "removing elements from multidimensional arrays is not supported");
    }
    while (elements->length <= VALUE_MAX_LENGTH && array_next(&reader, &element)) {
        if (!is_sought(call, &element)) {
            value_encode(&element, elements);
        } else if (call_count(call) > 2) {
            value_encode(&call->arguments[2], elements);
        } else {
            shape.lengths[0]--;
        }
    }
    return value_is_null(&call->arguments[0]) || finish(call, &shape, elements, out);
}

static bool has_element(const struct call *call, size_t array, const struct value *sought)
{
    struct array_reader reader = open_argument(call, array);
    struct value element;

    while (!value_is_null(sought) && array_next(&reader, &element)) {
        if (!value_is_null(&element) &&
            value_compare(call_type(call, 0)->element, &element, sought) == 0) {
            return true;
        }
    }
    return false;
}

/* Whether every element of one array, or else any, is in the other. */
static struct value test_elements(const struct call *call, size_t part, bool wants_all)
{
    struct array_reader reader = open_argument(call, part);
    struct value element;

    while (array_next(&reader, &element)) {
        if (has_element(call, 1 - part, &element) != wants_all) {
            return value_integer(!wants_all);
        }
    }
    return value_integer(wants_all);
}

static bool contains(const struct call *call, struct value *out)
{
    *out = test_elements(call, (size_t)call_variant(call), true);
    return true;
}

static bool overlaps(const struct call *call, struct value *out)
{
    *out = test_elements(call, 0, false);
    return true;
}

/* The arguments after the array are a low and a high subscript for each of the first dimensions. */
static bool slice(const struct call *call, struct value *out)
{
    struct array_reader reader = open_argument(call, 0);
    struct array_shape shape = reader.shape;
    int64_t skipped[ARRAY_MAX_DIMENSIONS] = {0};
    struct buffer *elements = workbench_text();
    bool is_empty = call_count(call) / 2 > shape.dimension_count;
    struct value element;

    for (size_t i = 0; i < shape.dimension_count; i++) {
        if (2 * i + 2 < call_count(call)) {
            int64_t low = call_integer(call, 2 * i + 1) - shape.lower_bounds[i];
            int64_t end = call_integer(call, 2 * i + 2) - shape.lower_bounds[i] + 1;

            skipped[i] = low > 0 ? low : 0;
            end = end < shape.lengths[i] ? end : shape.lengths[i];
            shape.lengths[i] = end > skipped[i] ? (int32_t)(end - skipped[i]) : 0;
        }
        shape.lower_bounds[i] = 1;
    }
    for (int64_t position = 0; !is_empty && array_next(&reader, &element); position++) {
        int64_t rest = position;
        bool is_inside = true;

        for (size_t i = shape.dimension_count; i-- > 0; rest /= reader.shape.lengths[i]) {
            int64_t offset = rest % reader.shape.lengths[i] - skipped[i];

            is_inside = is_inside && offset >= 0 && offset < shape.lengths[i];
        }
        if (is_inside) {
            value_encode(&element, elements);
        }
    }
    return finish(call, &shape, elements, out);
}

static bool bound(const struct call *call, struct value *out)
{
    struct array_shape shape = open_argument(call, 0).shape;
    int64_t dimension = call_count(call) > 1 ? call_integer(call, 1) - 1 : 0;

    if (dimension >= 0 && dimension < (int64_t)shape.dimension_count) {
        int64_t lower = shape.lower_bounds[dimension];

        *out = value_integer(call_variant(call) == DIMENSION_COUNT ? (int64_t)shape.dimension_count
                             : call_variant(call) == LOWER_BOUND
                                 ? lower
                                 : lower + shape.lengths[dimension] - 1);
    }
    return true;
}

static bool describe_bounds(const struct call *call, struct value *out)
{
    struct array_shape shape = open_argument(call, 0).shape;
    struct buffer *text = workbench_text();

    for (size_t i = 0; i < shape.dimension_count; i++) {
        buffer_printf(text, "[%d:%d]", shape.lower_bounds[i],
                      shape.lower_bounds[i] - 1 + shape.lengths[i]);
    }
    return !shape.dimension_count || call_return_copy(call, text, out);
}

/* The only body is the test, over a row of the value and an element. The variant is set for ALL. */
static bool quantify(const struct call *call, struct value *out)
{
    struct array_reader reader = open_argument(call, 1);
    struct value row[2] = {call->arguments[0]};
    bool is_unknown = value_is_null(&call->arguments[1]);

    while (array_next(&reader, &row[1])) {
        if (!expr_eval(call->expr->function->bodies[0], row, call->arena, out, call->err)) {
            return false;
        }
        if (value_is_null(out)) {
            is_unknown = true;
        } else if (value_is_true(out) != call_variant(call)) {
            return true;
        }
    }
    *out = is_unknown ? (struct value){0} : value_integer(call_variant(call));
    return true;
}

static bool test_can_fail(const struct expr *expr)
{
    return expr_can_fail(expr->function->bodies[0]);
}

const struct function function_slice = {.name = "slice", .eval = slice};
const struct function function_any = {
    .name = "any", .eval = quantify, .accepts_null = true, .can_fail = test_can_fail};
const struct function function_all = {.name = "all",
                                      .eval = quantify,
                                      .variant = true,
                                      .accepts_null = true,
                                      .can_fail = test_can_fail};

#define ARRAY TYPE_ARRAY
#define ITEM TYPE_OTHER
#define EDIT(text, type, function, how, use, ...)                                                  \
    {                                                                                              \
        .name = (text), .result = (type), .eval = (function), .variant = (how),                    \
        .collation_use = (use), .accepts_null = true, .parameters = {                              \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define TEST(text, function, how)                                                                  \
    {                                                                                              \
        .name = (text), .result = TYPE_BOOLEAN, .eval = (function), .variant = (how),              \
        .collation_use = COLLATION_EQUALITY, .never_fails = true, .parameters = {                  \
            ARRAY,                                                                                 \
            ARRAY                                                                                  \
        }                                                                                          \
    }

const struct function element_functions[] = {
    EDIT("array_cat", ARRAY, concatenate, 0, COLLATION_UNUSED, ARRAY, ARRAY),
    EDIT("array_append", ARRAY, extend, 0, COLLATION_UNUSED, ARRAY, ITEM),
    EDIT("array_prepend", ARRAY, extend, 1, COLLATION_UNUSED, ITEM, ARRAY),
    EDIT("array_remove", ARRAY, replace, 0, COLLATION_EQUALITY, ARRAY, ITEM),
    EDIT("array_replace", ARRAY, replace, 0, COLLATION_EQUALITY, ARRAY, ITEM, ITEM),
    EDIT("array_position", TYPE_INTEGER, positions, 0, COLLATION_EQUALITY, ARRAY, ITEM),
    EDIT("array_position", TYPE_INTEGER, positions, 0, COLLATION_EQUALITY, ARRAY, ITEM,
         TYPE_INTEGER),
    {.name = "array_positions",
     .result = ARRAY,
     .element = TYPE_INTEGER,
     .eval = positions,
     .collation_use = COLLATION_EQUALITY,
     .accepts_null = true,
     .parameters = {ARRAY, ITEM}},
    TEST("@>", contains, 1),
    TEST("<@", contains, 0),
    TEST("&&", overlaps, 0),
    {0},
};

const struct function array_shape_functions[] = {
    SAFE_FUNCTION("array_lower", TYPE_INTEGER, bound, LOWER_BOUND, ARRAY, TYPE_INTEGER),
    SAFE_FUNCTION("array_upper", TYPE_INTEGER, bound, UPPER_BOUND, ARRAY, TYPE_INTEGER),
    SAFE_FUNCTION("array_ndims", TYPE_INTEGER, bound, DIMENSION_COUNT, ARRAY),
    SAFE_FUNCTION("array_dims", TYPE_TEXT, describe_bounds, 0, ARRAY),
    {0},
};
