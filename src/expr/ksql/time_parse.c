/* Reading a text by a pattern, and resolving its fields as Java's "smart" style does. */
#include <ctype.h>
#include <sys/param.h>

#include "data/scanner.h"
#include "expr/ksql/time_pattern.h"
#include "format/record/calendar.h"

#define NANOS_PER_DAY (MICROS_PER_DAY * 1000)

enum {
    LARGEST_NAMED_VALUE = 12,
    LARGEST_YEAR = 5000000, /* Its days fit 32 bits. */
};

static bool scan_text(struct slice *text, struct slice wanted)
{
    bool matches =
        wanted.length <= text->length && strncasecmp(text->data, wanted.data, wanted.length) == 0;

    scan_take(text, matches ? wanted.length : 0);
    return matches;
}

static bool scan_fixed(struct slice *text, size_t width, int64_t *out)
{
    struct slice digits = {text->data, MIN(width, text->length)};

    if (scan_number(&digits, out) != width) {
        return false;
    }
    scan_take(text, width);
    return true;
}

static bool scan_field_number(const struct time_part *part, struct slice *text, int64_t *out)
{
    bool has_plus = part->marks_excess && scan_character(text, '+');
    bool has_minus = !has_plus && part->is_signed && scan_character(text, '-');
    struct slice ahead = {text->data, MIN(text->length, part->widest + part->reserved)};
    size_t found = scan_while(&ahead, digits_is_digit).length;
    size_t width = MAX(part->width + part->reserved, found) - part->reserved;

    if (!scan_fixed(text, width, out) ||
        (part->marks_excess && !has_minus && has_plus != (width > part->width))) {
        return false;
    }
    *out = has_minus ? -*out : *out;
    return true;
}

static bool scan_name(const struct time_part *part, size_t width, struct slice *text, int64_t *out)
{
    for (*out = 0; *out <= LARGEST_NAMED_VALUE; ++*out) {
        struct slice name = time_field_name(part->field, *out, width);

        if (name.length && scan_text(text, name)) {
            return true;
        }
    }
    return false;
}

/* Consumes the minutes or the seconds of an offset, if they are next. */
static bool scan_sixtieths(struct slice *text, bool has_colon, int64_t *out)
{
    struct slice rest = *text;

    if ((has_colon && !scan_character(&rest, ':')) || !scan_fixed(&rest, 2, out) || *out > 59) {
        *out = 0;
        return false;
    }
    *text = rest;
    return true;
}

static bool scan_offset(const struct time_part *part, struct slice *text, int64_t *out)
{
    bool is_gmt = part->kind == PART_GMT_OFFSET;
    bool has_colons = is_gmt || part->width == 3 || part->width == 5;
    int64_t minutes = 0;
    int64_t seconds = 0;

    *out = 0;
    if (is_gmt && !scan_text(text, slice_of("GMT"))) {
        return false;
    }
    if (scan_peek(text) != '+' && scan_peek(text) != '-') {
        return is_gmt || scan_text(text, part->text);
    }
    int sign = scan_sign(text) ? -1 : 1;

    if (!scan_fixed(text, 2, out) && !(is_gmt && part->width == 1 && scan_fixed(text, 1, out))) {
        return false;
    }
    bool has_minutes = scan_sixtieths(text, has_colons, &minutes);

    if (has_minutes && (is_gmt || part->width >= 4)) {
        scan_sixtieths(text, has_colons, &seconds);
    }
    *out = sign * (*out * 3600 + minutes * 60 + seconds);
    return has_minutes || part->width == 1;
}

static bool is_in_region(char character)
{
    return isalnum((uint8_t)character) || (character && strchr("/_+-", character));
}

static bool is_in_offset(char character)
{
    return digits_is_digit(character) || (character && strchr("+-:", character));
}

/* Whether an id exists is found out when it is used. */
static bool scan_zone(const struct time_part *part, struct slice *text, struct slice *out)
{
    struct slice rest = *text;
    struct slice word = scan_while(&rest, scan_is_letter);
    bool is_offset =
        is_in_offset(scan_peek(&rest)) && (!word.length || scan_is_word(word, "UTC") ||
                                           scan_is_word(word, "GMT") || scan_is_word(word, "UT"));

    if (part->kind == PART_ZONE_NAME && !is_offset && scan_peek(&rest) != '/') {
        const char *id = time_zone_scan_name(text, part->width == 4);

        if (id) {
            *out = slice_of(id);
            return true;
        }
    }
    scan_while(&rest, is_offset ? is_in_offset : is_in_region);
    *out = scan_take(text, text->length - rest.length);
    *out = scan_is_word(*out, "Z") ? slice_of("Z") : *out;
    return out->length;
}

static bool scan_field(const struct time_part *part, struct slice *text, struct time_reading *out)
{
    int64_t value = 0;
    bool is_valid;

    switch (part->kind) {
    case PART_ZONE_ID:
    case PART_ZONE_NAME:
        return scan_zone(part, text, &out->zone);
    case PART_OFFSET:
    case PART_GMT_OFFSET:
        is_valid = scan_offset(part, text, &value);
        break;
    case PART_NAME:
        /* ksqlDB reads timestamps in Java's root locale, whose full names are the short ones. */
        is_valid = scan_name(part, part->width, text, &value) ||
                   (part->width == 4 && scan_name(part, 3, text, &value));
        break;
    default:
        is_valid = scan_field_number(part, text, &value);
    }
    if (!is_valid) {
        return false;
    }
    if (part->kind == PART_FRACTION) {
        value *= digits_power_of_ten(TIME_NANO_DIGITS - (int)part->width);
    }
    value += part->kind == PART_SHORT_YEAR ? 2000 : 0;
    is_valid =
        !time_fields_have(&out->fields, part->field) || out->fields.values[part->field] == value;
    time_fields_set(&out->fields, part->field, value);
    return is_valid;
}

static bool scan_padded(const struct time_part *part, struct slice *text, struct time_reading *out)
{
    if (text->length < part->padded) {
        return false;
    }
    struct slice field = scan_take(text, part->padded);

    scan_spaces(&field);
    return scan_field(part, &field, out) && !field.length;
}

static bool scan_parts(const struct time_part *parts, size_t count, struct slice *text,
                       struct time_reading *out)
{
    for (const struct time_part *part = parts; part < parts + count; part++) {
        if (part->kind == PART_OPTIONAL) {
            struct time_reading trial = *out;
            struct slice rest = *text;

            if (scan_parts(part + 1, part->width, &rest, &trial)) {
                *out = trial;
                *text = rest;
            }
            part += part->width;
        } else if (!(part->kind == PART_LITERAL ? scan_text(text, part->text)
                     : part->padded             ? scan_padded(part, text, out)
                                                : scan_field(part, text, out))) {
            return false;
        }
    }
    return true;
}

static bool are_in_range(const struct time_fields *fields)
{
    static const int64_t ranges[FIELD_COUNT][2] = {
        [FIELD_ERA] = {0, 1},
        [FIELD_YEAR] = {-LARGEST_YEAR, LARGEST_YEAR},
        [FIELD_YEAR_OF_ERA] = {1, LARGEST_YEAR},
        [FIELD_WEEK_YEAR] = {-LARGEST_YEAR, LARGEST_YEAR},
        [FIELD_QUARTER] = {1, 4},
        [FIELD_MONTH] = {1, 12},
        [FIELD_WEEK_OF_YEAR] = {1, 53},
        [FIELD_WEEK_OF_MONTH] = {1, 6},
        [FIELD_DAY_OF_YEAR] = {1, 366},
        [FIELD_DAY] = {1, 31},
        [FIELD_WEEKDAY] = {1, 7},
        [FIELD_DAY_IN_CYCLE] = {1, 7},
        [FIELD_JULIAN_DAY] = {INT32_MIN, INT32_MAX},
        [FIELD_AFTERNOON] = {0, 1},
        [FIELD_HOUR] = {0, 24},
        [FIELD_CLOCK_HOUR] = {0, 24},
        [FIELD_HALF_HOUR] = {0, 11},
        [FIELD_HALF_CLOCK_HOUR] = {0, 12},
        [FIELD_MINUTE] = {0, 59},
        [FIELD_SECOND] = {0, 59},
        [FIELD_NANO] = {0, 999999999},
        [FIELD_MILLI_OF_DAY] = {0, MILLIS_PER_DAY - 1},
        [FIELD_NANO_OF_DAY] = {0, NANOS_PER_DAY - 1},
        [FIELD_OFFSET] = {-18 * INT64_C(3600), 18 * INT64_C(3600)},
    };

    for (enum time_field i = 0; i < FIELD_COUNT; i++) {
        if (time_fields_have(fields, i) &&
            (fields->values[i] < ranges[i][0] || fields->values[i] > ranges[i][1])) {
            return false;
        }
    }
    return true;
}

/* Whether each written field among `which` has the value that follows from the others. */
static bool agree(const struct time_fields *written, const struct time_fields *implied,
                  uint32_t which)
{
    for (enum time_field i = 0; i < FIELD_COUNT; i++) {
        if ((written->present & which) >> i & 1 && written->values[i] != implied->values[i]) {
            return false;
        }
    }
    return true;
}

static int64_t value_or(const struct time_fields *fields, enum time_field field, int64_t otherwise)
{
    return time_fields_have(fields, field) ? fields->values[field] : otherwise;
}

static int64_t days_of(int64_t year, int64_t month, int64_t day)
{
    int last = date_days_in_month(year, (int)month);

    return date_from_civil((struct civil_date){year, (int)month, (int)MIN(day, last)}) -
           DATE_UNIX_EPOCH;
}

static bool resolve_date(struct time_reading *reading)
{
    const struct time_fields *fields = &reading->fields;
    int64_t of_era = value_or(fields, FIELD_YEAR_OF_ERA, 1970);
    int64_t year =
        value_or(fields, FIELD_YEAR, value_or(fields, FIELD_ERA, 1) ? of_era : 1 - of_era);
    bool has_year =
        time_fields_have(fields, FIELD_YEAR) || time_fields_have(fields, FIELD_YEAR_OF_ERA);
    uint32_t weekly = 1 << FIELD_WEEK_YEAR | 1 << FIELD_WEEK_OF_YEAR | 1 << FIELD_WEEKDAY;
    uint32_t checked = FIELDS_OF_DATE;
    struct time_fields implied = {0};

    reading->has_date = true;
    if (time_fields_have(fields, FIELD_JULIAN_DAY)) {
        reading->days = fields->values[FIELD_JULIAN_DAY] - TIME_JULIAN_DAY_OF_1970;
    } else if (!has_year && (fields->present & weekly) == weekly) {
        int64_t first = days_of(fields->values[FIELD_WEEK_YEAR], 1, 1);

        reading->days = first - calendar_weekday(first) + fields->values[FIELD_WEEKDAY] - 1 +
                        (fields->values[FIELD_WEEK_OF_YEAR] - 1) * 7;
    } else if (time_fields_have(fields, FIELD_DAY_OF_YEAR)) {
        reading->days = days_of(year, 1, 1) + fields->values[FIELD_DAY_OF_YEAR] - 1;
        reading->has_date = has_year;
    } else {
        reading->days =
            days_of(year, value_or(fields, FIELD_MONTH, 1), value_or(fields, FIELD_DAY, 1));
        reading->has_date = has_year && time_fields_have(fields, FIELD_MONTH) &&
                            time_fields_have(fields, FIELD_DAY);
        checked = reading->has_date ? checked & ~(1U << FIELD_DAY) : 0;
    }
    time_fields_add_date(&implied, reading->days);
    return agree(fields, &implied, checked);
}

static bool resolve_time(struct time_reading *reading)
{
    struct time_fields fields = reading->fields;
    int64_t of_half =
        value_or(&fields, FIELD_HALF_HOUR, value_or(&fields, FIELD_HALF_CLOCK_HOUR, 0) % 12);
    int64_t hour =
        value_or(&fields, FIELD_CLOCK_HOUR, value_or(&fields, FIELD_AFTERNOON, 0) * 12 + of_half) %
        24;
    int64_t seconds =
        (value_or(&fields, FIELD_HOUR, hour) * 60 + value_or(&fields, FIELD_MINUTE, 0)) * 60 +
        value_or(&fields, FIELD_SECOND, 0);
    int64_t nanos = seconds * 1000000000 + value_or(&fields, FIELD_NANO, 0);
    uint32_t halves = 1 << FIELD_HALF_HOUR | 1 << FIELD_HALF_CLOCK_HOUR;
    uint32_t wholes =
        1 << FIELD_HOUR | 1 << FIELD_CLOCK_HOUR | 1 << FIELD_MILLI_OF_DAY | 1 << FIELD_NANO_OF_DAY;
    struct time_fields implied = {0};

    if (time_fields_have(&fields, FIELD_MILLI_OF_DAY)) {
        nanos = fields.values[FIELD_MILLI_OF_DAY] * 1000000;
    }
    nanos = value_or(&fields, FIELD_NANO_OF_DAY, nanos);
    reading->has_hour = fields.present & wholes ||
                        (fields.present & halves && time_fields_have(&fields, FIELD_AFTERNOON));
    reading->millis = nanos % NANOS_PER_DAY / 1000000;
    /* 24:00 is the start of the next day, and a clock's 0 is its 12 or 24. */
    reading->days += nanos == NANOS_PER_DAY && reading->has_date;
    fields.values[FIELD_HOUR] %= 24;
    fields.values[FIELD_CLOCK_HOUR] += fields.values[FIELD_CLOCK_HOUR] ? 0 : 24;
    fields.values[FIELD_HALF_CLOCK_HOUR] += fields.values[FIELD_HALF_CLOCK_HOUR] ? 0 : 12;
    time_fields_add_time(&implied, nanos % NANOS_PER_DAY);
    return nanos <= NANOS_PER_DAY && agree(&fields, &implied, FIELDS_OF_TIME);
}

bool time_pattern_parse(const struct time_pattern *pattern, struct slice text,
                        struct time_reading *out, struct error *err)
{
    struct slice rest = text;

    *out = (struct time_reading){0};
    if (!scan_parts(pattern->parts, pattern->count, &rest, out) || rest.length) {
        error_set(err, ERROR_DATA, "the text leaves the time pattern near its character %zu",
                  text.length - rest.length + 1);
        return false;
    }
    if (!are_in_range(&out->fields) || !resolve_date(out) || !resolve_time(out)) {
        error_set(err, ERROR_DATA, "the text names a date or time that does not exist");
        return false;
    }
    return true;
}
