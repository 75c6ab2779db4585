#include <math.h>

#include "data/container.h"
#include "data/datetime.h"
#include "data/digits.h"
#include "data/json_text.h"
#include "format/serde/json_values.h"
#include "format/serde/scalar.h"

enum {
    LAST_PLAIN_YEAR = 9999
};

void json_from_text(struct slice text, struct buffer *out)
{
    if (!text.length || json_plain_length(text.data, text.length) < text.length) {
        json_text_quote(text, out);
        return;
    }
    char *quoted = buffer_reserve(out, text.length + 2);

    quoted[0] = quoted[text.length + 1] = '"';
    memcpy(quoted + 1, text.data, text.length);
    out->length += text.length + 2;
}

static void append_part(char separator, int64_t number, size_t width, struct buffer *out)
{
    if (separator) {
        buffer_append_byte(out, (uint8_t)separator);
    }
    digits_append_padded(digits_magnitude(number), width, out);
}

static void print_date(int64_t days, struct buffer *out)
{
    struct civil_date date = date_to_civil(days);

    append_part((char)(date.year < 0                 ? '-'
                       : date.year > LAST_PLAIN_YEAR ? '+'
                                                     : 0),
                date.year, 4, out);
    append_part('-', date.month, 2, out);
    append_part('-', date.day, 2, out);
}

/* A TIME has no fraction, and no seconds if they are zero. */
static void print_instant(const struct type *type, const struct value *value, struct buffer *out)
{
    if (type->id == TYPE_DATE) {
        print_date(value->integer, out);
        return;
    }
    bool is_time = type->id == TYPE_TIME;
    int64_t micros = floor_remainder(value->integer, MICROS_PER_DAY);
    int64_t seconds = micros % MICROS_PER_MINUTE / MICROS_PER_SECOND;

    if (!is_time) {
        print_date(floor_divide(value->integer, MICROS_PER_DAY), out);
    }
    append_part(is_time ? (char)0 : (char)'T', micros / MICROS_PER_HOUR, 2, out);
    append_part(':', micros % MICROS_PER_HOUR / MICROS_PER_MINUTE, 2, out);
    if (!is_time || seconds) {
        append_part(':', seconds, 2, out);
    }
    if (!is_time) {
        append_part('.', micros % MICROS_PER_SECOND / 1000, 3, out);
    }
}

static void write_scalar(const struct type *type, const struct value *value, enum json_style style,
                         bool is_name, struct buffer *out)
{
    bool is_calendar = style == JSON_FOR_CLIENTS && scalar_is_instant(type);
    bool is_quoted = is_name || is_calendar || type->id == TYPE_BYTEA ||
                     (type_is_float(type) && !isfinite(value->real));

    if (is_quoted) {
        buffer_append_byte(out, '"');
    }
    if (is_calendar) {
        print_instant(type, value, out);
    } else {
        scalar_print(type, value, out);
    }
    if (is_quoted) {
        buffer_append_byte(out, '"');
    }
}

static bool is_container(const struct type *type)
{
    return type->id == TYPE_ARRAY || type->id == TYPE_MAP || type->id == TYPE_STRUCT;
}

/* A map in a query's result may have keys of any type, and JSON has only strings. */
static void write_name(const struct type *type, const struct value *key, enum json_style style,
                       struct arena *scratch, struct buffer *out)
{
    if (value_is_null(key) || is_container(type)) {
        struct buffer text = {0};

        json_from_value(type, key, style, scratch, &text);
        json_from_text(buffer_slice(&text), out);
        buffer_free(&text);
    } else if (type_is_string(type)) {
        json_from_text(value_slice(key), out);
    } else {
        write_scalar(type, key, style, true, out);
    }
}

static void write_container(const struct type *type, const struct value *value,
                            enum json_style style, struct arena *scratch, struct buffer *out)
{
    struct value_list list = container_open(type, value, scratch);

    buffer_append_byte(out, type->id == TYPE_ARRAY ? '[' : '{');
    for (size_t i = 0; i < list.count; i++) {
        if (i) {
            buffer_append_byte(out, ',');
        }
        if (type->id == TYPE_STRUCT) {
            json_from_text(slice_of(type->fields[i].name), out);
        } else if (type->id == TYPE_MAP) {
            write_name(type->key, &list.items[i++], style, scratch, out);
        }
        if (type->id != TYPE_ARRAY) {
            buffer_append_byte(out, ':');
        }
        json_from_value(type->id == TYPE_STRUCT ? type->fields[i].type : type->element,
                        &list.items[i], style, scratch, out);
    }
    buffer_append_byte(out, type->id == TYPE_ARRAY ? ']' : '}');
}

void json_from_value(const struct type *type, const struct value *value, enum json_style style,
                     struct arena *scratch, struct buffer *out)
{
    if (value_is_null(value)) {
        buffer_append(out, "null", 4);
    } else if (type_is_string(type)) {
        json_from_text(value_slice(value), out);
    } else if (type_is_integer(type)) {
        digits_append(value->integer, out);
    } else if (is_container(type)) {
        write_container(type, value, style, scratch, out);
    } else {
        write_scalar(type, value, style, false, out);
    }
}
