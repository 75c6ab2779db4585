/*
 * row_scan.h - the rows of a live view that pass some filters, in order.
 *
 * It reads only the ranges that the key or an index allows. An index gives rows in key order only
 * where each of its columns has one value. Otherwise its matches are gathered and sorted, unless
 * there are so many that reading the view in order soon finds a page of them.
 *
 * Ownership: it borrows the reading and the filters. Threads: one at a time.
 */
#pragma once

#include "cache/reader.h"

struct row_scan;

/* It lasts until the scan's next call. */
struct scanned_row {
    struct slice id;       /* Of its slot. */
    struct slice position; /* A scan from here begins with it. */
    struct slice stored;
    const struct value *values; /* With those that only order it. */
    uint64_t copies;
};

/* An empty `from` is the start. */
struct row_scan *row_scan_open(const struct reading *reading, const struct row_selection *selection,
                               struct slice from);
/* It accepts NULL. */
void row_scan_close(struct row_scan *scan);
MUST_CHECK enum store_result row_scan_next(struct row_scan *scan, struct scanned_row *out,
                                           struct error *err);
/* The row in one slot, if it passes the filters. */
MUST_CHECK enum store_result row_scan_fetch(struct row_scan *scan, struct slice id,
                                            struct scanned_row *out, struct error *err);
