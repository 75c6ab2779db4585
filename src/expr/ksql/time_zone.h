/* time_zone.h - time zones, under the names that Java's ZoneId takes. The rules are ICU's. */
#pragma once

#include "base/error.h"
#include "data/datetime.h"

#define MILLIS_PER_DAY INT64_C(86400000)

struct time_zone;

/* NULL on failure. The zone is this thread's, and lasts until its next call of this. */
struct time_zone *time_zone_find(struct slice name, struct error *err);
/* "Z", "+2", "+02", "-0230", "+02:30" and those with seconds. */
MUST_CHECK bool time_zone_read_offset(struct slice text, int32_t *seconds);

const char *time_zone_id(const struct time_zone *zone);
/* Seconds east of UTC at that instant. */
int32_t time_zone_offset(struct time_zone *zone, int64_t millis);
/* The same for a local time. One that is skipped or repeated takes the offset from before. */
int32_t time_zone_local_offset(struct time_zone *zone, int64_t local_millis);

/* Appends a name such as "PDT" or "Pacific Daylight Time". */
void time_zone_print_name(struct time_zone *zone, int64_t millis, bool is_long, struct buffer *out);
/* Consumes such a name in any letter case, and gives the id of a zone that has it, or NULL. */
const char *time_zone_scan_name(struct slice *text, bool is_long);
