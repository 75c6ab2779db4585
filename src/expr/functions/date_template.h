/* date_template.h - the templates that to_char, to_date and to_timestamp share, such as YYYY-MM-DD.
 */
#pragma once

#include "base/slice.h"

enum date_field {
    DATE_LITERAL,
    /* Numbers that an interval has too. */
    DATE_YEAR,
    DATE_MONTH,
    DATE_DAY,
    DATE_HOUR,
    DATE_HOUR_OF_12,
    DATE_MINUTE,
    DATE_SECOND,
    DATE_FRACTION,
    DATE_SECOND_OF_DAY,
    DATE_MERIDIEM,
    /* The calendar's. */
    DATE_DAY_OF_YEAR,
    DATE_WEEKDAY,
    DATE_ISO_WEEKDAY,
    DATE_ISO_DAY_OF_YEAR,
    DATE_WEEK_OF_MONTH,
    DATE_WEEK,
    DATE_ISO_WEEK,
    DATE_ISO_YEAR,
    DATE_GROUPED_YEAR,
    DATE_QUARTER,
    DATE_CENTURY,
    DATE_JULIAN,
    DATE_ZONE_HOUR,
    DATE_ZONE_MINUTE,
    /* Words. */
    DATE_MONTH_NAME,
    DATE_DAY_NAME,
    DATE_ROMAN_MONTH,
    DATE_ERA,
    DATE_ZONE_NAME,
    DATE_ZONE_OFFSET,
    DATE_FIXED, /* FX, which only matters to reading. */
    DATE_FIELD_COUNT
};

struct date_token {
    enum date_field field;
    struct slice text;  /* A literal's character, or the keyword, whose letter case a word takes. */
    int width;          /* Digits, or letters. A full name has 9. */
    bool is_quoted;     /* Of a literal. */
    bool is_compact;    /* FM */
    bool is_translated; /* TM */
    char ordinal;       /* The first letter of TH or th, or NUL. */
};

struct date_template {
    struct slice rest;
    bool is_quoted;
};

extern const char *const date_month_names[12];
extern const char *const date_day_names[7]; /* From Sunday. */

bool date_template_next(struct date_template *template, struct date_token *out);

static inline bool date_field_is_number(enum date_field field)
{
    return field != DATE_LITERAL && field != DATE_MERIDIEM && field < DATE_MONTH_NAME;
}
