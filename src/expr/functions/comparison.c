/* Comparisons, and tests for NULL and truth. */
#include "expr/function.h"

/* A variant is the set of these outcomes for which the function is true. */
enum {
    IS_LESS = 1,
    IS_EQUAL = 2,
    IS_GREATER = 4,
    IS_NULL = 8,
    IS_FALSE = 16,
    IS_TRUE = 32
};

static int outcome_of(const struct type *type, const struct value *left, const struct value *right)
{
    int order = left->kind == VALUE_INTEGER
                    ? (left->integer > right->integer) - (left->integer < right->integer)
                    : value_compare(type, left, right);

    return order < 0 ? IS_LESS : order > 0 ? IS_GREATER : IS_EQUAL;
}

static bool compare(const struct call *call, struct value *out)
{
    int outcome = outcome_of(call_type(call, 0), &call->arguments[0], &call->arguments[1]);

    *out = value_integer((outcome & call_variant(call)) != 0);
    return true;
}

static bool compare_with_nulls(const struct call *call, struct value *out)
{
    int null_count = value_is_null(&call->arguments[0]) + value_is_null(&call->arguments[1]);

    if (!null_count) {
        return compare(call, out);
    }
    *out = value_integer((null_count == 2) == (call_variant(call) == IS_EQUAL));
    return true;
}

static bool test(const struct call *call, struct value *out)
{
    const struct value *value = &call->arguments[0];
    int outcome = value_is_null(value) ? IS_NULL : value_is_true(value) ? IS_TRUE : IS_FALSE;

    *out = value_integer((outcome & call_variant(call)) != 0);
    return true;
}

/* Of equal values, the first is kept. */
static bool choose_extreme(const struct call *call, struct value *out)
{
    for (size_t i = 0; i < call->expr->argument_count; i++) {
        const struct value *value = &call->arguments[i];

        if (!value_is_null(value) &&
            (value_is_null(out) ||
             outcome_of(call->expr->type, value, out) == call_variant(call))) {
            *out = *value;
        }
    }
    return true;
}

#define COMPARISON(text, outcomes, use)                                                            \
    {                                                                                              \
        .name = (text), .eval = compare, .variant = (outcomes), .collation_use = (use),            \
        .never_fails = true                                                                        \
    }
#define WITH_NULLS(text, function, outcomes, use)                                                  \
    {                                                                                              \
        .name = (text), .eval = (function), .variant = (outcomes), .collation_use = (use),         \
        .accepts_null = true, .never_fails = true                                                  \
    }
#define TEST(text, parameter, outcomes)                                                            \
    {                                                                                              \
        .name = (text), .parameters = {parameter}, .eval = test, .variant = (outcomes),            \
        .accepts_null = true, .never_fails = true                                                  \
    }

const struct function function_equal = COMPARISON("=", IS_EQUAL, COLLATION_EQUALITY);
const struct function function_greatest =
    WITH_NULLS("greatest", choose_extreme, IS_GREATER, COLLATION_ORDER);
const struct function function_least =
    WITH_NULLS("least", choose_extreme, IS_LESS, COLLATION_ORDER);

static const struct function comparisons[] = {
    COMPARISON("<>", IS_LESS | IS_GREATER, COLLATION_EQUALITY),
    COMPARISON("<", IS_LESS, COLLATION_ORDER),
    COMPARISON("<=", IS_LESS | IS_EQUAL, COLLATION_ORDER),
    COMPARISON(">", IS_GREATER, COLLATION_ORDER),
    COMPARISON(">=", IS_GREATER | IS_EQUAL, COLLATION_ORDER),
    WITH_NULLS("is distinct from", compare_with_nulls, IS_LESS | IS_GREATER, COLLATION_EQUALITY),
    WITH_NULLS("is not distinct from", compare_with_nulls, IS_EQUAL, COLLATION_EQUALITY),
    {0},
};

static const struct function tests[] = {
    {.name = "not",
     .parameters = {TYPE_BOOLEAN},
     .eval = test,
     .variant = IS_FALSE,
     .never_fails = true},
    TEST("is null", TYPE_UNKNOWN, IS_NULL),
    TEST("is not null", TYPE_UNKNOWN, IS_TRUE | IS_FALSE),
    TEST("is true", TYPE_BOOLEAN, IS_TRUE),
    TEST("is not true", TYPE_BOOLEAN, IS_FALSE | IS_NULL),
    TEST("is false", TYPE_BOOLEAN, IS_FALSE),
    TEST("is not false", TYPE_BOOLEAN, IS_TRUE | IS_NULL),
    {0},
};

static const struct function *find(const struct function *function, const char *name)
{
    while (function->name && strcmp(function->name, name) != 0) {
        function++;
    }
    return function->name ? function : NULL;
}

const struct function *function_comparison(const char *name)
{
    return strcmp(name, function_equal.name) == 0 ? &function_equal : find(comparisons, name);
}

const struct function *function_test(const char *name)
{
    return find(tests, name);
}
