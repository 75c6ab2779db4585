/* The SQL type that a field's schema, or else its value, suggests. */
#include <stdlib.h>

#include "base/text.h"
#include "connect/ingest/encoded.h"
#include "data/numeric.h"
#include "format/record/decimal.h"

#define DEBEZIUM "io.debezium."

static const struct named_schema named_schemas[] = {
    {WEIR_DECIMAL_NAME, TYPE_NUMERIC, SEEN_NOTHING},
    {WEIR_DATE_NAME, TYPE_DATE, SEEN_NOTHING},
    {WEIR_TIME_NAME, TYPE_TIME, SEEN_MILLIS},
    {WEIR_TIMESTAMP_NAME, TYPE_TIMESTAMP, SEEN_MILLIS},
    {DEBEZIUM "time.MicroTimestamp", TYPE_TIMESTAMP, SEEN_MICROS},
    {DEBEZIUM "time.ZonedTimestamp", TYPE_TIMESTAMPTZ, SEEN_NOTHING},
    {DEBEZIUM "time.Date", TYPE_DATE, SEEN_NOTHING},
    {DEBEZIUM "time.Time", TYPE_TIME, SEEN_MILLIS},
    {DEBEZIUM "time.MicroTime", TYPE_TIME, SEEN_MICROS},
    {DEBEZIUM "time.NanoTime", TYPE_TIME, SEEN_NANOS},
    {DEBEZIUM "time.Timestamp", TYPE_TIMESTAMP, SEEN_MILLIS},
    {DEBEZIUM "time.NanoTimestamp", TYPE_TIMESTAMP, SEEN_NANOS},
    {DEBEZIUM "time.IsoDate", TYPE_DATE, SEEN_NOTHING},
    {DEBEZIUM "time.IsoTime", TYPE_TIME, SEEN_NOTHING},
    {DEBEZIUM "time.IsoTimestamp", TYPE_TIMESTAMP, SEEN_NOTHING},
    {DEBEZIUM "time.ZonedTime", TYPE_TIMETZ, SEEN_NOTHING},
    {DEBEZIUM "time.MicroDuration", TYPE_INTERVAL, SEEN_MICROS},
    {DEBEZIUM "time.NanoDuration", TYPE_INTERVAL, SEEN_NANOS},
    {DEBEZIUM "time.Interval", TYPE_INTERVAL, SEEN_NOTHING},
    {DEBEZIUM "data.VariableScaleDecimal", TYPE_NUMERIC, SEEN_NOTHING},
    {DEBEZIUM "data.Uuid", TYPE_UUID, SEEN_NOTHING},
    {DEBEZIUM "data.Json", TYPE_JSON, SEEN_NOTHING},
    {DEBEZIUM "data.Bits", TYPE_TEXT, SEEN_NOTHING},
};

const struct named_schema *encoding_find_named(const struct json_node *schema)
{
    struct slice name = event_text(schema, "name");

    for (size_t i = 0; name.length && i < COUNT_OF(named_schemas); i++) {
        if (is_word(name, named_schemas[i].name)) {
            return &named_schemas[i];
        }
    }
    return NULL;
}

bool encoding_read_parameter(const struct json_node *schema, const char *name, int64_t *out)
{
    return schema &&
           text_to_integer(event_text(json_node_member(schema, "parameters"), name), out) &&
           *out >= -NUMERIC_MAX_SCALE && *out <= NUMERIC_MAX_WHOLE_DIGITS;
}

bool encoding_is_variable_decimal(const struct json_node *node)
{
    return node->count == 2 && event_text(node, "scale").length && json_node_member(node, "value");
}

static const struct type *type_of_value(const struct json_node *node)
{
    int64_t unused;

    switch (node->kind) {
    case JSON_KIND_NULL:
        return NULL;
    case JSON_KIND_FALSE:
    case JSON_KIND_TRUE:
        return type_simple(TYPE_BOOLEAN);
    case JSON_KIND_INTEGER:
        return type_simple(text_to_integer(node->text, &unused) ? TYPE_BIGINT : TYPE_NUMERIC);
    case JSON_KIND_FRACTION:
        return type_simple(TYPE_NUMERIC);
    case JSON_KIND_STRING:
        return type_simple(TYPE_TEXT);
    default:
        return type_simple(encoding_is_variable_decimal(node) ? TYPE_NUMERIC : TYPE_JSON);
    }
}

static enum type_id type_id_of_schema(const struct json_node *schema)
{
    static const struct {
        const char *name;
        enum type_id type;
    } plain[] = {{"int32", TYPE_INTEGER},  {"string", TYPE_TEXT},     {"int64", TYPE_BIGINT},
                 {"int16", TYPE_SMALLINT}, {"boolean", TYPE_BOOLEAN}, {"int8", TYPE_SMALLINT},
                 {"double", TYPE_DOUBLE},  {"float", TYPE_REAL},      {"bytes", TYPE_BYTEA},
                 {"array", TYPE_ARRAY}};
    const struct named_schema *named = encoding_find_named(schema);
    struct slice name = event_text(schema, "type");

    for (size_t i = 0; !named && i < COUNT_OF(plain); i++) {
        if (is_word(name, plain[i].name)) {
            return plain[i].type;
        }
    }
    return named ? named->type : TYPE_JSON;
}

const struct type *encoding_type_of(const struct json_node *node, const struct json_node *schema,
                                    struct arena *arena)
{
    if (!schema) {
        return type_of_value(node);
    }
    struct type type = {.id = type_id_of_schema(schema)};
    int64_t scale;
    int64_t precision;

    if (type.id == TYPE_ARRAY) {
        const struct json_node *items = json_node_member(schema, "items");

        if (!items || type_id_of_schema(items) == TYPE_ARRAY) {
            return type_simple(TYPE_JSON);
        }
        type.element = encoding_type_of(node, items, arena);
        type.delimiter = ',';
    } else if (type.id == TYPE_NUMERIC && encoding_read_parameter(schema, "scale", &scale) &&
               encoding_read_parameter(schema, "connect.decimal.precision", &precision) &&
               precision > 0 && precision <= 1000 && llabs(scale) <= 1000) {
        type = (struct type){TYPE_NUMERIC, true, (int32_t)precision, .scale = (int32_t)scale};
    } else {
        return type_simple(type.id);
    }
    return memcpy(arena_alloc(arena, 1, sizeof type), &type, sizeof type);
}
