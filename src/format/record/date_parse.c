/* Reading gathers a calendar's fields from the text. Of those that disagree, the last counts. */
#include <strings.h>

#include "base/clock.h"
#include "data/datetime.h"
#include "data/digits.h"
#include "format/record/calendar.h"
#include "format/record/date_format.h"
#include "format/record/datum.h"

enum field {
    FIELD_ERA,
    FIELD_YEAR,
    FIELD_WEEK_YEAR,
    FIELD_MONTH,
    FIELD_DAY,
    FIELD_DAY_OF_YEAR,
    FIELD_WEEKDAY,
    FIELD_WEEKDAY_IN_MONTH,
    FIELD_WEEK_OF_MONTH,
    FIELD_WEEK_OF_YEAR,
    FIELD_HOUR_OF_DAY,
    FIELD_HOUR,
    FIELD_AFTERNOON,
    FIELD_MINUTE,
    FIELD_SECOND,
    FIELD_MILLI,
    FIELD_ZONE_MINUTES,
    FIELD_COUNT
};

enum {
    SUNDAY = 7, /* Weekdays are read as ISO 8601 numbers them. */
    TWO_DIGIT_YEARS_BACK = 80,
    MILLIS_PER_MINUTE = 60 * 1000,
};

struct reading {
    struct slice rest;
    int64_t values[FIELD_COUNT];
    int stamps[FIELD_COUNT]; /* When each was set, from 1. */
    int clock;
    int64_t century_start_ms; /* Set if a year of two digits may fall before it. */
};

static const struct {
    const char *name;
    int minutes;
} zones[] = {
    {"EST", -300}, {"EDT", -240}, {"CST", -360}, {"CDT", -300}, {"MST", -420}, {"MDT", -360},
    {"PST", -480}, {"PDT", -420}, {"WET", 0},    {"WEST", 60},  {"CET", 60},   {"CEST", 120},
    {"EET", 120},  {"EEST", 180}, {"JST", 540},  {"BST", 60},
};

static bool set(struct reading *reading, enum field field, int64_t value)
{
    reading->values[field] = value;
    reading->stamps[field] = ++reading->clock;
    return true;
}

static bool take_word(struct reading *reading, const char *word, size_t length)
{
    bool is_next =
        reading->rest.length >= length && strncasecmp(reading->rest.data, word, length) == 0;

    reading->rest = slice_from(reading->rest, is_next ? length : 0);
    return is_next;
}

static bool take(struct reading *reading, char character)
{
    bool is_next = reading->rest.length && reading->rest.data[0] == character;

    reading->rest = slice_from(reading->rest, is_next);
    return is_next;
}

/* Sets the field to `first` plus the name's index. A name may be cut to three letters. */
static bool take_name(struct reading *reading, enum field field, const char *const *names,
                      int count, int first)
{
    for (int i = 0; i < count; i++) {
        size_t length = strlen(names[i]);

        if (take_word(reading, names[i], length) ||
            (length > 3 && take_word(reading, names[i], 3))) {
            return set(reading, field, first + i);
        }
    }
    return false;
}

static bool take_digit(struct reading *reading, int *number)
{
    if (!reading->rest.length || !digits_is_digit(reading->rest.data[0])) {
        return false;
    }
    *number = *number * 10 + (reading->rest.data[0] - '0');
    reading->rest = slice_from(reading->rest, 1);
    return true;
}

/* Within the next `width` bytes. */
static bool take_number(struct reading *reading, size_t width, int32_t *out)
{
    const char *text = reading->rest.data;
    bool is_negative = width && text[0] == '-';
    size_t length = is_negative;
    int64_t number = 0;
    bool has_overflowed = false;

    for (; length < width && digits_is_digit(text[length]); length++) {
        has_overflowed |= __builtin_mul_overflow(number, 10, &number) ||
                          __builtin_add_overflow(number, text[length] - '0', &number);
    }
    reading->rest = slice_from(reading->rest, length);
    *out = has_overflowed ? (is_negative ? INT32_MIN : INT32_MAX)
                          : (int32_t)(is_negative ? -number : number);
    return length > is_negative;
}

/* `iso_letters` is the number of Xs, or 0. */
static bool take_offset(struct reading *reading, size_t iso_letters, bool has_colon)
{
    bool is_west = take(reading, '-');
    int hours = 0;
    int minutes = 0;

    if (!(is_west || take(reading, '+')) || !take_digit(reading, &hours) ||
        (!take_digit(reading, &hours) && (iso_letters || !has_colon))) {
        return false;
    }
    for (int i = 0; i < 2 && iso_letters != 1; i++) {
        if ((i == 0 && has_colon && !take(reading, ':')) || !take_digit(reading, &minutes)) {
            return false;
        }
    }
    return hours < 24 && minutes < 60 &&
           set(reading, FIELD_ZONE_MINUTES, (hours * 60 + minutes) * (is_west ? -1 : 1));
}

static bool is_at_sign(const struct reading *reading)
{
    return reading->rest.length && (reading->rest.data[0] == '+' || reading->rest.data[0] == '-');
}

static bool take_zone(struct reading *reading)
{
    static const char long_utc[] = "Coordinated Universal Time";

    if (is_at_sign(reading)) {
        return take_offset(reading, 0, false);
    }
    if (take_word(reading, "GMT", 3)) {
        return is_at_sign(reading) ? take_offset(reading, 0, true)
                                   : set(reading, FIELD_ZONE_MINUTES, 0);
    }
    if (take_word(reading, "UTC", 3) || take_word(reading, long_utc, strlen(long_utc))) {
        return true; /* An offset that came before it still counts. */
    }
    for (size_t i = 0; i < COUNT_OF(zones); i++) {
        if (take_word(reading, zones[i].name, strlen(zones[i].name))) {
            return set(reading, FIELD_ZONE_MINUTES, zones[i].minutes);
        }
    }
    return false;
}

/* Two digits mean a year in the century that began eighty years ago. */
static int64_t widen_year(struct reading *reading, int digits)
{
    int64_t now = clock_wall_ms();
    struct calendar_time today = calendar_split(now);
    int64_t first = today.year - TWO_DIGIT_YEARS_BACK;

    if (digits == first % 100) {
        reading->century_start_ms =
            calendar_days(first, today.month, today.day) * MILLIS_PER_DAY + now % MILLIS_PER_DAY;
    }
    return first + (digits - first % 100 + 100) % 100;
}

static bool is_numeric(const struct date_part *part)
{
    if (part->letter == 'M' || part->letter == 'L') {
        return part->count <= 2;
    }
    return part->letter && !strchr("GEazZX", part->letter);
}

static bool take_numeric_part(struct reading *reading, const struct date_part *part, size_t width)
{
    static const enum field fields[] = {
        ['y'] = FIELD_YEAR,         ['Y'] = FIELD_WEEK_YEAR,
        ['M'] = FIELD_MONTH,        ['L'] = FIELD_MONTH,
        ['d'] = FIELD_DAY,          ['D'] = FIELD_DAY_OF_YEAR,
        ['u'] = FIELD_WEEKDAY,      ['F'] = FIELD_WEEKDAY_IN_MONTH,
        ['w'] = FIELD_WEEK_OF_YEAR, ['W'] = FIELD_WEEK_OF_MONTH,
        ['H'] = FIELD_HOUR_OF_DAY,  ['k'] = FIELD_HOUR_OF_DAY,
        ['h'] = FIELD_HOUR,         ['K'] = FIELD_HOUR,
        ['m'] = FIELD_MINUTE,       ['s'] = FIELD_SECOND,
        ['S'] = FIELD_MILLI,
    };
    enum field field = fields[(uint8_t)part->letter];
    struct slice before = reading->rest;
    int32_t number;

    if (!take_number(reading, width, &number)) {
        return false;
    }
    if ((field == FIELD_YEAR || field == FIELD_WEEK_YEAR) && part->count <= 2 &&
        before.length - reading->rest.length == 2 && before.data[0] != '-') {
        return set(reading, field, widen_year(reading, number));
    }
    bool is_zero = (part->letter == 'k' && number == 24) || (part->letter == 'h' && number == 12);

    return set(reading, field, is_zero ? 0 : number);
}

/* A number that another follows directly takes only as many characters as it has letters. */
static bool take_part(struct reading *reading, const struct date_part *part, bool is_abutted)
{
    static const char *const eras[] = {"BC", "AD"};
    static const char *const halves[] = {"AM", "PM"};
    size_t available = reading->rest.length;

    while (take(reading, ' ') || take(reading, '\t')) {
    }
    size_t skipped = available - reading->rest.length;

    if (is_numeric(part)) {
        if (is_abutted && (part->count > available || part->count < skipped)) {
            return false;
        }
        return take_numeric_part(reading, part, (is_abutted ? part->count : available) - skipped);
    }
    switch (part->letter) {
    case 'G':
        return take_name(reading, FIELD_ERA, eras, 2, 0);
    case 'E':
        return take_name(reading, FIELD_WEEKDAY, calendar_weekdays, 7, 0) &&
               (reading->values[FIELD_WEEKDAY] || set(reading, FIELD_WEEKDAY, SUNDAY));
    case 'a':
        return take_name(reading, FIELD_AFTERNOON, halves, 2, 0);
    case 'X':
        return take(reading, 'Z') ? set(reading, FIELD_ZONE_MINUTES, 0)
                                  : take_offset(reading, part->count, part->count == 3);
    case 'z':
    case 'Z':
        return take_zone(reading);
    default:
        return take_name(reading, FIELD_MONTH, calendar_months, 12, 1);
    }
}

static int later(int left, int right)
{
    return left > right ? left : right;
}

/* When a pair of fields was complete, or 0. */
static int both(const struct reading *reading, enum field left, enum field right)
{
    return reading->stamps[left] && reading->stamps[right]
               ? later(reading->stamps[left], reading->stamps[right])
               : 0;
}

/* The field that picks the day. */
static enum field choose_day_field(const struct reading *reading)
{
    const int *stamps = reading->stamps;
    int of_month = both(reading, FIELD_WEEK_OF_MONTH, FIELD_WEEKDAY);
    int in_month = both(reading, FIELD_WEEKDAY_IN_MONTH, FIELD_WEEKDAY);
    int best =
        later(later(stamps[FIELD_DAY], stamps[FIELD_DAY_OF_YEAR]),
              later(later(of_month, in_month), both(reading, FIELD_WEEK_OF_YEAR, FIELD_WEEKDAY)));

    if (!best) {
        of_month = stamps[FIELD_WEEK_OF_MONTH];
        in_month = later(stamps[FIELD_WEEKDAY_IN_MONTH], stamps[FIELD_WEEKDAY]);
        best = later(later(of_month, in_month), stamps[FIELD_WEEK_OF_YEAR]);
    }
    if (best == stamps[FIELD_DAY]) {
        return FIELD_DAY;
    }
    if ((best == of_month && stamps[FIELD_WEEK_OF_MONTH] >= stamps[FIELD_WEEK_OF_YEAR]) ||
        (best == in_month && stamps[FIELD_WEEKDAY_IN_MONTH] >= stamps[FIELD_WEEK_OF_YEAR])) {
        bool is_by_week = of_month == in_month
                              ? stamps[FIELD_WEEK_OF_MONTH] >= stamps[FIELD_WEEKDAY_IN_MONTH]
                              : best == of_month;

        return is_by_week ? FIELD_WEEK_OF_MONTH : FIELD_WEEKDAY_IN_MONTH;
    }
    return best == stamps[FIELD_DAY_OF_YEAR] ? FIELD_DAY_OF_YEAR : FIELD_WEEK_OF_YEAR;
}

/* The first week is the one with the first day in it. */
static int64_t day_in_week(int64_t first_day, int64_t week, int64_t weekday)
{
    return first_day - calendar_weekday(first_day) + 7 * (week - 1) + weekday;
}

static int64_t resolve_day(const struct reading *reading)
{
    const int64_t *values = reading->values;
    int64_t year = values[FIELD_ERA] ? values[FIELD_YEAR] : 1 - values[FIELD_YEAR];
    int64_t month = values[FIELD_MONTH];
    int64_t extra_weeks = floor_divide(values[FIELD_WEEKDAY] - 1, 7);
    int64_t weekday = floor_remainder(values[FIELD_WEEKDAY], 7);
    int64_t nth = values[FIELD_WEEKDAY_IN_MONTH];

    if (reading->stamps[FIELD_WEEK_YEAR] > reading->stamps[FIELD_YEAR]) {
        return day_in_week(calendar_days(values[FIELD_WEEK_YEAR], 1, 1),
                           values[FIELD_WEEK_OF_YEAR] + extra_weeks, weekday);
    }
    /* Here Java takes a number that is no weekday as counted from Sunday. */
    weekday = extra_weeks ? (weekday + 6) % 7 : weekday;
    switch (choose_day_field(reading)) {
    case FIELD_DAY:
        return calendar_days(year, month, values[FIELD_DAY]);
    case FIELD_DAY_OF_YEAR:
        return calendar_days(year, 1, values[FIELD_DAY_OF_YEAR]);
    case FIELD_WEEK_OF_YEAR:
        return day_in_week(calendar_days(year, 1, 1), values[FIELD_WEEK_OF_YEAR], weekday);
    case FIELD_WEEK_OF_MONTH:
        return day_in_week(calendar_days(year, month, 1), values[FIELD_WEEK_OF_MONTH], weekday);
    default:
        break;
    }
    /* A negative count is from the end of the month. */
    int64_t last = nth < 0 ? calendar_days(year, month + 1, 7 * (nth + 1))
                           : calendar_days(year, month, 7 * nth);

    return last - calendar_weekday(last - weekday);
}

static int64_t resolve(const struct reading *reading)
{
    const int64_t *values = reading->values;
    bool is_of_day =
        reading->stamps[FIELD_HOUR_OF_DAY] > both(reading, FIELD_HOUR, FIELD_AFTERNOON);
    int64_t hour =
        is_of_day ? values[FIELD_HOUR_OF_DAY] : values[FIELD_HOUR] + 12 * values[FIELD_AFTERNOON];
    int64_t minutes = hour * 60 + values[FIELD_MINUTE] - values[FIELD_ZONE_MINUTES];
    int64_t of_day =
        minutes * MILLIS_PER_MINUTE + values[FIELD_SECOND] * 1000 + values[FIELD_MILLI];

    return (int64_t)((uint64_t)resolve_day(reading) * MILLIS_PER_DAY + (uint64_t)of_day);
}

bool date_format_parse(const struct date_format *format, struct slice text, int64_t *millis)
{
    struct reading reading = {
        .rest = text,
        .values = {[FIELD_ERA] = 1,
                   [FIELD_YEAR] = 1970,
                   [FIELD_MONTH] = 1,
                   [FIELD_DAY] = 1,
                   [FIELD_WEEKDAY] = SUNDAY,
                   [FIELD_WEEKDAY_IN_MONTH] = 1,
                   [FIELD_WEEK_OF_YEAR] = 1},
    };

    for (size_t i = 0; i < format->count; i++) {
        const struct date_part *part = &format->parts[i];
        bool is_abutted = i + 1 < format->count && is_numeric(part + 1);

        if (part->letter ? !take_part(&reading, part, is_abutted)
                         : !take(&reading, part->literal[0])) {
            return false;
        }
    }
    *millis = resolve(&reading);
    if (reading.century_start_ms && *millis < reading.century_start_ms) {
        reading.values[FIELD_YEAR] += 100;
        reading.values[FIELD_WEEK_YEAR] += 100;
        *millis = resolve(&reading);
    }
    return reading.rest.length < text.length;
}
