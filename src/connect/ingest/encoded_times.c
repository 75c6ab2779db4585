/* Dates and times in events: counts in some unit, or ISO 8601. */
#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"
#include "connect/ingest/encoded.h"
#include "data/interval.h"

/* Milliseconds from 1970 to beyond the year 9999. A greater number must be in a finer unit. */
#define MOST_MILLIS INT64_C(260000000000000)

/* As Debezium's settings choose it. SEEN_NOTHING if that takes a precision that is not declared. */
static enum seen_encoding unit_by_settings(const struct encoded *encoded, const struct type *type)
{
    const char *mode = encoded->source->settings->time_mode;
    struct slice connector = encoded->source->connector;
    bool is_binlog = is_word(connector, "mysql") || is_word(connector, "mariadb");

    if (encoding_is_mode(mode, "connect")) {
        return SEEN_MILLIS;
    }
    if (encoding_is_mode(mode, "nanoseconds")) {
        return SEEN_NANOS;
    }
    if (encoding_is_mode(mode, "microseconds") ||
        (type->id == TYPE_TIME &&
         (encoding_is_mode(mode, "adaptive_time_microseconds") || is_binlog))) {
        return SEEN_MICROS;
    }
    if (!type->has_modifier) {
        return SEEN_NOTHING;
    }
    return type->precision <= 3 ? SEEN_MILLIS : SEEN_MICROS;
}

static bool guess_unit(const struct encoded *encoded, const struct type *type, int64_t ticks,
                       enum seen_encoding *out)
{
    int64_t most = type->id == TYPE_TIME ? 86400 * 1000 : MOST_MILLIS;
    enum seen_encoding *seen = encoded->source->seen;
    enum seen_encoding coarsest = ticks <= most && ticks >= -most                 ? SEEN_MILLIS
                                  : ticks <= most * 1000 && ticks >= -most * 1000 ? SEEN_MICROS
                                                                                  : SEEN_NANOS;

    *out = unit_by_settings(encoded, type);
    if (*out == SEEN_MILLIS && coarsest != SEEN_MILLIS && !encoded->source->settings->time_mode) {
        return encoding_refuse_doubt(
            encoded, "The column's precision means milliseconds, but it is too large.",
            "Declare the database's precision, or give 'time.precision.mode'");
    }
    if (*out == SEEN_NOTHING && coarsest != SEEN_MILLIS && coarsest > *seen) {
        *seen = coarsest;
    }
    *out = *out ? *out : *seen;
    return *out != SEEN_NOTHING || ticks == 0 ||
           encoding_refuse_doubt(
               encoded, "It could be in milliseconds or in microseconds.",
               "Declare the database's precision, as in TIMESTAMP(3) or TIMESTAMP(6), or "
               "give the table Debezium's 'time.precision.mode'");
}

static bool refuse_range(const struct encoded *encoded, const struct type *type)
{
    error_set(encoded->err, ERROR_DATA, "%.*s is out of range for type %s",
              SLICE_ARGUMENTS(text_truncate(encoded->node->text, 40)), type_base_name(type));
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

bool encoding_read_ticks(const struct encoded *encoded, const struct type *type, struct value *out)
{
    enum seen_encoding unit = encoded->named ? encoded->named->unit : SEEN_NOTHING;
    int64_t ticks;

    if (!text_to_integer(encoded->node->text, &ticks)) {
        return refuse_range(encoded, type);
    }
    if (infinity_of(type, ticks)) {
        *out = value_integer(infinity_of(type, ticks) > 0 ? INT64_MAX : INT64_MIN);
        return true;
    }
    if (type->id == TYPE_DATE) {
        *out = value_integer(ticks == (int32_t)ticks ? ticks + DATE_UNIX_EPOCH : DATE_END);
        return date_in_range(out->integer) || refuse_range(encoded, type);
    }
    if (!unit && type->id != TYPE_INTERVAL && !guess_unit(encoded, type, ticks, &unit)) {
        return false;
    }
    __int128 micros = unit == SEEN_MILLIS  ? (__int128)ticks * 1000
                      : unit == SEEN_NANOS ? floor_divide(ticks, 1000)
                                           : ticks;

    if (type->id == TYPE_INTERVAL) {
        *out = interval_value((struct interval){.micros = (int64_t)micros}, encoded->arena);
        return true;
    }
    micros += type->id == TYPE_TIME ? 0 : DATE_UNIX_EPOCH * MICROS_PER_DAY;
    *out = value_integer((int64_t)micros);
    return (type->id == TYPE_TIME ? micros >= 0 && micros <= MICROS_PER_DAY
                                  : timestamp_in_range(micros)) ||
           refuse_range(encoded, type);
}

bool encoding_read_time_text(const struct encoded *encoded, const struct type *type,
                             struct value *out)
{
    char *text = arena_text(encoded->arena, encoded->node->text);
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
            text = arena_printf(encoded->arena, "%04ld%s BC", 1 - year, rest);
        }
        text += text[0] == '+';
    }
    return value_parse(type, slice_of(text), encoded->arena, out, encoded->err);
}
