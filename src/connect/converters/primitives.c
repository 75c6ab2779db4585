/* The converters of one type each: bytes as they are, and booleans and numbers big-endian. */
#include <math.h>

#include "connect/converters/converters.h"

struct primitive {
    enum weir_datum_type type;
    size_t width;     /* 0 for any. */
    const char *name; /* As Connect's messages have it. */
    /* Set for those that look at the schema as well as the value. */
    const char *strict_class;
};

static uint64_t bits_of(const struct weir_datum *datum)
{
    float single = (float)datum->real;
    double real = isnan(datum->real) ? (double)NAN : datum->real;
    uint32_t narrow;
    uint64_t wide;

    switch (datum->type) {
    case WEIR_DATUM_BOOLEAN:
        return datum->boolean;
    case WEIR_DATUM_FLOAT32:
        memcpy(&narrow, &single, sizeof narrow);
        return narrow;
    case WEIR_DATUM_FLOAT64:
        memcpy(&wide, &real, sizeof wide);
        return wide;
    default:
        return (uint64_t)datum->integer;
    }
}

static struct weir_datum datum_of_bits(enum weir_datum_type type, uint64_t bits)
{
    uint32_t narrow = (uint32_t)bits;
    float single;
    double real;

    switch (type) {
    case WEIR_DATUM_BOOLEAN:
        return datum_boolean(bits);
    case WEIR_DATUM_FLOAT32:
        memcpy(&single, &narrow, sizeof single);
        return datum_real(type, single);
    case WEIR_DATUM_FLOAT64:
        memcpy(&real, &bits, sizeof real);
        return datum_real(type, real);
    default:
        return datum_integer(type, (int64_t)bits);
    }
}

static bool refuse_datum(const struct primitive *primitive, const struct weir_datum *datum,
                         struct weir_error *err)
{
    if (primitive->strict_class) {
        return FAIL_DATA(err, "%s is not compatible with objects of type class %s",
                         primitive->strict_class, datum_class_name(datum));
    }
    return FAIL_DATA(err, "Failed to serialize to %s (was class %s): ", primitive->name,
                     datum_class_name(datum));
}

static bool write_primitive(void *converter, const char *topic, const struct typed_datum *value,
                            struct weir_workspace *workspace, struct buffer *out, bool *is_null,
                            struct weir_error *err)
{
    const struct primitive *primitive = converter;

    (void)topic, (void)workspace;
    if (primitive->strict_class && value->schema && value->schema->type != primitive->type) {
        return FAIL_DATA(err, "Invalid schema type for %s: %s", primitive->strict_class,
                         datum_type_name(value->schema->type));
    }
    if (datum_is_null(&value->datum)) {
        *is_null = true;
    } else if (value->datum.type != primitive->type) {
        return refuse_datum(primitive, &value->datum, err);
    } else if (primitive->width) {
        buffer_append_big_endian(out, bits_of(&value->datum), primitive->width);
    } else {
        buffer_append_slice(out, datum_slice(&value->datum));
    }
    return true;
}

static bool read_primitive(void *converter, const char *topic, struct slice bytes,
                           struct weir_workspace *workspace, struct typed_datum *out,
                           struct weir_error *err)
{
    const struct primitive *primitive = converter;
    struct decoder decoder = {.rest = bytes};

    (void)topic;
    out->schema = schema_of_type(workspace, primitive->type, true);
    if (!bytes.data || !primitive->width) {
        out->datum = bytes.data ? datum_bytes(bytes) : DATUM_NULL;
        return true;
    }
    if (bytes.length != primitive->width) {
        return FAIL_DATA(err, "Failed to deserialize %s: its size is %zu, and not %zu",
                         primitive->name, bytes.length, primitive->width);
    }
    uint64_t bits = decode_big_endian(&decoder, primitive->width);

    if (primitive->type == WEIR_DATUM_BOOLEAN && bits > 1) {
        return FAIL_DATA(err, "Failed to deserialize boolean: the byte is neither 0 nor 1");
    }
    out->datum = datum_of_bits(primitive->type, bits);
    return true;
}

/* The arguments after the class's name are those of a struct primitive. */
#define PRIMITIVE_CONVERTER(symbol, class_name, ...)                                               \
    static void *open_##symbol(const void *config, enum converter_role role,                       \
                               struct weir_error *err)                                             \
    {                                                                                              \
        static struct primitive primitive = {__VA_ARGS__};                                         \
                                                                                                   \
        (void)config, (void)role, (void)err;                                                       \
        return &primitive;                                                                         \
    }                                                                                              \
                                                                                                   \
    const struct converter symbol = {                                                              \
        .about = {.name = "org.apache.kafka.connect.converters." class_name,                       \
                  .version = VERSION_TEXT,                                                         \
                  .options = converter_plain_options,                                              \
                  .config_size = sizeof(struct converter_config)},                                 \
        .open = open_##symbol,                                                                     \
        .write = write_primitive,                                                                  \
        .read = read_primitive,                                                                    \
        .close = converter_close_plain,                                                            \
    }

PRIMITIVE_CONVERTER(byte_array_converter, "ByteArrayConverter", WEIR_DATUM_BYTES, 0, "bytes",
                    "ByteArrayConverter");
PRIMITIVE_CONVERTER(boolean_converter, "BooleanConverter", WEIR_DATUM_BOOLEAN, 1, "boolean",
                    "BooleanConverter");
PRIMITIVE_CONVERTER(short_converter, "ShortConverter", WEIR_DATUM_INT16, 2, "short", NULL);
PRIMITIVE_CONVERTER(integer_converter, "IntegerConverter", WEIR_DATUM_INT32, 4, "integer", NULL);
PRIMITIVE_CONVERTER(long_converter, "LongConverter", WEIR_DATUM_INT64, 8, "long", NULL);
PRIMITIVE_CONVERTER(float_converter, "FloatConverter", WEIR_DATUM_FLOAT32, 4, "float", NULL);
PRIMITIVE_CONVERTER(double_converter, "DoubleConverter", WEIR_DATUM_FLOAT64, 8, "double", NULL);
