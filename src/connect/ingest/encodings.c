#include "connect/ingest/encodings.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "data/array.h"
#include "data/binary.h"
#include "data/interval.h"
#include "data/json_text.h"
#include "data/numeric.h"
#include "data/row.h"
#include "expr/cast.h"
#include "format/base64.h"
#include "format/record/decimal.h"

#define DEBEZIUM "io.debezium."
/* Milliseconds from 1970 to beyond the year 9999. A greater number must be in a finer unit. */
#define MOST_MILLIS INT64_C(260000000000000)

enum {
    UUID_TEXT_LENGTH = 36
};

static const struct named_schema {
    const char *name;
    enum type_id type;
    enum seen_encoding unit;
} named_schemas[] = {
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

/* One value on its way. */
struct reading {
    const struct value_source *source;
    struct arena *arena;
    const struct json_node *node;
    const struct json_node *schema;
    const struct named_schema *named; /* NULL unless the schema is one of those. */
    struct error *err;
};

static bool is(struct slice text, const char *word)
{
    return slice_equal(text, slice_of(word));
}

static bool is_mode(const char *mode, const char *word)
{
    return mode && strcmp(mode, word) == 0;
}

static const struct named_schema *find_named(const struct json_node *schema)
{
    struct slice name = event_text(schema, "name");

    for (size_t i = 0; name.length && i < COUNT_OF(named_schemas); i++) {
        if (is(name, named_schemas[i].name)) {
            return &named_schemas[i];
        }
    }
    return NULL;
}

static bool read_parameter(const struct json_node *schema, const char *name, int64_t *out)
{
    return schema &&
           text_to_integer(event_text(json_node_member(schema, "parameters"), name), out) &&
           *out >= -NUMERIC_MAX_SCALE && *out <= NUMERIC_MAX_WHOLE_DIGITS;
}

/* Types */

static bool is_variable_decimal(const struct json_node *node)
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
        return type_simple(is_variable_decimal(node) ? TYPE_NUMERIC : TYPE_JSON);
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
    const struct named_schema *named = find_named(schema);
    struct slice name = event_text(schema, "type");

    for (size_t i = 0; !named && i < COUNT_OF(plain); i++) {
        if (is(name, plain[i].name)) {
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
    } else if (type.id == TYPE_NUMERIC && read_parameter(schema, "scale", &scale) &&
               read_parameter(schema, "connect.decimal.precision", &precision) && precision > 0 &&
               precision <= 1000 && llabs(scale) <= 1000) {
        type = (struct type){TYPE_NUMERIC, true, (int32_t)precision, .scale = (int32_t)scale};
    } else {
        return type_simple(type.id);
    }
    return memcpy(arena_alloc(arena, 1, sizeof type), &type, sizeof type);
}

static bool parse_as(const struct type *type, struct slice text, struct arena *arena,
                     struct value *out, struct error *err)
{
    bool is_json = type->id == TYPE_JSON || type->id == TYPE_JSONB;
    struct value parsed;

    if (!(is_json ? json_text_parse : value_parse)(type, text, arena, &parsed, err)) {
        return false;
    }
    *out = parsed;
    /* A declared length cuts nothing short. */
    if (type->has_modifier &&
        (type->id == TYPE_NUMERIC ||
         (type->id == TYPE_CHAR && text.length < (size_t)type->precision * 4))) {
        if (!cast_value(type_simple(type->id), type, &parsed, arena, out, err)) {
            return false;
        }
        *out = type->id == TYPE_CHAR && out->length < parsed.length ? parsed : *out;
    }
    return true;
}

bool encoding_convert(const struct type *from, const struct type *to, const struct value *value,
                      struct arena *arena, struct value *out, struct error *err)
{
    struct buffer text = {0};

    if (from->id == to->id && !to->has_modifier && to->id != TYPE_ARRAY) {
        *out = *value;
        return true;
    }
    if (!type_is_string(to) && !type_is_string(from) && cast_exists(from, to)) {
        return cast_value(from, to, value, arena, out, err);
    }
    value_print(from, value, &text);

    bool is_read = parse_as(to, arena_copy(arena, buffer_slice(&text)), arena, out, err);

    buffer_free(&text);
    return is_read;
}

/* Doubt */

static bool refuse_doubt(const struct reading *reading, const char *cause, const char *remedy)
{
    error_set(reading->err, ERROR_DATA, "a value without a schema is ambiguous");
    error_cause(reading->err, "%s", cause);
    error_hint(reading->err, "%s, or have Debezium send schemas.", remedy);
    return false;
}

/* Of a string that may be base64, or plain, or both. SEEN_NOTHING if that stays in doubt. */
static enum seen_encoding settle(const struct reading *reading, bool is_base64, bool is_plain)
{
    if (is_base64 != is_plain) {
        *reading->source->seen = is_base64 ? SEEN_BASE64 : SEEN_PLAIN;
    }
    return is_base64 || is_plain ? *reading->source->seen : SEEN_PLAIN;
}

/* Numbers */

static bool decimal_digits(const struct reading *reading, struct slice base64, int64_t scale,
                           struct slice *out)
{
    struct buffer text = {0};
    struct slice bytes;

    if (!base64_decode(base64, reading->arena, &bytes) || !bytes.length ||
        bytes.length > NUMERIC_MAX_WHOLE_DIGITS / 2) {
        error_set(reading->err, ERROR_DATA, "a decimal's bytes are not a number in base64");
        return false;
    }
    struct weir_datum unscaled = decimal_from_bytes(bytes, 0);

    decimal_print(&unscaled, &text);
    buffer_printf(&text, "e%lld", (long long)-scale);
    *out = arena_copy(reading->arena, buffer_slice(&text));
    buffer_free(&text);
    return true;
}

/* Bits are a number with no sign, lowest byte first. */
static bool bits_digits(const struct reading *reading, struct slice *out)
{
    struct slice bytes;
    uint64_t number = 0;

    if (!base64_decode(reading->node->text, reading->arena, &bytes) ||
        bytes.length > sizeof number) {
        error_set(reading->err, ERROR_DATA, "the value is not up to 64 bits in base64");
        return false;
    }
    for (size_t i = 0; i < bytes.length; i++) {
        number |= (uint64_t)(uint8_t)bytes.data[i] << 8 * i;
    }
    *out = slice_of(arena_printf(reading->arena, "%llu", (unsigned long long)number));
    return true;
}

/* A string without a schema, for a column of numbers. */
static bool guess_digits(const struct reading *reading, const struct type *type, struct slice *out)
{
    const char *mode = reading->source->settings->decimal_mode;
    struct slice text = reading->node->text;
    enum seen_encoding encoding = is_mode(mode, "precise") ? SEEN_BASE64 : SEEN_PLAIN;
    struct slice bytes;
    struct value unused;

    if (is(text, "Infinity")) {
        encoding = SEEN_PLAIN; /* It is base64 too. */
    } else if (!mode) {
        encoding = settle(reading, text.length && base64_decode(text, reading->arena, &bytes),
                          numeric_parse(text, reading->arena, &unused, reading->err));
    }
    if (encoding == SEEN_NOTHING) {
        return refuse_doubt(reading, "It could be a decimal's digits, or its bytes in base64.",
                            "Give the table Debezium's 'decimal.handling.mode'");
    }
    *out = text;
    if (encoding != SEEN_BASE64 ||
        (type_is_float(type) && !base64_decode(text, reading->arena, &bytes))) {
        return true;
    }
    if (!type_is_integer(type) && !(type->id == TYPE_NUMERIC && type->has_modifier)) {
        return refuse_doubt(reading, "It is a decimal in base64, which does not say its scale.",
                            "Declare the column with the database's precision and scale");
    }
    return decimal_digits(reading, text, type->scale, out);
}

static bool read_number(const struct reading *reading, const struct type *type, struct value *out)
{
    const struct json_node *node = reading->node;
    struct slice digits = node->text;
    int64_t scale = 0;
    bool is_read = true;

    if (node->kind == JSON_KIND_OBJECT && is_variable_decimal(node) &&
        text_to_integer(event_text(node, "scale"), &scale) && scale == (int32_t)scale) {
        is_read = decimal_digits(reading, event_text(node, "value"), scale, &digits);
    } else if (node->kind == JSON_KIND_STRING && reading->named &&
               read_parameter(reading->schema, "scale", &scale)) {
        is_read = decimal_digits(reading, node->text, scale, &digits);
    } else if (node->kind == JSON_KIND_STRING && reading->named &&
               reading->named->type == TYPE_TEXT) {
        is_read = bits_digits(reading, &digits);
    } else if (node->kind == JSON_KIND_STRING && !reading->schema) {
        is_read = guess_digits(reading, type, &digits);
    }
    if (is(digits, "POSITIVE_INFINITY") || is(digits, "NEGATIVE_INFINITY")) {
        digits = slice_of(digits.data[0] == 'P' ? "Infinity" : "-Infinity");
    }
    if (!is_read || !type_is_integer(type) || node->kind == JSON_KIND_INTEGER) {
        return is_read && parse_as(type, digits, reading->arena, out, reading->err);
    }
    struct decimal_text scanned;

    *out = value_integer(0);
    if (!decimal_scan(digits, &scanned) || !decimal_text_to_exact(&scanned, &out->integer) ||
        !type_holds_integer(type, out->integer)) {
        error_set(reading->err, ERROR_DATA, "the value is not a whole number of type %s",
                  type_base_name(type));
        return false;
    }
    return true;
}

/* Times */

/* As Debezium's settings choose it. SEEN_NOTHING if that takes a precision that is not declared. */
static enum seen_encoding unit_by_settings(const struct reading *reading, const struct type *type)
{
    const char *mode = reading->source->settings->time_mode;
    struct slice connector = reading->source->connector;
    bool is_binlog = is(connector, "mysql") || is(connector, "mariadb");

    if (is_mode(mode, "connect")) {
        return SEEN_MILLIS;
    }
    if (is_mode(mode, "nanoseconds")) {
        return SEEN_NANOS;
    }
    if (is_mode(mode, "microseconds") ||
        (type->id == TYPE_TIME && (is_mode(mode, "adaptive_time_microseconds") || is_binlog))) {
        return SEEN_MICROS;
    }
    if (!type->has_modifier) {
        return SEEN_NOTHING;
    }
    return type->precision <= 3 ? SEEN_MILLIS : SEEN_MICROS;
}

static bool guess_unit(const struct reading *reading, const struct type *type, int64_t ticks,
                       enum seen_encoding *out)
{
    int64_t most = type->id == TYPE_TIME ? 86400 * 1000 : MOST_MILLIS;
    enum seen_encoding *seen = reading->source->seen;
    enum seen_encoding coarsest = ticks <= most && ticks >= -most                 ? SEEN_MILLIS
                                  : ticks <= most * 1000 && ticks >= -most * 1000 ? SEEN_MICROS
                                                                                  : SEEN_NANOS;

    *out = unit_by_settings(reading, type);
    if (*out == SEEN_MILLIS && coarsest != SEEN_MILLIS && !reading->source->settings->time_mode) {
        return refuse_doubt(reading,
                            "The column's precision means milliseconds, but it is too large.",
                            "Declare the database's precision, or give 'time.precision.mode'");
    }
    if (*out == SEEN_NOTHING && coarsest != SEEN_MILLIS && coarsest > *seen) {
        *seen = coarsest;
    }
    *out = *out ? *out : *seen;
    return *out != SEEN_NOTHING || ticks == 0 ||
           refuse_doubt(reading, "It could be in milliseconds or in microseconds.",
                        "Declare the database's precision, as in TIMESTAMP(3) or TIMESTAMP(6), or "
                        "give the table Debezium's 'time.precision.mode'");
}

static bool refuse_range(const struct reading *reading, const struct type *type)
{
    error_set(reading->err, ERROR_DATA, "%.*s is out of range for type %s",
              SLICE_ARGUMENTS(text_truncate(reading->node->text, 40)), type_base_name(type));
    return false;
}

/* 1 or -1 for the numbers that Debezium's versions and units have for PostgreSQL's infinities. */
static int infinity_of(const struct type *type, int64_t ticks)
{
    if (type->id == TYPE_DATE) {
        return ticks == -2147472691 ? -1 : ticks == 2146033979 || ticks == -2147472692;
    }
    if (type->id != TYPE_TIMESTAMP && type->id != TYPE_TIMESTAMPTZ) {
        return 0;
    }
    return ticks <= INT64_C(-9223372036832400000) ? -1 : ticks >= INT64_C(9223372036825200000);
}

static bool read_ticks(const struct reading *reading, const struct type *type, struct value *out)
{
    enum seen_encoding unit = reading->named ? reading->named->unit : SEEN_NOTHING;
    int64_t ticks;

    if (!text_to_integer(reading->node->text, &ticks)) {
        return refuse_range(reading, type);
    }
    if (infinity_of(type, ticks)) {
        *out = value_integer(infinity_of(type, ticks) > 0 ? INT64_MAX : INT64_MIN);
        return true;
    }
    if (type->id == TYPE_DATE) {
        *out = value_integer(ticks == (int32_t)ticks ? ticks + DATE_UNIX_EPOCH : DATE_END);
        return date_in_range(out->integer) || refuse_range(reading, type);
    }
    if (!unit && type->id != TYPE_INTERVAL && !guess_unit(reading, type, ticks, &unit)) {
        return false;
    }
    __int128 micros = unit == SEEN_MILLIS  ? (__int128)ticks * 1000
                      : unit == SEEN_NANOS ? floor_divide(ticks, 1000)
                                           : ticks;

    if (type->id == TYPE_INTERVAL) {
        *out = interval_value((struct interval){.micros = (int64_t)micros}, reading->arena);
        return true;
    }
    micros += type->id == TYPE_TIME ? 0 : DATE_UNIX_EPOCH * MICROS_PER_DAY;
    *out = value_integer((int64_t)micros);
    return (type->id == TYPE_TIME ? micros >= 0 && micros <= MICROS_PER_DAY
                                  : timestamp_in_range(micros)) ||
           refuse_range(reading, type);
}

/* ISO 8601 as Java prints it, where a year may have a sign and 0 is 1 BC. */
static bool read_time_text(const struct reading *reading, const struct type *type,
                           struct value *out)
{
    char *text = arena_text(reading->arena, reading->node->text);
    size_t length = strlen(text);
    bool has_date = type->id != TYPE_TIME && type->id != TYPE_TIMETZ;

    if (length && text[length - 1] == 'Z' && type->id != TYPE_TIMESTAMPTZ &&
        type->id != TYPE_TIMETZ) {
        text[length - 1] = '\0';
    }
    if (has_date && length > 5 && isdigit((unsigned char)text[1])) {
        char *rest;
        long year = strtol(text, &rest, 10);

        if (*rest == '-' && year <= 0 && year > DATE_FIRST) {
            text = arena_printf(reading->arena, "%04ld%s BC", 1 - year, rest);
        }
        text += text[0] == '+';
    }
    return value_parse(type, slice_of(text), reading->arena, out, reading->err);
}

/* Bytes */

static bool decode_base64(const struct reading *reading, struct slice *out)
{
    struct slice text = reading->node->text;
    char *standard = arena_text(reading->arena, text);

    for (size_t i = 0; i < text.length; i++) {
        standard[i] = (char)(standard[i] == '-' ? '+' : standard[i] == '_' ? '/' : standard[i]);
    }
    return base64_decode((struct slice){standard, text.length}, reading->arena, out);
}

static bool read_bytes(const struct reading *reading, struct value *out)
{
    const char *mode = reading->source->settings->binary_mode;
    const char *hex = arena_printf(reading->arena, "\\x%.*s", SLICE_ARGUMENTS(reading->node->text));
    bool is_typed = is(event_text(reading->schema, "type"), "bytes");
    bool is_hex = !is_typed && value_parse(type_simple(TYPE_BYTEA), slice_of(hex), reading->arena,
                                           out, reading->err);
    struct slice bytes = {0};
    bool is_base64 = decode_base64(reading, &bytes);
    enum seen_encoding encoding = is_typed || !reading->node->text.length ? SEEN_BASE64
                                  : is_mode(mode, "hex")                  ? SEEN_PLAIN
                                  : mode                                  ? SEEN_BASE64
                                         : settle(reading, is_base64, is_hex);

    if (encoding == SEEN_NOTHING) {
        return refuse_doubt(reading, "It could be bytes in base64, or in hexadecimal.",
                            "Give the table Debezium's 'binary.handling.mode'");
    }
    if (encoding == SEEN_BASE64) {
        *out = value_bytes(bytes);
    }
    error_set(reading->err, ERROR_DATA, "the value is not bytes in %s",
              is_mode(mode, "hex") ? "hexadecimal" : "base64");
    return encoding == SEEN_BASE64 ? is_base64 : is_hex;
}

/* The bytes are a number, lowest first. One of varying length loses its leading zeros. */
static bool read_bits(const struct reading *reading, struct value *out)
{
    struct slice bytes;
    int64_t length = 0;

    if (!decode_base64(reading, &bytes)) {
        error_set(reading->err, ERROR_DATA, "the value is not bits in base64");
        return false;
    }
    bool is_fixed = read_parameter(reading->schema, "length", &length) && length > 0;
    size_t count = is_fixed ? (size_t)length : bytes.length * 8;
    char *text = arena_bytes(reading->arena, count + 1);
    size_t start = 0;

    for (size_t bit = 0; bit < count; bit++) {
        bool is_set = bit / 8 < bytes.length && ((uint8_t)bytes.data[bit / 8] >> bit % 8 & 1);

        text[count - 1 - bit] = is_set ? '1' : '0';
    }
    while (!is_fixed && start + 1 < count && text[start] == '0') {
        start++;
    }
    *out = value_bytes((struct slice){text + start, count - start});
    return true;
}

/* Any value */

static bool read_node(const struct value_source *source, const struct json_node *node,
                      const struct json_node *schema, const struct type *type, struct value *out,
                      struct error *err);

static bool read_array(const struct reading *reading, const struct type *type, struct value *out)
{
    const struct json_node *items =
        reading->schema ? json_node_member(reading->schema, "items") : NULL;
    const struct json_node *item = reading->node + 1;
    struct array_shape shape = {reading->node->count > 0, {(int32_t)reading->node->count}, {1}};
    struct buffer elements = {0};
    bool is_read = true;

    for (size_t i = 0; is_read && i < reading->node->count; i++, item = json_node_next(item)) {
        struct value element = {0};

        is_read = read_node(reading->source, item, items, type->element, &element, reading->err);
        value_encode(&element, &elements);
    }
    *out = array_value(&shape, buffer_slice(&elements), reading->arena);
    buffer_free(&elements);
    return is_read;
}

static bool read_as(const struct reading *reading, const struct type *type, struct value *out)
{
    enum json_kind kind = reading->node->kind;
    bool is_time = type->id >= TYPE_DATE && type->id <= TYPE_INTERVAL;

    if (type_is_integer(type) || type_is_float(type) || type->id == TYPE_NUMERIC) {
        return read_number(reading, type, out);
    }
    if (is_time && kind == JSON_KIND_INTEGER && type->id != TYPE_TIMETZ) {
        return read_ticks(reading, type, out);
    }
    if (is_time && kind == JSON_KIND_STRING && type->id != TYPE_INTERVAL) {
        return read_time_text(reading, type, out);
    }
    if (type->id == TYPE_BYTEA && kind == JSON_KIND_STRING) {
        return read_bytes(reading, out);
    }
    if (type->id == TYPE_ARRAY && kind == JSON_KIND_ARRAY) {
        return read_array(reading, type, out);
    }
    if (type_is_string(type) && reading->named && reading->named->type == TYPE_TEXT) {
        return read_bits(reading, out);
    }
    return parse_as(type, reading->node->text, reading->arena, out, reading->err);
}

/* Whether the schema means something else than the column's type, so that both are needed. */
static bool needs_conversion(const struct reading *reading, const struct type *type)
{
    enum type_id own = reading->named ? reading->named->type : type->id;

    /* A column of integers takes a time's number as it is. */
    if (own == type->id || own == TYPE_TEXT || own == TYPE_JSON || type_is_integer(type)) {
        return false;
    }
    return own != TYPE_NUMERIC || !type_is_float(type);
}

static bool read_node(const struct value_source *source, const struct json_node *node,
                      const struct json_node *schema, const struct type *type, struct value *out,
                      struct error *err)
{
    struct reading reading = {source, source->arena, node, schema, find_named(schema), err};
    struct value own;

    if (node->kind == JSON_KIND_NULL) {
        *out = (struct value){0};
        return true;
    }
    if (!needs_conversion(&reading, type)) {
        return read_as(&reading, type, out);
    }
    const struct type *own_type = type_simple(reading.named->type);

    return read_as(&reading, own_type, &own) &&
           encoding_convert(own_type, type, &own, source->arena, out, err);
}

static bool is_uuid_named(struct slice text, struct slice name, struct arena *arena)
{
    return text.length == UUID_TEXT_LENGTH &&
           strncasecmp(text.data, uuid_of_name(name, arena).data, text.length) == 0;
}

/* Debezium spells it to suit the column: as bytes, or as an array of it, its UUID or its bytes. */
static bool is_placeholder(const struct value_source *source, const struct json_node *node,
                           const struct type *type)
{
    struct slice placeholder = slice_of(source->settings->placeholder);
    struct slice bytes;
    int64_t number = 0;
    size_t matched = 0;

    if (node->kind == JSON_KIND_STRING) {
        return slice_equal(node->text, placeholder) ||
               (!type_is_integer(type) && node->text.length == (placeholder.length + 2) / 3 * 4 &&
                base64_decode(node->text, source->arena, &bytes) &&
                slice_equal(bytes, placeholder));
    }
    if (node->kind != JSON_KIND_ARRAY) {
        return false;
    }
    if (node->count == 1 && node[1].kind == JSON_KIND_STRING) {
        return is_placeholder(source, node + 1, type) ||
               is_uuid_named(node[1].text, placeholder, source->arena);
    }
    while (node->size == placeholder.length + 1 && matched < placeholder.length &&
           text_to_integer(node[matched + 1].text, &number) &&
           number == placeholder.data[matched]) {
        matched++;
    }
    return matched == placeholder.length;
}

bool encoding_read(const struct value_source *source, const struct json_node *node,
                   const struct json_node *schema, const struct type *type, struct value *out,
                   struct error *err)
{
    if (is_placeholder(source, node, type)) {
        *out = (struct value){.kind = VALUE_UNCHANGED};
        return true;
    }
    return read_node(source, node, schema, type, out, err);
}
