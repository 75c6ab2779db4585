/* to_date and to_timestamp, which read text by a template. */
#include <ctype.h>

#include "data/scanner.h"
#include "expr/characters.h"
#include "expr/functions/date_template.h"
#include "expr/functions/family.h"

struct reading {
    const struct call *call;
    struct slice text;
    int64_t fields[DATE_FIELD_COUNT]; /* 0 if not given. */
    int64_t
        slack; /* Characters that were skipped beyond the template's, less those it had in vain. */
    int fraction_digits;
    bool is_of_12;
    bool is_west;
};

static bool is_separator(char character)
{
    return character > ' ' && character < 0x7f && !isalnum((uint8_t)character);
}

static bool require_token(const struct date_token *token, struct error *err)
{
    enum date_field field = token->field;

    if (!token->is_translated &&
        (field <= DATE_WEEKDAY || field == DATE_QUARTER || field == DATE_ERA ||
         (field >= DATE_JULIAN && field <= DATE_DAY_NAME))) {
        return true;
    }
    error_set(err, ERROR_UNSUPPORTED, "\"%s%.*s\" is not supported in reading a date",
              token->is_translated ? "TM" : "", SLICE_ARGUMENTS(token->text));
    error_hint(err, "Give the year, the month and the day.");
    return false;
}

static bool fail_value(const struct reading *reading, struct slice value,
                       const struct date_token *token)
{
    error_set(reading->call->err, ERROR_DATA, "invalid value \"%.*s\" for \"%.*s\"",
              SLICE_ARGUMENTS(value), SLICE_ARGUMENTS(token->text));
    return false;
}

static bool set_field(struct reading *reading, enum date_field field, int64_t number,
                      const struct date_token *token)
{
    if (reading->fields[field] && reading->fields[field] != number) {
        error_set(reading->call->err, ERROR_DATA,
                  "conflicting values for \"%.*s\" field in formatting string",
                  SLICE_ARGUMENTS(token->text));
        return false;
    }
    reading->fields[field] = number;
    return true;
}

static bool is_not_space(char character)
{
    return !scan_is_space(character);
}

static bool read_word(struct reading *reading, const struct date_token *token)
{
    static const char *const halves[] = {"am", "pm", "a.m.", "p.m."};
    static const char *const eras[] = {"ad", "bc", "a.d.", "b.c."};
    enum date_field field = token->field;
    const char *const *words = field == DATE_MONTH_NAME ? date_month_names
                               : field == DATE_DAY_NAME ? date_day_names
                                                        : (field == DATE_ERA ? eras : halves) +
                                                              (token->width == 4 ? 2 : 0);
    int count = field == DATE_MONTH_NAME ? 12 : field == DATE_DAY_NAME ? 7 : 2;

    reading->is_of_12 = reading->is_of_12 || field == DATE_MERIDIEM;
    for (int i = 0; i < count; i++) {
        size_t length = strnlen(words[i], (size_t)token->width);

        if (reading->text.length >= length &&
            strncasecmp(reading->text.data, words[i], length) == 0) {
            scan_take(&reading->text, length);
            return field == DATE_MONTH_NAME ? set_field(reading, DATE_MONTH, i + 1, token)
                                            : set_field(reading, field, i, token);
        }
    }
    return fail_value(reading, scan_while(&reading->text, is_not_space), token);
}

/* A number takes all the digits there are, unless another number follows it at once. */
static bool scan_field(struct reading *reading, const struct date_token *token, bool is_open,
                       int64_t *number)
{
    size_t width = token->field == DATE_SECOND_OF_DAY ? 4 : (size_t)token->width;
    struct slice field = {reading->text.data,
                          reading->text.length < width ? reading->text.length : width};
    struct slice rest = is_open ? reading->text : field;
    bool is_negative = scan_sign(&rest);

    if (!is_open && field.length < width) {
        error_set(reading->call->err, ERROR_DATA,
                  "source string too short for \"%.*s\" formatting field",
                  SLICE_ARGUMENTS(token->text));
        return false;
    }
    if (!scan_number(&rest, number) || (!is_open && rest.length)) {
        return fail_value(reading, field, token);
    }
    if (*number > INT32_MAX) {
        error_set(reading->call->err, ERROR_DATA,
                  "value for \"%.*s\" in source string is out of range",
                  SLICE_ARGUMENTS(token->text));
        return false;
    }
    *number = is_negative ? -*number : *number;
    scan_take(&reading->text, (size_t)(rest.data - reading->text.data));
    return true;
}

/* To the year nearest 2020 that ends in those digits. */
static int64_t complete_year(int64_t year)
{
    return year + (year < 70 || (year >= 100 && year < 520) ? 2000
                   : year < 100                             ? 1900
                   : year < 1000                            ? 1000
                                                            : 0);
}

static bool read_number(struct reading *reading, const struct date_token *token,
                        const struct date_token *next)
{
    enum date_field field = token->field == DATE_HOUR_OF_12 ? DATE_HOUR : token->field;
    bool is_open = token->is_compact || token->ordinal ||
                   !(date_field_is_number(next->field) ||
                     (next->field == DATE_LITERAL && digits_is_digit(scan_peek(&next->text))));
    int64_t number;

    if (field == DATE_ZONE_HOUR) { /* Its minus may have been taken for a separator. */
        bool has_sign = scan_peek(&reading->text) == '+' || scan_peek(&reading->text) == '-';

        reading->is_west = has_sign ? scan_sign(&reading->text)
                                    : reading->slack > 0 && reading->text.data[-1] == '-';
    }
    size_t before = reading->text.length;

    if (!scan_field(reading, token, is_open, &number)) {
        return false;
    }
    int length = (int)(before - reading->text.length);

    if (field == DATE_YEAR && token->width < 4 && length < 4) {
        number = complete_year(number);
    } else if (field == DATE_FRACTION) {
        bool is_milli = (token->text.data[0] | 0x20) == 'm';

        number *= digits_power_of_ten(is_milli && length > 3 ? 3 : length < 6 ? 6 - length : 0);
        reading->fraction_digits =
            (token->text.data[0] | 0x20) == 'f' ? token->width : reading->fraction_digits;
    }
    reading->is_of_12 = reading->is_of_12 || token->field == DATE_HOUR_OF_12;
    scan_take(&reading->text, characters_first(reading->text, token->ordinal ? 2 : 0).length);
    return set_field(reading, field, number, token);
}

static void pass_literal(struct reading *reading, const struct date_token *token)
{
    char wanted = token->text.data[0];
    char found = scan_peek(&reading->text);

    if (!token->is_quoted && (scan_is_space(wanted) || is_separator(wanted))) {
        bool matches = scan_is_space(found) || is_separator(found);

        scan_take(&reading->text, matches);
        reading->slack -= !matches;
    } else if (reading->slack > 0) {
        reading->slack--;
    } else {
        reading->text = characters_after(reading->text, 1);
    }
}

static bool read_fields(struct reading *reading)
{
    struct date_template template = {.rest = call_slice(reading->call, 1)};
    struct date_token next;
    bool has_next = date_template_next(&template, &next);

    reading->slack = (int64_t)scan_while(&reading->text, scan_is_space).length;
    while (has_next && reading->text.length) {
        struct date_token token = next;

        has_next = date_template_next(&template, &next);
        if (token.field == DATE_LITERAL) {
            pass_literal(reading, &token);
            continue;
        }
        reading->slack += (int64_t)scan_while(&reading->text, scan_is_space).length;
        if (!require_token(&token, reading->call->err) ||
            !(date_field_is_number(token.field) ? read_number(reading, &token, &next)
                                                : read_word(reading, &token))) {
            return false;
        }
        reading->slack = (int64_t)scan_while(&reading->text, scan_is_space).length;
    }
    return true;
}

static bool find_date(const int64_t *fields, int64_t *out)
{
    int64_t year = fields[DATE_ERA] ? -fields[DATE_YEAR] : fields[DATE_YEAR];
    struct civil_date civil = {year + (year < 0), fields[DATE_MONTH] ? (int)fields[DATE_MONTH] : 1,
                               fields[DATE_DAY] ? (int)fields[DATE_DAY] : 1};

    if (fields[DATE_JULIAN]) {
        civil = date_to_civil(fields[DATE_JULIAN] + DATE_FIRST);
    } else if (fields[DATE_DAY_OF_YEAR]) {
        struct civil_date counted = date_to_civil(
            date_from_civil((struct civil_date){civil.year, 1, 1}) + fields[DATE_DAY_OF_YEAR] - 1);

        civil.month = counted.year != civil.year ? 0
                      : civil.month > 1          ? civil.month
                                                 : counted.month;
        civil.day = civil.day > 1 ? civil.day : counted.day;
    }
    if (civil.month < 1 || civil.month > 12 || civil.day < 1 ||
        civil.day > date_days_in_month(civil.year, civil.month)) {
        return false;
    }
    *out = date_from_civil(civil);
    return true;
}

static bool find_time(const struct reading *reading, int64_t *out)
{
    const int64_t *fields = reading->fields;
    int64_t seconds = fields[DATE_SECOND_OF_DAY];
    int64_t parts[] = {fields[DATE_HOUR] ? fields[DATE_HOUR] : seconds / 3600,
                       fields[DATE_MINUTE] ? fields[DATE_MINUTE] : seconds / 60 % 60,
                       fields[DATE_SECOND] ? fields[DATE_SECOND] : seconds % 60,
                       fields[DATE_FRACTION]};
    const int64_t limits[] = {24, 60, 60, MICROS_PER_SECOND};

    parts[0] = reading->is_of_12 ? parts[0] % 12 + 12 * fields[DATE_MERIDIEM] : parts[0];
    *out = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i] < 0 || parts[i] >= limits[i]) {
            return false;
        }
        *out = *out * limits[i] + parts[i];
    }
    return fields[DATE_ZONE_HOUR] >= 0 && fields[DATE_ZONE_HOUR] < 16 &&
           fields[DATE_ZONE_MINUTE] >= 0 && fields[DATE_ZONE_MINUTE] < 60;
}

static bool fail_range(const struct call *call, const char *what)
{
    error_set(call->err, ERROR_DATA, "%s out of range: \"%.*s\"", what,
              SLICE_ARGUMENTS(call_slice(call, 0)));
    return false;
}

static bool read_moment(const struct call *call, struct value *out)
{
    struct reading reading = {.call = call, .text = call_slice(call, 0)};
    const int64_t *fields = reading.fields;
    int64_t date;
    int64_t time;

    if (!read_fields(&reading)) {
        return false;
    }
    if (reading.is_of_12 && (fields[DATE_HOUR] < 1 || fields[DATE_HOUR] > 12)) {
        error_set(call->err, ERROR_DATA, "hour \"%d\" is invalid for the 12-hour clock",
                  (int)fields[DATE_HOUR]);
        return false;
    }
    if (!find_date(fields, &date) || !find_time(&reading, &time)) {
        return fail_range(call, "date/time field value");
    }
    if (call->expr->type->id == TYPE_DATE) {
        *out = value_integer(date);
        return date_in_range(date) || fail_range(call, "date");
    }
    int64_t east = (fields[DATE_ZONE_HOUR] * 60 + fields[DATE_ZONE_MINUTE]) *
                   (reading.is_west ? -MICROS_PER_MINUTE : MICROS_PER_MINUTE);
    __int128 moment = (__int128)date * MICROS_PER_DAY + time - east;
    int64_t unit = digits_power_of_ten(reading.fraction_digits ? 6 - reading.fraction_digits : 0);

    *out = value_integer((int64_t)((moment + (moment < 0 ? -unit : unit) / 2) / unit * unit));
    return timestamp_in_range(moment) || fail_out_of_range("timestamp", call->err);
}

static bool check_template(const struct expr *expr, struct arena *arena, struct error *err)
{
    const struct expr *given = expr->arguments[1];
    struct date_template template = {
        .rest = given->kind == EXPR_CONSTANT ? value_slice(&given->constant) : (struct slice){0}};
    struct date_token token;

    (void)arena;
    while (date_template_next(&template, &token)) {
        if (!require_token(&token, err)) {
            return false;
        }
    }
    return true;
}

const struct function date_reading_functions[] = {
    {.name = "to_date",
     .parameters = {TYPE_TEXT, TYPE_TEXT},
     .result = TYPE_DATE,
     .eval = read_moment,
     .check = check_template},
    {.name = "to_timestamp",
     .parameters = {TYPE_TEXT, TYPE_TEXT},
     .result = TYPE_TIMESTAMPTZ,
     .eval = read_moment,
     .check = check_template},
    {0},
};
