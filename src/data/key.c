/*
 * The storage format of a key. NULL is ff, and nothing else starts with that byte.
 *
 *   integer    0 to 199 are 20..e7. Above, e8..ef count the 1 to 8 big-endian bytes that
 *              follow. Below zero, 1f..18 do. Booleans, dates and times are integers.
 *   bytes      The bytes and then 00. Each 00, 01, fe or ff among them is escaped as
 *              01 01, 01 02, fe 01 or fe 02. Every type not named here is its bytes.
 *              Text in a collation with a folding is folded first, and sorted
 *              text is what sorting_append gives.
 *   float      01, then the 64 bits with the sign flipped, or all flipped if it was set.
 *   numeric    Its numeric_class. If negative or positive, then the exponent as an
 *              integer, a byte of 1 + each pair of digits, and 00. These are inverted
 *              for a negative number.
 *   timetz     Two integers: microseconds in UTC, then seconds west.
 *   interval   Two integers: its span in whole days, then the microseconds left.
 *   enum       The label's position, as an integer.
 *   uuid       01, then the bytes.
 *   array      01 before each element's key, and 00 after the last. Then as integers the
 *              number of dimensions, their lengths and their lower bounds.
 *   jsonb      Its part_kind, then a string's, number's or boolean's key, or a container's size
 *              and its keys and values. A whole value that is an empty array is 01, and
 *              one that is too deep is 08 and its text.
 *   struct     01, then the key of each field.
 *   map        For each entry 01 and the keys of its key and value, in the order of those bytes.
 *              Then 00.
 */
#include "data/key.h"

#include <stdlib.h>

#include "data/array.h"
#include "data/container.h"
#include "data/floating.h"
#include "data/folding.h"
#include "data/interval.h"
#include "data/json_parts.h"
#include "data/numeric.h"
#include "data/row.h"
#include "data/scanner.h"
#include "data/sorting.h"

enum {
    KEY_END = 0x00,
    KEY_PRESENT = 0x01,
    KEY_LOW_ESCAPE = 0x01,
    KEY_HIGH_ESCAPE = 0xfe,
    KEY_NULL = 0xff,
    KEY_ZERO = 0x20,
    KEY_SMALL_INTEGERS = 200
};

static void encode_integer(int64_t integer, struct buffer *out)
{
    if (integer >= 0 && integer < KEY_SMALL_INTEGERS) {
        buffer_append_byte(out, (uint8_t)(KEY_ZERO + integer));
        return;
    }
    uint64_t significant = (uint64_t)(integer < 0 ? ~integer : integer) | 1;
    size_t width = 8 - (size_t)__builtin_clzll(significant) / 8;

    buffer_append_byte(
        out, (uint8_t)(integer < 0 ? KEY_ZERO - width : KEY_ZERO + KEY_SMALL_INTEGERS - 1 + width));
    buffer_append_big_endian(out, (uint64_t)integer, width);
}

static bool is_plain_byte(char byte)
{
    return (uint8_t)byte > KEY_LOW_ESCAPE && (uint8_t)byte < KEY_HIGH_ESCAPE;
}

static void encode_bytes(struct slice bytes, struct buffer *out)
{
    buffer_append_slice(out, scan_while(&bytes, is_plain_byte));
    while (bytes.length) {
        uint8_t byte = (uint8_t)*scan_take(&bytes, 1).data;

        buffer_append_byte(out, byte <= KEY_LOW_ESCAPE ? KEY_LOW_ESCAPE : KEY_HIGH_ESCAPE);
        buffer_append_byte(out, 1 + (byte & 1));
        buffer_append_slice(out, scan_while(&bytes, is_plain_byte));
    }
    buffer_append_byte(out, KEY_END);
}

/* Other bytes for the text are made after its place in `out`, with room for every escape. */
static void encode_text(const struct collation *collation, struct slice text, struct buffer *out)
{
    const struct sorting *sorting = sorting_of(collation);
    const struct folding *folding = folding_of(collation);
    size_t start = out->length;

    if (sorting) {
        sorting_append(sorting, text, out);
    } else if (folding) {
        folding_append(folding, text, out);
    } else {
        encode_bytes(text, out);
        return;
    }
    size_t length = out->length - start;
    char *moved = buffer_reserve(out, 2 * length + 1) + length + 1;

    memcpy(moved, out->data + start, length);
    out->length = start;
    encode_bytes((struct slice){moved, length}, out);
}

static void encode_float(double real, struct buffer *out)
{
    uint64_t bits = (uint64_t)floating_value(real == 0 ? 0 : real).integer;

    buffer_append_byte(out, KEY_PRESENT);
    buffer_append_big_endian(out, bits >> 63 ? ~bits : bits | UINT64_C(1) << 63, sizeof bits);
}

static int next_digit(struct slice *digits)
{
    scan_character(digits, '.');
    return digits->length ? *scan_take(digits, 1).data - '0' : 0;
}

static void encode_numeric(const struct value *value, struct buffer *out)
{
    enum numeric_class class = numeric_classify(value);
    struct numeric_digits number;

    buffer_append_byte(out, class);
    if (class != NUMERIC_NEGATIVE && class != NUMERIC_POSITIVE) {
        return;
    }
    size_t start = out->length;

    numeric_significant_digits(value, &number);
    encode_integer(number.exponent, out);
    while (number.digits.length) {
        int tens = next_digit(&number.digits);

        buffer_append_byte(out, (uint8_t)(1 + tens * 10 + next_digit(&number.digits)));
    }
    buffer_append_byte(out, KEY_END);
    for (size_t i = start; class == NUMERIC_NEGATIVE && i < out->length; i++) {
        out->data[i] = (char)~out->data[i];
    }
}

static void encode_timetz(struct timetz time, struct buffer *out)
{
    encode_integer(time.micros - time.offset_seconds * MICROS_PER_SECOND, out);
    encode_integer(-(int64_t)time.offset_seconds, out);
}

static void encode_interval(struct interval interval, struct buffer *out)
{
    int64_t days = (int64_t)interval.months * DAYS_PER_MONTH + interval.days;

    encode_integer(days + floor_divide(interval.micros, MICROS_PER_DAY), out);
    encode_integer(floor_remainder(interval.micros, MICROS_PER_DAY), out);
}

static void encode_label(const struct type *type, struct slice label, struct buffer *out)
{
    size_t position = type_label_position(type, label);

    encode_integer((int64_t)position, out);
    if (position == type->label_count) {
        encode_bytes(label, out); /* Labels that the type lacks still get keys of their own. */
    }
}

static void encode_array(const struct type *type, const struct value *value, struct buffer *out)
{
    struct array_reader reader;
    struct value element;

    array_open(value, &reader);
    while (array_next(&reader, &element)) {
        buffer_append_byte(out, KEY_PRESENT);
        key_encode(type->element, &element, out);
    }
    buffer_append_byte(out, KEY_END);
    encode_integer((int64_t)reader.shape.dimension_count, out);
    for (size_t i = 0; i < reader.shape.dimension_count; i++) {
        encode_integer(reader.shape.lengths[i], out);
    }
    for (size_t i = 0; i < reader.shape.dimension_count; i++) {
        encode_integer(reader.shape.lower_bounds[i], out);
    }
}

static void encode_next(const struct type *type, struct decoder *items, struct buffer *out)
{
    struct value item;

    value_decode(items, &item);
    key_encode(type, &item, out);
}

static void encode_struct(const struct type *type, const struct value *value, struct buffer *out)
{
    struct decoder fields = container_items(type, value);

    buffer_append_byte(out, KEY_PRESENT);
    for (size_t i = 0; i < type->field_count; i++) {
        encode_next(type->fields[i].type, &fields, out);
    }
}

static void encode_part(const struct collation *collation, struct slice part, struct arena *scratch,
                        struct buffer *out)
{
    enum part_kind kind = part_kind_of(part);
    struct value number;
    struct error ignored;

    buffer_append_byte(out, kind);
    if (kind == PART_STRING) {
        encode_text(collation, part_text(part, scratch), out);
    } else if (kind == PART_NUMBER && numeric_parse(part, scratch, &number, &ignored)) {
        encode_numeric(&number, out);
    } else {
        encode_integer(kind == PART_BOOLEAN ? part.data[0] == 't' : part_count(part), out);
    }
    for (struct part_reader reader = part_open(part); part_next(&reader);) {
        if (reader.is_object) {
            encode_text(collation, part_text(reader.key, scratch), out);
        }
        encode_part(collation, reader.value, scratch, out);
    }
}

static void encode_jsonb(const struct type *type, const struct value *value, struct buffer *out)
{
    struct arena scratch = {0};

    if (slice_equal(part_of(value), slice_of("[]"))) {
        buffer_append_byte(out, KEY_PRESENT);
    } else if (part_is_too_deep(part_of(value))) {
        buffer_append_byte(out, PART_OBJECT + 1);
        encode_bytes(part_of(value), out);
    } else {
        encode_part(type->collation, part_of(value), &scratch, out);
    }
    arena_free(&scratch);
}

static int compare_entries(const void *left, const void *right)
{
    return slice_compare(*(const struct slice *)left, *(const struct slice *)right);
}

static void encode_map(const struct type *type, const struct value *value, struct buffer *out)
{
    struct arena arena = {0};
    struct decoder items = container_items(type, value);
    size_t count = container_count(type, value) / 2;
    struct slice *entries = arena_alloc(&arena, count, sizeof *entries);
    size_t start = out->length;

    for (size_t i = 0; i < count; i++) {
        buffer_append_byte(out, KEY_PRESENT);
        encode_next(type->key, &items, out);
        encode_next(type->element, &items, out);
        entries[i] = arena_copy(&arena, slice_from(buffer_slice(out), start));
        out->length = start;
    }
    qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t i = 0; i < count; i++) {
        buffer_append_slice(out, entries[i]);
    }
    buffer_append_byte(out, KEY_END);
    arena_free(&arena);
}

void key_encode(const struct type *type, const struct value *value, struct buffer *out)
{
    if (value->kind == VALUE_INTEGER) {
        encode_integer(value->integer, out);
        return;
    }
    if (value_is_null(value)) {
        buffer_append_byte(out, KEY_NULL);
        return;
    }
    switch (type->id) {
    case TYPE_REAL:
    case TYPE_DOUBLE:
        encode_float(value->real, out);
        break;
    case TYPE_NUMERIC:
        encode_numeric(value, out);
        break;
    case TYPE_CHAR:
        encode_text(type->collation, value_unpadded(value), out);
        break;
    case TYPE_JSONB:
        encode_jsonb(type, value, out);
        break;
    case TYPE_TIMETZ:
        encode_timetz(timetz_of(value), out);
        break;
    case TYPE_INTERVAL:
        encode_interval(interval_of(value), out);
        break;
    case TYPE_ENUM:
        encode_label(type, value_slice(value), out);
        break;
    case TYPE_UUID:
        buffer_append_byte(out, KEY_PRESENT);
        buffer_append_slice(out, value_slice(value));
        break;
    case TYPE_ARRAY:
        encode_array(type, value, out);
        break;
    case TYPE_STRUCT:
        encode_struct(type, value, out);
        break;
    case TYPE_MAP:
        encode_map(type, value, out);
        break;
    default:
        encode_text(type->collation, value_slice(value), out);
    }
}
