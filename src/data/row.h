/*
 * row.h - the compact encoding of values and rows, for feeds and stored state.
 *
 * It needs no types, loses nothing, and gives equal bytes for exactly the rows
 * that are identical. A row is its values one after another, with no count.
 */
#pragma once

#include "data/value.h"

void value_encode(const struct value *value, struct buffer *out);
/* The value points into the decoder's bytes. Damaged bytes fail the decoder. */
void value_decode(struct decoder *decoder, struct value *out);

void row_encode(const struct value *values, size_t count, struct buffer *out);
/* False unless `bytes` holds exactly `count` values. They point into `bytes`. */
MUST_CHECK bool row_decode(struct slice bytes, struct value *values, size_t count);
bool row_identical(const struct value *left, const struct value *right, size_t count);
