/* Arithmetic on dates, times, timestamps and intervals. The time zone is always UTC. */
#include "data/interval.h"
#include "expr/cast.h"
#include "expr/functions/family.h"

enum variant {
    ADD,
    SUBTRACT,
    COMMUTED, /* Add or multiply, with the operands in the other order. */
    DIVIDE,
};

static const struct value *base_of(const struct call *call)
{
    return &call->arguments[call_variant(call) == COMMUTED];
}

static const struct value *amount_of(const struct call *call)
{
    return &call->arguments[call_variant(call) != COMMUTED];
}

static int sign_of(const struct call *call)
{
    return call_variant(call) == SUBTRACT ? -1 : 1;
}

/* The base, which is a date or a timestamp, as a timestamp. */
static bool base_timestamp(const struct call *call, struct value *out)
{
    return cast_value(call_type(call, call_variant(call) == COMMUTED), type_simple(TYPE_TIMESTAMP),
                      base_of(call), call->arena, out, call->err);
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

static bool set_timestamp(int64_t *out, __int128 timestamp, struct error *err)
{
    *out = (int64_t)timestamp;
    return timestamp_in_range(timestamp) || fail_out_of_range("timestamp", err);
}

static bool shift_date(const struct call *call, struct value *out)
{
    *out = *base_of(call);
    if (datetime_is_infinite(out->integer)) {
        return true;
    }
    out->integer += sign_of(call) * amount_of(call)->integer;
    return date_in_range(out->integer) || fail_out_of_range("date", call->err);
}

static bool subtract_dates(const struct call *call, struct value *out)
{
    if (datetime_is_infinite(base_of(call)->integer) ||
        datetime_is_infinite(amount_of(call)->integer)) {
        return call_fail(call, "cannot subtract infinite dates");
    }
    *out = value_integer(base_of(call)->integer - amount_of(call)->integer);
    return true;
}

static bool add_time_to_date(const struct call *call, struct value *out)
{
    const struct value *amount = amount_of(call);
    struct timetz time = amount->kind == VALUE_BYTES ? timetz_of(amount)
                                                     : (struct timetz){.micros = amount->integer};

    if (!base_timestamp(call, out)) {
        return false;
    }
    if (datetime_is_infinite(out->integer)) {
        return true;
    }
    out->integer += time.micros - time.offset_seconds * MICROS_PER_SECOND;
    return timestamp_in_range(out->integer) || call_fail(call, "date out of range for timestamp");
}

/* A day that the new month lacks becomes its last. */
static __int128 add_months(int64_t timestamp, int64_t months)
{
    struct civil_date civil = date_to_civil(floor_divide(timestamp, MICROS_PER_DAY));

    months += civil.month - 1;
    civil.year += floor_divide(months, 12);
    civil.month = (int)floor_remainder(months, 12) + 1;
    int last_day = date_days_in_month(civil.year, civil.month);

    civil.day = civil.day < last_day ? civil.day : last_day;
    return (__int128)date_from_civil(civil) * MICROS_PER_DAY +
           floor_remainder(timestamp, MICROS_PER_DAY);
}

bool timestamp_shift(int64_t *timestamp, struct interval interval, int sign, struct error *err)
{
    __int128 days = (__int128)sign * interval.days;

    if (datetime_is_infinite(*timestamp)) {
        return true;
    }
    return (!interval.months ||
            set_timestamp(timestamp, add_months(*timestamp, (int64_t)sign * interval.months),
                          err)) &&
           set_timestamp(timestamp, *timestamp + days * MICROS_PER_DAY, err) &&
           set_timestamp(timestamp, *timestamp + (__int128)sign * interval.micros, err);
}

static bool shift_timestamp(const struct call *call, struct value *out)
{
    struct interval interval = interval_of(amount_of(call));

    return interval_require_finite(interval, call->err) && base_timestamp(call, out) &&
           timestamp_shift(&out->integer, interval, sign_of(call), call->err);
}

static bool subtract_timestamps(const struct call *call, struct value *out)
{
    int64_t micros;

    if (datetime_is_infinite(base_of(call)->integer) ||
        datetime_is_infinite(amount_of(call)->integer)) {
        return call_fail(call, "cannot subtract infinite timestamps");
    }
    if (__builtin_sub_overflow(base_of(call)->integer, amount_of(call)->integer, &micros)) {
        return fail_out_of_range("interval", call->err);
    }
    return return_interval(call, 0, micros / MICROS_PER_DAY, micros % MICROS_PER_DAY, out);
}

static bool shift_time(const struct call *call, struct value *out)
{
    bool has_zone = call->expr->type->id == TYPE_TIMETZ;
    struct timetz time =
        has_zone ? timetz_of(base_of(call)) : (struct timetz){.micros = base_of(call)->integer};
    struct interval interval = interval_of(amount_of(call));

    time.micros = floor_remainder(time.micros + sign_of(call) * (interval.micros % MICROS_PER_DAY),
                                  MICROS_PER_DAY);
    *out = has_zone ? timetz_value(time, call->arena) : value_integer(time.micros);
    return interval_require_finite(interval, call->err);
}

static bool subtract_times(const struct call *call, struct value *out)
{
    return return_interval(call, 0, 0, (__int128)base_of(call)->integer - amount_of(call)->integer,
                           out);
}

/* With one argument, it is subtracted from zero. */
static bool add_intervals(const struct call *call, struct value *out)
{
    size_t count = call->expr->argument_count;
    struct interval left = count > 1 ? interval_of(&call->arguments[0]) : (struct interval){0};
    struct interval right = interval_of(&call->arguments[count - 1]);
    __int128 sign = sign_of(call);

    return interval_require_finite(left, call->err) && interval_require_finite(right, call->err) &&
           return_interval(call, left.months + sign * right.months, left.days + sign * right.days,
                           left.micros + sign * right.micros, out);
}

static bool scale_interval(const struct call *call, struct value *out)
{
    struct interval result;

    if (!interval_scale(interval_of(base_of(call)), amount_of(call)->real,
                        call_variant(call) == DIVIDE, &result, call->err)) {
        return false;
    }
    *out = interval_value(result, call->arena);
    return true;
}

#define OPERATOR(text, how, left, right, type, function)                                           \
    {                                                                                              \
        .name = (text), .parameters = {left, right}, .result = (type), .eval = (function),         \
        .variant = (how)                                                                           \
    }
#define COMMUTATIVE(text, base, amount, type, function)                                            \
    OPERATOR(text, ADD, base, amount, type, function),                                             \
        OPERATOR(text, COMMUTED, amount, base, type, function)
#define SHIFT(base, amount, type, function)                                                        \
    COMMUTATIVE("+", base, amount, type, function),                                                \
        OPERATOR("-", SUBTRACT, base, amount, type, function)
#define DIFFERENCE(operands, type, function)                                                       \
    OPERATOR("-", SUBTRACT, operands, operands, type, function)

const struct function temporal_functions[] = {
    SHIFT(TYPE_DATE, TYPE_INTEGER, TYPE_DATE, shift_date),
    SHIFT(TYPE_DATE, TYPE_INTERVAL, TYPE_TIMESTAMP, shift_timestamp),
    SHIFT(TYPE_TIMESTAMP, TYPE_INTERVAL, TYPE_TIMESTAMP, shift_timestamp),
    SHIFT(TYPE_TIMESTAMPTZ, TYPE_INTERVAL, TYPE_TIMESTAMPTZ, shift_timestamp),
    SHIFT(TYPE_TIME, TYPE_INTERVAL, TYPE_TIME, shift_time),
    SHIFT(TYPE_TIMETZ, TYPE_INTERVAL, TYPE_TIMETZ, shift_time),
    COMMUTATIVE("+", TYPE_DATE, TYPE_TIME, TYPE_TIMESTAMP, add_time_to_date),
    COMMUTATIVE("+", TYPE_DATE, TYPE_TIMETZ, TYPE_TIMESTAMPTZ, add_time_to_date),
    DIFFERENCE(TYPE_DATE, TYPE_INTEGER, subtract_dates),
    DIFFERENCE(TYPE_TIME, TYPE_INTERVAL, subtract_times),
    DIFFERENCE(TYPE_TIMESTAMP, TYPE_INTERVAL, subtract_timestamps),
    DIFFERENCE(TYPE_TIMESTAMPTZ, TYPE_INTERVAL, subtract_timestamps),
    DIFFERENCE(TYPE_INTERVAL, TYPE_INTERVAL, add_intervals),
    OPERATOR("+", ADD, TYPE_INTERVAL, TYPE_INTERVAL, TYPE_INTERVAL, add_intervals),
    {.name = "-",
     .parameters = {TYPE_INTERVAL},
     .result = TYPE_INTERVAL,
     .eval = add_intervals,
     .variant = SUBTRACT},
    COMMUTATIVE("*", TYPE_INTERVAL, TYPE_DOUBLE, TYPE_INTERVAL, scale_interval),
    OPERATOR("/", DIVIDE, TYPE_INTERVAL, TYPE_DOUBLE, TYPE_INTERVAL, scale_interval),
    {0},
};
