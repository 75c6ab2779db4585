/* grain.h - the periods into which a time dimension is cut, and their time zones. */
#pragma once

#include "data/value.h"
#include "jdbc/driver.h"

enum grain {
    GRAIN_NONE,
    GRAIN_SECOND,
    GRAIN_MINUTE,
    GRAIN_HOUR,
    GRAIN_DAY,
    GRAIN_WEEK,
    GRAIN_MONTH,
    GRAIN_QUARTER,
    GRAIN_YEAR,
    GRAIN_COUNT,
};

/* A dimension's values as they are, or cut to a grain. */
struct slicing {
    size_t dimension;
    enum grain grain;
    const char *zone; /* In lower case. NULL for UTC, for dates, and with no grain. */
};

static inline bool type_takes_grain(enum type_id type)
{
    return type == TYPE_DATE || type == TYPE_TIMESTAMP || type == TYPE_TIMESTAMPTZ;
}

const char *grain_name(enum grain grain);
/* In any letter case. GRAIN_NONE if it is no grain's name. */
enum grain grain_named(const char *name);
/* Gives the zone as a slicing holds it. */
MUST_CHECK bool grain_read_zone(const char *name, struct arena *arena, const char **out,
                                struct error *err);
/* Refuses a zone such as +05:30 or UTC-3, whose sign is ambiguous. */
MUST_CHECK bool grain_check_no_offset(const char *zone, struct error *err);

bool slicing_equal(const struct slicing *first, const struct slicing *second);
/* Whether each of the first's periods lies within one of the second's. */
bool slicing_divides(const struct slicing *fine, const struct slicing *coarse);
/* The coarsest that divides both, which are of one dimension. */
struct slicing slicing_common(const struct slicing *first, const struct slicing *second);
/* SQL that cuts an expression. Weir's dialect is PostgreSQL's. NULL if the dialect cannot. */
const char *slicing_sql(const struct slicing *slicing, const char *expression, enum type_id type,
                        enum jdbc_dialect dialect, struct arena *arena, struct error *err);

/* Reads a timestamptz. One that states no offset is in the zone. */
MUST_CHECK bool grain_read_moment(const char *text, const char *zone, int64_t *out,
                                  struct error *err);
/* In UTC, with no offset. */
const char *grain_print_moment(int64_t moment, struct arena *arena);
/* The coarsest grain, up to a day, of which a period begins at the moment. */
enum grain grain_beginning_at(int64_t moment, const char *zone);
