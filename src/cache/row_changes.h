/*
 * row_changes.h - how the rows of a view that pass some filters differ between two readings.
 *
 * It compares the keys that were written, or if those are not known, all the rows of both.
 *
 * Ownership: it borrows its arguments. Threads: one at a time.
 */
#pragma once

#include "cache/reader.h"

struct row_changes;

/* Each is a row's JSON, or empty if there is none. Both are empty for a row that is the same. */
struct row_change {
    struct slice before;
    struct slice after;
};

/* `before` is of the same build of the view, or NULL for no rows. `written` may be NULL. */
struct row_changes *row_changes_open(const struct reading *before, const struct reading *after,
                                     const struct row_selection *selection,
                                     const struct key_log *written);
/* Looks at one more key. The change lasts until the next call. */
MUST_CHECK enum store_result row_changes_next(struct row_changes *changes, struct row_change *out,
                                              struct error *err);
/* It accepts NULL. */
void row_changes_close(struct row_changes *changes);
