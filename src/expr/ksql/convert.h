/* convert.h - values from one of ksqlDB's types to another. */
#pragma once

#include "expr/function.h"

/* Whether CAST can go from one to the other. */
bool ksql_can_cast(const struct type *from, const struct type *to);
/* The position of a struct's field, or field_count. The search starts at `likely`. */
size_t ksql_find_field(const struct type *type, const char *name, size_t likely);

/* From the argument's type to the call's, which ksql_can_cast must allow. */
extern const struct function ksql_cast_function;
/* The same, but a DECIMAL that would be rounded is an error. */
extern const struct function ksql_exact_cast_function;

/* What CAST to STRING gives for a value that is not NULL. */
void ksql_print(const struct type *type, const struct value *value, struct buffer *out);
/* As Java's toString, which differs for times, and gives "null" for NULL. */
void ksql_print_as_java(const struct type *type, const struct value *value, struct buffer *out);

/* A DATE, TIME or TIMESTAMP in ISO 8601, of which the end may be left out. */
MUST_CHECK bool ksql_parse_iso(const struct type *type, struct slice text, struct value *out,
                               struct error *err);
