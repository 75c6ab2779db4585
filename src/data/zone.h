/*
 * zone.h - time zones as PostgreSQL names them, with the rules of the system's tzdata.
 *
 * ICU has rules too, but only as of its release, and a database follows tzdata.
 * Ownership: rules that were read last as long as the process. Threads: any.
 */
#pragma once

#include "data/datetime.h"

struct zone {
    const struct zone_rules *rules; /* NULL for a fixed offset. */
    int32_t offset_seconds;
};

/*
 * By a name such as Europe/Paris or an abbreviation such as PST, in any letter case, or by POSIX's
 * spelling such as UTC+3, which counts hours to the west.
 */
MUST_CHECK bool zone_find(struct slice name, struct zone *out, struct error *err);

/* Seconds east of UTC at a finite timestamp. */
int32_t zone_offset(struct zone zone, int64_t timestamp);
/* The same for a local time. One that is skipped takes the earlier offset, and a repeated the
 * later. */
int32_t zone_local_offset(struct zone zone, int64_t local);

/* The release of tzdata, such as "2025b". Empty if it is not known. */
const char *zone_release(void);
