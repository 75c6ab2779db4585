/*
 * time_pattern.h - the patterns of Java's DateTimeFormatter, in American English.
 *
 * Weeks start on Sunday, and the first of a year is the one with 1 January.
 */
#pragma once

#include "expr/ksql/time_zone.h"

/* Those of a date, then those of a time, and then those of a zone. */
enum time_field {
    FIELD_ERA,
    FIELD_YEAR,
    FIELD_YEAR_OF_ERA,
    FIELD_WEEK_YEAR,
    FIELD_QUARTER,
    FIELD_MONTH,
    FIELD_WEEK_OF_YEAR,
    FIELD_WEEK_OF_MONTH,
    FIELD_DAY_OF_YEAR,
    FIELD_DAY,
    FIELD_WEEKDAY,      /* From 1, which is Sunday. */
    FIELD_DAY_IN_CYCLE, /* From 1 to 7, counted from the first of the month. */
    FIELD_JULIAN_DAY,   /* The modified one. */
    FIELD_AFTERNOON,
    FIELD_HOUR,
    FIELD_CLOCK_HOUR,      /* From 1 to 24. */
    FIELD_HALF_HOUR,       /* The hour of the morning or afternoon, from 0 to 11. */
    FIELD_HALF_CLOCK_HOUR, /* The same, from 1 to 12. */
    FIELD_MINUTE,
    FIELD_SECOND,
    FIELD_NANO,
    FIELD_MILLI_OF_DAY,
    FIELD_NANO_OF_DAY,
    FIELD_OFFSET, /* In seconds. */
    FIELD_COUNT,
};

enum {
    FIELDS_OF_DATE = (1 << FIELD_AFTERNOON) - 1,
    FIELDS_OF_TIME = (1 << FIELD_OFFSET) - (1 << FIELD_AFTERNOON),
    TIME_NANO_DIGITS = 9,
    TIME_WIDEST_NUMBER = 18,
    TIME_JULIAN_DAY_OF_1970 = 40587,
};

struct time_fields {
    int64_t values[FIELD_COUNT];
    uint32_t present; /* A bit for each. */
};

enum time_part_kind {
    PART_LITERAL,
    PART_NUMBER,
    PART_SHORT_YEAR, /* Two digits, from 2000 on. */
    PART_FRACTION,
    PART_NAME,       /* `width` is 3 for a short one, 4 for a full one, and 5 for one letter. */
    PART_OFFSET,     /* `width` is the number of Xs that give its form. */
    PART_GMT_OFFSET, /* `width` is 1 for GMT+8, and 4 for GMT+08:00. */
    PART_ZONE_ID,
    PART_ZONE_NAME,
    PART_OPTIONAL, /* It holds the next `width` parts. */
};

struct time_part {
    enum time_part_kind kind;
    enum time_field field;
    size_t width; /* Of a number, its fewest digits. */
    size_t widest;
    size_t reserved;   /* Digits that it leaves for the fixed numbers that follow it directly. */
    size_t padded;     /* If not 0, spaces before it fill it out to that. */
    bool is_signed;    /* A number that may be negative. */
    bool marks_excess; /* A number that has a + when it is wider than `width`. */
    struct slice text; /* Of a literal, or what stands for an offset of zero. */
};

struct time_pattern {
    struct time_part *parts;
    size_t count;
};

/* NULL on failure. The pattern is this thread's, and lasts until its next call of this. */
const struct time_pattern *time_pattern_find(struct slice text, struct error *err);

/* Adds the fields of a date, from days since 1970, or of a time, from the start of its day. */
void time_fields_add_date(struct time_fields *fields, int64_t days);
void time_fields_add_time(struct time_fields *fields, int64_t nanos);

static inline bool time_fields_have(const struct time_fields *fields, enum time_field field)
{
    return fields->present >> field & 1;
}

static inline void time_fields_set(struct time_fields *fields, enum time_field field, int64_t value)
{
    fields->values[field] = value;
    fields->present |= 1U << field;
}

/* The name for that value of a field, or an empty text if there is none. */
struct slice time_field_name(enum time_field field, int64_t value, size_t width);

/* time_print.c */

struct time_moment {
    struct time_fields fields;
    struct time_zone *zone; /* Only with FIELD_OFFSET. */
    int64_t millis;
};

/* Fails if the pattern needs a field that the moment lacks. */
MUST_CHECK bool time_pattern_print(const struct time_pattern *pattern,
                                   const struct time_moment *moment, struct buffer *out,
                                   struct error *err);

/* time_parse.c */

struct time_reading {
    struct time_fields fields; /* As they were written. */
    struct slice zone;         /* Empty if none was. */
    int64_t days;              /* What is left out is as on 1 January 1970, at midnight. */
    int64_t millis;            /* Of the day. */
    bool has_date;             /* A whole one. */
    bool has_hour;
};

/* Letters match in either case. */
MUST_CHECK bool time_pattern_parse(const struct time_pattern *pattern, struct slice text,
                                   struct time_reading *out, struct error *err);
