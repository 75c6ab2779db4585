/*
 * key.h - an encoding of values whose bytes sort as the values do.
 *
 * Equal values give equal bytes: 1.0 and 1.00, or a char with and without its
 * padding. The integer types encode alike, as do the float types, and text and
 * varchar. NULL sorts last, and text by its bytes. No encoding is a prefix of
 * another of its type, so a key of several columns is their concatenation, and
 * inverting every byte reverses the order. A key cannot be decoded.
 *
 * Every type can be encoded. See type_has_equality and type_has_order for when
 * the result agrees with the database.
 */
#pragma once

#include "data/value.h"

void key_encode(const struct type *type, const struct value *value, struct buffer *out);
