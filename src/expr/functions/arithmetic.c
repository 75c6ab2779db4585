/* Operators and functions on integers, floats and numerics. */
#include "data/floating.h"
#include "data/numeric_power.h"
#include "expr/function.h"

static bool return_integer(const struct call *call, __int128 number, struct value *out)
{
    const struct type *type = call->expr->type;

    *out = value_integer((int64_t)number);
    return (out->integer == number && type_holds_integer(type, out->integer)) ||
           fail_out_of_range(type_base_name(type), call->err);
}

static bool calculate_integers(const struct call *call, struct value *out)
{
    int64_t left = call->arguments[0].integer;
    int64_t right = call->arguments[1].integer;

    switch (call_variant(call)) {
    case '+':
        return return_integer(call, (__int128)left + right, out);
    case '-':
        return return_integer(call, (__int128)left - right, out);
    case '*':
        return return_integer(call, (__int128)left * right, out);
    default:
        break;
    }
    if (right == 0) {
        return call_fail(call, "division by zero");
    }
    /* The processor traps on INT64_MIN / -1. */
    if (call_variant(call) == '/') {
        return return_integer(call, right == -1 ? -(__int128)left : left / right, out);
    }
    return return_integer(call, right == -1 ? 0 : left % right, out);
}

static bool integer_division_can_fail(const struct expr *expr)
{
    const struct expr *divisor = expr->arguments[1];

    return divisor->kind != EXPR_CONSTANT || divisor->constant.integer <= 0;
}

/* Double precision has bits enough that rounding again to single precision is harmless. */
static bool return_float(const struct call *call, double result, bool may_be_zero,
                         struct value *out)
{
    if (call->expr->type->id == TYPE_REAL) {
        result = (float)result;
    }
    if (isinf(result) && !isinf(call->arguments[0].real) && !isinf(call->arguments[1].real)) {
        return call_fail(call, "value out of range: overflow");
    }
    if (result == 0 && !may_be_zero) {
        return call_fail(call, "value out of range: underflow");
    }
    *out = floating_value(result);
    return true;
}

static bool calculate_floats(const struct call *call, struct value *out)
{
    double left = call->arguments[0].real;
    double right = call->arguments[1].real;

    switch (call_variant(call)) {
    case '+':
        return return_float(call, left + right, true, out);
    case '-':
        return return_float(call, left - right, true, out);
    case '*':
        return return_float(call, left * right, left == 0 || right == 0, out);
    default:
        if (right == 0 && !isnan(left)) {
            return call_fail(call, "division by zero");
        }
        return return_float(call, left / right, left == 0 || isinf(right), out);
    }
}

static bool raise_float(const struct call *call, struct value *out)
{
    double base = call->arguments[0].real;
    double exponent = call->arguments[1].real;

    if (base == 0 && exponent < 0) {
        return call_fail(call, "zero raised to a negative power is undefined");
    }
    if (base < 0 && !isnan(exponent) && floor(exponent) != exponent) {
        return call_fail(call,
                         "a negative number raised to a non-integer power yields a complex result");
    }
    return return_float(call, pow(base, exponent), base == 0 || isinf(base) || isinf(exponent),
                        out);
}

static bool raise_numeric(const struct call *call, struct value *out)
{
    return numeric_power(&call->arguments[0], &call->arguments[1], call->arena, out, call->err);
}

static bool calculate_numerics(const struct call *call, struct value *out)
{
    return numeric_calculate((char)call_variant(call), &call->arguments[0], &call->arguments[1],
                             call->arena, out, call->err);
}

static bool keep(const struct call *call, struct value *out)
{
    *out = call->arguments[0];
    return true;
}

static bool negate(const struct call *call, struct value *out)
{
    const struct value *value = &call->arguments[0];

    if (type_is_integer(call->expr->type)) {
        return return_integer(call, -(__int128)value->integer, out);
    }
    *out = type_is_float(call->expr->type) ? floating_value(-value->real)
                                           : numeric_negate(value, call->arena);
    return true;
}

static bool absolute(const struct call *call, struct value *out)
{
    const struct value *value = &call->arguments[0];
    bool is_negative = value->kind == VALUE_FLOAT ? signbit(value->real) != 0
                                                  : numeric_classify(value) < NUMERIC_ZERO;

    return is_negative ? negate(call, out) : keep(call, out);
}

static bool sign_of_float(const struct call *call, struct value *out)
{
    double real = call->arguments[0].real;

    *out = value_float((real > 0) - (real < 0));
    return true;
}

static bool sign_of_numeric(const struct call *call, struct value *out)
{
    enum numeric_class class = numeric_classify(&call->arguments[0]);

    *out = class == NUMERIC_NAN ? call->arguments[0]
                                : numeric_small((class > NUMERIC_ZERO) - (class < NUMERIC_ZERO), 0);
    return true;
}

/* Unlike a numeric, a float's half goes to the even neighbour. */
static bool round_float(const struct call *call, struct value *out)
{
    static double (*const roundings[])(double) = {
        [ROUND_NEAREST] = rint, [ROUND_TO_ZERO] = trunc, [ROUND_UP] = ceil, [ROUND_DOWN] = floor};

    *out = floating_value(roundings[call_variant(call)](call->arguments[0].real));
    return true;
}

static bool round_numeric(const struct call *call, struct value *out)
{
    int64_t scale = call->expr->argument_count > 1 ? call->arguments[1].integer : 0;

    return numeric_round(&call->arguments[0], scale, (enum rounding)call_variant(call), call->arena,
                         out, call->err);
}

#define BINARY(text, operation, left, right, type, function, fails)                                \
    {                                                                                              \
        .name = (text), .parameters = {left, right}, .result = (type), .eval = (function),         \
        .variant = (operation), .can_fail = (fails)                                                \
    }
#define SAME(text, operation, type, function, fails)                                               \
    BINARY(text, operation, type, type, type, function, fails)
#define MIXED(text, operation, narrow, wide, function, fails)                                      \
    BINARY(text, operation, narrow, wide, wide, function, fails),                                  \
        BINARY(text, operation, wide, narrow, wide, function, fails)
#define ON_LIKE_EXACT_TYPES(text, operation, fails)                                                \
    SAME(text, operation, TYPE_SMALLINT, calculate_integers, fails),                               \
        SAME(text, operation, TYPE_INTEGER, calculate_integers, fails),                            \
        SAME(text, operation, TYPE_BIGINT, calculate_integers, fails),                             \
        SAME(text, operation, TYPE_NUMERIC, calculate_numerics, NULL)
#define ON_ALL_NUMBERS(text, operation, fails)                                                     \
    ON_LIKE_EXACT_TYPES(text, operation, fails),                                                   \
        MIXED(text, operation, TYPE_SMALLINT, TYPE_INTEGER, calculate_integers, fails),            \
        MIXED(text, operation, TYPE_SMALLINT, TYPE_BIGINT, calculate_integers, fails),             \
        MIXED(text, operation, TYPE_INTEGER, TYPE_BIGINT, calculate_integers, fails),              \
        SAME(text, operation, TYPE_REAL, calculate_floats, NULL),                                  \
        SAME(text, operation, TYPE_DOUBLE, calculate_floats, NULL),                                \
        MIXED(text, operation, TYPE_REAL, TYPE_DOUBLE, calculate_floats, NULL)

#define UNARY(text, type, function, how, is_safe)                                                  \
    {                                                                                              \
        .name = (text), .parameters = {type}, .result = (type), .eval = (function),                \
        .variant = (how), .never_fails = (is_safe)                                                 \
    }
#define ON_ANY_NUMBER(text, function)                                                              \
    UNARY(text, TYPE_SMALLINT, function, 0, false), UNARY(text, TYPE_INTEGER, function, 0, false), \
        UNARY(text, TYPE_BIGINT, function, 0, false), UNARY(text, TYPE_REAL, function, 0, true),   \
        UNARY(text, TYPE_DOUBLE, function, 0, true), UNARY(text, TYPE_NUMERIC, function, 0, true)
#define ROUNDING(text, how)                                                                        \
    UNARY(text, TYPE_DOUBLE, round_float, how, true),                                              \
        UNARY(text, TYPE_NUMERIC, round_numeric, how, false)
#define POWER(text)                                                                                \
    SAME(text, 0, TYPE_DOUBLE, raise_float, NULL), SAME(text, 0, TYPE_NUMERIC, raise_numeric, NULL)

const struct function arithmetic_functions[] = {
    ON_ALL_NUMBERS("+", '+', NULL),
    ON_ALL_NUMBERS("-", '-', NULL),
    ON_ALL_NUMBERS("*", '*', NULL),
    ON_ALL_NUMBERS("/", '/', integer_division_can_fail),
    ON_LIKE_EXACT_TYPES("%", '%', integer_division_can_fail),
    ON_LIKE_EXACT_TYPES("mod", '%', integer_division_can_fail),
    POWER("^"),
    POWER("power"),
    POWER("pow"),
    ON_ANY_NUMBER("+", keep),
    ON_ANY_NUMBER("-", negate),
    ON_ANY_NUMBER("abs", absolute),
    ON_ANY_NUMBER("@", absolute),
    UNARY("sign", TYPE_DOUBLE, sign_of_float, 0, true),
    UNARY("sign", TYPE_NUMERIC, sign_of_numeric, 0, true),
    ROUNDING("round", ROUND_NEAREST),
    ROUNDING("trunc", ROUND_TO_ZERO),
    ROUNDING("ceil", ROUND_UP),
    ROUNDING("ceiling", ROUND_UP),
    ROUNDING("floor", ROUND_DOWN),
    BINARY("round", ROUND_NEAREST, TYPE_NUMERIC, TYPE_INTEGER, TYPE_NUMERIC, round_numeric, NULL),
    BINARY("trunc", ROUND_TO_ZERO, TYPE_NUMERIC, TYPE_INTEGER, TYPE_NUMERIC, round_numeric, NULL),
    {0},
};
