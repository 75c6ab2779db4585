/*
 * filter.h - lists of patterns, and pairs of include and exclude lists, as Debezium reads them.
 *
 * A list is regular expressions between commas; "\," is a comma within one. Each
 * must match a whole name, in any letter case. A zeroed filter accepts everything.
 *
 * Threads: any may test names.
 */
#pragma once

#include "base/error.h"

struct name_filter {
    void **patterns;
    size_t count;
    bool excludes;
};

/* `subject` is the first word of the settings' names. A NULL or empty list is not set. */
MUST_CHECK bool name_filter_compile(struct name_filter *filter, const char *subject,
                                    const char *include, const char *exclude, struct error *err);
/* Adds the patterns of a list, which is the value of `setting`, and may be NULL. */
MUST_CHECK bool name_filter_add_list(struct name_filter *filter, const char *setting,
                                     const char *list, struct error *err);
/* Adds one pattern, in which a comma is only a comma. */
MUST_CHECK bool name_filter_add(struct name_filter *filter, const char *setting,
                                struct slice pattern, struct error *err);
bool name_filter_accepts(const struct name_filter *filter, const char *name);
/* The same, except that a filter with no patterns matches nothing. */
bool name_filter_matches(const struct name_filter *filter, const char *name);
void name_filter_free(struct name_filter *filter);
