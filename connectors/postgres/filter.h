/*
 * filter.h - a pair of include and exclude lists, as Debezium reads them.
 *
 * A list is regular expressions between commas; "\," is a comma within one. Each
 * must match a whole name, in any letter case. A zeroed filter accepts everything.
 *
 * Threads: any may test names.
 */
#pragma once

#include "base/error.h"

struct pg_filter {
    void **patterns;
    size_t count;
    bool excludes;
};

/* `subject` is the first word of the settings' names. A NULL or empty list is not set. */
MUST_CHECK bool pg_filter_compile(struct pg_filter *filter, const char *subject,
                                  const char *include, const char *exclude, struct error *err);
bool pg_filter_accepts(const struct pg_filter *filter, const char *name);
void pg_filter_free(struct pg_filter *filter);
