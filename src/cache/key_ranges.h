/* key_ranges.h - the parts of a view's key order that can hold rows which pass some filters. */
#pragma once

#include "cache/reader.h"

/* Encoded values, in order and each once. */
struct key_set {
    const struct slice *keys;
    size_t count;
};

/* From `start` up to, but not including, `end`. */
struct key_range {
    struct slice start;
    struct slice end;
};

/* In order, and apart from one another. */
struct key_ranges {
    const struct key_range *ranges;
    size_t count;
};

struct key_set key_set_of(const struct plan *plan, const struct row_filter *filter,
                          struct arena *arena);
bool key_set_has(const struct key_set *set, struct slice key);

/* The ranges begin with `prefix`. They may also hold rows that fail the filters. */
struct key_ranges key_ranges_for(const struct plan *plan, struct slice prefix,
                                 const struct row_filter *filters, size_t filter_count,
                                 struct arena *arena);
