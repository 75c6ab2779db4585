#include "format/avro/defaults.h"

#include <endian.h>
#include <stdlib.h>

enum {
    LARGEST_DEFAULT = 1024 * 1024
};

struct limit {
    int depth;
    size_t *steps_left;
};

void avro_append_real(double real, bool is_single, struct buffer *out)
{
    float single = (float)real;
    uint32_t short_bits;
    uint64_t bits;

    memcpy(&short_bits, &single, sizeof single);
    memcpy(&bits, &real, sizeof real);
    bits = htole64(is_single ? short_bits : bits);
    buffer_append(out, &bits, is_single ? sizeof single : sizeof real);
}

static bool append_default(const struct avro_type *type, const json_t *value, struct limit limit,
                           struct buffer *out);

/* Each character stands for the byte with its number. */
static bool append_latin(const struct avro_type *type, struct slice text, struct buffer *out)
{
    size_t count = 0;

    for (size_t i = 0; i < text.length; i++) {
        count += (text.data[i] & 0xc0) != 0x80;
    }
    if (type->kind == AVRO_BYTES) {
        buffer_append_signed(out, (int64_t)count);
    }
    for (size_t i = 0; i < text.length; i++) {
        uint8_t byte = (uint8_t)text.data[i];

        if (byte > 0xc3) {
            return false;
        }
        buffer_append_byte(out, byte < 0x80 ? byte : (uint8_t)(byte << 6 | (text.data[++i] & 63)));
    }
    return type->kind == AVRO_BYTES || count == type->count;
}

static bool append_text(const struct avro_type *type, struct slice text, struct buffer *out)
{
    for (size_t i = 0; type->kind == AVRO_ENUM && i < type->count; i++) {
        if (slice_equal(avro_symbol(type, i), text)) {
            buffer_append_signed(out, (int64_t)i);
            return true;
        }
    }
    if (type->kind == AVRO_STRING) {
        buffer_append_signed(out, (int64_t)text.length);
        buffer_append_slice(out, text);
        return true;
    }
    return type->kind != AVRO_ENUM && append_latin(type, text, out);
}

static bool append_items(const struct avro_type *type, const json_t *value, struct limit limit,
                         struct buffer *out)
{
    size_t count = json_array_size(value) + json_object_size(value);
    bool fits = type->kind == AVRO_MAP ? json_is_object(value) : json_is_array(value);
    const char *key;
    json_t *item;

    if (count) {
        buffer_append_signed(out, (int64_t)count);
    }
    for (size_t i = 0; fits && i < json_array_size(value); i++) {
        fits = append_default(type->items, json_array_get(value, i), limit, out);
    }
    json_object_foreach ((json_t *)value, key, item) {
        buffer_append_signed(out, (int64_t)strlen(key));
        buffer_append_text(out, key);
        fits = fits && append_default(type->items, item, limit, out);
    }
    buffer_append_byte(out, 0);
    return fits;
}

static bool append_record(const struct avro_type *type, const json_t *value, struct limit limit,
                          struct buffer *out)
{
    bool fits = json_is_object(value);

    for (size_t i = 0; fits && i < type->count; i++) {
        const json_t *given = json_object_get(value, type->members[i].name);

        fits = append_default(type->members[i].type,
                              given ? given : json_object_get(type->members[i].node, "default"),
                              limit, out);
    }
    return fits;
}

static bool append_branch(const struct avro_type *type, const json_t *value, struct limit limit,
                          struct buffer *out)
{
    size_t start = out->length;

    for (size_t i = 0; i < type->count; i++) {
        out->length = start;
        buffer_append_signed(out, (int64_t)i);
        if (append_default(type->members[i].type, value, limit, out)) {
            return true;
        }
    }
    return false;
}

static bool append_default(const struct avro_type *type, const json_t *value, struct limit limit,
                           struct buffer *out)
{
    if (!value || ++limit.depth > AVRO_MAX_DEPTH || out->length > LARGEST_DEFAULT ||
        *limit.steps_left == 0) {
        return false;
    }
    --*limit.steps_left;
    switch (type->kind) {
    case AVRO_NULL:
        return json_is_null(value);
    case AVRO_BOOLEAN:
        buffer_append_byte(out, json_is_true(value));
        return json_is_boolean(value);
    case AVRO_INT:
    case AVRO_LONG:
        buffer_append_signed(out, json_integer_value(value));
        return json_is_integer(value);
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
        avro_append_real(json_is_string(value) ? strtod(json_string_value(value), NULL)
                                               : json_number_value(value),
                         type->kind == AVRO_FLOAT, out);
        return json_is_number(value) || json_is_string(value);
    case AVRO_ARRAY:
    case AVRO_MAP:
        return append_items(type, value, limit, out);
    case AVRO_RECORD:
        return append_record(type, value, limit, out);
    case AVRO_UNION:
        return append_branch(type, value, limit, out);
    default:
        return json_is_string(value) &&
               append_text(
                   type, (struct slice){json_string_value(value), json_string_length(value)}, out);
    }
}

bool avro_append_default(const struct avro_type *type, const json_t *value, size_t *steps_left,
                         struct buffer *out)
{
    return append_default(type, value, (struct limit){0, steps_left}, out);
}
