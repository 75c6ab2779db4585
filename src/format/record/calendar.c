#include "format/record/calendar.h"

#include "data/datetime.h"
#include "format/record/datum.h"

enum {
    FIRST_GREGORIAN_DAY = -141427,
    FIRST_GREGORIAN_YEAR = 1582,
    DAYS_PER_400_YEARS = 146097,
    DAYS_PER_4_YEARS = 1461,
    /* Between 2000 and 2099 the calendars have the same leap years, and are this far apart. */
    JULIAN_LAG_IN_2000 = 13,
    WEEKDAY_OF_EPOCH = 4,
};

const char *const calendar_months[12] = {
    "January", "February", "March",     "April",   "May",      "June",
    "July",    "August",   "September", "October", "November", "December",
};

const char *const calendar_weekdays[7] = {
    "Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday",
};

/* Whole cycles of leap years are counted apart, which leaves a date just after 2000. */
static struct civil_date civil_of(int64_t days)
{
    bool is_julian = days < FIRST_GREGORIAN_DAY;
    int64_t since_2000 = days + DATE_UNIX_EPOCH - (is_julian ? JULIAN_LAG_IN_2000 : 0);
    int64_t cycles = is_julian ? floor_divide(since_2000, DAYS_PER_4_YEARS)
                               : floor_divide(since_2000, DAYS_PER_400_YEARS);
    struct civil_date civil =
        date_to_civil(since_2000 - cycles * (is_julian ? DAYS_PER_4_YEARS : DAYS_PER_400_YEARS));

    civil.year += cycles * (is_julian ? 4 : 400);
    return civil;
}

int calendar_weekday(int64_t days)
{
    return (int)floor_remainder(days + WEEKDAY_OF_EPOCH, 7);
}

struct calendar_time calendar_split(int64_t millis)
{
    int64_t days = floor_divide(millis, MILLIS_PER_DAY);
    int of_day = (int)floor_remainder(millis, MILLIS_PER_DAY);
    struct civil_date civil = civil_of(days);

    return (struct calendar_time){.days = days,
                                  .year = civil.year,
                                  .month = civil.month,
                                  .day = civil.day,
                                  .weekday = calendar_weekday(days),
                                  .hour = of_day / 3600000,
                                  .minute = of_day / 60000 % 60,
                                  .second = of_day / 1000 % 60,
                                  .milli = of_day % 1000};
}

static int64_t first_of_month(int64_t year, int month)
{
    return date_from_civil((struct civil_date){year, month, 1}) - DATE_UNIX_EPOCH;
}

int64_t calendar_days(int64_t year, int64_t month, int64_t day)
{
    int64_t true_year = year + floor_divide(month - 1, 12);
    int true_month = (int)floor_remainder(month - 1, 12) + 1;
    int64_t gregorian = first_of_month(true_year, true_month) + day - 1;

    if (year >= FIRST_GREGORIAN_YEAR && gregorian >= FIRST_GREGORIAN_DAY) {
        return gregorian;
    }
    int64_t cycles = floor_divide(true_year - 2000, 4);
    int64_t julian = first_of_month(true_year - 4 * cycles, true_month) +
                     cycles * DAYS_PER_4_YEARS + JULIAN_LAG_IN_2000 + day - 1;

    return year >= FIRST_GREGORIAN_YEAR || julian < FIRST_GREGORIAN_DAY ? julian : gregorian;
}
