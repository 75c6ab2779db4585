/*
 * datetime.h - dates, times and timestamps on the proleptic Gregorian calendar.
 *
 * How they are held is part of the storage format:
 *
 *   date                      days since 2000-01-01
 *   timestamp, timestamptz    microseconds since 2000-01-01 00:00, in UTC for timestamptz
 *   time                      microseconds since midnight, up to and including 24:00
 *   timetz                    two signed varints: the time, then seconds east of UTC
 *
 * An infinite date or timestamp is INT64_MAX or INT64_MIN.
 */
#pragma once

#include "data/value.h"

#define MICROS_PER_SECOND INT64_C(1000000)
#define MICROS_PER_MINUTE (60 * MICROS_PER_SECOND)
#define MICROS_PER_HOUR (60 * MICROS_PER_MINUTE)
#define MICROS_PER_DAY (24 * MICROS_PER_HOUR)

enum {
    DATE_UNIX_EPOCH = -10957,
    DATE_FIRST = -2451545,         /* 4714-11-24 BC, which is Julian day 0 */
    DATE_END = 2145031949,         /* 5874898-01-01 */
    DATE_TIMESTAMP_END = 106751983 /* 294277-01-01 */
};

/* Year 0 is 1 BC. */
struct civil_date {
    int64_t year;
    int month;
    int day;
};

struct timetz {
    int64_t micros;
    int32_t offset_seconds;
};

enum datetime_style {
    DATETIME_SQL, /* 2024-01-05 10:00:00+00 */
    DATETIME_JSON /* 2024-01-05T10:00:00+00:00 */
};

/* `divisor` is positive. */
static inline int64_t floor_divide(int64_t number, int64_t divisor)
{
    return number / divisor - (number % divisor < 0);
}

static inline int64_t floor_remainder(int64_t number, int64_t divisor)
{
    return number % divisor + (number % divisor < 0 ? divisor : 0);
}

static inline bool datetime_is_infinite(int64_t moment)
{
    return moment == INT64_MAX || moment == INT64_MIN;
}

static inline bool date_in_range(int64_t date)
{
    return date >= DATE_FIRST && date < DATE_END;
}

static inline bool timestamp_in_range(__int128 timestamp)
{
    return timestamp >= DATE_FIRST * MICROS_PER_DAY &&
           timestamp < DATE_TIMESTAMP_END * MICROS_PER_DAY;
}

int64_t date_from_civil(struct civil_date civil);
struct civil_date date_to_civil(int64_t date);
int date_days_in_month(int64_t year, int month);

struct value timetz_value(struct timetz time, struct arena *arena);
struct timetz timetz_of(const struct value *value);

/* For date, time, timetz, timestamp and timestamptz. */
MUST_CHECK bool datetime_parse(const struct type *type, struct slice text, struct arena *arena,
                               struct value *out, struct error *err);
void datetime_print(const struct type *type, const struct value *value, enum datetime_style style,
                    struct buffer *out);

/* Consumes ":MM[:SS[.fraction]]", which follows a number of hours. */
bool datetime_scan_clock(struct slice *text, int64_t *minutes, int64_t *second_micros);
/* Consumes the digits after a decimal point, and returns the fraction that they spell. */
double datetime_scan_fraction(struct slice *text);
/* Appends "HH:MM:SS[.fraction]", with as many hours as there are. */
void datetime_print_clock(uint64_t micros, struct buffer *out);
