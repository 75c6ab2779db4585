/* Making dates, times and intervals from their parts, moving them between zones, and spans. */
#include <inttypes.h>
#include <math.h>

#include "data/zone.h"
#include "expr/functions/family.h"

enum {
    JUSTIFY_HOURS = 1,
    JUSTIFY_DAYS = 2
};

static bool return_timestamp(const struct call *call, __int128 timestamp, struct value *out)
{
    *out = value_integer((int64_t)timestamp);
    return timestamp_in_range(timestamp) || fail_out_of_range("timestamp", call->err);
}

static bool return_interval(const struct call *call, __int128 months, __int128 days,
                            __int128 micros, struct value *out)
{
    struct interval interval;

    if (!interval_from_fields(months, days, micros, &interval, call->err)) {
        return false;
    }
    *out = interval_value(interval, call->arena);
    return true;
}

/* A zone's name, or an interval east of UTC. */
static bool read_zone(const struct call *call, size_t argument, struct zone *out)
{
    if (call_type(call, argument)->id != TYPE_INTERVAL) {
        return zone_find(call_slice(call, argument), out, call->err);
    }
    struct interval offset = interval_of(&call->arguments[argument]);

    *out = (struct zone){.offset_seconds = (int32_t)(offset.micros / MICROS_PER_SECOND)};
    if (offset.months || offset.days) {
        struct buffer *text = workbench_text();

        interval_print(offset, text);
        error_set(call->err, ERROR_DATA,
                  "interval time zone \"%s\" must not include months or days", buffer_text(text));
    }
    return !offset.months && !offset.days;
}

static bool return_instant(const struct call *call, struct zone zone, int64_t local,
                           struct value *out)
{
    return return_timestamp(
        call, (__int128)local - zone_local_offset(zone, local) * MICROS_PER_SECOND, out);
}

static bool change_zone(const struct call *call, struct value *out)
{
    int64_t moment = call_integer(call, 1);
    struct zone zone;

    *out = call->arguments[1];
    if (datetime_is_infinite(moment)) {
        return true;
    }
    if (!read_zone(call, 0, &zone)) {
        return false;
    }
    return call->expr->type->id == TYPE_TIMESTAMPTZ
               ? return_instant(call, zone, moment, out)
               : return_timestamp(
                     call, (__int128)moment + zone_offset(zone, moment) * MICROS_PER_SECOND, out);
}

/* The variant is the argument that names the zone. */
static bool check_zone(const struct expr *expr, struct arena *arena, struct error *err)
{
    const struct expr *name = expr->arguments[expr->function->variant];
    struct zone zone;

    (void)arena;
    return name->kind != EXPR_CONSTANT || value_is_null(&name->constant) ||
           zone_find(value_slice(&name->constant), &zone, err);
}

static bool zone_can_fail(const struct expr *expr)
{
    const struct expr *name = expr->arguments[0];
    struct zone zone;
    struct error ignored;

    return name->kind != EXPR_CONSTANT ||
           !zone_find(value_slice(&name->constant), &zone, &ignored) || zone.rules ||
           zone.offset_seconds;
}

/* Below a day the offset stays, so the two halves of a repeated hour stay apart. */
static bool truncate_in_zone(const struct call *call, struct value *out)
{
    int64_t moment = call_integer(call, 1);
    struct zone zone;

    *out = call->arguments[1];
    if (datetime_is_infinite(moment)) {
        return true;
    }
    if (!read_zone(call, 2, &zone)) {
        return false;
    }
    int64_t offset = zone_offset(zone, moment) * MICROS_PER_SECOND;
    struct value local[] = {call->arguments[0], value_integer(moment + offset)};

    if (!timestamp_truncate(&(struct call){call->expr, local, call->arena, call->err}, out)) {
        return false;
    }
    return time_unit_named(call_slice(call, 0)) < UNIT_DAY
               ? return_timestamp(call, (__int128)out->integer - offset, out)
               : return_instant(call, zone, out->integer, out);
}

/* A negative year is BC. */
static bool read_date(const struct call *call, int64_t *out)
{
    int64_t year = call_integer(call, 0);
    struct civil_date civil = {year + (year < 0), (int)call_integer(call, 1),
                               (int)call_integer(call, 2)};
    bool exists = year && civil.month >= 1 && civil.month <= 12 && civil.day >= 1 &&
                  civil.day <= date_days_in_month(civil.year, civil.month);

    *out = exists ? date_from_civil(civil) : 0;
    if (!exists || !date_in_range(*out)) {
        error_set(call->err, ERROR_DATA, "date %sout of range: %" PRId64 "-%02d-%02d",
                  exists ? "" : "field value ", civil.year, civil.month, civil.day);
        return false;
    }
    return true;
}

static bool read_time(const struct call *call, size_t first, int64_t *out)
{
    int64_t hours = call_integer(call, first);
    int64_t minutes = call_integer(call, first + 1);
    double seconds = call->arguments[first + 2].real;
    double micros = rint(seconds * 1e6);
    bool fits = hours >= 0 && hours <= 24 && minutes >= 0 && minutes < 60 && micros >= 0 &&
                micros <= MICROS_PER_MINUTE;

    *out = fits ? hours * MICROS_PER_HOUR + minutes * MICROS_PER_MINUTE + (int64_t)micros : 0;
    if (!fits || *out > MICROS_PER_DAY) {
        error_set(call->err, ERROR_DATA, "time field value out of range: %d:%02d:%02g", (int)hours,
                  (int)minutes, seconds);
        return false;
    }
    return true;
}

static bool make_date(const struct call *call, struct value *out)
{
    *out = value_integer(0);
    return read_date(call, &out->integer);
}

static bool make_time(const struct call *call, struct value *out)
{
    *out = value_integer(0);
    return read_time(call, 0, &out->integer);
}

static bool make_timestamp(const struct call *call, struct value *out)
{
    struct zone zone = {0};
    int64_t date;
    int64_t time;

    if (!read_date(call, &date) || !read_time(call, 3, &time) ||
        !return_timestamp(call, (__int128)date * MICROS_PER_DAY + time, out) ||
        (call_count(call) > 6 && !read_zone(call, 6, &zone))) {
        return false;
    }
    /* Here a bare offset counts to the east, as in a literal. */
    if (call_count(call) > 6 && strchr("+-", call_slice(call, 6).data[0])) {
        zone.offset_seconds = -zone.offset_seconds;
    }
    return return_instant(call, zone, out->integer, out);
}

static bool make_interval(const struct call *call, struct value *out)
{
    __int128 fields[6] = {0};
    double micros = call_count(call) > 6 ? rint(call->arguments[6].real * 1e6) : 0;

    for (size_t i = 0; i < call_count(call) && i < COUNT_OF(fields); i++) {
        fields[i] = call_integer(call, i);
    }
    if (!(fabs(micros) < 0x1p63)) {
        return fail_out_of_range("interval", call->err);
    }
    return return_interval(
        call, fields[0] * 12 + fields[1], fields[2] * 7 + fields[3],
        fields[4] * MICROS_PER_HOUR + fields[5] * MICROS_PER_MINUTE + (int64_t)micros, out);
}

static bool from_epoch(const struct call *call, struct value *out)
{
    double seconds = call->arguments[0].real;
    double micros = rint((seconds + DATE_UNIX_EPOCH * 86400.0) * 1e6);

    if (isnan(seconds)) {
        return call_fail(call, "timestamp cannot be NaN");
    }
    if (isinf(seconds)) {
        *out = value_integer(seconds > 0 ? INT64_MAX : INT64_MIN);
        return true;
    }
    if (fabs(micros) >= 0x1p63 || !timestamp_in_range((int64_t)micros)) {
        error_set(call->err, ERROR_DATA, "timestamp out of range: \"%g\"", seconds);
        return false;
    }
    *out = value_integer((int64_t)micros);
    return true;
}

/* Field by field. A borrowed month has the days of the earlier one's. */
static bool age(const struct call *call, struct value *out)
{
    bool is_negative = call_integer(call, 0) < call_integer(call, 1);
    int64_t later = call_integer(call, is_negative);
    int64_t earlier = call_integer(call, !is_negative);

    if (datetime_is_infinite(later) || datetime_is_infinite(earlier)) {
        return fail_out_of_range("timestamp", call->err);
    }
    struct civil_date end = date_to_civil(floor_divide(later, MICROS_PER_DAY));
    struct civil_date start = date_to_civil(floor_divide(earlier, MICROS_PER_DAY));
    int64_t micros =
        floor_remainder(later, MICROS_PER_DAY) - floor_remainder(earlier, MICROS_PER_DAY);
    int64_t days = end.day - start.day - (micros < 0);
    int64_t months = (end.year - start.year) * 12 + end.month - start.month - (days < 0);
    __int128 sign = is_negative ? -1 : 1;

    days += days < 0 ? date_days_in_month(start.year, start.month) : 0;
    return return_interval(call, sign * months, sign * days,
                           sign * floor_remainder(micros, MICROS_PER_DAY), out);
}

/* Gives `small` the sign of `large`, by borrowing one of those. */
static void align_signs(int64_t *large, int64_t *small, int64_t sign_of_small, int64_t size)
{
    int64_t borrowed = *large > 0 && sign_of_small < 0   ? 1
                       : *large < 0 && sign_of_small > 0 ? -1
                                                         : 0;

    *large -= borrowed;
    *small += borrowed * size;
}

static bool justify(const struct call *call, struct value *out)
{
    struct interval interval = interval_of(&call->arguments[0]);
    int64_t months = interval.months;
    int64_t days = interval.days;
    int64_t micros = interval.micros;
    bool moves_hours = call_variant(call) & JUSTIFY_HOURS;

    if (!interval_require_finite(interval, call->err)) {
        return false;
    }
    if (moves_hours) {
        days += micros / MICROS_PER_DAY;
        micros %= MICROS_PER_DAY;
    }
    if (call_variant(call) & JUSTIFY_DAYS) {
        months += days / DAYS_PER_MONTH;
        days %= DAYS_PER_MONTH;
        align_signs(&months, &days, days || !moves_hours ? days : micros, DAYS_PER_MONTH);
    }
    if (moves_hours) {
        align_signs(&days, &micros, micros, MICROS_PER_DAY);
    }
    return return_interval(call, months, days, micros, out);
}

static bool bin(const struct call *call, struct value *out)
{
    struct interval stride = interval_of(&call->arguments[0]);
    int64_t distance;

    *out = call->arguments[1];
    if (datetime_is_infinite(out->integer)) {
        return true;
    }
    if (datetime_is_infinite(call_integer(call, 2))) {
        return fail_out_of_range("origin", call->err);
    }
    if (stride.months) {
        return call_fail(call,
                         "timestamps cannot be binned into intervals containing months or years");
    }
    if (interval_span(stride) <= 0) {
        return call_fail(call, "stride must be greater than zero");
    }
    if (interval_span(stride) > INT64_MAX ||
        __builtin_sub_overflow(out->integer, call_integer(call, 2), &distance)) {
        return fail_out_of_range("interval", call->err);
    }
    return return_timestamp(
        call, (__int128)out->integer - floor_remainder(distance, (int64_t)interval_span(stride)),
        out);
}

static bool is_finite(const struct call *call, struct value *out)
{
    const struct value *value = &call->arguments[0];

    *out = value_integer(value->kind == VALUE_BYTES ? !interval_is_infinite(interval_of(value))
                                                    : !datetime_is_infinite(value->integer));
    return true;
}

/* The ends are put in order, and one that is NULL comes last. */
static bool read_period(const struct call *call, size_t first, struct value out[2])
{
    struct value start = call->arguments[first];
    struct value end = call->arguments[first + 1];

    if (end.kind == VALUE_BYTES) {
        struct interval length = interval_of(&end);

        end = start;
        if (call_variant(call) == TYPE_TIME) {
            end.integer =
                floor_remainder(end.integer + length.micros % MICROS_PER_DAY, MICROS_PER_DAY);
        } else if (!value_is_null(&start) && !timestamp_shift(&end.integer, length, 1, call->err)) {
            return false;
        }
    }
    bool is_reversed =
        value_is_null(&start) || (!value_is_null(&end) && end.integer < start.integer);

    out[is_reversed] = start;
    out[!is_reversed] = end;
    return true;
}

static bool overlaps(const struct call *call, struct value *out)
{
    struct value periods[2][2];

    if (!read_period(call, 0, periods[0]) || !read_period(call, 2, periods[1])) {
        return false;
    }
    const struct value *earlier = periods[periods[1][0].integer < periods[0][0].integer];
    const struct value *later = periods[earlier == periods[0]];

    if (value_is_null(&earlier[0]) || value_is_null(&later[0]) || value_is_null(&earlier[1])) {
        return true;
    }
    if (earlier[0].integer < later[0].integer && later[0].integer < earlier[1].integer) {
        *out = value_integer(true);
    } else if (!value_is_null(&later[1])) {
        *out = value_integer(earlier[0].integer == later[0].integer);
    }
    return true;
}

static const char *edition_of_zones(const struct function *function)
{
    (void)function;
    return zone_release();
}

#define N TYPE_INTEGER
#define ZONED(text, type, function, position, fails, ...)                                          \
    {                                                                                              \
        .name = (text), .result = (type), .eval = (function), .variant = (position),               \
        .check = check_zone, .can_fail = (fails), .edition = edition_of_zones, .parameters = {     \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define PERIODS(type, first_end, second_end)                                                       \
    {                                                                                              \
        .name = "overlaps", .result = TYPE_BOOLEAN, .eval = overlaps, .variant = (type),           \
        .accepts_null = true, .parameters = {                                                      \
            type,                                                                                  \
            first_end,                                                                             \
            type,                                                                                  \
            second_end                                                                             \
        }                                                                                          \
    }
#define OVERLAPS(type)                                                                             \
    PERIODS(type, type, type), PERIODS(type, type, TYPE_INTERVAL),                                 \
        PERIODS(type, TYPE_INTERVAL, type), PERIODS(type, TYPE_INTERVAL, TYPE_INTERVAL)
#define ON_TIMESTAMPS(type, other)                                                                 \
    ZONED("timezone", other, change_zone, 0, zone_can_fail, TYPE_TEXT, type),                      \
        FUNCTION("timezone", other, change_zone, 0, TYPE_INTERVAL, type),                          \
        FUNCTION("age", TYPE_INTERVAL, age, 0, type, type),                                        \
        FUNCTION("date_bin", type, bin, 0, TYPE_INTERVAL, type, type),                             \
        SAFE_FUNCTION("isfinite", TYPE_BOOLEAN, is_finite, 0, type), OVERLAPS(type)
#define MAKE_INTERVAL(...) FUNCTION("make_interval", TYPE_INTERVAL, make_interval, 0, __VA_ARGS__)

const struct function moment_functions[] = {
    ON_TIMESTAMPS(TYPE_TIMESTAMP, TYPE_TIMESTAMPTZ),
    ON_TIMESTAMPS(TYPE_TIMESTAMPTZ, TYPE_TIMESTAMP),
    OVERLAPS(TYPE_TIME),
    ZONED("date_trunc", TYPE_TIMESTAMPTZ, truncate_in_zone, 2, NULL, TYPE_TEXT, TYPE_TIMESTAMPTZ,
          TYPE_TEXT),
    FUNCTION("make_date", TYPE_DATE, make_date, 0, N, N, N),
    FUNCTION("make_time", TYPE_TIME, make_time, 0, N, N, TYPE_DOUBLE),
    FUNCTION("make_timestamp", TYPE_TIMESTAMP, make_timestamp, 0, N, N, N, N, N, TYPE_DOUBLE),
    FUNCTION("make_timestamptz", TYPE_TIMESTAMPTZ, make_timestamp, 0, N, N, N, N, N, TYPE_DOUBLE),
    ZONED("make_timestamptz", TYPE_TIMESTAMPTZ, make_timestamp, 6, NULL, N, N, N, N, N, TYPE_DOUBLE,
          TYPE_TEXT),
    MAKE_INTERVAL(N),
    MAKE_INTERVAL(N, N),
    MAKE_INTERVAL(N, N, N),
    MAKE_INTERVAL(N, N, N, N),
    MAKE_INTERVAL(N, N, N, N, N),
    MAKE_INTERVAL(N, N, N, N, N, N),
    MAKE_INTERVAL(N, N, N, N, N, N, TYPE_DOUBLE),
    FUNCTION("to_timestamp", TYPE_TIMESTAMPTZ, from_epoch, 0, TYPE_DOUBLE),
    FUNCTION("justify_hours", TYPE_INTERVAL, justify, JUSTIFY_HOURS, TYPE_INTERVAL),
    FUNCTION("justify_days", TYPE_INTERVAL, justify, JUSTIFY_DAYS, TYPE_INTERVAL),
    FUNCTION("justify_interval", TYPE_INTERVAL, justify, JUSTIFY_HOURS | JUSTIFY_DAYS,
             TYPE_INTERVAL),
    SAFE_FUNCTION("isfinite", TYPE_BOOLEAN, is_finite, 0, TYPE_DATE),
    SAFE_FUNCTION("isfinite", TYPE_BOOLEAN, is_finite, 0, TYPE_INTERVAL),
    {0},
};
