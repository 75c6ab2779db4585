/*
 * date_format.h - Java's SimpleDateFormat, in UTC and American English.
 *
 * Threads: any, since a format never changes once it is compiled.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

/* A run of one pattern letter, or a literal. */
struct date_part {
    char letter; /* 0 for a literal. */
    size_t count;
    const char *literal; /* Of `count` bytes. */
};

struct date_format {
    const struct date_part *parts;
    size_t count;
};

/* Returns NULL, or a literal that says what is wrong. The result is in `arena`. */
const char *date_format_compile(const char *pattern, struct arena *arena, struct date_format *out);

void date_format_print(const struct date_format *format, int64_t millis, struct buffer *out);
/* Instants in one whole multiple of this many milliseconds print alike. */
int64_t date_format_resolution_ms(const struct date_format *format);

/* It is lenient: the 32nd of January is in February, and text after the pattern is ignored. */
MUST_CHECK bool date_format_parse(const struct date_format *format, struct slice text,
                                  int64_t *millis);

/* Those that Connect uses where none is configured. */
extern const struct date_format date_format_iso_date;
extern const struct date_format date_format_iso_time;
extern const struct date_format date_format_iso_timestamp;
