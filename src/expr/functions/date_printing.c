/* to_char for timestamps and intervals. */
#include <ctype.h>

#include "data/digits.h"
#include "expr/functions/date_template.h"
#include "expr/functions/family.h"

struct parts {
    bool is_interval;
    bool has_zone;
    int64_t date;
    struct civil_date civil;
    int64_t micros; /* Since midnight, or an interval's. */
};

static int64_t days_into_year(int64_t date, int64_t year)
{
    return date - date_from_civil((struct civil_date){year, 1, 1});
}

/* Year 0 is 1 BC. */
static int64_t year_shown(const struct parts *parts, int64_t year)
{
    return year <= 0 && !parts->is_interval ? 1 - year : year;
}

static int64_t calendar_number(const struct parts *parts, enum date_field field)
{
    int64_t year = parts->civil.year;
    int64_t iso_weekday = floor_remainder(parts->date + 5, 7) + 1;
    int64_t thursday = parts->date - iso_weekday + 4;
    int64_t iso_year = date_to_civil(thursday).year;
    int64_t iso_week = days_into_year(thursday, iso_year) / 7 + 1;

    switch (field) {
    case DATE_DAY_OF_YEAR:
        return days_into_year(parts->date, year) + 1;
    case DATE_WEEKDAY:
        return iso_weekday % 7 + 1;
    case DATE_ISO_WEEKDAY:
        return iso_weekday;
    case DATE_ISO_DAY_OF_YEAR:
        return (iso_week - 1) * 7 + iso_weekday;
    case DATE_WEEK_OF_MONTH:
        return (parts->civil.day - 1) / 7 + 1;
    case DATE_WEEK:
        return days_into_year(parts->date, year) / 7 + 1;
    case DATE_ISO_WEEK:
        return iso_week;
    case DATE_ISO_YEAR:
        return year_shown(parts, iso_year);
    case DATE_QUARTER:
        return (parts->civil.month - 1) / 3 + 1;
    case DATE_CENTURY:
        return year > 0 ? (year - 1) / 100 + 1 : year / 100 - 1;
    case DATE_JULIAN:
        return parts->date - DATE_FIRST;
    default:
        return 0; /* The zone's. */
    }
}

static int64_t number_of(const struct parts *parts, const struct date_token *token)
{
    int64_t hours = parts->micros / MICROS_PER_HOUR;

    switch (token->field) {
    case DATE_YEAR:
    case DATE_GROUPED_YEAR:
        return year_shown(parts, parts->civil.year);
    case DATE_MONTH:
        return parts->civil.month;
    case DATE_DAY:
        return parts->civil.day;
    case DATE_HOUR:
        return hours;
    case DATE_HOUR_OF_12:
        return hours % 12 ? hours % 12 : 12;
    case DATE_MINUTE:
        return parts->micros / MICROS_PER_MINUTE % 60;
    case DATE_SECOND:
        return parts->micros / MICROS_PER_SECOND % 60;
    case DATE_FRACTION:
        return parts->micros % MICROS_PER_SECOND / digits_power_of_ten(6 - token->width);
    case DATE_SECOND_OF_DAY:
        return parts->micros / MICROS_PER_SECOND;
    default:
        return calendar_number(parts, token->field);
    }
}

static void append_ordinal_suffix(int64_t number, bool in_capitals, struct buffer *out)
{
    static const char *const suffixes[] = {"thTH", "stST", "ndND", "rdRD"};
    uint64_t last = digits_magnitude(number) % 10;

    buffer_append(out,
                  suffixes[last < 4 && digits_magnitude(number) / 10 % 10 != 1 ? last : 0] +
                      (in_capitals ? 2 : 0),
                  2);
}

static void append_number(const struct parts *parts, const struct date_token *token,
                          struct buffer *out)
{
    enum date_field field = token->field;
    int64_t number = number_of(parts, token);
    bool is_padded = !token->is_compact || field == DATE_FRACTION || field >= DATE_ZONE_HOUR ||
                     field == DATE_GROUPED_YEAR;

    if (((field == DATE_YEAR || field == DATE_ISO_YEAR) && token->width < 4) ||
        field == DATE_GROUPED_YEAR) {
        if (field == DATE_GROUPED_YEAR) {
            digits_append(number / 1000, out);
            buffer_append_byte(out, ',');
        }
        number %= digits_power_of_ten(token->width);
    }
    buffer_append(out, "+", field == DATE_ZONE_HOUR);
    buffer_append(out, "-", number < 0);
    /* The sign takes a digit's place in these two. */
    int width = token->width - (number < 0 && (field == DATE_DAY || field == DATE_FRACTION));

    digits_append_padded(digits_magnitude(number), is_padded ? (size_t)width : 0, out);
    if (token->ordinal) {
        append_ordinal_suffix(number, token->ordinal == 'T', out);
    }
}

static const char *word_of(const struct parts *parts, const struct date_token *token)
{
    static const char *const roman[] = {"I",   "II",   "III", "IV", "V",  "VI",
                                        "VII", "VIII", "IX",  "X",  "XI", "XII"};
    static const char *const eras[] = {"AD", "BC", "A.D.", "B.C."};
    static const char *const halves[] = {"AM", "PM", "A.M.", "P.M."};
    size_t dotted = token->width == 4 ? 2 : 0;

    switch (token->field) {
    case DATE_MONTH_NAME:
        return date_month_names[parts->civil.month - 1];
    case DATE_DAY_NAME:
        return date_day_names[floor_remainder(parts->date + 6, 7)];
    case DATE_ROMAN_MONTH:
        return roman[parts->civil.month - 1];
    case DATE_ERA:
        return eras[dotted + (parts->civil.year <= 0)];
    case DATE_MERIDIEM:
        return halves[dotted + (parts->micros % MICROS_PER_DAY >= MICROS_PER_DAY / 2)];
    case DATE_ZONE_NAME:
        return parts->has_zone ? "UTC" : "";
    default:
        return token->field == DATE_ZONE_OFFSET ? "+00" : "";
    }
}

static void append_word(const struct parts *parts, const struct date_token *token,
                        struct buffer *out)
{
    const char *word = word_of(parts, token);
    int length = 0;

    for (; word[length] && (length < token->width || !token->width); length++) {
        bool is_capital =
            isupper((uint8_t)token->text
                        .data[length ? token->text.length - 1 - (token->text.data[1] == '.') : 0]);

        buffer_append_byte(out, (uint8_t)(is_capital ? toupper : tolower)((uint8_t)word[length]));
    }
    for (; length < token->width && !token->is_compact; length++) {
        buffer_append_byte(out, ' ');
    }
}

static struct parts parts_of(const struct call *call)
{
    if (call_type(call, 0)->id == TYPE_INTERVAL) {
        struct interval interval = interval_of(&call->arguments[0]);

        return (struct parts){.is_interval = true,
                              .civil = {interval.months / 12, interval.months % 12, interval.days},
                              .micros = interval.micros};
    }
    int64_t date = floor_divide(call_integer(call, 0), MICROS_PER_DAY);

    return (struct parts){.has_zone = call_type(call, 0)->id == TYPE_TIMESTAMPTZ,
                          .date = date,
                          .civil = date_to_civil(date),
                          .micros = floor_remainder(call_integer(call, 0), MICROS_PER_DAY)};
}

static bool require_token(const struct date_token *token, bool is_interval, struct error *err)
{
    if (token->is_translated) {
        error_set(err, ERROR_UNSUPPORTED, "TM in a template depends on the session's language");
        error_hint(err, "Leave it out for English.");
        return false;
    }
    if (is_interval && token->field > DATE_MERIDIEM) {
        error_set(err, ERROR_DATA, "invalid format specification for an interval value");
        error_hint(err, "An interval has years, months, days, hours, minutes and seconds.");
        return false;
    }
    return true;
}

static bool print(const struct call *call, struct value *out)
{
    struct date_template template = {.rest = call_slice(call, 1)};
    struct parts parts = parts_of(call);
    struct buffer *text = workbench_text();
    struct date_token token;

    if (!template.rest.length ||
        (!parts.is_interval && datetime_is_infinite(call_integer(call, 0)))) {
        return true;
    }
    while (date_template_next(&template, &token)) {
        if (!require_token(&token, parts.is_interval, call->err)) {
            return false;
        }
        if (token.field == DATE_LITERAL) {
            buffer_append_slice(text, token.text);
        } else if (date_field_is_number(token.field)) {
            append_number(&parts, &token, text);
        } else {
            append_word(&parts, &token, text);
        }
    }
    return call_return_copy(call, text, out);
}

static bool check_template(const struct expr *expr, struct arena *arena, struct error *err)
{
    const struct expr *given = expr->arguments[1];
    struct date_template template = {
        .rest = given->kind == EXPR_CONSTANT ? value_slice(&given->constant) : (struct slice){0}};
    struct date_token token;

    (void)arena;
    while (date_template_next(&template, &token)) {
        if (!require_token(&token, expr->arguments[0]->type->id == TYPE_INTERVAL, err)) {
            return false;
        }
    }
    return true;
}

#define TO_CHAR(type)                                                                              \
    {                                                                                              \
        .name = "to_char", .parameters = {type, TYPE_TEXT}, .result = TYPE_TEXT, .eval = print,    \
        .check = check_template                                                                    \
    }

const struct function date_printing_functions[] = {
    TO_CHAR(TYPE_TIMESTAMP),
    TO_CHAR(TYPE_TIMESTAMPTZ),
    TO_CHAR(TYPE_INTERVAL),
    {0},
};
