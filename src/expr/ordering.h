/*
 * ordering.h - ORDER BY, as bytes that sort as the rows should.
 *
 * Threads: any.
 */
#pragma once

#include "expr/expr.h"

struct order_key {
    const struct expr *expr; /* key_encode gives its values their order: see typing_sortable. */
    bool descending;
    bool nulls_first;
};

struct ordering {
    const struct order_key *keys;
    size_t count;
};

/* Appends a value of the key. No result is a prefix of another, and peers give equal bytes. */
void order_key_encode(const struct order_key *key, const struct value *value, struct buffer *out);
/* Evaluates and appends each key. A failure leaves part of them in `out`. */
MUST_CHECK bool ordering_encode(const struct ordering *ordering, const struct value *row,
                                struct arena *arena, struct buffer *out, struct error *err);
/* Turns the bytes from `start` on into ones that sort the other way. */
void ordering_invert(struct buffer *bytes, size_t start);

bool ordering_equal(const struct ordering *left, const struct ordering *right);
/* Appends a text that differs for orderings that differ. */
void ordering_describe(const struct ordering *ordering, struct buffer *out);
