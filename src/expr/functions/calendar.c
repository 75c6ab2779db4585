/* date_trunc, extract and date_part, in UTC. */
#include <math.h>

#include "data/interval.h"
#include "data/numeric_math.h"
#include "data/scanner.h"
#include "expr/cast.h"
#include "expr/functions/family.h"

/* What extract can give besides the units of time. */
enum field {
    FIELD_EPOCH = UNIT_NONE + 1,
    FIELD_DOW,
    FIELD_ISODOW,
    FIELD_DOY,
    FIELD_ISOYEAR,
    FIELD_JULIAN,
    FIELD_TIMEZONE,
    FIELD_TIMEZONE_HOUR,
    FIELD_TIMEZONE_MINUTE,
    FIELD_END
};

#define SECONDS_PER_DAY INT64_C(86400)
#define SECONDS_PER_YEAR (SECONDS_PER_DAY * 1461 / 4)

/* A time_unit or a field. */
static int field_named(struct slice name)
{
    static const char *const names[FIELD_END] = {
        [FIELD_EPOCH] = "epoch",
        [FIELD_DOW] = "dow",
        [FIELD_ISODOW] = "isodow",
        [FIELD_DOY] = "doy",
        [FIELD_ISOYEAR] = "isoyear",
        [FIELD_JULIAN] = "julian",
        [FIELD_TIMEZONE] = "timezone",
        [FIELD_TIMEZONE_HOUR] = "timezone_hour",
        [FIELD_TIMEZONE_MINUTE] = "timezone_minute",
    };
    int field = (int)time_unit_named(name);

    for (int i = FIELD_EPOCH; field == UNIT_NONE && i < FIELD_END; i++) {
        field = scan_is_word(name, names[i]) ? i : field;
    }
    return field;
}

static bool fail_unit(const struct call *call)
{
    struct slice name = call_slice(call, 0);

    error_set(call->err, ERROR_DATA, "unit \"%.*s\" not %s for type %s", SLICE_ARGUMENTS(name),
              field_named(name) == UNIT_NONE ? "recognized" : "supported",
              type_base_name(call_type(call, 1)));
    error_hint(call->err,
               "Units include second, minute, hour, day, week, month, quarter and year.");
    return false;
}

/* Monday is 0. */
static int64_t weekday_of(int64_t date)
{
    return floor_remainder(date + 5, 7);
}

/* Decades start with year 0, but centuries and millennia with year 1. */
static int64_t first_year_of(enum time_unit unit, int64_t year)
{
    int64_t years = time_unit_length(unit).months / 12;

    return year - floor_remainder(year - (unit > UNIT_DECADE), years);
}

static int64_t truncate_date(enum time_unit unit, int64_t date)
{
    if (unit <= UNIT_WEEK) {
        return unit == UNIT_WEEK ? date - weekday_of(date) : date;
    }
    struct civil_date civil = date_to_civil(date);

    civil.day = 1;
    civil.month -= (civil.month - 1) % time_unit_length(unit).months;
    civil.year = unit > UNIT_YEAR ? first_year_of(unit, civil.year) : civil.year;
    return date_from_civil(civil);
}

bool timestamp_truncate(const struct call *call, struct value *out)
{
    enum time_unit unit = time_unit_named(call_slice(call, 0));

    *out = call->arguments[1];
    if (unit == UNIT_NONE) {
        return fail_unit(call);
    }
    if (datetime_is_infinite(out->integer)) {
        return true;
    }
    __int128 start =
        unit < UNIT_DAY
            ? (__int128)out->integer - floor_remainder(out->integer, time_unit_length(unit).micros)
            : (__int128)truncate_date(unit, floor_divide(out->integer, MICROS_PER_DAY)) *
                  MICROS_PER_DAY;

    out->integer = (int64_t)start;
    return timestamp_in_range(start) || fail_out_of_range("timestamp", call->err);
}

static bool truncate_interval(const struct call *call, struct value *out)
{
    enum time_unit unit = time_unit_named(call_slice(call, 0));
    struct interval interval = interval_of(&call->arguments[1]);

    if (unit == UNIT_NONE || unit == UNIT_WEEK) {
        return fail_unit(call);
    }
    if (!interval_is_infinite(interval)) {
        struct interval length = time_unit_length(unit);

        interval.micros = length.micros ? interval.micros - interval.micros % length.micros : 0;
        interval.days = length.months ? 0 : interval.days;
        interval.months -= length.months ? interval.months % length.months : 0;
    }
    *out = interval_value(interval, call->arena);
    return true;
}

/* extract gives digits / 10^scale exactly. date_part gives `real`, which PostgreSQL rounds in
 * steps. */
static bool return_part(const struct call *call, __int128 digits, int scale, double real,
                        struct value *out)
{
    if (call->expr->type->id == TYPE_DOUBLE) {
        *out = value_float(real);
        return true;
    }
    return numeric_from_wide(digits, scale, call->arena, out, call->err);
}

static bool return_whole(const struct call *call, int64_t number, struct value *out)
{
    return return_part(call, number, 0, (double)number, out);
}

static bool extract_from_clock(const struct call *call, int unit, int64_t micros, struct value *out)
{
    int64_t in_minute = micros % MICROS_PER_MINUTE;
    int64_t seconds = in_minute / MICROS_PER_SECOND;
    double fraction = (double)(in_minute % MICROS_PER_SECOND);

    switch (unit) {
    case UNIT_MICROSECOND:
        return return_whole(call, in_minute, out);
    case UNIT_MILLISECOND:
        return return_part(call, in_minute, 3, (double)seconds * 1e3 + fraction / 1e3, out);
    case UNIT_SECOND:
        return return_part(call, in_minute, 6, (double)seconds + fraction / 1e6, out);
    case UNIT_MINUTE:
        return return_whole(call, micros / MICROS_PER_MINUTE % 60, out);
    case UNIT_HOUR:
        return return_whole(call, micros / MICROS_PER_HOUR, out);
    default:
        return fail_unit(call);
    }
}

static bool extract_from_zone(const struct call *call, int field, int32_t offset, struct value *out)
{
    if (field == FIELD_TIMEZONE) {
        return return_whole(call, offset, out);
    }
    return return_whole(call, field == FIELD_TIMEZONE_HOUR ? offset / 3600 : offset / 60 % 60, out);
}

/* There is no year 0, and no century 0. */
static int64_t skipping_zero(int64_t number)
{
    return number > 0 ? number : number - 1;
}

static int64_t days_into_year(int64_t date)
{
    return date - truncate_date(UNIT_YEAR, date);
}

static int64_t field_of_date(int field, int64_t date)
{
    struct civil_date civil = date_to_civil(date);
    int64_t thursday =
        date - weekday_of(date) + 3; /* An ISO week belongs to its Thursday's year. */

    switch (field) {
    case UNIT_DAY:
        return civil.day;
    case UNIT_WEEK:
        return days_into_year(thursday) / 7 + 1;
    case UNIT_MONTH:
        return civil.month;
    case UNIT_QUARTER:
        return (civil.month + 2) / 3;
    case UNIT_YEAR:
        return skipping_zero(civil.year);
    case UNIT_DECADE:
        return floor_divide(civil.year, 10);
    case UNIT_CENTURY:
        return skipping_zero(floor_divide(civil.year + 99, 100));
    case UNIT_MILLENNIUM:
        return skipping_zero(floor_divide(civil.year + 999, 1000));
    case FIELD_DOW:
        return (weekday_of(date) + 1) % 7;
    case FIELD_ISODOW:
        return weekday_of(date) + 1;
    case FIELD_DOY:
        return days_into_year(date) + 1;
    case FIELD_ISOYEAR:
        return skipping_zero(date_to_civil(thursday).year);
    case FIELD_JULIAN:
        return date - DATE_FIRST;
    default:
        return (date - DATE_UNIX_EPOCH) * SECONDS_PER_DAY;
    }
}

/* A field that only grows is infinite too. One that cycles is NULL. */
static bool extract_from_infinity(const struct call *call, int field, bool is_negative,
                                  struct value *out)
{
    if ((field >= UNIT_YEAR && field <= FIELD_EPOCH) || field == FIELD_ISOYEAR ||
        field == FIELD_JULIAN) {
        *out = call->expr->type->id == TYPE_DOUBLE
                   ? value_float(is_negative ? -INFINITY : INFINITY)
                   : numeric_special(is_negative ? NUMERIC_MINUS_INFINITY : NUMERIC_INFINITY);
    }
    return true;
}

static bool extract_julian(const struct call *call, int64_t date, int64_t micros, struct value *out)
{
    struct value days = numeric_small(date - DATE_FIRST, 0);
    struct value time = numeric_small(micros, 0);
    struct value day = numeric_small(MICROS_PER_DAY, 0);
    int64_t whole_seconds = micros / MICROS_PER_SECOND;
    double seconds = (double)whole_seconds + (double)(micros % MICROS_PER_SECOND) / 1e6;

    if (call->expr->type->id == TYPE_DOUBLE) {
        *out = value_float((double)days.integer + seconds / SECONDS_PER_DAY);
        return true;
    }
    return numeric_calculate('/', &time, &day, call->arena, out, call->err) &&
           numeric_calculate('+', &days, out, call->arena, out, call->err);
}

static bool extract_from_timestamp(const struct call *call, struct value *out)
{
    int field = field_named(call_slice(call, 0));
    struct value moment;

    if (!cast_value(call_type(call, 1), type_simple(TYPE_TIMESTAMP), &call->arguments[1],
                    call->arena, &moment, call->err)) {
        return false;
    }
    int64_t date = floor_divide(moment.integer, MICROS_PER_DAY);
    int64_t micros = floor_remainder(moment.integer, MICROS_PER_DAY);
    __int128 epoch = (__int128)moment.integer - DATE_UNIX_EPOCH * MICROS_PER_DAY;

    if (field == UNIT_NONE ||
        (field >= FIELD_TIMEZONE && call_type(call, 1)->id != TYPE_TIMESTAMPTZ)) {
        return fail_unit(call);
    }
    if (datetime_is_infinite(moment.integer)) {
        return extract_from_infinity(call, field, moment.integer < 0, out);
    }
    if (field < UNIT_DAY) {
        return extract_from_clock(call, field, micros, out);
    }
    if (field == FIELD_EPOCH) {
        return return_part(call, epoch, 6, (double)epoch / 1e6, out);
    }
    if (field == FIELD_JULIAN) {
        return extract_julian(call, date, micros, out);
    }
    return return_whole(call, field >= FIELD_TIMEZONE ? 0 : field_of_date(field, date), out);
}

static bool extract_from_date(const struct call *call, struct value *out)
{
    int field = field_named(call_slice(call, 0));
    int64_t date = call->arguments[1].integer;

    if (field < UNIT_DAY || field == UNIT_NONE || field >= FIELD_TIMEZONE) {
        return fail_unit(call);
    }
    return datetime_is_infinite(date) ? extract_from_infinity(call, field, date < 0, out)
                                      : return_whole(call, field_of_date(field, date), out);
}

static bool extract_from_time(const struct call *call, struct value *out)
{
    int field = field_named(call_slice(call, 0));
    const struct value *value = &call->arguments[1];
    bool has_zone = call_type(call, 1)->id == TYPE_TIMETZ;
    struct timetz time = has_zone ? timetz_of(value) : (struct timetz){.micros = value->integer};

    if (field == FIELD_EPOCH) {
        return return_part(call, time.micros - time.offset_seconds * MICROS_PER_SECOND, 6,
                           (double)time.micros / 1e6 - time.offset_seconds, out);
    }
    return has_zone && field >= FIELD_TIMEZONE
               ? extract_from_zone(call, field, time.offset_seconds, out)
               : extract_from_clock(call, field, time.micros, out);
}

static bool extract_interval_epoch(const struct call *call, struct interval interval,
                                   struct value *out)
{
    int64_t parts[] = {interval.months / 12 * SECONDS_PER_YEAR,
                       interval.months % 12 * SECONDS_PER_DAY * DAYS_PER_MONTH,
                       interval.days * SECONDS_PER_DAY};
    __int128 micros = interval.micros;
    double real = (double)interval.micros / 1e6;

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        micros += (__int128)parts[i] * MICROS_PER_SECOND;
        real += (double)parts[i];
    }
    return return_part(call, micros, 6, real, out);
}

static bool extract_from_interval(const struct call *call, struct value *out)
{
    int field = field_named(call_slice(call, 0));
    struct interval interval = interval_of(&call->arguments[1]);

    if (!interval_require_finite(interval, call->err)) {
        return false;
    }
    switch (field) {
    case UNIT_DAY:
        return return_whole(call, interval.days, out);
    case UNIT_MONTH:
        return return_whole(call, interval.months % 12, out);
    case UNIT_QUARTER:
        return return_whole(call, interval.months % 12 / 3 + 1, out);
    case UNIT_YEAR:
    case UNIT_DECADE:
    case UNIT_CENTURY:
    case UNIT_MILLENNIUM:
        return return_whole(call, interval.months / time_unit_length((enum time_unit)field).months,
                            out);
    case FIELD_EPOCH:
        return extract_interval_epoch(call, interval, out);
    default:
        return extract_from_clock(call, field, interval.micros, out);
    }
}

/* A constant unit that fails on a value of zero fails on every value. */
static bool check_unit(const struct expr *expr, struct arena *arena, struct error *err)
{
    const struct expr *unit = expr->arguments[0];
    enum type_id id = expr->arguments[1]->type->id;
    struct value result = {0};

    if (unit->kind != EXPR_CONSTANT || value_is_null(&unit->constant)) {
        return true;
    }
    struct value arguments[] = {unit->constant,
                                id == TYPE_INTERVAL ? interval_value((struct interval){0}, arena)
                                : id == TYPE_TIMETZ ? timetz_value((struct timetz){0}, arena)
                                                    : value_integer(0)};

    return expr->function->eval(&(struct call){expr, arguments, arena, err}, &result);
}

#define BY_UNIT(text, source, type, function)                                                      \
    {                                                                                              \
        .name = (text), .parameters = {TYPE_TEXT, source}, .result = (type), .eval = (function),   \
        .check = check_unit                                                                        \
    }
#define PARTS(text, type, from_date)                                                               \
    BY_UNIT(text, TYPE_DATE, type, from_date), BY_UNIT(text, TYPE_TIME, type, extract_from_time),  \
        BY_UNIT(text, TYPE_TIMETZ, type, extract_from_time),                                       \
        BY_UNIT(text, TYPE_TIMESTAMP, type, extract_from_timestamp),                               \
        BY_UNIT(text, TYPE_TIMESTAMPTZ, type, extract_from_timestamp),                             \
        BY_UNIT(text, TYPE_INTERVAL, type, extract_from_interval)

const struct function calendar_functions[] = {
    BY_UNIT("date_trunc", TYPE_TIMESTAMP, TYPE_TIMESTAMP, timestamp_truncate),
    BY_UNIT("date_trunc", TYPE_TIMESTAMPTZ, TYPE_TIMESTAMPTZ, timestamp_truncate),
    BY_UNIT("date_trunc", TYPE_INTERVAL, TYPE_INTERVAL, truncate_interval),
    PARTS("extract", TYPE_NUMERIC, extract_from_date),
    PARTS("date_part", TYPE_DOUBLE, extract_from_timestamp),
    {0},
};
