#include <math.h>

#include "data/digits.h"
#include "format/base64.h"
#include "format/record/datum_json.h"
#include "format/record/datum_text.h"
#include "format/record/decimal.h"
#include "format/record/kept_schema.h"
#include "format/record/unicode.h"

const char *const datum_json_type_names[WEIR_DATUM_STRUCT + 1] = {
    [WEIR_DATUM_NULL] = "null",     [WEIR_DATUM_BOOLEAN] = "boolean",
    [WEIR_DATUM_INT8] = "int8",     [WEIR_DATUM_INT16] = "int16",
    [WEIR_DATUM_INT32] = "int32",   [WEIR_DATUM_INT64] = "int64",
    [WEIR_DATUM_FLOAT32] = "float", [WEIR_DATUM_FLOAT64] = "double",
    [WEIR_DATUM_STRING] = "string", [WEIR_DATUM_BYTES] = "bytes",
    [WEIR_DATUM_ARRAY] = "array",   [WEIR_DATUM_MAP] = "map",
    [WEIR_DATUM_STRUCT] = "struct",
};

static void write_code_unit(unsigned unit, struct buffer *out)
{
    buffer_append(out, "\\u", 2);
    for (int shift = 12; shift >= 0; shift -= 4) {
        buffer_append_byte(out, (uint8_t) "0123456789ABCDEF"[unit >> shift & 15]);
    }
}

/* Like Connect, it escapes the characters that take two code units in Java. */
static void write_special(int32_t character, struct buffer *out)
{
    static const char escaped[] = "\"\\\b\f\n\r\t";
    const char *known = character > 0 && character < 0x80 ? strchr(escaped, character) : NULL;

    if (known) {
        buffer_append_byte(out, '\\');
        buffer_append_byte(out, (uint8_t) "\"\\bfnrt"[known - escaped]);
    } else if (character > 0xffff) {
        write_code_unit(0xd7c0 + ((unsigned)character >> 10), out);
        write_code_unit(0xdc00 + ((unsigned)character & 0x3ff), out);
    } else if (character >= 0 && character < ' ') {
        write_code_unit((unsigned)character, out);
    } else {
        char *room = buffer_reserve(out, UNICODE_LONGEST);

        out->length += unicode_encode(character < 0 ? UNICODE_REPLACEMENT : character, room);
    }
}

/*
 * Writes a stretch of printable ASCII, and returns its length. Where there is one quote there
 * are often many, as in JSON inside a string, so they cost no branch.
 */
static size_t write_printable(struct slice text, struct buffer *out)
{
    enum {
        STRETCH_BYTES = 256
    };
    size_t most = text.length < STRETCH_BYTES ? text.length : STRETCH_BYTES;
    char *room = buffer_reserve(out, 2 * most);
    size_t written = 0;
    size_t done = 0;

    for (char byte; done < most && (int8_t)(byte = text.data[done]) >= ' '; done++) {
        room[written] = '\\';
        written += (size_t)((byte == '"') | (byte == '\\'));
        room[written++] = byte;
    }
    out->length += written;
    return done;
}

static void write_coded_string(struct slice text, struct buffer *out)
{
    buffer_append_byte(out, '"');
    while (text.length) {
        size_t plain = json_plain_length(text.data, text.length);

        buffer_append(out, text.data, plain);
        text = slice_from(text, plain);
        text = slice_from(text, write_printable(text, out));
        if (text.length) {
            write_special(unicode_next(&text), out);
        }
    }
    buffer_append_byte(out, '"');
}

static inline void write_string(struct slice text, struct buffer *out)
{
    if (!text.length || json_plain_length(text.data, text.length) < text.length) {
        write_coded_string(text, out);
        return;
    }
    char *room = buffer_reserve(out, text.length + 2);

    room[0] = '"';
    memcpy(room + 1, text.data, text.length);
    room[text.length + 1] = '"';
    out->length += text.length + 2;
}

static void write_bytes(struct slice bytes, struct buffer *out)
{
    buffer_append_byte(out, '"');
    base64_encode(bytes, out);
    buffer_append_byte(out, '"');
}

static bool check_depth(const struct datum_json *json, int depth)
{
    return depth <= DATUM_MAX_DEPTH ||
           FAIL_DATA(json->err,
                     "Converting Kafka Connect data to byte[] failed due to serialization error: "
                     "it is nested more than %d deep",
                     DATUM_MAX_DEPTH);
}

static bool write_decimal(const struct datum_json *json, const struct weir_schema *schema,
                          const struct weir_datum *value, struct buffer *out)
{
    const struct kept_schema *kept = kept_schema(schema);

    if (json->decimals_are_numbers) {
        decimal_print(value, out);
        return true;
    }
    if (!kept->has_scale) {
        return FAIL_AS(json->err, schema->parameter_count ? DATA_EXCEPTION : NULL_POINTER_EXCEPTION,
                       "Invalid Decimal schema: scale parameter not found.");
    }
    if (value->scale != kept->scale) {
        return FAIL_DATA(json->err,
                         "Decimal value has mismatching scale for given Decimal schema. Schema has "
                         "scale %d, value has scale %d.",
                         kept->scale, value->scale);
    }
    struct weir_datum minimal = decimal_from_bytes(datum_slice(value), value->scale);

    write_bytes(datum_slice(&minimal), out);
    return true;
}

static bool write_instant(const struct datum_json *json, const struct weir_schema *schema,
                          const struct weir_datum *value, struct buffer *out)
{
    struct weir_datum number;

    if (!logical_encode_instant(schema_logical(schema), value->integer, &number, json->err)) {
        return false;
    }
    digits_append(number.integer, out);
    return true;
}

static bool write_array(const struct datum_json *json, const struct weir_schema *schema,
                        const struct weir_datum *array, int depth, struct buffer *out)
{
    buffer_append_byte(out, '[');
    for (size_t i = 0; i < array->array.count; i++) {
        if (i) {
            buffer_append_byte(out, ',');
        }
        if (!datum_json_write(json, schema ? schema->values : NULL, &array->array.items[i], depth,
                              out)) {
            return false;
        }
    }
    buffer_append_byte(out, ']');
    return true;
}

static bool has_string_keys(const struct weir_datum *map)
{
    for (size_t i = 0; i < map->map.count; i++) {
        if (map->map.entries[i].key.type != WEIR_DATUM_STRING) {
            return false;
        }
    }
    return true;
}

/* A key that is no string after all, such as a null one, is put in quotes. */
static bool write_name(const struct datum_json *json, const struct weir_schema *schema,
                       const struct weir_datum *key, int depth, struct buffer *out)
{
    size_t start = out->length;

    if (!datum_json_write(json, schema, key, depth, out)) {
        return false;
    }
    if (out->data[start] != '"') {
        struct slice text = datum_copy_text(json->workspace, slice_from(buffer_slice(out), start));

        out->length = start;
        write_string(text, out);
    }
    return true;
}

static bool write_map(const struct datum_json *json, const struct weir_schema *schema,
                      const struct weir_datum *map, int depth, struct buffer *out)
{
    if (schema && !schema->keys) {
        return FAIL_AS(json->err, NULL_POINTER_EXCEPTION, "The map's schema has none for its keys");
    }
    const struct weir_schema *keys = schema ? schema->keys : NULL;
    const struct weir_schema *values = schema ? schema->values : NULL;
    bool is_object = keys ? keys->type == WEIR_DATUM_STRING : has_string_keys(map);
    bool is_written = true;

    buffer_append_byte(out, is_object ? '{' : '[');
    for (size_t i = 0; i < map->map.count && is_written; i++) {
        const struct weir_entry *entry = &map->map.entries[i];

        if (i) {
            buffer_append_byte(out, ',');
        }
        if (is_object) {
            is_written = write_name(json, keys, &entry->key, depth, out);
            buffer_append_byte(out, ':');
            is_written = is_written && datum_json_write(json, values, &entry->value, depth, out);
            continue;
        }
        buffer_append_byte(out, '[');
        is_written = check_depth(json, depth + 1) &&
                     datum_json_write(json, keys, &entry->key, depth + 1, out);
        buffer_append_byte(out, ',');
        is_written = is_written && datum_json_write(json, values, &entry->value, depth + 1, out);
        buffer_append_byte(out, ']');
    }
    buffer_append_byte(out, is_object ? '}' : ']');
    return is_written;
}

/* With the comma before it, and the colon after. */
static void write_field_name(const struct kept_schema *kept, size_t index, struct buffer *out)
{
    struct slice name = kept->field_names[index];

    if (!kept->has_plain_names) {
        buffer_append(out, ",", index > 0);
        write_string(name, out);
        buffer_append_byte(out, ':');
        return;
    }
    char *next = buffer_reserve(out, name.length + strlen(",\"\":"));

    *next = ',';
    next += index > 0;
    *next++ = '"';
    next = mempcpy(next, name.data, name.length);
    *next++ = '"';
    *next++ = ':';
    out->length = (size_t)(next - out->data);
}

static bool write_struct(const struct datum_json *json, const struct weir_schema *schema,
                         const struct weir_datum *value, int depth, struct buffer *out)
{
    const struct weir_schema *own = value->structure.schema;

    if (!schema ||
        (own != schema && json->workspace->keep_schema(json->workspace, own) != schema)) {
        return FAIL_DATA(json->err, "Mismatching schema.");
    }
    buffer_append_byte(out, '{');
    for (size_t i = 0; i < schema->field_count; i++) {
        write_field_name(kept_schema(schema), i, out);
        if (!datum_json_write(json, schema->fields[i].schema, &value->structure.fields[i], depth,
                              out)) {
            return false;
        }
    }
    buffer_append_byte(out, '}');
    return true;
}

static bool write_null(const struct datum_json *json, const struct weir_schema *schema, int depth,
                       struct buffer *out)
{
    if (schema && json->nulls_take_defaults && !datum_is_null(&schema->default_value)) {
        return datum_json_write(json, schema, &schema->default_value, depth, out);
    }
    if (schema && !schema->optional) {
        return FAIL_DATA(json->err, "Conversion error: null value for field that is required and "
                                    "has no default value");
    }
    buffer_append(out, "null", 4);
    return true;
}

static bool refuse_type(const struct datum_json *json, const struct weir_schema *schema,
                        const struct weir_datum *value)
{
    const char *found = datum_class_name(value);

    if (!schema) {
        return FAIL_DATA(json->err, "Java class class %s does not have corresponding schema type.",
                         found);
    }
    if (schema_logical(schema)) {
        return FAIL_DATA(json->err, "Invalid type for %s, expected %s but was class %s",
                         strrchr(schema->name, '.') + 1,
                         schema_logical(schema) == LOGICAL_DECIMAL ? "BigDecimal" : "Date", found);
    }
    return FAIL_DATA(json->err, "Invalid type for %s: class %s", datum_type_name(schema->type),
                     found);
}

bool datum_json_write(const struct datum_json *json, const struct weir_schema *schema,
                      const struct weir_datum *value, int depth, struct buffer *out)
{
    if (datum_is_null(value)) {
        return write_null(json, schema, depth, out);
    }
    if (schema ? value->type != kept_schema(schema)->value_type : value->type > WEIR_DATUM_STRUCT) {
        return refuse_type(json, schema, value);
    }
    switch (value->type) {
    case WEIR_DATUM_STRING:
        write_string(datum_slice(value), out);
        return true;
    case WEIR_DATUM_BYTES:
        write_bytes(datum_slice(value), out);
        return true;
    case WEIR_DATUM_DECIMAL:
        return write_decimal(json, schema, value, out);
    case WEIR_DATUM_INSTANT:
        return write_instant(json, schema, value, out);
    case WEIR_DATUM_ARRAY:
        return check_depth(json, depth + 1) && write_array(json, schema, value, depth + 1, out);
    case WEIR_DATUM_MAP:
        return check_depth(json, depth + 1) && write_map(json, schema, value, depth + 1, out);
    case WEIR_DATUM_STRUCT:
        return check_depth(json, depth + 1) && write_struct(json, schema, value, depth + 1, out);
    default:
        break;
    }
    if (datum_type_is_integer(value->type)) {
        digits_append(value->integer, out);
        return true;
    }
    bool is_quoted = datum_type_is_real(value->type) && !isfinite(value->real);

    buffer_append(out, "\"", is_quoted);
    datum_print(value, out);
    buffer_append(out, "\"", is_quoted);
    return true;
}

/* Schemas */

static bool write_schema(const struct datum_json *json, const struct weir_schema *schema,
                         const char *field_name, int depth, struct buffer *out);

static void write_member(const char *name, const char *text, struct buffer *out)
{
    if (text) {
        buffer_printf(out, ",\"%s\":", name);
        write_string(slice_of(text), out);
    }
}

static bool write_children(const struct datum_json *json, const struct weir_schema *schema,
                           int depth, struct buffer *out)
{
    bool is_written = true;

    if (schema->type == WEIR_DATUM_MAP) {
        buffer_append_text(out, ",\"keys\":");
        is_written = write_schema(json, schema->keys, NULL, depth, out);
    }
    if (schema->type == WEIR_DATUM_MAP || schema->type == WEIR_DATUM_ARRAY) {
        buffer_append_text(out, schema->type == WEIR_DATUM_MAP ? ",\"values\":" : ",\"items\":");
        is_written = is_written && write_schema(json, schema->values, NULL, depth, out);
    }
    if (schema->type == WEIR_DATUM_STRUCT) {
        buffer_append_text(out, ",\"fields\":[");
        for (size_t i = 0; i < schema->field_count && is_written; i++) {
            const struct weir_field *field = &schema->fields[i];

            buffer_append(out, ",", i > 0);
            is_written = write_schema(json, field->schema, field->name, depth + 1, out);
        }
        buffer_append_byte(out, ']');
    }
    return is_written;
}

static void write_parameters(const struct weir_schema *schema, struct buffer *out)
{
    for (size_t i = 0; i < schema->parameter_count; i++) {
        buffer_append_text(out, i ? "," : ",\"parameters\":{");
        write_string(slice_of(schema->parameters[i].name), out);
        buffer_append_byte(out, ':');
        write_string(slice_of(schema->parameters[i].value), out);
    }
    buffer_append(out, "}", schema->parameter_count > 0);
}

static bool write_schema(const struct datum_json *json, const struct weir_schema *schema,
                         const char *field_name, int depth, struct buffer *out)
{
    if (!schema) {
        buffer_append_text(out, "null");
        return true;
    }
    buffer_printf(out, "{\"type\":\"%s\"", datum_json_type_names[schema->type]);
    if (!check_depth(json, depth + 1) || !write_children(json, schema, depth + 1, out)) {
        return false;
    }
    buffer_printf(out, ",\"optional\":%s", schema->optional ? "true" : "false");
    write_member("name", schema->name, out);
    if (schema->has_version) {
        buffer_printf(out, ",\"version\":%d", schema->version);
    }
    write_member("doc", schema->doc, out);
    write_parameters(schema, out);
    if (!datum_is_null(&schema->default_value)) {
        buffer_append_text(out, ",\"default\":");
        if (!datum_json_write(json, schema, &schema->default_value, depth + 1, out)) {
            return false;
        }
    }
    write_member("field", field_name, out);
    buffer_append_byte(out, '}');
    return true;
}

bool datum_json_write_schema(const struct datum_json *json, const struct weir_schema *schema,
                             int depth, struct buffer *out)
{
    return write_schema(json, schema, NULL, depth, out);
}
