#include "mysql/calendar.h"

#include "data/digits.h"
#include "data/scanner.h"

enum {
    LONGEST_FIELD = 6
};

/* Takes a field's digits and the separator after them, which is 0 at the end. */
static int64_t take_field(struct slice *text, char *separator, int *digits)
{
    int64_t number = 0;

    for (*digits = 0; text->length && digits_is_digit(text->data[0]); scan_take(text, 1)) {
        if (*digits < LONGEST_FIELD) {
            number = number * 10 + (text->data[0] - '0');
            ++*digits;
        }
    }
    *separator = (char)(text->length ? *scan_take(text, 1).data : 0);
    return number;
}

struct my_moment my_moment_parse(struct slice text)
{
    struct my_moment moment = {0};
    bool is_negative = scan_character(&text, '-');
    char separator;
    int digits;
    int64_t first = take_field(&text, &separator, &digits);

    if (separator == '-') {
        moment.date.year = first;
        moment.date.month = (int)take_field(&text, &separator, &digits);
        moment.date.day = (int)take_field(&text, &separator, &digits);
        first = take_field(&text, &separator, &digits);
    }
    moment.micros = first * MICROS_PER_HOUR;
    moment.micros += take_field(&text, &separator, &digits) * MICROS_PER_MINUTE;
    moment.micros += take_field(&text, &separator, &digits) * MICROS_PER_SECOND;

    int64_t fraction = take_field(&text, &separator, &digits);

    moment.micros += fraction * digits_power_of_ten(LONGEST_FIELD - digits);
    moment.micros = is_negative ? -moment.micros : moment.micros;
    return moment;
}
