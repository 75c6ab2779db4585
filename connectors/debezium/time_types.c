/* The types of types.h that hold dates, times and intervals. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "data/interval.h"
#include "debezium/types.h"

#define FIELD(name, kind)                                                                          \
    {                                                                                              \
        (name), &(const struct weir_schema)                                                        \
        {                                                                                          \
            .type = WEIR_DATUM_##kind, .optional = true                                            \
        }                                                                                          \
    }
#define DATE_FIELDS FIELD("year", INT32), FIELD("month", INT8), FIELD("day", INT8)
#define CLOCK_FIELDS                                                                               \
    FIELD("hour", INT8), FIELD("minute", INT8), FIELD("second", INT8), FIELD("nanos", INT32)

/* The zero of a zoned timestamp, which has no fraction and no zone's name. */
#define EPOCH "epoch"
/* The PostgreSQL JDBC driver's stand-ins for infinite timestamps. */
#define INFINITY_MS INT64_C(9223372036825200000)
#define MINUS_INFINITY_MS INT64_C(-9223372036832400000)

enum form {
    FORM_MILLIS,
    FORM_MICROS,
    FORM_NANOS,
    FORM_CONNECT,
    FORM_TEXT,
    FORM_STRUCT
};

enum {
    TEXT_ROOM = 64,
    SHORTEST = -1,              /* As a number of fractional digits. */
    INFINITE_DAYS = 2146033979, /* Debezium's stand-ins for infinite dates. */
    MINUS_INFINITE_DAYS = -2147472691,
};

static const struct weir_field date_fields[] = {DATE_FIELDS, FIELD("specialValue", STRING)};
static const struct weir_field time_fields[] = {CLOCK_FIELDS, FIELD("precision", INT32)};
static const struct weir_field zoned_time_fields[] = {CLOCK_FIELDS, FIELD("offsetSeconds", INT32),
                                                      FIELD("precision", INT32)};
static const struct weir_field timestamp_fields[] = {
    DATE_FIELDS, CLOCK_FIELDS, FIELD("specialValue", STRING), FIELD("precision", INT32)};
static const struct weir_field zoned_timestamp_fields[] = {DATE_FIELDS,
                                                           CLOCK_FIELDS,
                                                           FIELD("offsetSeconds", INT32),
                                                           FIELD("zoneId", STRING),
                                                           FIELD("specialValue", STRING),
                                                           FIELD("precision", INT32)};
static const struct weir_field duration_fields[] = {
    FIELD("years", INT32), FIELD("months", INT32),   FIELD("days", INT32),
    FIELD("hours", INT32), FIELD("minutes", INT32),  FIELD("seconds", INT64),
    FIELD("nanos", INT32), FIELD("precision", INT32)};

/* Reading */

static bool parse(const struct conversion *conversion, enum type_id id, struct slice text,
                  struct value *out)
{
    struct error unused;

    return datetime_parse(type_simple(id), text, conversion->arena, out, &unused);
}

static bool parse_duration(struct slice text, int64_t *micros)
{
    bool is_negative = text.length > 0 && text.data[0] == '-';
    const char *colon = memchr(text.data, ':', text.length);
    size_t length = colon ? (size_t)(colon - text.data) : 0;
    struct slice rest = slice_from(text, length);
    int64_t hours;
    int64_t minutes;

    if (!text_to_integer((struct slice){text.data, length}, &hours) || llabs(hours) > INT32_MAX ||
        !datetime_scan_clock(&rest, &minutes, micros) || rest.length > 0) {
        return false;
    }
    *micros += llabs(hours) * MICROS_PER_HOUR + minutes * MICROS_PER_MINUTE;
    *micros = is_negative ? -*micros : *micros;
    return true;
}

/* Text. Each function writes at `out`, and returns where it ended. */

static char *write_digits(char *out, int64_t number, int width)
{
    for (int place = width - 1; place >= 0; place--, number /= 10) {
        out[place] = (char)('0' + number % 10);
    }
    return out + width;
}

static char *write_date(char *out, int64_t date)
{
    struct civil_date civil = date_to_civil(date);

    if (civil.year >= 0 && civil.year <= 9999) {
        out = write_digits(out, civil.year, 4);
    } else {
        out += snprintf(out, TEXT_ROOM / 2, "%+05" PRId64, civil.year);
    }
    *out++ = '-';
    out = write_digits(out, civil.month, 2);
    *out++ = '-';
    return write_digits(out, civil.day, 2);
}

static char *write_fraction(char *out, int64_t micros, int digits)
{
    char *end = write_digits(out + 1, micros, 6);

    *out = '.';
    while (end > out + 1 + (digits > 0 ? digits : 0) && end[-1] == '0') {
        end--;
    }
    return end == out + 1 ? out : end;
}

static char *write_clock(char *out, int64_t micros, int digits)
{
    out = write_digits(out, micros / MICROS_PER_HOUR, 2);
    *out++ = ':';
    out = write_digits(out, micros / MICROS_PER_MINUTE % 60, 2);
    *out++ = ':';
    out = write_digits(out, micros / MICROS_PER_SECOND % 60, 2);
    return write_fraction(out, micros % MICROS_PER_SECOND, digits);
}

static struct weir_datum in_utc(char *start, char *end)
{
    *end++ = 'Z';
    return datum_string((struct slice){start, (size_t)(end - start)});
}

static struct weir_datum clock_text(int64_t micros, struct arena *arena)
{
    char *text = arena_bytes(arena, TEXT_ROOM);

    return in_utc(text, write_clock(text, micros, SHORTEST));
}

static struct weir_datum timestamp_text(int64_t timestamp, int digits, struct arena *arena)
{
    char *text = arena_bytes(arena, TEXT_ROOM);
    char *end = write_date(text, floor_divide(timestamp, MICROS_PER_DAY));

    *end++ = 'T';
    return in_utc(text, write_clock(end, floor_remainder(timestamp, MICROS_PER_DAY), digits));
}

/* Structs */

static struct weir_datum int32(int64_t number)
{
    return datum_integer(WEIR_DATUM_INT32, number);
}

static void fill_date(struct weir_datum *fields, int64_t date)
{
    struct civil_date civil = date_to_civil(date);

    fields[0] = int32(civil.year);
    fields[1] = datum_integer(WEIR_DATUM_INT8, civil.month);
    fields[2] = datum_integer(WEIR_DATUM_INT8, civil.day);
}

static void fill_clock(struct weir_datum *fields, int64_t micros)
{
    fields[0] = datum_integer(WEIR_DATUM_INT8, micros / MICROS_PER_HOUR);
    fields[1] = datum_integer(WEIR_DATUM_INT8, micros / MICROS_PER_MINUTE % 60);
    fields[2] = datum_integer(WEIR_DATUM_INT8, micros / MICROS_PER_SECOND % 60);
    fields[3] = int32(micros % MICROS_PER_SECOND * 1000);
}

static struct weir_datum infinity_name(int64_t moment)
{
    return datum_string(slice_of(moment > 0 ? "POSITIVE_INFINITY" : "NEGATIVE_INFINITY"));
}

/* Its last field is its precision. */
static struct weir_datum *make_timed_struct(const struct conversion *conversion,
                                            struct weir_datum *out)
{
    struct weir_datum *fields = debezium_make_struct(conversion->schema, conversion->arena, out);

    fields[conversion->schema->field_count - 1] = int32(conversion->type->digits);
    return fields;
}

static struct weir_datum *make_timestamp_struct(const struct conversion *conversion,
                                                int64_t timestamp, struct weir_datum *out)
{
    struct weir_datum *fields = make_timed_struct(conversion, out);

    if (datetime_is_infinite(timestamp)) {
        fields[conversion->schema->field_count - 2] = infinity_name(timestamp);
    } else {
        fill_date(fields, floor_divide(timestamp, MICROS_PER_DAY));
        fill_clock(fields + 3, floor_remainder(timestamp, MICROS_PER_DAY));
    }
    return fields;
}

/* Conversions */

static bool convert_date(const struct conversion *conversion, struct slice text,
                         struct weir_datum *out)
{
    struct value value;

    if (!parse(conversion, TYPE_DATE, text, &value)) {
        return false;
    }
    int64_t date = value.integer;
    bool is_infinite = datetime_is_infinite(date);

    if (conversion->type->variant == FORM_STRUCT) {
        struct weir_datum *fields =
            debezium_make_struct(conversion->schema, conversion->arena, out);

        if (is_infinite) {
            fields[3] = infinity_name(date);
        } else {
            fill_date(fields, date);
        }
        return true;
    }
    int64_t days = !is_infinite ? date - DATE_UNIX_EPOCH
                   : date > 0   ? INFINITE_DAYS
                                : MINUS_INFINITE_DAYS;

    if (conversion->type->variant == FORM_TEXT) {
        char *room = arena_bytes(conversion->arena, TEXT_ROOM);

        *out = in_utc(room, write_date(room, days + DATE_UNIX_EPOCH));
    } else if (conversion->type->variant == FORM_CONNECT) {
        *out = datum_integer(WEIR_DATUM_INSTANT, days * MILLIS_PER_DAY);
    } else {
        *out = int32(days);
    }
    return true;
}

static bool convert_time(const struct conversion *conversion, struct slice text,
                         struct weir_datum *out)
{
    int64_t micros;

    if (!parse_duration(text, &micros)) {
        return false;
    }
    switch (conversion->type->variant) {
    case FORM_MILLIS:
        *out = int32(micros / 1000);
        return true;
    case FORM_MICROS:
    case FORM_NANOS:
        *out = datum_integer(WEIR_DATUM_INT64,
                             conversion->type->variant == FORM_NANOS ? micros * 1000 : micros);
        return true;
    case FORM_CONNECT:
        *out = datum_integer(WEIR_DATUM_INSTANT, micros / 1000);
        break;
    case FORM_TEXT:
        *out = clock_text(floor_remainder(micros, MICROS_PER_DAY), conversion->arena);
        break;
    default:
        fill_clock(make_timed_struct(conversion, out), micros);
        return micros >= 0 && micros < MICROS_PER_DAY;
    }
    return micros >= 0 && micros <= MICROS_PER_DAY;
}

static struct weir_datum infinite_timestamp(enum form form, bool is_positive)
{
    if (form == FORM_TEXT) {
        return datum_string(
            slice_of(is_positive ? "+292278994-08-16T23:00:00Z" : "-292275055-05-16T23:00:00Z"));
    }
    if (form == FORM_MICROS || form == FORM_NANOS) {
        return datum_integer(WEIR_DATUM_INT64, is_positive ? INT64_MAX : INT64_MIN);
    }
    return datum_integer(form == FORM_CONNECT ? WEIR_DATUM_INSTANT : WEIR_DATUM_INT64,
                         is_positive ? INFINITY_MS : MINUS_INFINITY_MS);
}

static bool count_timestamp(enum form form, int64_t timestamp, struct weir_datum *out)
{
    *out = datum_integer(form == FORM_CONNECT ? WEIR_DATUM_INSTANT : WEIR_DATUM_INT64,
                         floor_divide(timestamp, 1000) - DATE_UNIX_EPOCH * MILLIS_PER_DAY);
    return form == FORM_CONNECT || form == FORM_MILLIS ||
           (!__builtin_sub_overflow(timestamp, DATE_UNIX_EPOCH * MICROS_PER_DAY, &out->integer) &&
            (form == FORM_MICROS || !__builtin_mul_overflow(out->integer, 1000, &out->integer)));
}

static bool convert_timestamp(const struct conversion *conversion, struct slice text,
                              struct weir_datum *out)
{
    enum form form = conversion->type->variant;
    struct value value;

    if (!parse(conversion, TYPE_TIMESTAMP, text, &value)) {
        return false;
    }
    if (form == FORM_STRUCT) {
        make_timestamp_struct(conversion, value.integer, out);
    } else if (datetime_is_infinite(value.integer)) {
        *out = infinite_timestamp(form, value.integer > 0);
    } else if (form == FORM_TEXT) {
        *out = timestamp_text(value.integer, SHORTEST, conversion->arena);
    } else {
        return count_timestamp(form, value.integer, out);
    }
    return true;
}

static bool convert_zoned_timestamp(const struct conversion *conversion, struct slice text,
                                    struct weir_datum *out)
{
    bool is_zero = slice_equal(text, slice_of(EPOCH));
    struct value value = value_integer(DATE_UNIX_EPOCH * MICROS_PER_DAY);

    if (!is_zero && !parse(conversion, TYPE_TIMESTAMPTZ, text, &value)) {
        return false;
    }
    bool is_infinite = datetime_is_infinite(value.integer);

    if (conversion->type->variant == FORM_STRUCT) {
        struct weir_datum *fields = make_timestamp_struct(conversion, value.integer, out);

        fields[7] = is_infinite ? DATUM_NULL : int32(0);
        fields[8] = is_infinite || is_zero ? DATUM_NULL : datum_string(slice_of("Z"));
    } else if (is_infinite) {
        *out = datum_string(text);
    } else {
        *out = timestamp_text(value.integer, is_zero ? 0 : conversion->type->digits,
                              conversion->arena);
    }
    return true;
}

static bool convert_zoned_time(const struct conversion *conversion, struct slice text,
                               struct weir_datum *out)
{
    struct value value;

    if (!parse(conversion, TYPE_TIMETZ, text, &value)) {
        return false;
    }
    struct timetz time = timetz_of(&value);

    if (conversion->type->variant == FORM_STRUCT) {
        struct weir_datum *fields = make_timed_struct(conversion, out);

        fill_clock(fields, time.micros);
        fields[4] = int32(time.offset_seconds);
    } else if (time.offset_seconds == 0) {
        *out = clock_text(time.micros, conversion->arena);
    } else {
        int64_t micros = time.micros - time.offset_seconds * MICROS_PER_SECOND;

        *out = clock_text(floor_remainder(micros, MICROS_PER_DAY), conversion->arena);
    }
    return true;
}

static struct weir_datum interval_text(struct interval span, struct arena *arena)
{
    int64_t micros = span.micros % MICROS_PER_MINUTE;
    char fraction[8];

    *write_fraction(fraction, llabs(micros) % MICROS_PER_SECOND, SHORTEST) = '\0';
    return datum_string(slice_of(arena_printf(
        arena, "P%" PRId32 "Y%" PRId32 "M%" PRId32 "DT%" PRId64 "H%" PRId64 "M%s%lld%sS",
        span.months / 12, span.months % 12, span.days, span.micros / MICROS_PER_HOUR,
        span.micros / MICROS_PER_MINUTE % 60, micros < 0 ? "-" : "",
        llabs(micros) / MICROS_PER_SECOND, fraction)));
}

static void fill_duration(struct weir_datum *fields, struct interval span)
{
    fields[0] = int32(span.months / 12);
    fields[1] = int32(span.months % 12);
    fields[2] = int32(span.days);
    fields[3] = int32(span.micros / MICROS_PER_HOUR);
    fields[4] = int32(span.micros / MICROS_PER_MINUTE % 60);
    fields[5] = datum_integer(WEIR_DATUM_INT64, span.micros / MICROS_PER_SECOND % 60);
    fields[6] = int32(span.micros % MICROS_PER_SECOND * 1000);
}

static bool convert_interval(const struct conversion *conversion, struct slice text,
                             struct weir_datum *out)
{
    const int64_t micros_per_month = MICROS_PER_DAY * 36525 / 1200;
    struct value value;
    struct error unused;

    if (!interval_parse(text, conversion->arena, &value, &unused)) {
        return false;
    }
    struct interval span = interval_of(&value);
    __int128 micros = (__int128)span.months * micros_per_month +
                      (__int128)span.days * MICROS_PER_DAY + span.micros;

    if (conversion->type->variant == FORM_STRUCT) {
        fill_duration(make_timed_struct(conversion, out), span);
    } else if (conversion->type->variant == FORM_TEXT) {
        *out = interval_text(span, conversion->arena);
    } else {
        *out = datum_integer(WEIR_DATUM_INT64, (int64_t)micros);
        return out->integer == micros;
    }
    return !interval_is_infinite(span);
}

/* Types */

/* `adapts` is whether the column's digits choose its unit in the mode adaptive_time_microseconds.
 */
static enum form form_of(const struct debezium_config *config, int32_t digits, bool adapts)
{
    static const char *const modes[] = {
        [FORM_MICROS] = "microseconds", [FORM_NANOS] = "nanoseconds", [FORM_CONNECT] = "connect",
        [FORM_TEXT] = "isostring",      [FORM_STRUCT] = "structured",
    };

    for (enum form form = FORM_MICROS; form <= FORM_STRUCT; form++) {
        if (strcmp(config->time_mode, modes[form]) == 0) {
            return form;
        }
    }
    adapts |= strcmp(config->time_mode, "adaptive") == 0;
    return adapts && digits <= 3 ? FORM_MILLIS : FORM_MICROS;
}

#define STRUCTURED(name, fields) debezium_struct("io.debezium.time." name, fields, COUNT_OF(fields))
#define NAMED(kind, name) debezium_named(WEIR_DATUM_##kind, "io.debezium.time." name)

struct debezium_type debezium_date(const struct debezium_config *config)
{
    enum form form = form_of(config, 0, true);
    struct weir_schema schema = form == FORM_STRUCT ? STRUCTURED("StructuredDate", date_fields)
                                : form == FORM_TEXT ? NAMED(STRING, "IsoDate")
                                : form == FORM_CONNECT
                                    ? debezium_named(WEIR_DATUM_INT32, WEIR_DATE_NAME)
                                    : NAMED(INT32, "Date");

    return (struct debezium_type){schema, convert_date, "1970-01-01", .variant = (int)form};
}

struct debezium_type debezium_time(const struct debezium_config *config, int32_t digits)
{
    const struct weir_schema schemas[] = {
        [FORM_MILLIS] = NAMED(INT32, "Time"),
        [FORM_MICROS] = NAMED(INT64, "MicroTime"),
        [FORM_NANOS] = NAMED(INT64, "NanoTime"),
        [FORM_CONNECT] = debezium_named(WEIR_DATUM_INT32, WEIR_TIME_NAME),
        [FORM_TEXT] = NAMED(STRING, "IsoTime"),
        [FORM_STRUCT] = STRUCTURED("StructuredTime", time_fields),
    };
    enum form form = form_of(config, digits, false);

    return (struct debezium_type){schemas[form], convert_time, "00:00:00", .digits = digits,
                                  .variant = (int)form};
}

struct debezium_type debezium_timestamp(const struct debezium_config *config, int32_t digits)
{
    const struct weir_schema schemas[] = {
        [FORM_MILLIS] = NAMED(INT64, "Timestamp"),
        [FORM_MICROS] = NAMED(INT64, "MicroTimestamp"),
        [FORM_NANOS] = NAMED(INT64, "NanoTimestamp"),
        [FORM_CONNECT] = debezium_named(WEIR_DATUM_INT64, WEIR_TIMESTAMP_NAME),
        [FORM_TEXT] = NAMED(STRING, "IsoTimestamp"),
        [FORM_STRUCT] = STRUCTURED("StructuredTimestamp", timestamp_fields),
    };
    enum form form = form_of(config, digits, true);

    return (struct debezium_type){schemas[form], convert_timestamp, "1970-01-01", .digits = digits,
                                  .variant = (int)form};
}

struct debezium_type debezium_zoned_time(const struct debezium_config *config, int32_t digits)
{
    enum form form = form_of(config, digits, true);
    struct weir_schema schema = form == FORM_STRUCT
                                    ? STRUCTURED("StructuredZonedTime", zoned_time_fields)
                                    : NAMED(STRING, "ZonedTime");

    return (struct debezium_type){schema, convert_zoned_time, "00:00:00+00", .digits = digits,
                                  .variant = (int)form};
}

struct debezium_type debezium_zoned_timestamp(const struct debezium_config *config, int32_t digits)
{
    enum form form = form_of(config, digits, true);
    struct weir_schema schema = form == FORM_STRUCT
                                    ? STRUCTURED("StructuredZonedTimestamp", zoned_timestamp_fields)
                                    : NAMED(STRING, "ZonedTimestamp");

    return (struct debezium_type){schema, convert_zoned_timestamp, EPOCH, .digits = digits,
                                  .variant = (int)form};
}

struct debezium_type debezium_interval(const struct debezium_config *config, int32_t digits,
                                       bool as_text)
{
    enum form form = form_of(config, digits, true) == FORM_STRUCT ? FORM_STRUCT
                     : as_text                                    ? FORM_TEXT
                                                                  : FORM_MICROS;
    struct weir_schema schema = form == FORM_STRUCT
                                    ? STRUCTURED("StructuredDuration", duration_fields)
                                : form == FORM_TEXT ? NAMED(STRING, "Interval")
                                                    : NAMED(INT64, "MicroDuration");

    return (struct debezium_type){schema, convert_interval, "00:00:00", .digits = digits,
                                  .variant = (int)form};
}
