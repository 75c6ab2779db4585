#include "expr/ksql/convert.h"

#include "data/floating.h"
#include "data/row.h"
#include "data/scanner.h"
#include "expr/ksql/decimals.h"
#include "expr/ksql/time_zone.h"
#include "expr/ksql/values.h"
#include "expr/workbench.h"
#include "format/record/java_real.h"
#include "format/record/unicode.h"
#include "format/serde/json_values.h"
#include "format/serde/scalar.h"

static bool is_number(const struct type *type)
{
    return type_is_integer(type) || type->id == TYPE_NUMERIC || type->id == TYPE_DOUBLE;
}

size_t ksql_find_field(const struct type *type, const char *name, size_t likely)
{
    for (size_t i = 0; i < type->field_count; i++) {
        size_t position = (likely + i) % type->field_count;

        if (strcmp(type->fields[position].name, name) == 0) {
            return position;
        }
    }
    return type->field_count;
}

static bool can_cast_fields(const struct type *from, const struct type *to)
{
    for (size_t i = 0; i < to->field_count; i++) {
        size_t source = ksql_find_field(from, to->fields[i].name, i);

        if (source < from->field_count &&
            !ksql_can_cast(from->fields[source].type, to->fields[i].type)) {
            return false;
        }
    }
    return true;
}

bool ksql_can_cast(const struct type *from, const struct type *to)
{
    if (from->id == to->id) {
        return (!to->key || ksql_can_cast(from->key, to->key)) &&
               (!to->element || ksql_can_cast(from->element, to->element)) &&
               can_cast_fields(from, to);
    }
    switch (from->id) {
    case TYPE_UNKNOWN:
        return true;
    case TYPE_TEXT:
        return !type_is_container(to);
    case TYPE_BYTEA:
        return false;
    case TYPE_TIMESTAMP:
        return to->id == TYPE_TEXT || scalar_is_instant(to);
    case TYPE_DATE:
        return to->id == TYPE_TEXT || to->id == TYPE_TIMESTAMP;
    default:
        return to->id == TYPE_TEXT || (is_number(from) && is_number(to));
    }
}

void ksql_print(const struct type *type, const struct value *value, struct buffer *out)
{
    if (type_is_container(type)) {
        ksql_print_as_java(type, value, out);
    } else if (scalar_is_instant(type)) {
        size_t start = out->length;

        /* It is what clients see, less the quotes. */
        json_from_value(type, value, JSON_FOR_CLIENTS, NULL, out);
        out->length -= 2;
        memmove(out->data + start, out->data + start + 1, out->length - start);
    } else {
        scalar_print(type, value, out);
    }
}

static void print_container(const struct type *type, const struct value *value, struct buffer *out)
{
    struct decoder items = container_items(type, value);
    const char *separator = "";

    buffer_append_text(out, type->id == TYPE_ARRAY ? "[" : type->id == TYPE_MAP ? "{" : "Struct{");
    for (size_t i = 0; items.rest.length && out->length <= KSQL_MAX_BYTES; i++) {
        struct value item;

        value_decode(&items, &item);
        if (type->id == TYPE_STRUCT && (value_is_null(&item) || i >= type->field_count)) {
            continue;
        }
        buffer_append_text(out, separator);
        if (type->id == TYPE_STRUCT) {
            buffer_append_text(out, type->fields[i].name);
            buffer_append_byte(out, '=');
        }
        ksql_print_as_java(container_item_type(type, i), &item, out);
        separator = type->id == TYPE_STRUCT ? "," : type->id == TYPE_MAP && i % 2 == 0 ? "=" : ", ";
    }
    buffer_append_byte(out, type->id == TYPE_ARRAY ? ']' : '}');
}

void ksql_print_as_java(const struct type *type, const struct value *value, struct buffer *out)
{
    if (value_is_null(value)) {
        buffer_append_text(out, "null");
    } else if (type_is_container(type)) {
        print_container(type, value, out);
    } else if (type->id == TYPE_TIME) {
        datetime_print_clock((uint64_t)(value->integer - value->integer % MICROS_PER_SECOND), out);
    } else if (type->id == TYPE_TIMESTAMP) {
        datetime_print(type, value, DATETIME_SQL, out);
        buffer_append_text(out, value->integer % MICROS_PER_SECOND ? "" : ".0");
    } else {
        ksql_print(type, value, out);
    }
}

static bool convert(const struct call *call, const struct type *from, const struct type *to,
                    struct value *value);

static bool is_exact(const struct call *call)
{
    return call->expr->function == &ksql_exact_cast_function;
}

static bool starts_word(struct slice text, const char *word)
{
    return text.length && text.length <= strlen(word) &&
           strncasecmp(text.data, word, text.length) == 0;
}

static bool from_text(const struct call *call, const struct type *to, struct value *value)
{
    struct slice text = unicode_trim(value_slice(value));

    if (scalar_is_instant(to)) {
        return ksql_parse_iso(to, text, value, call->err);
    }
    if (to->id == TYPE_NUMERIC) {
        return decimal_parse(text, call->arena, value, call->err) &&
               decimal_fit(to, value, is_exact(call), call->arena, value, call->err);
    }
    if (to->id == TYPE_BOOLEAN) {
        *value = value_integer(starts_word(text, "true") || starts_word(text, "yes"));
        return value->integer || !is_exact(call) || starts_word(text, "false") ||
               starts_word(text, "no") || call_fail(call, "the text cannot be read as BOOLEAN");
    }
    return scalar_parse(to, text, call->arena, value, call->err) &&
           (to->id != TYPE_DOUBLE || isfinite(value->real) ||
            call_fail(call, "the text is not a finite DOUBLE"));
}

static bool to_decimal(const struct call *call, const struct type *to, struct value *value)
{
    if (value->kind == VALUE_INTEGER) {
        *value = numeric_from_integer(value->integer);
    } else if (value->kind == VALUE_FLOAT &&
               !(to->has_modifier
                     ? decimal_from_binary(value->real, to->precision, call->arena, value,
                                           call->err)
                     : decimal_from_double(value->real, call->arena, value, call->err))) {
        return false;
    }
    return decimal_fit(to, value, is_exact(call), call->arena, value, call->err);
}

static struct value to_integer(const struct type *to, const struct value *value)
{
    if (value->kind == VALUE_FLOAT) {
        return value_integer(java_real_to_integer(value->real, to->id == TYPE_BIGINT));
    }
    return ksql_wrap(to, value->kind == VALUE_INTEGER ? (uint64_t)value->integer
                                                      : decimal_to_bits(value));
}

static bool to_instant(const struct call *call, const struct type *from, const struct type *to,
                       struct value *value)
{
    int64_t number = scalar_to_epoch(from, value);

    number = to->id == TYPE_DATE   ? floor_divide(number, MILLIS_PER_DAY)
             : to->id == TYPE_TIME ? floor_remainder(number, MILLIS_PER_DAY)
                                   : number * MILLIS_PER_DAY;
    return scalar_from_epoch(to, number, value, call->err);
}

static bool convert_struct(const struct call *call, const struct type *from, const struct type *to,
                           struct value *value)
{
    struct value_list sources = container_open(from, value, call->arena);
    struct value *fields = arena_alloc(call->arena, to->field_count, sizeof *fields);

    for (size_t i = 0; i < to->field_count; i++) {
        size_t source = ksql_find_field(from, to->fields[i].name, i);

        if (source < sources.count) {
            fields[i] = sources.items[source];
            if (!convert(call, from->fields[source].type, to->fields[i].type, &fields[i])) {
                return false;
            }
        }
    }
    *value = container_build(to, fields, to->field_count, call->arena);
    return call_has_room(call, value->length);
}

static bool convert_items(const struct call *call, const struct type *from, const struct type *to,
                          struct value *value)
{
    struct value_list list = container_open(from, value, call->arena);
    size_t bytes = 0;

    for (size_t i = 0; i < list.count; i++) {
        struct value *item = &list.items[i];

        if (!convert(call, container_item_type(from, i), container_item_type(to, i), item)) {
            return false;
        }
        bytes += item->kind == VALUE_BYTES ? item->length : 1;
        if (!call_has_room(call, bytes)) {
            return false;
        }
    }
    *value = to->id == TYPE_MAP ? ksql_map(to, list, list.count / 2, call->arena)
                                : container_build(to, list.items, list.count, call->arena);
    return true;
}

static bool convert(const struct call *call, const struct type *from, const struct type *to,
                    struct value *value)
{
    if (value_is_null(value) ||
        (from->id == to->id && to->id != TYPE_NUMERIC && !type_is_container(to))) {
        return true;
    }
    if (from->id == TYPE_TEXT) {
        return from_text(call, to, value);
    }
    switch (to->id) {
    case TYPE_TEXT: {
        struct buffer *text = workbench_text();

        ksql_print(from, value, text);
        return call_return_text(call, text, value);
    }
    case TYPE_INTEGER:
    case TYPE_BIGINT:
        *value = to_integer(to, value);
        return true;
    case TYPE_DOUBLE:
        *value = value_float(value->kind == VALUE_INTEGER ? (double)value->integer
                                                          : decimal_to_double(value));
        return true;
    case TYPE_NUMERIC:
        return to_decimal(call, to, value);
    case TYPE_STRUCT:
        return convert_struct(call, from, to, value);
    case TYPE_ARRAY:
    case TYPE_MAP:
        return convert_items(call, from, to, value);
    default:
        return to_instant(call, from, to, value);
    }
}

static bool cast(const struct call *call, struct value *out)
{
    *out = call->arguments[0];
    return convert(call, call_type(call, 0), call->expr->type, out);
}

const struct function ksql_cast_function = {.name = "CAST", .eval = cast};
const struct function ksql_exact_cast_function = {.name = "COERCE", .eval = cast};
