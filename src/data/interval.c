#include "data/interval.h"

#include <math.h>

#include "base/text.h"
#include "data/scanner.h"

static const struct interval plus_infinity = {INT32_MAX, INT32_MAX, INT64_MAX};
static const struct interval minus_infinity = {INT32_MIN, INT32_MIN, INT64_MIN};

static const struct {
    const char *names[8];
    struct interval length;
} units[UNIT_NONE] = {
    [UNIT_MICROSECOND] = {{"microsecond", "microseconds", "us", "usec", "usecs", "usecond",
                           "useconds"},
                          {.micros = 1}},
    [UNIT_MILLISECOND] = {{"millisecond", "milliseconds", "ms", "msec", "msecs", "msecond",
                           "mseconds"},
                          {.micros = 1000}},
    [UNIT_SECOND] = {{"second", "seconds", "s", "sec", "secs"}, {.micros = MICROS_PER_SECOND}},
    [UNIT_MINUTE] = {{"minute", "minutes", "m", "min", "mins"}, {.micros = MICROS_PER_MINUTE}},
    [UNIT_HOUR] = {{"hour", "hours", "h", "hr", "hrs"}, {.micros = MICROS_PER_HOUR}},
    [UNIT_DAY] = {{"day", "days", "d"}, {.days = 1}},
    [UNIT_WEEK] = {{"week", "weeks", "w"}, {.days = 7}},
    [UNIT_MONTH] = {{"month", "months", "mon", "mons"}, {.months = 1}},
    [UNIT_QUARTER] = {{"quarter", "qtr"}, {.months = 3}},
    [UNIT_YEAR] = {{"year", "years", "y", "yr", "yrs"}, {.months = 12}},
    [UNIT_DECADE] = {{"decade", "decades", "dec", "decs"}, {.months = 120}},
    [UNIT_CENTURY] = {{"century", "centuries", "c", "cent"}, {.months = 1200}},
    [UNIT_MILLENNIUM] = {{"millennium", "millennia", "millenniums", "mil", "mils"},
                         {.months = 12000}},
};

enum time_unit time_unit_named(struct slice name)
{
    for (enum time_unit unit = 0; unit < UNIT_NONE && name.length; unit++) {
        if ((name.data[0] | 0x20) != units[unit].names[0][0] && unit != UNIT_MICROSECOND) {
            continue; /* Only "us" and its kin start with another letter than their unit. */
        }
        for (const char *const *spelling = units[unit].names; *spelling; spelling++) {
            if (scan_is_word(name, *spelling)) {
                return unit;
            }
        }
    }
    return UNIT_NONE;
}

struct interval time_unit_length(enum time_unit unit)
{
    return units[unit].length;
}

struct value interval_value(struct interval interval, struct arena *arena)
{
    enum {
        ROOM = 3 * 10 /* Three varints, so the buffer never grows. */
    };
    struct buffer bytes = {.data = arena_bytes(arena, ROOM), .capacity = ROOM};

    buffer_append_signed(&bytes, interval.months);
    buffer_append_signed(&bytes, interval.days);
    buffer_append_signed(&bytes, interval.micros);
    return value_bytes(buffer_slice(&bytes));
}

struct interval interval_of(const struct value *value)
{
    struct decoder decoder = {.rest = value_slice(value)};
    struct interval interval;

    interval.months = (int32_t)decode_signed(&decoder);
    interval.days = (int32_t)decode_signed(&decoder);
    interval.micros = decode_signed(&decoder);
    return interval;
}

bool interval_is_infinite(struct interval interval)
{
    struct interval infinity = interval.micros < 0 ? minus_infinity : plus_infinity;

    return interval.months == infinity.months && interval.days == infinity.days &&
           interval.micros == infinity.micros;
}

__int128 interval_span(struct interval interval)
{
    return ((__int128)interval.months * DAYS_PER_MONTH + interval.days) * MICROS_PER_DAY +
           interval.micros;
}

/* A field after a negative one shows its plus sign. `previous` is 0 before the first. */
static void print_sign(int64_t number, int64_t previous, struct buffer *out)
{
    if (previous) {
        buffer_append_byte(out, ' ');
    }
    if (number < 0 || previous < 0) {
        buffer_append_byte(out, number < 0 ? '-' : '+');
    }
}

static void print_field(int64_t number, const char *unit, int64_t *previous, struct buffer *out)
{
    if (!number) {
        return;
    }
    print_sign(number, *previous, out);
    digits_append_padded(digits_magnitude(number), 1, out);
    buffer_append_text(out, unit);
    if (number != 1) {
        buffer_append_byte(out, 's');
    }
    *previous = number;
}

void interval_print(struct interval interval, struct buffer *out)
{
    int64_t previous = 0;

    if (interval_is_infinite(interval)) {
        buffer_append_text(out, interval.micros < 0 ? "-infinity" : "infinity");
        return;
    }
    print_field(interval.months / 12, " year", &previous, out);
    print_field(interval.months % 12, " mon", &previous, out);
    print_field(interval.days, " day", &previous, out);
    if (interval.micros || !previous) {
        print_sign(interval.micros, previous, out);
        datetime_print_clock(digits_magnitude(interval.micros), out);
    }
}

/* Wide enough that no text can overflow it, as each unit may come once. */
struct total {
    __int128 months;
    __int128 days;
    __int128 micros;
    unsigned units_seen;
};

struct amount {
    bool is_negative;
    bool has_point;
    __int128 whole;
    double fraction;
};

static bool scan_amount(struct slice *text, struct amount *out)
{
    int64_t whole;

    *out = (struct amount){.is_negative = scan_sign(text)};
    scan_spaces(text); /* As in "1 month - 1 day". */
    size_t length = scan_number(text, &whole);

    out->has_point = scan_character(text, '.');
    if (out->has_point) {
        length += digits_is_digit(scan_peek(text));
        out->fraction = datetime_scan_fraction(text);
    }
    out->whole = out->is_negative ? -whole : whole;
    out->fraction = out->is_negative ? -out->fraction : out->fraction;
    return length > 0 && whole != INT64_MAX;
}

static bool claim_unit(struct total *total, enum time_unit unit)
{
    bool is_new = !(total->units_seen & 1U << unit);

    total->units_seen |= 1U << unit;
    return is_new;
}

/* A half goes towards zero. */
static int64_t round_micros(double micros)
{
    double whole = trunc(micros);

    return (int64_t)whole + (micros - whole > 0.5) - (micros - whole < -0.5);
}

/* A fraction of a year becomes whole months. Any other spills into the smaller fields. */
static bool add_amount(struct total *total, const struct amount *amount, enum time_unit unit)
{
    if (unit == UNIT_NONE || unit == UNIT_QUARTER || !claim_unit(total, unit)) {
        return false;
    }
    struct interval length = units[unit].length;

    total->months += amount->whole * length.months;
    total->days += amount->whole * length.days;
    total->micros += amount->whole * length.micros;
    if (unit >= UNIT_YEAR) {
        total->months += (int64_t)rint(amount->fraction * length.months);
    } else if (unit >= UNIT_DAY) {
        double days = amount->fraction * (unit == UNIT_MONTH ? DAYS_PER_MONTH : length.days);

        total->days += (int64_t)days;
        total->micros += round_micros((days - trunc(days)) * MICROS_PER_DAY);
    } else {
        total->micros += round_micros(amount->fraction * (double)length.micros);
    }
    return true;
}

static bool scan_clock_part(struct slice *text, const struct amount *hours, struct total *total)
{
    int64_t minutes;
    int64_t micros;

    if (hours->has_point || !datetime_scan_clock(text, &minutes, &micros) || minutes > 59 ||
        micros >= 61 * MICROS_PER_SECOND) {
        return false;
    }
    micros += minutes * MICROS_PER_MINUTE;
    total->micros += hours->whole * MICROS_PER_HOUR + (hours->is_negative ? -micros : micros);
    for (enum time_unit unit = UNIT_MICROSECOND; unit <= UNIT_HOUR; unit++) {
        if (!claim_unit(total, unit)) {
            return false;
        }
    }
    return true;
}

/* The SQL standard's "1-6": one year and six months. */
static bool scan_months_part(struct slice *text, const struct amount *years, struct total *total)
{
    int64_t months;

    if (years->has_point || !scan_number(text, &months) || months > 11) {
        return false;
    }
    total->months += years->whole * 12 + (years->is_negative ? -months : months);
    return claim_unit(total, UNIT_MONTH);
}

static bool starts_with_clock(struct slice text)
{
    scan_sign(&text);
    return scan_while(&text, digits_is_digit).length && scan_peek(&text) == ':';
}

static bool scan_part(struct slice *text, struct total *total)
{
    struct amount amount;

    if (!scan_amount(text, &amount)) {
        return false;
    }
    if (scan_peek(text) == ':') {
        return scan_clock_part(text, &amount, total);
    }
    if (scan_character(text, '-')) {
        return scan_months_part(text, &amount, total);
    }
    scan_spaces(text);
    if (!text->length) {
        return add_amount(total, &amount, UNIT_SECOND);
    }
    if (starts_with_clock(*text)) {
        return add_amount(total, &amount, UNIT_DAY);
    }
    return add_amount(total, &amount, time_unit_named(scan_while(text, scan_is_letter)));
}

/* "1 year 2 mons -3 days +04:05:06", "@ 2 hours ago", "3 4:05". */
static bool scan_words(struct slice text, struct total *total)
{
    scan_character(&text, '@');
    scan_spaces(&text);
    while (text.length && !scan_is_word(text, "ago")) {
        if (!scan_part(&text, total)) {
            return false;
        }
        scan_character(&text, ',');
        scan_spaces(&text);
    }
    if (text.length) {
        total->months = -total->months;
        total->days = -total->days;
        total->micros = -total->micros;
    }
    return total->units_seen != 0;
}

/* What follows the P of "P1Y2M3DT4H5M6S". */
static bool scan_iso_8601(struct slice text, struct total *total)
{
    bool in_time = false;

    while (text.length) {
        struct amount amount;

        in_time = in_time || scan_character(&text, 'T');
        if (!scan_amount(&text, &amount) || !scan_peek(&text) ||
            !strchr(in_time ? "HMS" : "YMWD", scan_peek(&text))) {
            return false;
        }
        enum time_unit unit = time_unit_named(scan_take(&text, 1));

        if (!add_amount(total, &amount, unit == UNIT_MINUTE && !in_time ? UNIT_MONTH : unit)) {
            return false;
        }
    }
    return total->units_seen != 0;
}

bool interval_parse(struct slice text, struct arena *arena, struct value *out, struct error *err)
{
    struct slice rest = text_trim(text);
    struct slice word = rest;
    bool is_negative = scan_sign(&word);
    struct total total = {0};

    if (scan_is_word(word, "infinity")) {
        *out = interval_value(is_negative ? minus_infinity : plus_infinity, arena);
        return true;
    }
    if (!(scan_character(&rest, 'P') ? scan_iso_8601(rest, &total) : scan_words(rest, &total))) {
        scan_fail("interval", text, err);
        error_hint(err, "Write an interval as \"1 day 2 hours\", \"02:30:00\" or \"P1DT2H\".");
        return false;
    }
    struct interval interval = {(int32_t)total.months, (int32_t)total.days, (int64_t)total.micros};

    if (interval.months != total.months || interval.days != total.days ||
        interval.micros != total.micros) {
        error_set(err, ERROR_DATA, "interval field value out of range: \"%.*s\"",
                  SLICE_ARGUMENTS(text));
        return false;
    }
    *out = interval_value(interval, arena);
    return true;
}
