/* calendar.h - the fields of a date or time as the server prints it, which need not be valid. */
#pragma once

#include "data/datetime.h"

struct my_moment {
    struct civil_date date;
    int64_t micros; /* Since midnight. Of a TIME it may be negative, or many days. */
};

/* YYYY-MM-DD, [-]H:MM:SS[.fraction], or both. What it leaves out is zero. */
struct my_moment my_moment_parse(struct slice text);

static inline bool my_moment_is_zero(const struct my_moment *moment)
{
    return !moment->date.year && !moment->date.month && !moment->date.day && !moment->micros;
}

static inline bool my_moment_is_on_calendar(const struct my_moment *moment)
{
    const struct civil_date *date = &moment->date;

    return date->month >= 1 && date->month <= 12 && date->day >= 1 &&
           date->day <= date_days_in_month(date->year, date->month);
}
