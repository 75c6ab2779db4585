/*
 * interval.h - spans of months, days and microseconds, each with its own sign.
 *
 * A value holds the three as signed varints in that order, which is part of the
 * storage format. All three at their greatest or least is an infinite interval,
 * which PostgreSQL has from version 17.
 */
#pragma once

#include "data/datetime.h"

enum {
    DAYS_PER_MONTH = 30 /* When intervals are compared or divided. */
};

struct interval {
    int32_t months;
    int32_t days;
    int64_t micros;
};

/* The units that intervals, date_trunc and extract share, from the shortest. */
enum time_unit {
    UNIT_MICROSECOND,
    UNIT_MILLISECOND,
    UNIT_SECOND,
    UNIT_MINUTE,
    UNIT_HOUR,
    UNIT_DAY,
    UNIT_WEEK,
    UNIT_MONTH,
    UNIT_QUARTER,
    UNIT_YEAR,
    UNIT_DECADE,
    UNIT_CENTURY,
    UNIT_MILLENNIUM,
    UNIT_NONE,
};

/* By any of PostgreSQL's spellings, in any letter case. */
enum time_unit time_unit_named(struct slice name);
/* The length of one unit, in the one field that counts it. */
struct interval time_unit_length(enum time_unit unit);

struct value interval_value(struct interval interval, struct arena *arena);
struct interval interval_of(const struct value *value);
bool interval_is_infinite(struct interval interval);
/* The length in microseconds, by which intervals are ordered. */
__int128 interval_span(struct interval interval);

MUST_CHECK bool interval_parse(struct slice text, struct arena *arena, struct value *out,
                               struct error *err);
void interval_print(struct interval interval, struct buffer *out);

/* Each fails with "interval out of range". No arithmetic takes an infinite interval. */
MUST_CHECK bool interval_from_fields(__int128 months, __int128 days, __int128 micros,
                                     struct interval *out, struct error *err);
MUST_CHECK bool interval_require_finite(struct interval interval, struct error *err);
/* Multiplies or divides. Fractions of months spill into days, and of days into time. */
MUST_CHECK bool interval_scale(struct interval interval, double factor, bool divides,
                               struct interval *out, struct error *err);
