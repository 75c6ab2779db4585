/*
 * Reads the spellings of a date or time that mean the same under every DateStyle:
 *
 *   date    2024-01-05   2024/1/5   20240105   Jan 5, 2024   5 January 2024
 *   time    10:00   10:00:00.25   10:00 pm
 *   zone    Z   UTC   PST   Europe/Paris   +02   -0330   +05:30:15
 *   whole   date [[T] time] [zone] [AD | BC]
 */
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "data/datetime.h"
#include "data/scanner.h"
#include "data/zone.h"

enum {
    LARGEST_OFFSET_HOURS = 15,
    LONGEST_FRACTION = 40
};

struct fields {
    struct zone zone; /* If it was named. */
    bool has_date;
    bool has_time;
    bool is_bc;
    int64_t year;
    int64_t month;
    int64_t day;
    int64_t hours;
    int64_t minutes;
    int64_t second_micros;
    int64_t offset_seconds;
};

static const char *const month_names[] = {
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december",
};

double datetime_scan_fraction(struct slice *text)
{
    struct slice digits = text_truncate(scan_while(text, digits_is_digit), LONGEST_FRACTION);
    char copy[LONGEST_FRACTION + 3] = "0.";

    if (digits.length) {
        memcpy(copy + 2, digits.data, digits.length);
    }
    return strtod(copy, NULL);
}

static int64_t scan_micros(struct slice *text)
{
    struct slice start = *text;
    int64_t number;
    size_t length = scan_number(text, &number);

    if (length <= 6) {
        return number * digits_power_of_ten(6 - (int)length);
    }
    /* PostgreSQL rounds in floating point, which decides the cases near a half. */
    return (int64_t)rint(datetime_scan_fraction(&start) * MICROS_PER_SECOND);
}

static bool scan_two_digits(struct slice *text, int64_t *out)
{
    size_t length = scan_number(text, out);

    return length == 1 || length == 2;
}

bool datetime_scan_clock(struct slice *text, int64_t *minutes, int64_t *second_micros)
{
    int64_t seconds;

    *second_micros = 0;
    if (!scan_character(text, ':') || !scan_two_digits(text, minutes)) {
        return false;
    }
    if (!scan_character(text, ':')) {
        return true;
    }
    if (!scan_two_digits(text, &seconds)) {
        return false;
    }
    *second_micros =
        seconds * MICROS_PER_SECOND + (scan_character(text, '.') ? scan_micros(text) : 0);
    return true;
}

static bool is_date_separator(char character)
{
    return character == ' ' || character == ',' || character == '-';
}

static bool scan_month_name(struct slice *text, int64_t *out)
{
    struct slice word = scan_while(text, scan_is_letter);

    for (size_t i = 0; i < COUNT_OF(month_names); i++) {
        if (scan_is_word(word, month_names[i]) ||
            (word.length == 3 && strncasecmp(word.data, month_names[i], 3) == 0)) {
            *out = (int64_t)i + 1;
            return true;
        }
    }
    return false;
}

static bool scan_written_date(struct slice *text, struct fields *fields)
{
    bool day_is_first = scan_two_digits(text, &fields->day);

    if (day_is_first) {
        scan_while(text, is_date_separator);
    }
    if (!scan_month_name(text, &fields->month)) {
        return false;
    }
    scan_while(text, is_date_separator);
    if (!day_is_first && !scan_two_digits(text, &fields->day)) {
        return false;
    }
    scan_while(text, is_date_separator);
    return scan_number(text, &fields->year) == 4;
}

static bool scan_date(struct slice *text, struct fields *fields)
{
    struct slice start = *text;
    size_t length = scan_number(text, &fields->year);
    char separator = scan_peek(text);

    if (length < 4) {
        *text = start;
        return scan_written_date(text, fields);
    }
    if (separator == '-' || separator == '/') {
        return scan_character(text, separator) && scan_two_digits(text, &fields->month) &&
               scan_character(text, separator) && scan_two_digits(text, &fields->day);
    }
    fields->day = fields->year % 100;
    fields->month = fields->year / 100 % 100;
    fields->year /= 10000;
    return length == 8;
}

/* Consumes the next word if it is this one. */
static bool scan_keyword(struct slice *text, const char *keyword)
{
    struct slice rest = *text;

    scan_spaces(&rest);
    if (!scan_is_word(scan_while(&rest, scan_is_letter), keyword)) {
        return false;
    }
    *text = rest;
    return true;
}

static bool scan_time(struct slice *text, struct fields *fields)
{
    if (!scan_two_digits(text, &fields->hours) ||
        !datetime_scan_clock(text, &fields->minutes, &fields->second_micros)) {
        return false;
    }
    fields->has_time = true;
    scan_spaces(text);
    if (!scan_is_letter(scan_peek(text)) || fields->hours > 12) {
        return true;
    }
    if (scan_keyword(text, "am")) {
        fields->hours %= 12;
    } else if (scan_keyword(text, "pm")) {
        fields->hours = fields->hours % 12 + 12;
    }
    return true;
}

static bool scan_offset(struct slice *text, struct fields *fields)
{
    bool is_negative = scan_sign(text);
    int64_t hours;
    int64_t minutes = 0;
    int64_t seconds = 0;
    size_t length = scan_number(text, &hours);

    if (length > 2) {
        minutes = hours % 100;
        hours /= 100;
    } else if (scan_character(text, ':') &&
               (!scan_two_digits(text, &minutes) ||
                (scan_character(text, ':') && !scan_two_digits(text, &seconds)))) {
        return false;
    }
    if (length == 0 || length > 4 || hours > LARGEST_OFFSET_HOURS || minutes > 59 || seconds > 59) {
        return false;
    }
    seconds += hours * 3600 + minutes * 60;
    fields->offset_seconds = is_negative ? -seconds : seconds;
    return true;
}

static bool is_in_zone_name(char character)
{
    return !scan_is_space(character);
}

static bool scan_zone(struct slice *text, struct fields *fields)
{
    if (scan_peek(text) == '+' || (scan_peek(text) == '-' && fields->has_time)) {
        return scan_offset(text, fields);
    }
    struct slice rest = text_trim(*text);
    struct slice name =
        scan_is_letter(scan_peek(&rest)) ? scan_while(&rest, is_in_zone_name) : (struct slice){0};
    struct error ignored;

    if (name.length && !scan_is_word(name, "ad") && !scan_is_word(name, "bc") &&
        zone_find(name, &fields->zone, &ignored)) {
        fields->offset_seconds = fields->zone.offset_seconds;
        *text = rest;
        scan_spaces(text);
    }
    return true;
}

static bool starts_with_time(struct slice text)
{
    return scan_while(&text, digits_is_digit).length && scan_peek(&text) == ':';
}

static bool scan_fields(struct slice text, struct fields *fields)
{
    bool needs_time = true;

    fields->has_date = !starts_with_time(text);
    if (fields->has_date) {
        if (!scan_date(&text, fields)) {
            return false;
        }
        scan_spaces(&text);
        needs_time = scan_character(&text, 'T') || scan_character(&text, 't') ||
                     digits_is_digit(scan_peek(&text));
    }
    if ((needs_time && !scan_time(&text, fields)) || !scan_zone(&text, fields)) {
        return false;
    }
    if (text.length && fields->has_date && !scan_keyword(&text, "ad")) {
        fields->is_bc = scan_keyword(&text, "bc");
    }
    return text.length == 0;
}

static int64_t time_of(const struct fields *fields)
{
    return fields->hours * MICROS_PER_HOUR + fields->minutes * MICROS_PER_MINUTE +
           fields->second_micros;
}

static int64_t year_of(const struct fields *fields)
{
    return fields->is_bc ? 1 - fields->year : fields->year;
}

static bool fields_in_range(const struct fields *fields)
{
    if (fields->minutes > 59 || fields->second_micros >= 61 * MICROS_PER_SECOND ||
        time_of(fields) > MICROS_PER_DAY) {
        return false;
    }
    return !fields->has_date ||
           (fields->year >= 1 && fields->year <= INT32_MAX && fields->month >= 1 &&
            fields->month <= 12 && fields->day >= 1 &&
            fields->day <= date_days_in_month(year_of(fields), (int)fields->month));
}

static bool is_time_type(const struct type *type)
{
    return type->id == TYPE_TIME || type->id == TYPE_TIMETZ;
}

static bool parse_special(const struct type *type, struct slice text, struct value *out)
{
    if (is_time_type(type)) {
        return false;
    }
    if (scan_is_word(text, "epoch")) {
        *out = value_integer(DATE_UNIX_EPOCH * (type->id == TYPE_DATE ? 1 : MICROS_PER_DAY));
        return true;
    }
    *out = value_integer(scan_sign(&text) ? INT64_MIN : INT64_MAX);
    return scan_is_word(text, "infinity");
}

static bool fail_syntax(const struct type *type, struct slice text, struct error *err)
{
    static const char *const clock_words[] = {"now", "today", "tomorrow", "yesterday"};
    struct slice rest = text_trim(text);
    struct slice word = scan_while(&rest, scan_is_letter);

    for (size_t i = 0; i < COUNT_OF(clock_words); i++) {
        if (scan_is_word(word, clock_words[i])) {
            error_set(err, ERROR_UNSUPPORTED, "\"%.*s\" depends on the clock",
                      SLICE_ARGUMENTS(text));
            error_hint(err, "Write a fixed date or time.");
            return false;
        }
    }
    scan_fail(type->id == TYPE_TIME        ? "time"
              : type->id == TYPE_TIMESTAMP ? "timestamp"
                                           : type_base_name(type),
              text, err);
    error_hint(err, is_time_type(type)
                        ? "Write a time as 10:30:00, and a zone as an offset such as +02."
                        : "Write the year first, as in 2024-01-05 10:30:00, and a zone as an "
                          "offset such as +02.");
    return false;
}

static bool moment_of(const struct type *type, const struct fields *fields, struct value *out)
{
    int64_t date =
        date_from_civil((struct civil_date){year_of(fields), (int)fields->month, (int)fields->day});

    if (type->id == TYPE_DATE) {
        *out = value_integer(date);
        return date_in_range(date);
    }
    __int128 timestamp = (__int128)date * MICROS_PER_DAY + time_of(fields);

    if (type->id == TYPE_TIMESTAMPTZ && fields->zone.rules && timestamp_in_range(timestamp)) {
        timestamp -= zone_local_offset(fields->zone, (int64_t)timestamp) * MICROS_PER_SECOND;
    } else if (type->id == TYPE_TIMESTAMPTZ) {
        timestamp -= fields->offset_seconds * MICROS_PER_SECOND;
    }
    *out = value_integer((int64_t)timestamp);
    return timestamp_in_range(timestamp);
}

bool datetime_parse(const struct type *type, struct slice text, struct arena *arena,
                    struct value *out, struct error *err)
{
    struct slice trimmed = text_trim(text);
    struct fields fields = {0};

    if (!scan_fields(trimmed, &fields) ||
        !(is_time_type(type) ? fields.has_time && !fields.zone.rules : fields.has_date)) {
        return parse_special(type, trimmed, out) || fail_syntax(type, text, err);
    }
    if (!fields_in_range(&fields)) {
        error_set(err, ERROR_DATA, "date/time field value out of range: \"%.*s\"",
                  SLICE_ARGUMENTS(text));
        return false;
    }
    if (type->id == TYPE_TIME) {
        *out = value_integer(time_of(&fields));
    } else if (type->id == TYPE_TIMETZ) {
        *out =
            timetz_value((struct timetz){time_of(&fields), (int32_t)fields.offset_seconds}, arena);
    } else if (!moment_of(type, &fields, out)) {
        error_set(err, ERROR_DATA, "%s out of range: \"%.*s\"",
                  type->id == TYPE_DATE ? "date" : "timestamp", SLICE_ARGUMENTS(text));
        return false;
    }
    return true;
}
