/* calendar.h - Java's calendar, in UTC: Julian up to 4 October 1582, and Gregorian after it. */
#pragma once

#include <stdint.h>

struct calendar_time {
    int64_t days; /* Since 1970. */
    int64_t year; /* 0 is 1 BC. */
    int month;    /* From 1. */
    int day;
    int weekday; /* From 0, which is Sunday. */
    int hour;
    int minute;
    int second;
    int milli;
};

extern const char *const calendar_months[12];
extern const char *const calendar_weekdays[7];

struct calendar_time calendar_split(int64_t millis);
/* Days since 1970. A month or day out of its range carries over. */
int64_t calendar_days(int64_t year, int64_t month, int64_t day);
int calendar_weekday(int64_t days);

static inline int64_t calendar_year_of_era(int64_t year)
{
    return year > 0 ? year : 1 - year;
}
