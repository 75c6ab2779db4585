#include "expr/functions/date_template.h"

#include "data/scanner.h"
#include "expr/characters.h"

const char *const date_month_names[12] = {"January",   "February", "March",    "April",
                                          "May",       "June",     "July",     "August",
                                          "September", "October",  "November", "December"};
const char *const date_day_names[7] = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                       "Thursday", "Friday", "Saturday"};

/* The first that matches counts. */
static const struct keyword {
    const char *text;
    enum date_field field;
    int width;
} keywords[] = {
    {"A.D.", DATE_ERA, 4},
    {"A.M.", DATE_MERIDIEM, 4},
    {"AD", DATE_ERA, 2},
    {"AM", DATE_MERIDIEM, 2},
    {"B.C.", DATE_ERA, 4},
    {"BC", DATE_ERA, 2},
    {"CC", DATE_CENTURY, 2},
    {"DAY", DATE_DAY_NAME, 9},
    {"DDD", DATE_DAY_OF_YEAR, 3},
    {"DD", DATE_DAY, 2},
    {"DY", DATE_DAY_NAME, 3},
    {"D", DATE_WEEKDAY, 1},
    {"FF1", DATE_FRACTION, 1},
    {"FF2", DATE_FRACTION, 2},
    {"FF3", DATE_FRACTION, 3},
    {"FF4", DATE_FRACTION, 4},
    {"FF5", DATE_FRACTION, 5},
    {"FF6", DATE_FRACTION, 6},
    {"FX", DATE_FIXED, 0},
    {"HH24", DATE_HOUR, 2},
    {"HH12", DATE_HOUR_OF_12, 2},
    {"HH", DATE_HOUR_OF_12, 2},
    {"IDDD", DATE_ISO_DAY_OF_YEAR, 3},
    {"ID", DATE_ISO_WEEKDAY, 1},
    {"IW", DATE_ISO_WEEK, 2},
    {"IYYY", DATE_ISO_YEAR, 4},
    {"IYY", DATE_ISO_YEAR, 3},
    {"IY", DATE_ISO_YEAR, 2},
    {"I", DATE_ISO_YEAR, 1},
    {"J", DATE_JULIAN, 1},
    {"MI", DATE_MINUTE, 2},
    {"MM", DATE_MONTH, 2},
    {"MONTH", DATE_MONTH_NAME, 9},
    {"MON", DATE_MONTH_NAME, 3},
    {"MS", DATE_FRACTION, 3},
    {"OF", DATE_ZONE_OFFSET, 0},
    {"P.M.", DATE_MERIDIEM, 4},
    {"PM", DATE_MERIDIEM, 2},
    {"Q", DATE_QUARTER, 1},
    {"RM", DATE_ROMAN_MONTH, 4},
    {"SSSSS", DATE_SECOND_OF_DAY, 1},
    {"SSSS", DATE_SECOND_OF_DAY, 1},
    {"SS", DATE_SECOND, 2},
    {"TZH", DATE_ZONE_HOUR, 2},
    {"TZM", DATE_ZONE_MINUTE, 2},
    {"TZ", DATE_ZONE_NAME, 0},
    {"US", DATE_FRACTION, 6},
    {"WW", DATE_WEEK, 2},
    {"W", DATE_WEEK_OF_MONTH, 1},
    {"Y,YYY", DATE_GROUPED_YEAR, 3},
    {"YYYY", DATE_YEAR, 4},
    {"YYY", DATE_YEAR, 3},
    {"YY", DATE_YEAR, 2},
    {"Y", DATE_YEAR, 1},
};

/* In capitals or in small letters. A name may also have one capital. */
static bool scan_keyword(struct slice *text, const char *keyword, bool is_name)
{
    size_t length = strlen(keyword);
    bool is_small = true;

    if (text->length < length || strncasecmp(text->data, keyword, length) != 0) {
        return false;
    }
    for (size_t i = is_name; i < length; i++) {
        is_small = is_small && (text->data[i] != keyword[i] || !scan_is_letter(keyword[i]));
    }
    return (is_small || memcmp(text->data, keyword, length) == 0) && scan_take(text, length).length;
}

static bool scan_field(struct slice *text, struct date_token *out)
{
    const char *start = text->data;

    for (size_t i = 0; scan_is_letter(scan_peek(text)) && i < COUNT_OF(keywords); i++) {
        enum date_field field = keywords[i].field;

        if (keywords[i].text[0] == (start[0] & ~('a' ^ 'A')) &&
            scan_keyword(text, keywords[i].text,
                         field == DATE_MONTH_NAME || field == DATE_DAY_NAME)) {
            char suffix = scan_peek(text);

            out->field = field;
            out->width = keywords[i].width;
            out->text = (struct slice){start, (size_t)(text->data - start)};
            if (scan_keyword(text, "TH", false)) {
                out->ordinal = suffix;
            } else {
                scan_keyword(text, "SP", false);
            }
            return true;
        }
    }
    return false;
}

bool date_template_next(struct date_template *template, struct date_token *out)
{
    struct slice *rest = &template->rest;

    do {
        *out = (struct date_token){0};
        while (scan_character(rest, '"')) {
            template->is_quoted = !template->is_quoted;
        }
        out->is_compact = !template->is_quoted && scan_keyword(rest, "FM", false);
        out->is_translated =
            !template->is_quoted && !out->is_compact && scan_keyword(rest, "TM", false);
        if (!template->is_quoted && scan_field(rest, out)) {
            return true;
        }
    } while (scan_peek(rest) == '"');
    if (rest->length > 1 && rest->data[0] == '\\' &&
        (template->is_quoted || rest->data[1] == '"')) {
        scan_take(rest, 1);
    }
    out->is_quoted = template->is_quoted;
    out->text = scan_take(rest, characters_first(*rest, 1).length);
    return out->text.length > 0;
}
