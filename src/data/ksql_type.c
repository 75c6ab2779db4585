#include "data/ksql_type.h"

#include "data/array.h"
#include "data/container.h"
#include "data/datetime.h"
#include "data/numeric.h"

enum {
    MICROS_PER_MILLI = 1000
};

const char *ksql_type_base_name(const struct type *type)
{
    static const char *const names[TYPE_ID_COUNT] = {
        [TYPE_UNKNOWN] = "NULL",
        [TYPE_BOOLEAN] = "BOOLEAN",
        [TYPE_SMALLINT] = "INTEGER",
        [TYPE_INTEGER] = "INTEGER",
        [TYPE_BIGINT] = "BIGINT",
        [TYPE_REAL] = "DOUBLE",
        [TYPE_DOUBLE] = "DOUBLE",
        [TYPE_NUMERIC] = "DECIMAL",
        [TYPE_BYTEA] = "BYTES",
        [TYPE_DATE] = "DATE",
        [TYPE_TIME] = "TIME",
        [TYPE_TIMESTAMP] = "TIMESTAMP",
        [TYPE_TIMESTAMPTZ] = "TIMESTAMP",
        [TYPE_ARRAY] = "ARRAY",
        [TYPE_STRUCT] = "STRUCT",
        [TYPE_MAP] = "MAP",
    };

    return names[type->id] ? names[type->id] : "STRING";
}

static void append_name(const struct type *type, struct buffer *out);

static void append_fields(const struct type *type, struct buffer *out)
{
    buffer_append_text(out, type->field_count ? "<" : "< ");
    for (size_t i = 0; i < type->field_count; i++) {
        buffer_append_text(out, i ? ", `" : "`");
        for (const char *next = type->fields[i].name; *next; next++) {
            buffer_append(out, "`", *next == '`');
            buffer_append(out, next, 1);
        }
        buffer_append_text(out, "` ");
        append_name(type->fields[i].type, out);
    }
    buffer_append_byte(out, '>');
}

static void append_name(const struct type *type, struct buffer *out)
{
    buffer_append_text(out, ksql_type_base_name(type));
    if (type->id == TYPE_NUMERIC && type->has_modifier) {
        buffer_printf(out, "(%d, %d)", type->precision, type->scale);
    } else if (type->id == TYPE_STRUCT) {
        append_fields(type, out);
    } else if (type_is_container(type)) {
        buffer_append_byte(out, '<');
        if (type->id == TYPE_MAP) {
            append_name(type->key, out);
            buffer_append_text(out, ", ");
        }
        append_name(type->element, out);
        buffer_append_byte(out, '>');
    }
}

const char *ksql_type_name(const struct type *type, struct arena *arena)
{
    struct buffer text = {0};

    append_name(type, &text);
    const char *name = arena_text(arena, buffer_slice(&text));

    buffer_free(&text);
    return name;
}

static const struct type *keep(struct type type, struct arena *arena)
{
    return memcpy(arena_alloc(arena, 1, sizeof type), &type, sizeof type);
}

const struct type *ksql_type_decimal(int32_t precision, int32_t scale, struct arena *arena)
{
    return keep(
        (struct type){
            .id = TYPE_NUMERIC, .has_modifier = true, .precision = precision, .scale = scale},
        arena);
}

const struct type *ksql_type_array(const struct type *element, struct arena *arena)
{
    return keep((struct type){.id = TYPE_ARRAY, .element = element, .delimiter = ','}, arena);
}

const struct type *ksql_type_map(const struct type *key, const struct type *value,
                                 struct arena *arena)
{
    return keep((struct type){.id = TYPE_MAP, .key = key, .element = value}, arena);
}

const struct type *ksql_type_struct(const struct type_field *fields, size_t count,
                                    struct arena *arena)
{
    return keep((struct type){.id = TYPE_STRUCT, .fields = fields, .field_count = count}, arena);
}

const struct type *ksql_type_for(const struct type *type, struct arena *arena)
{
    switch (type->id) {
    case TYPE_BOOLEAN:
    case TYPE_INTEGER:
    case TYPE_BIGINT:
    case TYPE_DOUBLE:
    case TYPE_BYTEA:
    case TYPE_DATE:
    case TYPE_TIME:
    case TYPE_TIMESTAMP:
        return type_simple(type->id);
    case TYPE_SMALLINT:
        return type_simple(TYPE_INTEGER);
    case TYPE_REAL:
        return type_simple(TYPE_DOUBLE);
    case TYPE_TIMESTAMPTZ:
        return type_simple(TYPE_TIMESTAMP);
    case TYPE_NUMERIC:
        if (!type->has_modifier) {
            return type_simple(TYPE_NUMERIC);
        }
        /* PostgreSQL's scale may be negative, or above the precision. */
        if (type->scale < 0) {
            return ksql_type_decimal(type->precision - type->scale, 0, arena);
        }
        return ksql_type_decimal(type->precision < type->scale ? type->scale : type->precision,
                                 type->scale, arena);
    case TYPE_ARRAY:
        return ksql_type_array(ksql_type_for(type->element, arena), arena);
    case TYPE_STRUCT:
    case TYPE_MAP:
        return type;
    default:
        return type_simple(TYPE_TEXT);
    }
}

static struct value array_for(const struct type *type, const struct value *value,
                              struct arena *arena)
{
    struct array_reader reader;

    array_open(value, &reader);
    if (reader.shape.dimension_count > 1) {
        return (struct value){0};
    }
    struct value_list elements = container_open(type, value, arena);

    for (size_t i = 0; i < elements.count; i++) {
        elements.items[i] = ksql_value_for(type->element, &elements.items[i], arena);
    }
    return container_build(type, elements.items, elements.count, arena);
}

static struct value printed(const struct type *type, const struct value *value, struct arena *arena)
{
    struct buffer text = {0};

    value_print(type, value, &text);
    struct value result = value_bytes(arena_copy(arena, buffer_slice(&text)));

    buffer_free(&text);
    return result;
}

static struct value whole_millis(int64_t micros)
{
    return value_integer(micros - floor_remainder(micros, MICROS_PER_MILLI));
}

struct value ksql_value_for(const struct type *type, const struct value *value, struct arena *arena)
{
    static const struct value null;

    if (value_is_null(value)) {
        return null;
    }
    switch (type->id) {
    case TYPE_NUMERIC:
        return numeric_is_finite(value) ? *value : null;
    case TYPE_DATE:
        return datetime_is_infinite(value->integer) ? null : *value;
    case TYPE_TIME:
        return value->integer == MICROS_PER_DAY ? null : whole_millis(value->integer);
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return datetime_is_infinite(value->integer) ? null : whole_millis(value->integer);
    case TYPE_CHAR:
        return value_bytes(value_unpadded(value));
    case TYPE_TIMETZ:
    case TYPE_INTERVAL:
    case TYPE_UUID:
        return printed(type, value, arena);
    case TYPE_ARRAY:
        return array_for(type, value, arena);
    default:
        return *value;
    }
}
