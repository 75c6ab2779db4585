#include "jdbc/sink/column_type.h"

#include <inttypes.h>

#include "base/text.h"

#define DEBEZIUM "io.debezium."

enum {
    MILLIS = 1000,
    MICROS = 1000000,
    NANOS = 1000000000,
    MYSQL_DIGITS = 65,
    MYSQL_LARGEST_SCALE = 30,
    STANDARD_DIGITS = 31, /* No common database has fewer. */
    STANDARD_LARGEST_SCALE = 12,
};

static const struct logical_type {
    const char *name;
    enum weir_datum_type base;
    enum jdbc_column_kind kind;
    int64_t ticks_per_second;
} logical_types[] = {
    {WEIR_DECIMAL_NAME, WEIR_DATUM_BYTES, JDBC_COLUMN_DECIMAL, 0},
    {WEIR_DATE_NAME, WEIR_DATUM_INT32, JDBC_COLUMN_DATE, 0},
    {WEIR_TIME_NAME, WEIR_DATUM_INT32, JDBC_COLUMN_TIME, MILLIS},
    {WEIR_TIMESTAMP_NAME, WEIR_DATUM_INT64, JDBC_COLUMN_TIMESTAMP, MILLIS},
    {DEBEZIUM "data.VariableScaleDecimal", WEIR_DATUM_STRUCT, JDBC_COLUMN_DECIMAL, 0},
    {DEBEZIUM "data.Bits", WEIR_DATUM_BYTES, JDBC_COLUMN_BITS, 0},
    {DEBEZIUM "data.Json", WEIR_DATUM_STRING, JDBC_COLUMN_JSON, 0},
    {DEBEZIUM "data.Uuid", WEIR_DATUM_STRING, JDBC_COLUMN_UUID, 0},
    {DEBEZIUM "data.geometry.Point", WEIR_DATUM_STRUCT, JDBC_COLUMN_POINT, 0},
    {DEBEZIUM "data.geometry.Geometry", WEIR_DATUM_STRUCT, JDBC_COLUMN_GEOMETRY, 0},
    {DEBEZIUM "data.geometry.Geography", WEIR_DATUM_STRUCT, JDBC_COLUMN_GEOMETRY, 0},
    {DEBEZIUM "time.Date", WEIR_DATUM_INT32, JDBC_COLUMN_DATE, 0},
    {DEBEZIUM "time.Time", WEIR_DATUM_INT32, JDBC_COLUMN_TIME, MILLIS},
    {DEBEZIUM "time.MicroTime", WEIR_DATUM_INT64, JDBC_COLUMN_TIME, MICROS},
    {DEBEZIUM "time.NanoTime", WEIR_DATUM_INT64, JDBC_COLUMN_TIME, NANOS},
    {DEBEZIUM "time.Timestamp", WEIR_DATUM_INT64, JDBC_COLUMN_TIMESTAMP, MILLIS},
    {DEBEZIUM "time.MicroTimestamp", WEIR_DATUM_INT64, JDBC_COLUMN_TIMESTAMP, MICROS},
    {DEBEZIUM "time.NanoTimestamp", WEIR_DATUM_INT64, JDBC_COLUMN_TIMESTAMP, NANOS},
    {DEBEZIUM "time.IsoDate", WEIR_DATUM_STRING, JDBC_COLUMN_DATE, 0},
    {DEBEZIUM "time.IsoTime", WEIR_DATUM_STRING, JDBC_COLUMN_TIME, MICROS},
    {DEBEZIUM "time.IsoTimestamp", WEIR_DATUM_STRING, JDBC_COLUMN_TIMESTAMP, MICROS},
    {DEBEZIUM "time.ZonedTime", WEIR_DATUM_STRING, JDBC_COLUMN_ZONED_TIME, MICROS},
    {DEBEZIUM "time.ZonedTimestamp", WEIR_DATUM_STRING, JDBC_COLUMN_ZONED_TIMESTAMP, MICROS},
    {DEBEZIUM "time.MicroDuration", WEIR_DATUM_INT64, JDBC_COLUMN_DURATION, MICROS},
    {DEBEZIUM "time.Interval", WEIR_DATUM_STRING, JDBC_COLUMN_DURATION, MICROS},
};

static const enum jdbc_column_kind plain_kinds[] = {
    [WEIR_DATUM_BOOLEAN] = JDBC_COLUMN_BOOLEAN, [WEIR_DATUM_INT8] = JDBC_COLUMN_INT8,
    [WEIR_DATUM_INT16] = JDBC_COLUMN_INT16,     [WEIR_DATUM_INT32] = JDBC_COLUMN_INT32,
    [WEIR_DATUM_INT64] = JDBC_COLUMN_INT64,     [WEIR_DATUM_FLOAT32] = JDBC_COLUMN_FLOAT32,
    [WEIR_DATUM_FLOAT64] = JDBC_COLUMN_FLOAT64, [WEIR_DATUM_STRING] = JDBC_COLUMN_STRING,
    [WEIR_DATUM_BYTES] = JDBC_COLUMN_BYTES,
};

/* A struct with a logical type's name may still have other fields. */
static bool is_sound(const struct weir_schema *schema, enum jdbc_column_kind kind)
{
    static const enum weir_datum_type starts[][4] = {
        [JDBC_COLUMN_DECIMAL] = {WEIR_DATUM_INT32, WEIR_DATUM_BYTES},
        [JDBC_COLUMN_POINT] = {WEIR_DATUM_FLOAT64, WEIR_DATUM_FLOAT64, WEIR_DATUM_BYTES,
                               WEIR_DATUM_INT32},
        [JDBC_COLUMN_GEOMETRY] = {WEIR_DATUM_BYTES, WEIR_DATUM_INT32}};

    for (size_t i = 0; schema->type == WEIR_DATUM_STRUCT && i < COUNT_OF(*starts); i++) {
        if (starts[kind][i] &&
            (i >= schema->field_count || schema->fields[i].schema->type != starts[kind][i])) {
            return false;
        }
    }
    return true;
}

bool column_type_of(const struct jdbc_driver *driver, const struct weir_schema *schema,
                    struct column_type *out)
{
    bool is_array = schema->type == WEIR_DATUM_ARRAY && driver->dialect == JDBC_POSTGRES;

    schema = is_array ? schema->values : schema;
    *out = (struct column_type){.schema = schema, .is_array = is_array};
    for (size_t i = 0; schema->name && i < COUNT_OF(logical_types); i++) {
        const struct logical_type *logical = &logical_types[i];

        if (schema->type == logical->base && strcmp(schema->name, logical->name) == 0) {
            out->kind = logical->kind;
            out->ticks_per_second = logical->ticks_per_second;
            /* Only PostgreSQL has a type for months and days together. */
            if (out->kind == JDBC_COLUMN_DURATION && schema->type == WEIR_DATUM_STRING &&
                driver->dialect != JDBC_POSTGRES) {
                out->kind = JDBC_COLUMN_STRING;
            }
            return is_sound(schema, logical->kind);
        }
    }
    if (schema->type >= COUNT_OF(plain_kinds)) {
        return false;
    }
    out->kind = plain_kinds[schema->type];
    return true;
}

int64_t column_type_parameter(const struct column_type *type, const char *name, int64_t otherwise)
{
    for (size_t i = 0; i < type->schema->parameter_count; i++) {
        const struct weir_parameter *parameter = &type->schema->parameters[i];
        int64_t number;

        if (strcmp(parameter->name, name) == 0 &&
            text_to_integer(slice_of(parameter->value), &number)) {
            return number;
        }
    }
    return otherwise;
}

static void append_digits(const struct column_type *type, int digits, int64_t largest_scale,
                          struct buffer *out)
{
    int64_t scale = column_type_parameter(type, "scale", largest_scale);

    scale = scale < largest_scale ? scale : largest_scale;
    buffer_printf(out, "(%d,%" PRId64 ")", digits, scale > 0 ? scale : 0);
}

static void append_mysql_modifier(const struct column_type *type, struct buffer *out)
{
    if (type->kind == JDBC_COLUMN_DECIMAL) {
        append_digits(type, MYSQL_DIGITS, MYSQL_LARGEST_SCALE, out);
    } else if (type->kind == JDBC_COLUMN_TIME || type->kind == JDBC_COLUMN_TIMESTAMP) {
        buffer_append_text(out, type->ticks_per_second == MILLIS ? "(3)" : "(6)");
    }
}

void column_type_append_name(const struct jdbc_driver *driver, const struct column_type *type,
                             bool is_key, struct buffer *out)
{
    bool is_mysql = driver->dialect == JDBC_MYSQL;

    /* MySQL indexes no text without a length, and by default takes "a" and "A" for one key. */
    if (is_mysql && is_key && type->kind == JDBC_COLUMN_STRING) {
        buffer_append_text(out, "VARCHAR(255) COLLATE utf8mb4_bin");
    } else if (is_mysql && is_key && type->kind == JDBC_COLUMN_BYTES) {
        buffer_append_text(out, "VARBINARY(1024)");
    } else {
        buffer_printf(out, "%s%s", driver->type_names[type->kind], type->is_array ? "[]" : "");
    }
    if (is_mysql) {
        append_mysql_modifier(type, out);
    } else if (driver->dialect == JDBC_STANDARD && type->kind == JDBC_COLUMN_DECIMAL) {
        append_digits(type, STANDARD_DIGITS, STANDARD_LARGEST_SCALE, out);
    }
}
