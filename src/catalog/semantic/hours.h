/*
 * hours.h - the hours of each week in which something is active, by the clocks of a time zone.
 *
 * They follow the local time. So an hour that the clocks repeat is active twice, and one that they
 * skip is not active at all.
 */
#pragma once

#include "data/zone.h"

/* In seconds since Monday began. One that passes midnight ends on the next day, or in the next
 * week. */
struct hours_span {
    int32_t start;
    int32_t end;
};

/* A zeroed one is always active. */
struct hours {
    struct hours_span *spans;
    size_t span_count;
    struct zone zone;
};

/* Such as "Mon-Fri 09:00-17:00, Sat 22:00-02:00 Europe/Paris". `zone` is the default, or NULL. */
MUST_CHECK bool hours_parse(const char *text, const char *zone, struct arena *arena,
                            struct hours *out, struct error *err);
/* The time is in milliseconds since 1970. */
bool hours_include(const struct hours *hours, int64_t time_ms);
