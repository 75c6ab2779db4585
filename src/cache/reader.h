/*
 * reader.h - reading a live view's rows, as JSON, by key or by page.
 *
 * Threads: any. It reads the reading's snapshot, and never waits for the engine.
 */
#pragma once

#include "cache/board.h"

enum filter_operator {
    FILTER_IN, /* Equal to one of the values. A NULL among them matches NULL. */
    FILTER_LESS,
    FILTER_LESS_OR_EQUAL,
    FILTER_GREATER,
    FILTER_GREATER_OR_EQUAL,
};

struct row_filter {
    size_t column;
    enum filter_operator comparison;
    const struct value *values; /* One, except for FILTER_IN. */
    size_t value_count;
};

struct row_selection {
    const struct row_filter *filters;
    size_t filter_count;
    bool in_query_order; /* That of its ORDER BY, and not of the key. */
};

struct page_request {
    struct row_selection selection;
    size_t limit;
    size_t byte_limit;   /* A page that has a row ends early, with a cursor, at this size. */
    struct slice cursor; /* From the previous page, or empty. */
};

/* `key` has a value for each key column. Appends the row. */
MUST_CHECK enum store_result reader_lookup(const struct reading *reading, const struct value *key,
                                           struct buffer *out, struct error *err);

/*
 * Appends the rows that pass the filters, in order and with commas between. If more rows follow, it
 * appends their cursor to `next`.
 */
MUST_CHECK bool reader_page(const struct reading *reading, const struct page_request *request,
                            struct buffer *out, struct buffer *next, struct error *err);
/* The error for a cursor that no page gave. */
void reader_refuse_cursor(struct error *err);
