/* moment.h - times as a database spells them, and the zone of those that name none. */
#pragma once

#include "base/buffer.h"

/* Since 1970. An infinite one has INT64_MAX or INT64_MIN seconds. */
struct jdbc_moment {
    int64_t seconds;
    int32_t nanos;
};

/* It is used by one thread at a time. NULL stands for UTC. */
struct jdbc_zone;

/* As a weir_option's `check`. */
const char *jdbc_zone_check(const char *name);
/* The name has passed the check. */
struct jdbc_zone *jdbc_zone_open(const char *name);
void jdbc_zone_close(struct jdbc_zone *zone);
/* Seconds east of UTC. */
int32_t jdbc_zone_offset(struct jdbc_zone *zone, int64_t seconds);
/* The moment, or if clocks are to go back over it, the first that they will show twice. */
struct jdbc_moment jdbc_zone_before_repeat(struct jdbc_zone *zone, struct jdbc_moment moment);

/*
 * Reads a date, a time, which is on the first day of 1970, or both, or a count of milliseconds.
 * `is_julian` reads dates before 1582 as Java's legacy calendar does.
 */
MUST_CHECK bool jdbc_moment_parse(struct slice text, struct jdbc_zone *zone, bool is_julian,
                                  struct jdbc_moment *out);
/* Appends what a clock in the zone shows, with `digits` of fraction, from 1 to 9. */
void jdbc_moment_print(struct jdbc_moment moment, struct jdbc_zone *zone, char separator,
                       size_t digits, struct buffer *out);
struct jdbc_moment jdbc_moment_of_millis(int64_t millis);
/* It stops at the limits of the type. */
int64_t jdbc_moment_ticks(struct jdbc_moment moment, int64_t ticks_per_second);

static inline int jdbc_moment_compare(struct jdbc_moment left, struct jdbc_moment right)
{
    if (left.seconds != right.seconds) {
        return left.seconds < right.seconds ? -1 : 1;
    }
    return (left.nanos > right.nanos) - (left.nanos < right.nanos);
}
