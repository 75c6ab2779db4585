/* Aggregates whose result holds every value: strings, arrays and JSON. */
#include "data/container.h"
#include "expr/aggregates/aggregates.h"
#include "expr/functions/family.h"
#include "format/json_writer.h"

static bool fail(const char *message, struct error *err)
{
    error_set(err, ERROR_DATA, "%s", message);
    return false;
}

static bool has_room(const struct buffer *bytes)
{
    return bytes->length <= VALUE_MAX_LENGTH;
}

static bool require_room(const struct buffer *bytes, struct error *err)
{
    return has_room(bytes) || fail("a computed value is longer than 1 GB", err);
}

static const struct type *field_type(const struct aggregate_call *call, size_t field)
{
    return call->argument->type->fields[field].type;
}

/* The second is NULL if the record has one field. */
static void open_record(const struct value *record, struct value fields[2])
{
    struct decoder decoder = {.rest = value_slice(record)};

    value_decode(&decoder, &fields[0]);
    fields[1] = (struct value){0};
    if (decoder.rest.length) {
        value_decode(&decoder, &fields[1]);
    }
}

static bool join_strings(const struct aggregate_call *call, const struct value *values,
                         size_t count, struct arena *arena, struct value *out, struct error *err)
{
    struct buffer *text = workbench_text();
    struct value fields[2];
    bool has_any = false;

    (void)call;
    for (size_t i = 0; i < count && has_room(text); i++) {
        open_record(&values[i], fields);
        if (!value_is_null(&fields[0])) {
            buffer_append(text, fields[1].bytes, has_any ? fields[1].length : 0);
            buffer_append_slice(text, value_slice(&fields[0]));
            has_any = true;
        }
    }
    *out = has_any ? value_bytes(arena_copy(arena, buffer_slice(text))) : (struct value){0};
    return require_room(text, err);
}

static bool stack_array(const struct value *array, bool is_first, struct array_shape *shape,
                        struct buffer *elements, struct error *err)
{
    struct array_reader reader;

    array_open(array, &reader);
    size_t size = reader.shape.dimension_count * sizeof shape->lengths[0];

    if (value_is_null(array)) {
        return fail("cannot accumulate null arrays", err);
    }
    if (is_first && !reader.remaining) {
        return fail("cannot accumulate empty arrays", err);
    }
    if (reader.shape.dimension_count == ARRAY_MAX_DIMENSIONS) {
        return fail("number of array dimensions (7) exceeds the maximum allowed (6)", err);
    }
    if (is_first) {
        shape->dimension_count += reader.shape.dimension_count;
        memcpy(shape->lengths + 1, reader.shape.lengths, size);
        memcpy(shape->lower_bounds + 1, reader.shape.lower_bounds, size);
    }
    buffer_append_slice(elements, reader.decoder.rest);
    return (shape->dimension_count == reader.shape.dimension_count + 1 &&
            memcmp(shape->lengths + 1, reader.shape.lengths, size) == 0 &&
            memcmp(shape->lower_bounds + 1, reader.shape.lower_bounds, size) == 0) ||
           fail("cannot accumulate arrays of different dimensionality", err);
}

static bool make_array(const struct aggregate_call *call, const struct value *values, size_t count,
                       struct arena *arena, struct value *out, struct error *err)
{
    struct array_shape shape = {
        .dimension_count = 1, .lengths = {(int32_t)count}, .lower_bounds = {1}};
    struct buffer *elements = workbench_text();
    struct value fields[2];

    for (size_t i = 0; i < count && has_room(elements); i++) {
        open_record(&values[i], fields);
        if (field_type(call, 0)->id != TYPE_ARRAY) {
            value_encode(&fields[0], elements);
        } else if (!stack_array(&fields[0], i == 0, &shape, elements, err)) {
            return false;
        }
    }
    *out = array_value(&shape, buffer_slice(elements), arena);
    return require_room(elements, err);
}

static bool make_json_array(const struct aggregate_call *call, const struct value *values,
                            size_t count, struct arena *arena, struct value *out, struct error *err)
{
    const struct type *type = field_type(call, 0);
    struct buffer *text = workbench_text();
    struct value fields[2];

    buffer_append_byte(text, '[');
    for (size_t i = 0; i < count && has_room(text); i++) {
        open_record(&values[i], fields);
        if (i) {
            buffer_append_text(text, type_is_container(type) && !value_is_null(&fields[0]) ? ", \n "
                                                                                           : ", ");
        }
        json_write_value(type, &fields[0], text);
    }
    buffer_append_byte(text, ']');
    return json_finish(call->type, buffer_slice(text), arena, out, err);
}

static bool make_json_object(const struct aggregate_call *call, const struct value *values,
                             size_t count, struct arena *arena, struct value *out,
                             struct error *err)
{
    struct buffer *text = workbench_text();
    struct value fields[2];

    for (size_t i = 0; i < count && has_room(text); i++) {
        open_record(&values[i], fields);
        buffer_append_text(text, i ? ", " : "{ ");
        if (value_is_null(&fields[0])) {
            return fail("field name must not be null", err);
        }
        if (!json_append_key(field_type(call, 0), &fields[0], arena, text, err)) {
            return false;
        }
        buffer_append_text(text, " : ");
        json_write_value(field_type(call, 1), &fields[1], text);
    }
    buffer_append_text(text, " }");
    return json_finish(call->type, buffer_slice(text), arena, out, err);
}

const struct aggregate_function collecting_aggregates[] = {
    {.name = "string_agg", .kind = AGGREGATE_COLLECTED, .collect = join_strings},
    {.name = "array_agg", .kind = AGGREGATE_COLLECTED, .collect = make_array},
    {.name = "json_agg", .kind = AGGREGATE_COLLECTED, .collect = make_json_array},
    {.name = "jsonb_agg", .kind = AGGREGATE_COLLECTED, .collect = make_json_array},
    {.name = "json_object_agg", .kind = AGGREGATE_COLLECTED, .collect = make_json_object},
    {.name = "jsonb_object_agg", .kind = AGGREGATE_COLLECTED, .collect = make_json_object},
    {0},
};
