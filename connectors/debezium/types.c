#include "debezium/types.h"

#include <inttypes.h>

#include "base/text.h"
#include "data/binary.h"
#include "data/floating.h"
#include "format/base64.h"
#include "format/record/decimal.h"

#define REQUIRED(kind) (&(const struct weir_schema){.type = (kind)})
#define OPTIONAL(kind) (&(const struct weir_schema){.type = (kind), .optional = true})

enum binary_variant {
    AS_BYTES,
    AS_BASE64,
    AS_URL_BASE64,
    AS_HEX
};

/* Schemas */

const struct weir_schema *debezium_schema(enum weir_datum_type type, bool optional)
{
#define BOTH(kind) [kind] = { {.type = (kind)}, {.type = (kind), .optional = true} }
    static const struct weir_schema schemas[][2] = {
        BOTH(WEIR_DATUM_BOOLEAN), BOTH(WEIR_DATUM_INT8),   BOTH(WEIR_DATUM_INT16),
        BOTH(WEIR_DATUM_INT32),   BOTH(WEIR_DATUM_INT64),  BOTH(WEIR_DATUM_FLOAT32),
        BOTH(WEIR_DATUM_FLOAT64), BOTH(WEIR_DATUM_STRING), BOTH(WEIR_DATUM_BYTES),
    };

    return &schemas[type][optional];
}

struct weir_schema debezium_named(enum weir_datum_type type, const char *name)
{
    return (struct weir_schema){.type = type, .name = name, .has_version = true, .version = 1};
}

struct weir_schema debezium_struct(const char *name, const struct weir_field *fields, size_t count)
{
    struct weir_schema schema = debezium_named(WEIR_DATUM_STRUCT, name);

    schema.fields = fields;
    schema.field_count = count;
    return schema;
}

void debezium_add_parameter(struct weir_schema *schema, const char *name, const char *value,
                            struct arena *arena)
{
    size_t count = schema->parameter_count++;
    struct weir_parameter *parameters = arena_alloc(arena, count + 1, sizeof *parameters);

    for (size_t i = 0; i < count; i++) {
        parameters[i] = schema->parameters[i];
    }
    parameters[count] = (struct weir_parameter){name, value};
    schema->parameters = parameters;
}

struct weir_datum *debezium_make_struct(const struct weir_schema *schema, struct arena *arena,
                                        struct weir_datum *out)
{
    struct weir_datum *fields = arena_alloc(arena, schema->field_count, sizeof *fields);

    *out = datum_struct(schema, fields);
    return fields;
}

const struct weir_schema debezium_point_schema = {
    .type = WEIR_DATUM_STRUCT,
    .name = "io.debezium.data.geometry.Point",
    .has_version = true,
    .version = 1,
    .doc = "Geometry (POINT)",
    .fields = (const struct weir_field[]){{"x", REQUIRED(WEIR_DATUM_FLOAT64)},
                                          {"y", REQUIRED(WEIR_DATUM_FLOAT64)},
                                          {"wkb", OPTIONAL(WEIR_DATUM_BYTES)},
                                          {"srid", OPTIONAL(WEIR_DATUM_INT32)}},
    .field_count = 4,
};

static const struct weir_schema extensions_schema = {.type = WEIR_DATUM_MAP,
                                                     .optional = true,
                                                     .keys = REQUIRED(WEIR_DATUM_STRING),
                                                     .values = REQUIRED(WEIR_DATUM_STRING)};

const struct weir_schema debezium_geometry_schema = {
    .type = WEIR_DATUM_STRUCT,
    .optional = true,
    .name = "io.debezium.data.geometry.Geometry",
    .has_version = true,
    .version = 2,
    .doc = "Geometry",
    .fields = (const struct weir_field[]){{"wkb", REQUIRED(WEIR_DATUM_BYTES)},
                                          {"srid", OPTIONAL(WEIR_DATUM_INT32)},
                                          {"extensions", &extensions_schema}},
    .field_count = 3,
};

static const struct weir_schema variable_decimal_schema = {
    .type = WEIR_DATUM_STRUCT,
    .name = "io.debezium.data.VariableScaleDecimal",
    .has_version = true,
    .version = 1,
    .doc = "Variable scaled decimal",
    .fields = (const struct weir_field[]){{"scale", REQUIRED(WEIR_DATUM_INT32)},
                                          {"value", REQUIRED(WEIR_DATUM_BYTES)}},
    .field_count = 2,
};

/* Plain values */

static bool convert_boolean(const struct conversion *conversion, struct slice text,
                            struct weir_datum *out)
{
    (void)conversion;
    *out = datum_boolean(text.length > 0 && (text.data[0] == 't' || text.data[0] == '1'));
    return true;
}

static bool convert_integer(const struct conversion *conversion, struct slice text,
                            struct weir_datum *out)
{
    int64_t number = 0;
    bool is_number = text_to_integer(text, &number);

    *out = datum_integer(conversion->schema->type, number);
    return is_number && out->integer == number;
}

static bool convert_real(const struct conversion *conversion, struct slice text,
                         struct weir_datum *out)
{
    enum weir_datum_type type = conversion->schema->type;
    const struct type *sql_type = type_simple(type == WEIR_DATUM_FLOAT32 ? TYPE_REAL : TYPE_DOUBLE);
    struct value value;
    struct error unused;

    if (!floating_parse(sql_type, text, conversion->arena, &value, &unused)) {
        return false;
    }
    *out = datum_real(type, value.real);
    return true;
}

static bool convert_string(const struct conversion *conversion, struct slice text,
                           struct weir_datum *out)
{
    (void)conversion;
    *out = datum_string(text);
    return true;
}

struct debezium_type debezium_plain(enum weir_datum_type type)
{
    return (struct debezium_type){
        .schema.type = type,
        .convert = type == WEIR_DATUM_BOOLEAN    ? convert_boolean
                   : datum_type_is_integer(type) ? convert_integer
                   : datum_type_is_real(type)    ? convert_real
                                                 : convert_string,
        .zero = type == WEIR_DATUM_STRING ? "" : "0",
    };
}

struct debezium_type debezium_logical(enum weir_datum_type type, const char *name)
{
    struct debezium_type logical = debezium_plain(type);

    logical.schema = debezium_named(type, name);
    return logical;
}

struct debezium_type debezium_enum(const char *name, const char *allowed, struct arena *arena)
{
    struct debezium_type type = debezium_logical(WEIR_DATUM_STRING, name);

    debezium_add_parameter(&type.schema, "allowed", allowed, arena);
    type.is_text = true;
    return type;
}

/* Decimals */

/* The number with exactly `scale` digits after its point. False if that would lose some. */
static bool rescale(struct slice *text, int32_t scale, struct arena *arena)
{
    const char *point = memchr(text->data, '.', text->length);
    size_t present = point ? text->length - (size_t)(point + 1 - text->data) : 0;

    for (; present > (size_t)scale && text->data[text->length - 1] == '0'; present--) {
        text->length -= present == 1 ? 2 : 1;
    }
    if (present < (size_t)scale) {
        *text = slice_of(arena_printf(arena, "%.*s%s%0*d", SLICE_ARGUMENTS(*text),
                                      present ? "" : ".", scale - (int)present, 0));
    }
    return present <= (size_t)scale;
}

static bool convert_decimal(const struct conversion *conversion, struct slice text,
                            struct weir_datum *out)
{
    struct decimal_text decimal;

    if (!rescale(&text, conversion->type->digits, conversion->arena) ||
        !decimal_scan(text, &decimal)) {
        return false;
    }
    *out = decimal_text_to_datum(&decimal, conversion->workspace);
    return true;
}

static bool convert_variable_decimal(const struct conversion *conversion, struct slice text,
                                     struct weir_datum *out)
{
    struct decimal_text decimal;

    rescale(&text, 0, conversion->arena); /* It drops all the zeros that it can. */
    if (!decimal_scan(text, &decimal)) {
        return false;
    }
    struct weir_datum number = decimal_text_to_datum(&decimal, conversion->workspace);
    struct weir_datum *fields = debezium_make_struct(conversion->schema, conversion->arena, out);

    fields[0] = datum_integer(WEIR_DATUM_INT32, number.scale);
    fields[1] = datum_bytes(datum_slice(&number));
    return true;
}

static bool convert_decimal_to_string(const struct conversion *conversion, struct slice text,
                                      struct weir_datum *out)
{
    static const char *const specials[][2] = {
        {"NaN", "NAN"}, {"Infinity", "POSITIVE_INFINITY"}, {"-Infinity", "NEGATIVE_INFINITY"}};

    for (size_t i = 0; i < COUNT_OF(specials); i++) {
        if (slice_equal(text, slice_of(specials[i][0]))) {
            *out = datum_string(slice_of(specials[i][1]));
            return true;
        }
    }
    if (conversion->type->digits >= 0) {
        rescale(&text, conversion->type->digits, conversion->arena);
    }
    *out = datum_string(text);
    return true;
}

/* As Java's BigDecimal, it gives an infinity for a number that is too large. */
static bool convert_decimal_to_double(const struct conversion *conversion, struct slice text,
                                      struct weir_datum *out)
{
    struct decimal_text decimal;

    if (!decimal_scan(text, &decimal)) {
        return convert_real(conversion, text, out);
    }
    *out = datum_real(WEIR_DATUM_FLOAT64, decimal_text_to_real(&decimal, false));
    return true;
}

static bool is_precise(const struct debezium_config *config)
{
    return strcmp(config->decimal_mode, "precise") == 0;
}

static struct debezium_type inexact_decimal(const struct debezium_config *config, int32_t scale)
{
    bool is_double = strcmp(config->decimal_mode, "double") == 0;

    return (struct debezium_type){
        .schema.type = is_double ? WEIR_DATUM_FLOAT64 : WEIR_DATUM_STRING,
        .convert = is_double ? convert_decimal_to_double : convert_decimal_to_string,
        .zero = "0",
        .digits = scale,
    };
}

struct debezium_type debezium_exact_decimal(int32_t precision, int32_t scale, struct arena *arena)
{
    struct debezium_type type = {.schema = debezium_named(WEIR_DATUM_BYTES, WEIR_DECIMAL_NAME),
                                 .convert = convert_decimal,
                                 .zero = "0",
                                 .digits = scale};

    debezium_add_parameter(&type.schema, "scale", arena_printf(arena, "%" PRId32, scale), arena);
    if (precision > 0) {
        debezium_add_parameter(&type.schema, "connect.decimal.precision",
                               arena_printf(arena, "%" PRId32, precision), arena);
    }
    return type;
}

struct debezium_type debezium_decimal(const struct debezium_config *config, int32_t precision,
                                      int32_t scale, struct arena *arena)
{
    return is_precise(config) ? debezium_exact_decimal(precision, scale, arena)
                              : inexact_decimal(config, scale);
}

struct debezium_type debezium_variable_decimal(const struct debezium_config *config)
{
    if (!is_precise(config)) {
        return inexact_decimal(config, -1);
    }
    return (struct debezium_type){
        .schema = variable_decimal_schema, .convert = convert_variable_decimal, .zero = "0"};
}

/* Bytes */

static struct slice spell_in_base64(struct slice bytes, bool is_for_urls, struct arena *arena)
{
    struct buffer text = {0};

    base64_encode(bytes, &text);
    for (size_t i = 0; is_for_urls && i < text.length; i++) {
        char *character = &text.data[i];

        *character = (char)(*character == '+' ? '-' : *character == '/' ? '_' : *character);
    }
    struct slice copy = arena_copy(arena, buffer_slice(&text));

    buffer_free(&text);
    return copy;
}

static bool convert_raw_bytes(const struct conversion *conversion, struct slice bytes,
                              struct weir_datum *out)
{
    int variant = conversion->type->variant;

    *out = variant == AS_BYTES ? datum_bytes(bytes)
           : variant == AS_HEX
               ? datum_string(binary_hex(bytes, conversion->arena))
               : datum_string(spell_in_base64(bytes, variant == AS_URL_BASE64, conversion->arena));
    return true;
}

static bool convert_bytes(const struct conversion *conversion, struct slice text,
                          struct weir_datum *out)
{
    struct value value;
    struct error unused;

    return bytea_parse(text, conversion->arena, &value, &unused) &&
           convert_raw_bytes(conversion, value_slice(&value), out);
}

struct debezium_type debezium_raw_bytes(const struct debezium_config *config)
{
    static const char *const modes[] = {[AS_BYTES] = "bytes",
                                        [AS_BASE64] = "base64",
                                        [AS_URL_BASE64] = "base64-url-safe",
                                        [AS_HEX] = "hex"};
    int variant = AS_BYTES;

    while (variant < AS_HEX && strcmp(modes[variant], config->binary_mode) != 0) {
        variant++;
    }
    return (struct debezium_type){
        .schema.type = variant == AS_BYTES ? WEIR_DATUM_BYTES : WEIR_DATUM_STRING,
        .convert = convert_raw_bytes,
        .zero = "",
        .variant = variant,
    };
}

struct debezium_type debezium_bytes(const struct debezium_config *config)
{
    struct debezium_type type = debezium_raw_bytes(config);

    type.convert = convert_bytes;
    return type;
}

/* The last digit is the lowest bit of the first byte. */
static bool convert_bits(const struct conversion *conversion, struct slice text,
                         struct weir_datum *out)
{
    size_t length = ((size_t)conversion->type->digits + 7) / 8;
    char *bytes = arena_alloc(conversion->arena, length + text.length / 8 + 1, 1);

    for (size_t bit = 0; bit < text.length; bit++) {
        if (text.data[text.length - 1 - bit] == '1') {
            bytes[bit / 8] = (char)(bytes[bit / 8] | 1 << bit % 8);
            length = bit / 8 < length ? length : bit / 8 + 1;
        }
    }
    *out = datum_bytes((struct slice){bytes, length});
    return true;
}

struct debezium_type debezium_bits(int32_t length, bool is_padded, struct arena *arena)
{
    if (length <= 1) {
        return debezium_plain(WEIR_DATUM_BOOLEAN);
    }
    struct debezium_type type = {
        .schema = debezium_named(WEIR_DATUM_BYTES, "io.debezium.data.Bits"),
        .convert = convert_bits,
        .zero = "",
        .digits = is_padded ? length : 0,
    };

    debezium_add_parameter(&type.schema, "length", arena_printf(arena, "%" PRId32, length), arena);
    return type;
}

/* Vectors */

static bool convert_vector(const struct conversion *conversion, struct slice text,
                           struct weir_datum *out)
{
    struct conversion inner = *conversion;
    struct weir_datum *items = NULL;
    size_t count = 0;

    if (text.length < 2) {
        return false;
    }
    inner.schema = conversion->schema->values;
    char *rest = arena_text(conversion->arena, (struct slice){text.data + 1, text.length - 2});

    while (rest && *rest) {
        items = arena_extend(conversion->arena, items, count, sizeof *items);
        if (!convert_real(&inner, slice_of(strsep(&rest, ",")), &items[count++])) {
            return false;
        }
    }
    *out = datum_array(items, count);
    return true;
}

struct debezium_type debezium_vector(enum weir_datum_type element)
{
    const char *name = element == WEIR_DATUM_FLOAT32 ? "io.debezium.data.FloatVector"
                                                     : "io.debezium.data.DoubleVector";
    struct debezium_type type = {
        .schema = debezium_named(WEIR_DATUM_ARRAY, name), .convert = convert_vector, .zero = "[]"};

    type.schema.values = debezium_schema(element, false);
    return type;
}
