/* KAFKA: one value, as Kafka's own serializers write it. */
#include "data/floating.h"
#include "data/ksql_type.h"
#include "format/serde/format.h"
#include "format/serde/scalar.h"

/* 0 for a type whose values have any length. */
static size_t width_of(const struct type *type)
{
    return type->id == TYPE_INTEGER                             ? sizeof(int32_t)
           : type->id == TYPE_BIGINT || type->id == TYPE_DOUBLE ? sizeof(int64_t)
                                                                : 0;
}

static bool check_kafka(const struct serde_spec *spec, struct error *err)
{
    if (spec->column_count > 1) {
        error_set(err, ERROR_INVALID,
                  "The 'KAFKA' format only supports a single field. Got: `%s`, `%s`%s",
                  spec->columns[0].name, spec->columns[1].name,
                  spec->column_count > 2 ? " and more" : "");
        error_hint(err, "Set %s_FORMAT = 'JSON', which holds several.",
                   spec->is_key ? "KEY" : "VALUE");
        return false;
    }
    const struct type *type = spec->column_count ? spec->columns[0].type : NULL;

    return !type || width_of(type) || type_is_string(type) || type->id == TYPE_BYTEA ||
           format_refuse_type(spec, &spec->columns[0], err);
}

static bool read_kafka(struct serde *serde, struct slice bytes, struct arena *arena,
                       struct value *values, bool *is_null, struct error *err)
{
    const struct type *type = serde->spec->columns[0].type;
    size_t width = width_of(type);

    *is_null = false;
    if (!width) {
        *values = type->id == TYPE_BYTEA ? value_bytes(bytes) : scalar_string(bytes, arena);
        return true;
    }
    if (bytes.length != width) {
        error_set(err, ERROR_DATA, "it has %zu bytes, and %s in the KAFKA format has %zu",
                  bytes.length, ksql_type_base_name(type), width);
        return false;
    }
    uint64_t bits = decode_big_endian(&(struct decoder){.rest = bytes}, width);
    double real;

    memcpy(&real, &bits, sizeof real);
    *values = type->id == TYPE_DOUBLE
                  ? floating_value(real)
                  : value_integer(type->id == TYPE_INTEGER ? (int32_t)bits : (int64_t)bits);
    return true;
}

static bool write_kafka(struct serde *serde, const struct value *values, struct buffer *out,
                        struct error *err)
{
    size_t width = width_of(serde->spec->columns[0].type);

    (void)err;
    if (width) {
        buffer_append_big_endian(out, (uint64_t)values->integer, width); /* Or a double's bits. */
    } else {
        buffer_append_slice(out, value_slice(values));
    }
    return true;
}

const struct format kafka_format = {
    .name = "KAFKA",
    .can_unwrap = true,
    .check = check_kafka,
    .read = read_kafka,
    .write = write_kafka,
};
