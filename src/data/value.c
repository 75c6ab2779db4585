#include "data/value.h"

#include "base/text.h"
#include "data/array.h"
#include "data/binary.h"
#include "data/container.h"
#include "data/floating.h"
#include "data/folding.h"
#include "data/interval.h"
#include "data/json_text.h"
#include "data/key.h"
#include "data/numeric.h"
#include "data/row.h"
#include "data/scanner.h"
#include "data/sorting.h"

#define ORDER_OF(left, right) (((left) > (right)) - ((left) < (right)))

struct value value_copy(const struct value *value, struct arena *arena)
{
    return value->kind == VALUE_BYTES ? value_bytes(arena_copy(arena, value_slice(value))) : *value;
}

bool value_identical(const struct value *left, const struct value *right)
{
    if (left->kind != right->kind) {
        return false;
    }
    switch (left->kind) {
    case VALUE_INTEGER:
    case VALUE_FLOAT: /* By its bits. */
        return left->integer == right->integer;
    case VALUE_DECIMAL:
        return left->integer == right->integer && left->scale == right->scale;
    case VALUE_BYTES:
        return slice_equal(value_slice(left), value_slice(right));
    default:
        return true;
    }
}

/* By the time in UTC, then from east to west. */
static int compare_timetz(struct timetz left, struct timetz right)
{
    int64_t first = left.micros - left.offset_seconds * MICROS_PER_SECOND;
    int64_t second = right.micros - right.offset_seconds * MICROS_PER_SECOND;

    return first != second ? ORDER_OF(first, second)
                           : ORDER_OF(right.offset_seconds, left.offset_seconds);
}

static int compare_intervals(struct interval left, struct interval right)
{
    __int128 first = interval_span(left);
    __int128 second = interval_span(right);

    return ORDER_OF(first, second);
}

static int compare_labels(const struct type *type, struct slice left, struct slice right)
{
    size_t first = type_label_position(type, left);
    size_t second = type_label_position(type, right);

    return first != second ? ORDER_OF(first, second) : slice_compare(left, right);
}

static int compare_texts(const struct type *type, struct slice left, struct slice right)
{
    const struct folding *folding = folding_of(type->collation);

    if (type->collation && type->collation->orders_keys) {
        return sorting_compare(sorting_of(type->collation), left, right);
    }
    return folding ? folding_compare(folding, left, right) : slice_compare(left, right);
}

static int compare_structs(const struct type *type, const struct value *left,
                           const struct value *right)
{
    struct decoder first = container_items(type, left);
    struct decoder second = container_items(type, right);
    int order = 0;

    for (size_t i = 0; i < type->field_count && !order; i++) {
        struct value one;
        struct value other;

        value_decode(&first, &one);
        value_decode(&second, &other);
        order = value_is_null(&one) || value_is_null(&other)
                    ? value_is_null(&one) - value_is_null(&other)
                    : value_compare(type->fields[i].type, &one, &other);
    }
    return order;
}

static int compare_keys(const struct type *type, const struct value *left,
                        const struct value *right)
{
    struct buffer keys = {0};

    key_encode(type, left, &keys);
    size_t split = keys.length;

    key_encode(type, right, &keys);
    int order =
        slice_compare((struct slice){keys.data, split}, slice_from(buffer_slice(&keys), split));

    buffer_free(&keys);
    return order;
}

int value_compare(const struct type *type, const struct value *left, const struct value *right)
{
    switch (type->id) {
    case TYPE_BOOLEAN:
    case TYPE_SMALLINT:
    case TYPE_INTEGER:
    case TYPE_BIGINT:
    case TYPE_DATE:
    case TYPE_TIME:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return ORDER_OF(left->integer, right->integer);
    case TYPE_REAL:
    case TYPE_DOUBLE:
        return floating_compare(left->real, right->real);
    case TYPE_NUMERIC:
        return numeric_compare(left, right);
    case TYPE_CHAR:
        return compare_texts(type, value_unpadded(left), value_unpadded(right));
    case TYPE_TIMETZ:
        return compare_timetz(timetz_of(left), timetz_of(right));
    case TYPE_INTERVAL:
        return compare_intervals(interval_of(left), interval_of(right));
    case TYPE_ENUM:
        return compare_labels(type, value_slice(left), value_slice(right));
    case TYPE_ARRAY:
        return array_compare(type, left, right);
    case TYPE_STRUCT:
        return compare_structs(type, left, right);
    case TYPE_MAP:
    case TYPE_JSONB:
        return value_identical(left, right) ? 0 : compare_keys(type, left, right);
    default:
        return compare_texts(type, value_slice(left), value_slice(right));
    }
}

static bool parse_boolean(struct slice text, struct value *out, struct error *err)
{
    static const struct {
        const char *word;
        size_t shortest; /* Any longer start of the word will do. */
        bool truth;
    } words[] = {
        {"true", 1, true}, {"false", 1, false}, {"yes", 1, true}, {"no", 1, false},
        {"on", 2, true},   {"off", 2, false},   {"1", 1, true},   {"0", 1, false},
    };
    struct slice word = text_trim(text);

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (word.length >= words[i].shortest && word.length <= strlen(words[i].word) &&
            strncasecmp(word.data, words[i].word, word.length) == 0) {
            *out = value_integer(words[i].truth);
            return true;
        }
    }
    return scan_fail("boolean", text, err);
}

static bool parse_integer(const struct type *type, struct slice text, struct value *out,
                          struct error *err)
{
    struct slice rest = text;
    int64_t number;

    if ((text_to_integer(text, &number) || text_to_integer(text_trim(text), &number)) &&
        type_holds_integer(type, number)) {
        *out = value_integer(number);
        return true;
    }
    scan_spaces(&rest);
    scan_sign(&rest);
    if (!scan_number(&rest, &number) || text_trim(rest).length) {
        return scan_fail(type_base_name(type), text, err);
    }
    error_set(err, ERROR_DATA, "value \"%.*s\" is out of range for type %s", SLICE_ARGUMENTS(text),
              type_base_name(type));
    return false;
}

static bool parse_label(const struct type *type, struct slice text, struct value *out,
                        struct error *err)
{
    if (type_label_position(type, text) == type->label_count) {
        error_set(err, ERROR_DATA, "invalid input value for enum %s: \"%.*s\"",
                  type_base_name(type), SLICE_ARGUMENTS(text));
        return false;
    }
    *out = value_bytes(text);
    return true;
}

bool value_parse(const struct type *type, struct slice text, struct arena *arena, struct value *out,
                 struct error *err)
{
    if (text.length > UINT32_MAX / 2) {
        error_set(err, ERROR_DATA, "a value of type %s is longer than 2 GB", type_base_name(type));
        return false;
    }
    switch (type->id) {
    case TYPE_BOOLEAN:
        return parse_boolean(text, out, err);
    case TYPE_SMALLINT:
    case TYPE_INTEGER:
    case TYPE_BIGINT:
        return parse_integer(type, text, out, err);
    case TYPE_REAL:
    case TYPE_DOUBLE:
        return floating_parse(type, text, arena, out, err);
    case TYPE_NUMERIC:
        return numeric_parse(text, arena, out, err);
    case TYPE_BYTEA:
        return bytea_parse(text, arena, out, err);
    case TYPE_DATE:
    case TYPE_TIME:
    case TYPE_TIMETZ:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return datetime_parse(type, text, arena, out, err);
    case TYPE_INTERVAL:
        return interval_parse(text, arena, out, err);
    case TYPE_UUID:
        return uuid_parse_text(text, arena, out, err);
    case TYPE_ENUM:
        return parse_label(type, text, out, err);
    case TYPE_ARRAY:
        return array_parse(type, text, arena, out, err);
    case TYPE_STRUCT:
    case TYPE_MAP:
        error_set(err, ERROR_UNSUPPORTED, "a %s cannot be given as text", type_base_name(type));
        return false;
    default:
        *out = value_bytes(text);
        return true;
    }
}

static void print_field(struct slice text, struct buffer *out)
{
    bool needs_quotes = !text.length;

    for (size_t i = 0; i < text.length; i++) {
        needs_quotes =
            needs_quotes || scan_is_space(text.data[i]) || strchr("\"\\(),", text.data[i]);
    }
    buffer_append(out, "\"", needs_quotes);
    for (size_t i = 0; i < text.length; i++) {
        buffer_append(out, &text.data[i], text.data[i] == '"' || text.data[i] == '\\');
        buffer_append(out, &text.data[i], 1);
    }
    buffer_append(out, "\"", needs_quotes);
}

/* ksqlDB's structs and maps print much as PostgreSQL's records do, with every scalar quoted. */
static void print_items(const struct type *type, const struct value *value, struct buffer *out)
{
    struct decoder items = container_items(type, value);
    struct buffer text = {0};
    size_t count = container_count(type, value);

    buffer_append_byte(out, '(');
    for (size_t i = 0; i < count; i++) {
        const struct type *item_type = container_item_type(type, i);
        struct value item;

        buffer_append(out, ",", i > 0);
        value_decode(&items, &item);
        if (value_is_null(&item)) {
            continue;
        }
        if (type_is_container(item_type) && !type_is_record(type)) {
            value_print(item_type, &item, out);
        } else {
            text.length = 0;
            value_print(item_type, &item, &text);
            (type_is_record(type) ? print_field : json_text_quote)(buffer_slice(&text), out);
        }
    }
    buffer_append_byte(out, ')');
    buffer_free(&text);
}

void value_print(const struct type *type, const struct value *value, struct buffer *out)
{
    switch (type->id) {
    case TYPE_BOOLEAN:
        buffer_append_byte(out, value->integer ? 't' : 'f');
        break;
    case TYPE_SMALLINT:
    case TYPE_INTEGER:
    case TYPE_BIGINT:
        digits_append(value->integer, out);
        break;
    case TYPE_REAL:
    case TYPE_DOUBLE:
        floating_print(type, value->real, out);
        break;
    case TYPE_NUMERIC:
        numeric_print(value, out);
        break;
    case TYPE_BYTEA:
        bytea_print(value_slice(value), out);
        break;
    case TYPE_DATE:
    case TYPE_TIME:
    case TYPE_TIMETZ:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        datetime_print(type, value, DATETIME_SQL, out);
        break;
    case TYPE_INTERVAL:
        interval_print(interval_of(value), out);
        break;
    case TYPE_UUID:
        uuid_print(value_slice(value), out);
        break;
    case TYPE_ARRAY:
        array_print(type, value, out);
        break;
    case TYPE_STRUCT:
    case TYPE_MAP:
        print_items(type, value, out);
        break;
    default:
        buffer_append_slice(out, value_slice(value));
    }
}
