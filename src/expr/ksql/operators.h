/*
 * operators.h - ksqlDB's operators and constructors.
 *
 * They act as the Java that ksqlDB generates: a comparison with NULL is false, and arithmetic or
 * logic on NULL is an error.
 */
#pragma once

#include "expr/function.h"

/*
 * A binary operator or test, by its name in the syntax tree, or NULL. The operands are held alike,
 * and arithmetic holds them as its result.
 */
const struct function *ksql_operator(const char *name);

extern const struct function ksql_negate_function;
/* Each gives its argument. One turns an error into NULL, and the other NULL into an error. */
extern const struct function ksql_forgive_function;
extern const struct function ksql_require_function;
/* Gives a string, or "null" for NULL. */
extern const struct function ksql_spell_null_function;

/* Each builds the call's type from its items. They are indexed by whether they forgive. */
extern const struct function ksql_construct_functions[2];
/* An array's element, a map's value, or the field at a position. */
extern const struct function ksql_subscript_function;
