/* The columns of json_to_record and its like. */
#include "data/json_parts.h"
#include "expr/cast.h"
#include "expr/characters.h"
#include "expr/functions/family.h"

/* Unlike a cast, this cuts only spaces from a text that is too long. */
static bool check_length(const struct call *call, const struct type *type, struct value text)
{
    if (!type_is_string(type) || !type->has_modifier ||
        characters_count(value_unpadded(&text)) <= type->precision) {
        return true;
    }
    error_set(call->err, ERROR_DATA, "value too long for type %s", type_name(type, call->arena));
    return false;
}

static bool read_scalar(const struct call *call, const struct type *type, struct slice part,
                        struct value *out)
{
    struct value text = value_bytes(type_is_json(type) ? part : part_text(part, call->arena));

    *out = (struct value){0};
    return part_kind_of(part) == PART_NULL ||
           (check_length(call, type, text) &&
            cast_value(type_simple(TYPE_TEXT), type, &text, call->arena, out, call->err));
}

/* The first element at each level says how deep the array is. */
static struct array_shape shape_of(struct slice part)
{
    struct array_shape shape = {0};

    while (part.length && part_kind_of(part) == PART_ARRAY &&
           shape.dimension_count < ARRAY_MAX_DIMENSIONS) {
        shape.lower_bounds[shape.dimension_count] = 1;
        shape.lengths[shape.dimension_count++] = (int32_t)part_count(part);
        part = part_element(part, 0);
    }
    return shape;
}

static bool read_elements(const struct call *call, const struct array_shape *shape, size_t depth,
                          struct slice part, struct buffer *out)
{
    struct value element;

    if (depth == shape->dimension_count) {
        bool is_read = read_scalar(call, call->expr->type->element, part, &element);

        value_encode(&element, out);
        return is_read;
    }
    if (part_kind_of(part) != PART_ARRAY) {
        return call_fail(call, "expected JSON array");
    }
    if (part_count(part) != shape->lengths[depth]) {
        return call_fail(call, "malformed JSON array");
    }
    for (struct part_reader reader = part_open(part); part_next(&reader);) {
        if (!read_elements(call, shape, depth + 1, reader.value, out)) {
            return false;
        }
    }
    return true;
}

static bool read_array(const struct call *call, struct slice part, struct value *out)
{
    struct array_shape shape = shape_of(part);
    struct buffer elements = {0};
    bool is_read = shape.dimension_count ? read_elements(call, &shape, 0, part, &elements)
                                         : call_fail(call, "expected JSON array");

    shape.dimension_count = elements.length ? shape.dimension_count : 0;
    if (is_read) {
        *out = array_value(&shape, buffer_slice(&elements), call->arena);
    }
    buffer_free(&elements);
    return is_read;
}

static bool read_column(const struct call *call, struct value *out)
{
    struct slice object = part_of(&call->arguments[0]);

    if (part_kind_of(object) != PART_OBJECT) {
        return call_fail(call, "a record can be made only from a JSON object");
    }
    struct slice part = part_member(object, call_slice(call, 1), call->arena);

    part = part.length ? part : slice_of("null");
    if (call->expr->type->id == TYPE_ARRAY && part_kind_of(part) > PART_STRING) {
        return read_array(call, part, out);
    }
    return read_scalar(call, call->expr->type, part, out);
}

const struct function function_json_column = {.name = "json_column", .eval = read_column};
