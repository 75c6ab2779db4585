#include "jdbc/sink/value_text.h"

#include <endian.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "data/binary.h"
#include "data/datetime.h"
#include "data/digits.h"
#include "format/record/calendar.h"
#include "format/record/datum.h"
#include "format/record/decimal.h"
#include "format/record/java_real.h"
#include "jdbc/moment.h"

#define DEBEZIUM_INFINITE_DAYS INT64_C(2146033979)
#define DEBEZIUM_MINUS_INFINITE_DAYS INT64_C(-2147472691)
#define DEBEZIUM_INFINITY INT64_C(9223372036825200000)
#define DEBEZIUM_MINUS_INFINITY INT64_C(-9223372036832400000)

enum {
    LAST_POSTGRES_YEAR = 5874897,
    MYSQL_LARGEST_SCALE = 30,
    LONGEST_DECIMAL = 150000 /* PostgreSQL's numeric holds no more digits. */
};

struct value_writer {
    enum jdbc_dialect dialect;
    struct jdbc_zone *zone;
    bool dates_are_zoned;
    bool is_julian;
    struct buffer text;
    struct buffer element;
    struct buffer digits;
};

struct value_writer *value_writer_create(const struct jdbc_sink_config *config,
                                         const struct jdbc_driver *driver)
{
    struct value_writer *writer = memory_alloc(1, sizeof *writer);

    writer->dialect = driver->dialect;
    writer->zone = jdbc_zone_open(config->time_zone);
    writer->dates_are_zoned = strcmp(config->date_zone, "UTC") != 0;
    writer->is_julian = strcmp(config->calendar, "LEGACY") == 0;
    return writer;
}

void value_writer_destroy(struct value_writer *writer)
{
    jdbc_zone_close(writer->zone);
    buffer_free(&writer->text);
    buffer_free(&writer->element);
    buffer_free(&writer->digits);
    free(writer);
}

/* Times */

struct moment {
    int64_t days; /* Since 1970. */
    int64_t micros;
};

static struct moment moment_of(int64_t ticks, int64_t ticks_per_second)
{
    int64_t ticks_per_day = ticks_per_second ? ticks_per_second * 86400 : 1;
    int64_t rest = floor_remainder(ticks, ticks_per_day);

    return (struct moment){
        floor_divide(ticks, ticks_per_day),
        ticks_per_second ? (int64_t)((__int128)rest * MICROS_PER_SECOND / ticks_per_second) : 0};
}

static struct moment in_local_time(const struct value_writer *writer, struct moment moment)
{
    int64_t seconds = moment.days * 86400 + moment.micros / MICROS_PER_SECOND;
    int64_t offset = jdbc_zone_offset(writer->zone, seconds) * MICROS_PER_SECOND;
    struct moment shifted = moment_of(moment.micros + offset, MICROS_PER_SECOND);

    return (struct moment){moment.days + shifted.days, shifted.micros};
}

static struct civil_date civil_date_of(int64_t days, bool is_julian)
{
    if (!is_julian) {
        return date_to_civil(days + DATE_UNIX_EPOCH);
    }
    struct calendar_time time = calendar_split(days * MILLIS_PER_DAY);

    return (struct civil_date){time.year, time.month, time.day};
}

static bool append_moment(const struct value_writer *writer, enum jdbc_column_kind kind,
                          struct moment moment, bool is_julian, bool is_zoned, struct buffer *out)
{
    if (kind == JDBC_COLUMN_TIME) {
        datetime_print_clock((uint64_t)moment.micros, out);
        return true;
    }
    if (!date_in_range(moment.days + DATE_UNIX_EPOCH)) {
        return false;
    }
    struct civil_date date = civil_date_of(moment.days, is_julian);

    buffer_printf(out, "%04" PRId64 "-%02d-%02d", calendar_year_of_era(date.year), date.month,
                  date.day);
    if (kind != JDBC_COLUMN_DATE) {
        buffer_append_byte(out, ' ');
        datetime_print_clock((uint64_t)moment.micros, out);
        buffer_append_text(out, is_zoned && writer->dialect == JDBC_POSTGRES ? "+00" : "");
    }
    buffer_append_text(out, date.year < 1 ? " BC" : "");
    return date.year >= 1 || writer->dialect == JDBC_POSTGRES;
}

/* 1 or -1 if it is what Debezium writes for one of PostgreSQL's infinities. */
static int infinity_of(const struct column_type *type, struct moment moment, int64_t ticks)
{
    if (type->kind == JDBC_COLUMN_DATE) {
        return (moment.days == DEBEZIUM_INFINITE_DAYS) -
               (moment.days == DEBEZIUM_MINUS_INFINITE_DAYS);
    }
    return (ticks == DEBEZIUM_INFINITY || ticks == INT64_MAX) -
           (ticks == DEBEZIUM_MINUS_INFINITY || ticks == INT64_MIN);
}

/* Connect's types are instants. Debezium's are what a clock on the wall showed. */
static bool append_time(struct value_writer *writer, const struct column_type *type, bool is_zoned,
                        const struct weir_datum *datum, struct buffer *out)
{
    bool is_instant = datum->type == WEIR_DATUM_INSTANT;
    int64_t ticks = datum->integer;
    struct moment moment = moment_of(ticks, is_instant ? 1000 : type->ticks_per_second);
    int sign = infinity_of(type, moment, ticks);

    if (sign) {
        buffer_append_text(out, sign > 0 ? "infinity" : "-infinity");
        return writer->dialect == JDBC_POSTGRES;
    }
    /* MySQL's TIME is a duration, and PostgreSQL's reaches 24:00. */
    if (type->kind == JDBC_COLUMN_TIME && !is_instant) {
        __int128 micros = (__int128)moment.days * MICROS_PER_DAY + moment.micros;

        buffer_append_text(out, micros < 0 ? "-" : "");
        datetime_print_clock((uint64_t)(micros < 0 ? -micros : micros), out);
        return moment.days > -1000 && moment.days < 1000;
    }
    if (is_instant && !is_zoned && (type->kind != JDBC_COLUMN_DATE || writer->dates_are_zoned)) {
        moment = in_local_time(writer, moment);
    }
    return append_moment(writer, type->kind, moment, is_instant && writer->is_julian, is_zoned,
                         out);
}

/* ISO 8601 gives a sign to a year outside 0 to 9999, and has a year 0. PostgreSQL has neither. */
static void append_postgres_time(struct slice text, struct buffer *out)
{
    const char *dash = memchr(text.data + 1, '-', text.length - 1);
    size_t length = dash ? (size_t)(dash - text.data) : 0;
    int64_t year;

    if (!text_to_integer((struct slice){text.data, length}, &year) || year == INT64_MIN) {
        buffer_append_slice(out, text);
    } else if (year > LAST_POSTGRES_YEAR || year < -LAST_POSTGRES_YEAR) {
        buffer_append_text(out, year > 0 ? "infinity" : "-infinity");
    } else {
        buffer_printf(out, "%04" PRId64 "%.*s%s", calendar_year_of_era(year),
                      SLICE_ARGUMENTS(slice_from(text, length)), year < 1 ? " BC" : "");
    }
}

/* ISO 8601, where Debezium's text is always in UTC. */
static bool append_time_text(struct value_writer *writer, const struct column_type *type,
                             struct slice text, struct buffer *out)
{
    bool has_zone =
        type->kind == JDBC_COLUMN_ZONED_TIME || type->kind == JDBC_COLUMN_ZONED_TIMESTAMP;
    bool keeps_zone =
        has_zone && (writer->dialect == JDBC_POSTGRES || writer->dialect == JDBC_SQLITE);

    if (!keeps_zone && text.length && text.data[text.length - 1] == 'Z') {
        text.length--;
    }
    if (writer->dialect == JDBC_POSTGRES && text.length > 1) {
        append_postgres_time(text, out);
    } else {
        buffer_append_slice(out, text);
    }
    return true;
}

/* Numbers */

/* With no exponent, which MySQL would read as a double. */
static bool append_decimal(struct value_writer *writer, struct weir_datum decimal,
                           struct buffer *out)
{
    int64_t scale = decimal.scale;

    if (llabs(scale) > LONGEST_DECIMAL) {
        return false;
    }
    decimal.scale = 0;
    writer->digits.length = 0;
    decimal_print(&decimal, &writer->digits);
    struct slice digits = buffer_slice(&writer->digits);

    if (digits.data[0] == '-') {
        buffer_append_byte(out, '-');
        digits = slice_from(digits, 1);
    }
    /* The JDBC source gives scale 127 to a column with none, and other databases take less. */
    while (writer->dialect != JDBC_POSTGRES && scale > MYSQL_LARGEST_SCALE &&
           digits.data[digits.length - 1] == '0') {
        digits.length -= digits.length > 1;
        scale--;
    }
    digits_append_scaled(digits, scale > 0 ? (size_t)scale : 0, out);
    digits_append_zeros(scale < 0 ? (size_t)-scale : 0, out);
    return true;
}

static bool append_any_decimal(struct value_writer *writer, const struct weir_datum *datum,
                               struct buffer *out)
{
    if (datum->type == WEIR_DATUM_DECIMAL) {
        return append_decimal(writer, *datum, out);
    }
    const struct weir_datum *fields = datum->structure.fields;

    return datum->type == WEIR_DATUM_STRUCT && fields[1].type == WEIR_DATUM_BYTES &&
           fields[1].bytes.length &&
           append_decimal(writer,
                          decimal_from_bytes(datum_slice(&fields[1]), (int32_t)fields[0].integer),
                          out);
}

/* Bytes */

static void append_bytes(const struct value_writer *writer, struct slice bytes, struct buffer *out)
{
    if (writer->dialect == JDBC_POSTGRES) {
        buffer_append_text(out, "\\x");
        binary_append_hex(bytes, out);
    } else {
        buffer_append_slice(out, bytes);
    }
}

/* MySQL stores the SRID and then the well-known binary. */
static bool append_geometry(const struct value_writer *writer, const struct column_type *type,
                            enum column_target target, const struct weir_datum *fields,
                            struct buffer *out)
{
    bool is_point = type->kind == JDBC_COLUMN_POINT;
    const struct weir_datum *binary = &fields[is_point ? 2 : 0];
    uint32_t system = datum_is_null(binary + 1) ? 0 : (uint32_t)binary[1].integer;

    if (writer->dialect == JDBC_POSTGRES && is_point && target != TARGET_GEOMETRY) {
        buffer_printf(out, "(%.17g,%.17g)", fields[0].real, fields[1].real);
        return true;
    }
    if (binary->type != WEIR_DATUM_BYTES) {
        return false;
    }
    if (writer->dialect == JDBC_POSTGRES && target == TARGET_GEOMETRY) {
        buffer_printf(out, "SRID=%" PRIu32 ";", system);
        binary_append_hex(datum_slice(binary), out);
        return true;
    }
    buffer_append(out, &(uint32_t){htole32(system)},
                  writer->dialect == JDBC_MYSQL ? sizeof system : 0);
    append_bytes(writer, datum_slice(binary), out);
    return true;
}

/* Debezium puts the lowest byte first, and leaves out high bytes that are zero. */
static void append_bits(const struct value_writer *writer, const struct column_type *type,
                        struct slice bytes, struct buffer *out)
{
    if (writer->dialect != JDBC_POSTGRES) {
        for (size_t i = bytes.length; i > 0; i--) {
            buffer_append_byte(out, (uint8_t)bytes.data[i - 1]);
        }
        return;
    }
    int64_t length = column_type_parameter(type, "length", INT32_MAX);

    for (size_t bit = length >= 0 && length < (1 << 20) ? (size_t)length : bytes.length * 8;
         bit-- > 0;) {
        bool is_set = bit / 8 < bytes.length && (bytes.data[bit / 8] >> bit % 8 & 1);

        buffer_append_byte(out, is_set ? '1' : '0');
    }
}

/* Any */

static bool is_time(enum jdbc_column_kind kind)
{
    return kind >= JDBC_COLUMN_DATE && kind <= JDBC_COLUMN_ZONED_TIMESTAMP;
}

/* As Confluent's sink stores them in SQLite. */
static bool is_epoch_millis(const struct value_writer *writer, const struct weir_datum *datum)
{
    return writer->dialect == JDBC_SQLITE && datum->type == WEIR_DATUM_INSTANT;
}

static bool append_scalar(struct value_writer *writer, const struct column_type *type,
                          enum column_target target, const struct weir_datum *datum,
                          struct buffer *out)
{
    if (is_time(type->kind) && datum->type == WEIR_DATUM_STRING) {
        return append_time_text(writer, type, datum_slice(datum), out);
    }
    if (is_time(type->kind) && !is_epoch_millis(writer, datum)) {
        return append_time(writer, type, target == TARGET_INSTANT, datum, out);
    }
    if (type->kind == JDBC_COLUMN_DECIMAL) {
        return append_any_decimal(writer, datum, out);
    }
    if (datum->type == WEIR_DATUM_STRUCT) {
        return append_geometry(writer, type, target, datum->structure.fields, out);
    }
    if (datum->type == WEIR_DATUM_BOOLEAN) {
        buffer_append_byte(out, datum->boolean ? '1' : '0');
    } else if (datum_type_is_real(datum->type)) {
        java_real_print(datum->real, datum->type == WEIR_DATUM_FLOAT32, out);
        return isfinite(datum->real) || writer->dialect == JDBC_POSTGRES;
    } else if (datum->type == WEIR_DATUM_STRING) {
        buffer_append_slice(out, datum_slice(datum));
    } else if (type->kind == JDBC_COLUMN_BITS) {
        append_bits(writer, type, datum_slice(datum), out);
    } else if (datum->type == WEIR_DATUM_BYTES) {
        append_bytes(writer, datum_slice(datum), out);
    } else {
        digits_append(datum->integer, out);
        if (type->kind == JDBC_COLUMN_DURATION && writer->dialect == JDBC_POSTGRES) {
            buffer_append_text(out, " microseconds");
        }
    }
    return true;
}

static void append_quoted(struct slice text, struct buffer *out)
{
    buffer_append_byte(out, '"');
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == '"' || text.data[i] == '\\') {
            buffer_append_byte(out, '\\');
        }
        buffer_append_byte(out, (uint8_t)text.data[i]);
    }
    buffer_append_byte(out, '"');
}

static bool append_array(struct value_writer *writer, const struct column_type *type,
                         enum column_target target, const struct weir_datum *array,
                         struct buffer *out)
{
    buffer_append_byte(out, '{');
    for (size_t i = 0; i < array->array.count; i++) {
        const struct weir_datum *item = &array->array.items[i];

        buffer_append_text(out, i ? "," : "");
        writer->element.length = 0;
        if (datum_is_null(item)) {
            buffer_append_text(out, "NULL");
        } else if (append_scalar(writer, type, target, item, &writer->element)) {
            append_quoted(buffer_slice(&writer->element), out);
        } else {
            return false;
        }
    }
    buffer_append_byte(out, '}');
    return true;
}

static enum jdbc_value_kind kind_of(const struct value_writer *writer,
                                    const struct column_type *type, const struct weir_datum *datum)
{
    if (writer->dialect == JDBC_POSTGRES || datum->type == WEIR_DATUM_STRING) {
        return JDBC_TEXT;
    }
    if (type->kind == JDBC_COLUMN_BYTES || type->kind == JDBC_COLUMN_BITS ||
        type->kind >= JDBC_COLUMN_POINT) {
        return JDBC_BYTES;
    }
    if (writer->dialect == JDBC_MYSQL && datum_type_is_real(datum->type)) {
        return JDBC_TEXT; /* Its range is wider than a decimal's. */
    }
    return is_time(type->kind) && !is_epoch_millis(writer, datum) ? JDBC_TEXT : JDBC_NUMBER;
}

bool value_write(struct value_writer *writer, const struct column_type *type,
                 enum column_target target, const struct weir_datum *datum, struct arena *arena,
                 struct jdbc_value *out, struct jdbc_error *err)
{
    *out = (struct jdbc_value){JDBC_NULL, {0}};
    if (datum_is_null(datum)) {
        return true;
    }
    writer->text.length = 0;
    if (!(type->is_array ? append_array : append_scalar)(writer, type, target, datum,
                                                         &writer->text)) {
        return jdbc_fail(err, JDBC_BAD_ROW, NULL, "a value is out of the database's range");
    }
    struct slice text = buffer_slice(&writer->text);

    *out =
        (struct jdbc_value){kind_of(writer, type, datum), {arena_text(arena, text), text.length}};
    return true;
}
