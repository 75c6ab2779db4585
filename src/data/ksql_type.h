/* ksql_type.h - types as ksqlDB names them, and PostgreSQL's as it sees them. */
#pragma once

#include "data/value.h"

/* As in a statement: "STRING", "DECIMAL(4, 2)" or "STRUCT<`A` ARRAY<INTEGER>>". */
const char *ksql_type_name(const struct type *type, struct arena *arena);
/* The same with nothing in brackets: "DECIMAL" or "STRUCT". */
const char *ksql_type_base_name(const struct type *type);
const struct type *ksql_type_decimal(int32_t precision, int32_t scale, struct arena *arena);
const struct type *ksql_type_array(const struct type *element, struct arena *arena);
const struct type *ksql_type_map(const struct type *key, const struct type *value,
                                 struct arena *arena);
/* It borrows the fields. */
const struct type *ksql_type_struct(const struct type_field *fields, size_t count,
                                    struct arena *arena);

/*
 * The type that a view's column has in a stream query. One that ksqlDB lacks is a STRING. A
 * numeric with no modifier keeps none, and each of its values keeps its own scale.
 */
const struct type *ksql_type_for(const struct type *type, struct arena *arena);
/* A value of `type` as one of ksql_type_for(type). What that cannot hold, such as NaN, is NULL. */
struct value ksql_value_for(const struct type *type, const struct value *value,
                            struct arena *arena);
