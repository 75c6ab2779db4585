/*
 * A value is a type and its bytes. A container has a count, a size, an entry for each key and
 * for each value, and then the data to which the entries point. A small value is in its entry.
 */
#include "mysql/binlog/binary_json.h"

#include <mariadb/mysql.h>
#include <stdlib.h>

#include "data/digits.h"
#include "data/floating.h"
#include "data/json_text.h"
#include "format/base64.h"
#include "mysql/binlog/packed.h"
#include "mysql/binlog/wire.h"

enum json_type {
    SMALL_OBJECT,
    LARGE_OBJECT,
    SMALL_ARRAY,
    LARGE_ARRAY,
    LITERAL,
    INT16,
    UINT16,
    INT32,
    UINT32,
    INT64,
    UINT64,
    DOUBLE,
    STRING,
    OPAQUE = 15,
};

enum {
    PLAIN_DIGITS = 15, /* A double's point may be this far from its digits. */
    BASE64_LINE_BYTES = 57,
    GROWTH_LIMIT = 16, /* Of the text over the bytes, which only entries that overlap pass. */
};

struct printer {
    bool is_compact;
    size_t limit;
    struct buffer *out;
};

static bool print_value(const struct printer *printer, uint8_t type, struct slice bytes, int depth);

/* Gives the significant digits, and how many of them are before the point. */
static struct slice shortest_digits(double real, struct buffer *room, int *point)
{
    size_t length = 0;

    floating_print(type_simple(TYPE_DOUBLE), fabs(real), room);

    const char *text = buffer_text(room);
    size_t mantissa = strcspn(text, "e");

    *point = (int)strcspn(text, ".e") + (int)strtol(text + mantissa + !!text[mantissa], NULL, 10);
    for (size_t i = 0; i < mantissa; i++) {
        if (text[i] == '0' && !length) {
            --*point;
        } else if (text[i] != '.') {
            room->data[length++] = text[i];
        }
    }
    while (length && room->data[length - 1] == '0') {
        length--;
    }
    *point = length ? *point : 1;
    return (struct slice){room->data, length};
}

static void print_double(double real, struct buffer *out)
{
    struct buffer room = {0};
    int point;
    struct slice digits = shortest_digits(real, &room, &point);
    int count = (int)digits.length;

    buffer_append_text(out, signbit(real) ? "-" : "");
    if (point <= -PLAIN_DIGITS || (point > PLAIN_DIGITS && point >= count)) {
        digits_append_scaled(digits, digits.length - 1, out);
        buffer_append_byte(out, 'e');
        digits_append(point - 1, out);
    } else if (point < count) {
        digits_append_scaled(digits, (size_t)(count - point), out);
    } else {
        buffer_append_slice(out, digits);
        digits_append_zeros((size_t)(point - count), out);
        buffer_append_text(out, ".0");
    }
    buffer_free(&room);
}

static bool print_opaque(struct decoder *decoder, struct buffer *out)
{
    uint8_t type = decode_byte(decoder);
    struct decoder data = {.rest = decode_sized(decoder)};

    if (type == MYSQL_TYPE_NEWDECIMAL) {
        unsigned precision = decode_byte(&data);
        unsigned scale = decode_byte(&data);

        return my_print_decimal(data.rest, precision, scale, out);
    }
    buffer_append_byte(out, '"');
    if (type == MYSQL_TYPE_DATE || type == MYSQL_TYPE_TIME || type == MYSQL_TYPE_DATETIME ||
        type == MYSQL_TYPE_TIMESTAMP) {
        my_print_packed_time(type, my_decode_signed(&data, 8), out);
    } else {
        buffer_printf(out, "base64:type%u:", type);
        while (data.rest.length > BASE64_LINE_BYTES) {
            base64_encode(decode_bytes(&data, BASE64_LINE_BYTES), out);
            buffer_append_text(out, "\\n");
        }
        base64_encode(data.rest, out);
    }
    buffer_append_byte(out, '"');
    return !data.failed;
}

static struct slice at_offset(struct slice container, uint64_t offset)
{
    return slice_from(container, offset < container.length ? offset : container.length);
}

static bool print_container(const struct printer *printer, uint8_t type, struct slice bytes,
                            int depth)
{
    bool is_object = type <= LARGE_OBJECT;
    size_t width = type & 1 ? 4 : 2;
    struct decoder entries = {.rest = bytes};
    uint64_t count = my_decode_number(&entries, width);

    decode_bytes(&entries, width);

    struct decoder keys = {.rest = decode_bytes(&entries, is_object ? count * (width + 2) : 0)};

    buffer_append_byte(printer->out, is_object ? '{' : '[');
    for (uint64_t i = 0; i < count && !entries.failed; i++) {
        buffer_append_text(printer->out, !i ? "" : printer->is_compact ? "," : ", ");
        if (is_object) {
            struct decoder key = {.rest = at_offset(bytes, my_decode_number(&keys, width))};

            json_text_quote(decode_bytes(&key, my_decode_number(&keys, 2)), printer->out);
            buffer_append_text(printer->out, printer->is_compact ? ":" : ": ");
            entries.failed |= key.failed;
        }
        uint8_t inner = decode_byte(&entries);
        struct slice value = decode_bytes(&entries, width);

        if (inner < LITERAL || inner > (width == 4 ? UINT32 : UINT16)) {
            value = at_offset(bytes, my_decode_number(&(struct decoder){.rest = value}, width));
        }
        entries.failed |= !print_value(printer, inner, value, depth + 1);
    }
    buffer_append_byte(printer->out, is_object ? '}' : ']');
    return !entries.failed;
}

static bool print_value(const struct printer *printer, uint8_t type, struct slice bytes, int depth)
{
    static const char *const literals[] = {"null", "true", "false"};
    struct decoder decoder = {.rest = bytes};
    struct buffer *out = printer->out;

    if (depth > JSON_TEXT_MAX_DEPTH || out->length > printer->limit) {
        return false;
    }
    if (type <= LARGE_ARRAY) {
        return print_container(printer, type, bytes, depth);
    }
    if (type == LITERAL) {
        buffer_append_text(out, literals[decode_byte(&decoder) % COUNT_OF(literals)]);
    } else if (type <= UINT64) {
        size_t width = (size_t)2 << (type - INT16) / 2;

        if ((type - INT16) % 2) {
            digits_append_padded(my_decode_number(&decoder, width), 1, out);
        } else {
            digits_append(my_decode_signed(&decoder, width), out);
        }
    } else if (type == DOUBLE) {
        struct value number = {.integer = my_decode_signed(&decoder, 8)};

        print_double(number.real, out);
    } else if (type == STRING) {
        json_text_quote(decode_sized(&decoder), out);
    } else if (type != OPAQUE || !print_opaque(&decoder, out)) {
        return false;
    }
    return !decoder.failed;
}

/* A column that was added as NOT NULL holds no bytes at all. */
bool my_print_json(struct slice bytes, bool is_compact, struct buffer *out)
{
    struct printer printer = {is_compact, out->length + GROWTH_LIMIT * bytes.length, out};

    if (!bytes.length) {
        buffer_append_text(out, "null");
        return true;
    }
    return print_value(&printer, (uint8_t)bytes.data[0], slice_from(bytes, 1), 0);
}
