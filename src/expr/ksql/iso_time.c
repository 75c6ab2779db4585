/* The texts that CAST, comparisons and INSERT read as dates and times. */
#include "data/ksql_type.h"
#include "data/scanner.h"
#include "expr/ksql/convert.h"
#include "expr/ksql/time_zone.h"
#include "format/serde/scalar.h"

enum {
    NANO_DIGITS = 9
};

static bool scan_digits(struct slice *text, size_t width, int64_t largest, int64_t *out)
{
    return scan_number(text, out) == width && *out <= largest;
}

/* A timestamp's day may pass the end of its month, and then means the last. */
static bool scan_date(struct slice *text, bool clamps, int64_t *days)
{
    int64_t year;
    int64_t month = 1;
    int64_t day = 1;

    if (!scan_digits(text, 4, 9999, &year) ||
        (scan_character(text, '-') && !scan_digits(text, 2, 12, &month)) ||
        (scan_character(text, '-') && !scan_digits(text, 2, 31, &day)) || !month || !day) {
        return false;
    }
    int last = date_days_in_month(year, (int)month);

    *days = date_from_civil((struct civil_date){year, (int)month, day > last ? last : (int)day}) -
            DATE_UNIX_EPOCH;
    return clamps || day <= last;
}

/* Consumes `shape` as far as the text follows it. Digits that are left out are zeros. */
static size_t scan_shape(struct slice *text, const char *shape, int64_t *digits)
{
    size_t matched = 0;

    for (size_t i = 0; shape[i]; i++) {
        char next = scan_peek(text);
        bool matches = matched == i && (shape[i] == '0' ? digits_is_digit(next) : next == shape[i]);

        if (shape[i] == '0') {
            *digits = *digits * 10 + (matches ? next - '0' : 0);
        }
        scan_take(text, matches);
        matched += matches;
    }
    return matched;
}

static bool scan_time(struct slice *text, bool is_of_timestamp, int64_t *millis)
{
    int64_t digits = 0;
    size_t length = scan_shape(text, "00:00:00.000", &digits);
    int64_t hour = digits / 10000000;
    int64_t minute = digits / 100000 % 100;
    int64_t second_millis = digits % 100000;

    *millis = (hour * 60 + minute) * 60000 + second_millis;
    if (minute > 59 || second_millis > 59999) {
        return false;
    }
    if (is_of_timestamp) {
        return *millis <= MILLIS_PER_DAY;
    }
    return hour < 24 && (length == strlen("00:00") || length >= strlen("00:00:00")) &&
           scan_while(text, digits_is_digit).length <= NANO_DIGITS - 3;
}

static bool scan_timestamp(struct slice *text, int64_t *millis)
{
    int64_t days;
    int32_t offset_seconds = 0;

    if (!scan_date(text, true, &days) ||
        (scan_character(text, 'T') && !scan_time(text, true, millis))) {
        return false;
    }
    if (text->length && !time_zone_read_offset(scan_take(text, text->length), &offset_seconds)) {
        return false;
    }
    *millis += days * MILLIS_PER_DAY - offset_seconds * INT64_C(1000);
    return true;
}

bool ksql_parse_iso(const struct type *type, struct slice text, struct value *out,
                    struct error *err)
{
    int64_t number = 0;
    bool is_valid = type->id == TYPE_DATE   ? scan_date(&text, false, &number)
                    : type->id == TYPE_TIME ? scan_time(&text, false, &number)
                                            : scan_timestamp(&text, &number);

    if (is_valid && !text.length) {
        return scalar_from_epoch(type, number, out, err);
    }
    error_set(err, ERROR_DATA, "the text cannot be read as %s", ksql_type_base_name(type));
    error_hint(err, "Write it as %s, or as the start of that.",
               type->id == TYPE_DATE   ? "2031-04-09"
               : type->id == TYPE_TIME ? "17:45:08.250"
                                       : "2031-04-09T17:45:08.250+02:00");
    return false;
}
