#include "format/json_writer.h"

#include <math.h>

#include "data/array.h"
#include "data/binary.h"
#include "data/container.h"
#include "data/datetime.h"
#include "data/hstore.h"
#include "data/json_text.h"
#include "data/numeric.h"
#include "data/row.h"

void json_write_string(struct slice text, struct buffer *out)
{
    json_text_quote(text, out);
}

static void write_quoted(const struct type *type, const struct value *value, struct buffer *out)
{
    buffer_append_byte(out, '"');
    value_print(type, value, out);
    buffer_append_byte(out, '"');
}

/* JSON has no NaN or infinity, so those are strings. */
static void write_number(const struct type *type, const struct value *value, bool is_finite,
                         struct buffer *out)
{
    if (is_finite) {
        value_print(type, value, out);
    } else {
        write_quoted(type, value, out);
    }
}

static void write_element(const struct type *type, const struct value *element, struct buffer *out)
{
    json_write_value(type->element, element, out);
}

static void write_map_key(const struct type *type, struct decoder *items, struct buffer *out)
{
    struct buffer text = {0};
    struct value key;

    value_decode(items, &key);
    if (key.kind == VALUE_BYTES && type_is_string(type)) {
        json_write_string(value_slice(&key), out);
        return;
    }
    if (value_is_null(&key) || type->id == TYPE_BOOLEAN || type_is_container(type)) {
        json_write_value(type, &key, &text);
    } else {
        value_print(type, &key, &text);
    }
    json_write_string(buffer_slice(&text), out);
    buffer_free(&text);
}

static void write_object(const struct type *type, const struct value *value, struct buffer *out)
{
    struct decoder items = container_items(type, value);
    bool is_map = type->id == TYPE_MAP;

    buffer_append_byte(out, '{');
    for (size_t i = 0; is_map ? items.rest.length > 0 : i < type->field_count; i++) {
        struct value item;

        buffer_append(out, ",", i > 0);
        if (is_map) {
            write_map_key(type->key, &items, out);
        } else {
            json_write_string(slice_of(type->fields[i].name), out);
        }
        buffer_append_byte(out, ':');
        value_decode(&items, &item);
        json_write_value(is_map ? type->element : type->fields[i].type, &item, out);
    }
    buffer_append_byte(out, '}');
}

void json_write_value(const struct type *type, const struct value *value, struct buffer *out)
{
    static const struct array_syntax array_syntax = {
        .open = '[', .separator = ',', .close = ']', .write_element = write_element};

    if (value_is_null(value)) {
        buffer_append_text(out, "null");
        return;
    }
    switch (type->id) {
    case TYPE_BOOLEAN:
        buffer_append_text(out, value->integer ? "true" : "false");
        break;
    case TYPE_SMALLINT:
    case TYPE_INTEGER:
    case TYPE_BIGINT:
        digits_append(value->integer, out);
        break;
    case TYPE_REAL:
    case TYPE_DOUBLE:
        write_number(type, value, isfinite(value->real), out);
        break;
    case TYPE_NUMERIC:
        write_number(type, value, numeric_is_finite(value), out);
        break;
    case TYPE_BYTEA:
        buffer_append_text(out, "\"\\"); /* This escapes the backslash that starts it. */
        bytea_print(value_slice(value), out);
        buffer_append_byte(out, '"');
        break;
    case TYPE_DATE:
    case TYPE_TIME:
    case TYPE_TIMETZ:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        buffer_append_byte(out, '"');
        datetime_print(type, value, DATETIME_JSON, out);
        buffer_append_byte(out, '"');
        break;
    case TYPE_INTERVAL:
    case TYPE_UUID:
        write_quoted(type, value, out);
        break;
    case TYPE_JSON:
    case TYPE_JSONB:
        buffer_append_slice(out, value_slice(value));
        break;
    case TYPE_ARRAY:
        array_write(type, value, &array_syntax, out);
        break;
    case TYPE_STRUCT:
    case TYPE_MAP:
        write_object(type, value, out);
        break;
    default:
        if (type_is_carried(type, "hstore")) {
            hstore_append_json(value_slice(value), out);
        } else {
            json_write_string(value_slice(value), out);
        }
    }
}

void json_write_row(const struct column *columns, const struct value *values, size_t count,
                    struct buffer *out)
{
    buffer_append_byte(out, '{');
    for (size_t i = 0; i < count; i++) {
        if (i) {
            buffer_append_byte(out, ',');
        }
        json_write_string(slice_of(columns[i].name), out);
        buffer_append_byte(out, ':');
        json_write_value(columns[i].type, &values[i], out);
    }
    buffer_append_byte(out, '}');
}
