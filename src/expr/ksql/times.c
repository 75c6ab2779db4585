/* Functions of dates and times. Some older ones hold them as days or milliseconds since 1970. */
#include "base/clock.h"
#include "expr/ksql/routine.h"
#include "expr/ksql/time_pattern.h"
#include "expr/ksql/values.h"
#include "expr/workbench.h"
#include "format/record/date_format.h"
#include "format/serde/scalar.h"

enum {
    NANOS_PER_MILLI = 1000000
};

static int64_t epoch_at(const struct call *call, size_t argument)
{
    const struct type *type = call_type(call, argument);

    return type_is_integer(type) ? call_integer(call, argument)
                                 : scalar_to_epoch(type, &call->arguments[argument]);
}

static bool return_epoch(const struct call *call, int64_t number, struct value *out)
{
    const struct type *type = call->expr->type;

    *out = ksql_wrap(type, (uint64_t)number);
    return type_is_integer(type) || scalar_from_epoch(type, number, out, call->err);
}

static bool convert_epoch(const struct call *call, struct value *out)
{
    int64_t unit = call->expr->type->id == TYPE_INTEGER ? MILLIS_PER_DAY : 1;

    return return_epoch(call, call_count(call) ? epoch_at(call, 0) : clock_wall_ms() / unit, out);
}

/* The variant is the sign. */
static bool shift(const struct call *call, struct value *out)
{
    int64_t millis = call_variant(call) * call_integer(call, 0) * call_integer(call, 1);

    switch (call->expr->type->id) {
    case TYPE_DATE:
        return return_epoch(call, (epoch_at(call, 2) * MILLIS_PER_DAY + millis) / MILLIS_PER_DAY,
                            out);
    case TYPE_TIME:
        return return_epoch(call, floor_remainder(epoch_at(call, 2) + millis, MILLIS_PER_DAY), out);
    default:
        return return_epoch(call, epoch_at(call, 2) + millis, out);
    }
}

static bool convert_zone(const struct call *call, struct value *out)
{
    int64_t millis = epoch_at(call, 0);
    int64_t seconds = 0;

    for (size_t i = 1; i <= 2; i++) {
        struct time_zone *zone = time_zone_find(call_slice(call, i), call->err);

        if (!zone) {
            return false;
        }
        seconds = time_zone_offset(zone, millis) - seconds;
    }
    return return_epoch(call, millis + seconds * 1000, out);
}

static struct slice zone_argument(const struct call *call)
{
    bool is_older = call_type(call, 0)->id == TYPE_BIGINT;

    return call_count(call) > 2 ? call_slice(call, 2) : slice_of(is_older ? "UTC" : "GMT");
}

static bool fill_timestamp(const struct call *call, struct time_moment *moment)
{
    int64_t local;

    moment->zone = time_zone_find(zone_argument(call), call->err);
    if (!moment->zone) {
        return false;
    }
    int64_t offset = time_zone_offset(moment->zone, moment->millis);

    if (__builtin_add_overflow(moment->millis, offset * 1000, &local)) {
        return fail_out_of_range("timestamp", call->err);
    }
    time_fields_set(&moment->fields, FIELD_OFFSET, offset);
    time_fields_add_date(&moment->fields, floor_divide(local, MILLIS_PER_DAY));
    time_fields_add_time(&moment->fields, floor_remainder(local, MILLIS_PER_DAY) * NANOS_PER_MILLI);
    return true;
}

/* The variant is the type that the first argument is, or stands for. */
static bool format(const struct call *call, struct value *out)
{
    const struct time_pattern *pattern = time_pattern_find(call_slice(call, 1), call->err);
    struct time_moment moment = {.millis = epoch_at(call, 0)};
    struct buffer *text = workbench_text();

    if (call_variant(call) == TYPE_DATE) {
        time_fields_add_date(&moment.fields, epoch_at(call, 0));
    } else if (call_variant(call) == TYPE_TIME) {
        time_fields_add_time(&moment.fields, moment.millis % MILLIS_PER_DAY * NANOS_PER_MILLI);
    }
    return pattern && (call_variant(call) != TYPE_TIMESTAMP || fill_timestamp(call, &moment)) &&
           time_pattern_print(pattern, &moment, text, call->err) &&
           call_return_text(call, text, out);
}

static bool read_text(const struct call *call, struct time_reading *out)
{
    const struct time_pattern *pattern = time_pattern_find(call_slice(call, 1), call->err);

    return pattern && time_pattern_parse(pattern, call_slice(call, 0), out, call->err);
}

static bool parse_timestamp(const struct call *call, struct value *out)
{
    struct time_zone *zone = time_zone_find(zone_argument(call), call->err);
    struct time_reading reading;

    if (!zone || !read_text(call, &reading)) {
        return false;
    }
    zone = reading.zone.length ? time_zone_find(reading.zone, call->err) : zone;
    if (!zone) {
        return false;
    }
    int64_t local = reading.days * MILLIS_PER_DAY + reading.millis;
    int64_t offset = time_fields_have(&reading.fields, FIELD_OFFSET)
                         ? reading.fields.values[FIELD_OFFSET]
                         : time_zone_local_offset(zone, local);

    return return_epoch(call, local - offset * 1000, out);
}

static bool parse_time(const struct call *call, struct value *out)
{
    struct time_reading reading;

    if (!read_text(call, &reading)) {
        return false;
    }
    return reading.has_hour && !(reading.fields.present & FIELDS_OF_DATE)
               ? return_epoch(call, reading.millis, out)
               : call_fail(call, "the pattern of a TIME must give the hour, and nothing of a date");
}

static bool parse_days(const struct call *call, struct value *out)
{
    struct time_reading reading;

    return read_text(call, &reading) &&
           (reading.has_date ? return_epoch(call, reading.days, out)
                             : call_fail(call, "the pattern does not give a whole date"));
}

static void *make_date_format(const char *text, struct arena *arena, struct error *err)
{
    struct date_format *format = arena_alloc(arena, 1, sizeof *format);
    const char *problem = date_format_compile(text, arena, format);

    if (problem) {
        error_set(err, ERROR_DATA, "the date pattern is wrong: %s", problem);
    }
    return problem ? NULL : format;
}

/* It alone takes the patterns of SimpleDateFormat. */
static bool parse_date(const struct call *call, struct value *out)
{
    static const struct workbench_maker maker = {.shelf = SHELF_DATE_FORMATS,
                                                 .make = make_date_format};
    const struct date_format *pattern = workbench_find(&maker, call_slice(call, 1), call->err);
    int64_t millis;

    if (!pattern) {
        return false;
    }
    if (!date_format_parse(pattern, call_slice(call, 0), &millis)) {
        return call_fail(call, "the text does not follow the date pattern");
    }
    return millis % MILLIS_PER_DAY ? call_fail(call, "the text of a DATE has a time of day")
                                   : return_epoch(call, millis / MILLIS_PER_DAY, out);
}

#define SHIFT(type, verb, sign, text)                                                              \
    {                                                                                              \
        .name = type verb, .doc = (text), .takes = "UNIT unit, INT count, " type " value",         \
        .gives = (type), .eval = shift, .variant = (sign)                                          \
    }

const struct routine time_routines[] = {
    {.name = "CONVERT_TZ",
     .doc = "What the clocks of one zone show when those of another show the timestamp.",
     .takes = "TIMESTAMP value, STRING fromZone, STRING toZone",
     .gives = "TIMESTAMP",
     .eval = convert_zone},
    SHIFT("DATE", "ADD", 1, "The date so many units later."),
    SHIFT("DATE", "SUB", -1, "The date so many units earlier."),
    {.name = "DATETOSTRING",
     .doc = "An older FORMAT_DATE, for days since 1970.",
     .takes = "INT days, STRING pattern",
     .gives = "STRING",
     .eval = format,
     .variant = TYPE_DATE},
    {.name = "FORMAT_DATE",
     .doc = "The date as text, by a pattern of Java's DateTimeFormatter.",
     .takes = "DATE value, STRING pattern",
     .gives = "STRING",
     .eval = format,
     .variant = TYPE_DATE},
    {.name = "FORMAT_TIME",
     .doc = "The time as text, by a pattern of Java's DateTimeFormatter.",
     .takes = "TIME value, STRING pattern",
     .gives = "STRING",
     .eval = format,
     .variant = TYPE_TIME},
    {.name = "FORMAT_TIMESTAMP",
     .doc = "The timestamp as text in a zone or UTC, by a pattern of Java's DateTimeFormatter.",
     .takes = "TIMESTAMP value, STRING pattern, STRING zone",
     .optional = 1,
     .gives = "STRING",
     .eval = format,
     .variant = TYPE_TIMESTAMP},
    {.name = "FROM_DAYS",
     .doc = "The date so many days after the start of 1970.",
     .takes = "INT days",
     .gives = "DATE",
     .eval = convert_epoch},
    {.name = "FROM_UNIXTIME",
     .doc = "The timestamp so many milliseconds after the start of 1970.",
     .takes = "BIGINT milliseconds",
     .gives = "TIMESTAMP",
     .eval = convert_epoch},
    {.name = "PARSE_DATE",
     .doc = "The date in a text, by a pattern of Java's SimpleDateFormat.",
     .takes = "STRING text, STRING pattern",
     .gives = "DATE",
     .eval = parse_date},
    {.name = "PARSE_TIME",
     .doc = "The time in a text, by a pattern of Java's DateTimeFormatter.",
     .takes = "STRING text, STRING pattern",
     .gives = "TIME",
     .eval = parse_time},
    {.name = "PARSE_TIMESTAMP",
     .doc = "The timestamp in a text, by a pattern of Java's DateTimeFormatter. Its own zone "
            "prevails.",
     .takes = "STRING text, STRING pattern, STRING zone",
     .optional = 1,
     .gives = "TIMESTAMP",
     .eval = parse_timestamp},
    {.name = "STRINGTODATE",
     .doc = "The days since 1970 in a text, by a pattern of Java's DateTimeFormatter.",
     .takes = "STRING text, STRING pattern",
     .gives = "INT",
     .eval = parse_days},
    {.name = "STRINGTOTIMESTAMP",
     .doc = "An older PARSE_TIMESTAMP, which gives milliseconds since 1970.",
     .takes = "STRING text, STRING pattern, STRING zone",
     .optional = 1,
     .gives = "BIGINT",
     .eval = parse_timestamp},
    SHIFT("TIME", "ADD", 1, "The time so many units later, going round at midnight."),
    SHIFT("TIME", "SUB", -1, "The time so many units earlier, going round at midnight."),
    SHIFT("TIMESTAMP", "ADD", 1, "The timestamp so many units later."),
    SHIFT("TIMESTAMP", "SUB", -1, "The timestamp so many units earlier."),
    {.name = "TIMESTAMPTOSTRING",
     .doc = "An older FORMAT_TIMESTAMP, for milliseconds since 1970.",
     .takes = "BIGINT milliseconds, STRING pattern, STRING zone",
     .optional = 1,
     .gives = "STRING",
     .eval = format,
     .variant = TYPE_TIMESTAMP},
    {.name = "UNIX_DATE",
     .doc = "The days from the start of 1970 to the date, or to today.",
     .takes = "DATE value",
     .optional = 1,
     .gives = "INT",
     .eval = convert_epoch},
    {.name = "UNIX_TIMESTAMP",
     .doc = "The milliseconds from the start of 1970 to the timestamp, or to now.",
     .takes = "TIMESTAMP value",
     .optional = 1,
     .gives = "BIGINT",
     .eval = convert_epoch},
    {0},
};
