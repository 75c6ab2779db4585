/* Roots, logarithms, angles, divisors, buckets and bits. */
#include "data/floating.h"
#include "data/numeric_power.h"
#include "expr/functions/family.h"

#define RADIANS_PER_DEGREE 0.0174532925199432957692

enum real_function {
    SQRT,
    CBRT,
    EXP,
    LN,
    LOG10,
    DEGREES,
    RADIANS,
    SIN,
    COS,
    TAN,
    COT,
    ASIN,
    ACOS,
    ATAN,
    SINH,
    COSH,
    TANH,
    ASINH,
    ACOSH,
    ATANH
};

static double to_degrees(double radians)
{
    return radians / RADIANS_PER_DEGREE;
}

static double to_radians(double degrees)
{
    return degrees * RADIANS_PER_DEGREE;
}

static double cotangent(double angle)
{
    return 1 / tan(angle);
}

/* NULL if PostgreSQL takes the result as it is. */
static const char *problem_with(enum real_function function, double given, double result)
{
    bool is_logarithm = function == LN || function == LOG10;
    bool scales = function == EXP || function == DEGREES || function == RADIANS;

    if (is_logarithm && given <= 0) {
        return given == 0 ? "cannot take logarithm of zero"
                          : "cannot take logarithm of a negative number";
    }
    if (isnan(result) && !isnan(given)) {
        return function == SQRT ? "cannot take square root of a negative number"
                                : "input is out of range";
    }
    if (scales && isfinite(given) && given != 0 && (isinf(result) || result == 0)) {
        return result == 0 ? "value out of range: underflow" : "value out of range: overflow";
    }
    return NULL;
}

static bool on_real(const struct call *call, struct value *out)
{
    static double (*const functions[])(double) = {[SQRT] = sqrt,
                                                  [CBRT] = cbrt,
                                                  [EXP] = exp,
                                                  [LN] = log,
                                                  [LOG10] = log10,
                                                  [DEGREES] = to_degrees,
                                                  [RADIANS] = to_radians,
                                                  [SIN] = sin,
                                                  [COS] = cos,
                                                  [TAN] = tan,
                                                  [COT] = cotangent,
                                                  [ASIN] = asin,
                                                  [ACOS] = acos,
                                                  [ATAN] = atan,
                                                  [SINH] = sinh,
                                                  [COSH] = cosh,
                                                  [TANH] = tanh,
                                                  [ASINH] = asinh,
                                                  [ACOSH] = acosh,
                                                  [ATANH] = atanh};
    double given = call->arguments[0].real;

    *out = floating_value(functions[call_variant(call)](given));
    const char *problem = problem_with((enum real_function)call_variant(call), given, out->real);

    return !problem || call_fail(call, problem);
}

static bool angle_of(const struct call *call, struct value *out)
{
    *out = floating_value(atan2(call->arguments[0].real, call->arguments[1].real));
    return true;
}

static bool pi(const struct call *call, struct value *out)
{
    (void)call;
    *out = value_float(M_PI);
    return true;
}

static bool on_numeric(const struct call *call, struct value *out)
{
    const struct value *last = &call->arguments[call_count(call) - 1];
    struct value base = call_count(call) > 1 ? call->arguments[0] : numeric_small(10, 0);

    switch (call_variant(call)) {
    case SQRT:
        return numeric_root(last, call->arena, out, call->err);
    case EXP:
        return numeric_exponential(last, call->arena, out, call->err);
    default:
        return numeric_logarithm(call_variant(call) == LN ? NULL : &base, last, call->arena, out,
                                 call->err);
    }
}

static bool calculate(const struct call *call, char operation, const struct value *left,
                      const struct value *right, struct value *out)
{
    return numeric_calculate(operation, left, right, call->arena, out, call->err);
}

/* What is left when the remainder is taken away divides exactly. */
static bool whole_quotient(const struct call *call, struct value *out)
{
    const struct value *left = &call->arguments[0];
    const struct value *right = &call->arguments[1];
    struct value rest = numeric_small(0, 0);

    return (!numeric_is_finite(left) || calculate(call, '%', left, right, &rest)) &&
           calculate(call, '-', left, &rest, out) && calculate(call, '/', out, right, out) &&
           numeric_round(out, 0, ROUND_NEAREST, call->arena, out, call->err);
}

static bool return_integer(const struct call *call, __int128 number, struct value *out)
{
    *out = value_integer((int64_t)number);
    return (number == out->integer && type_holds_integer(call->expr->type, out->integer)) ||
           fail_out_of_range(type_base_name(call->expr->type), call->err);
}

/* The variant is set for the least common multiple. */
static bool common_factor(const struct call *call, struct value *out)
{
    uint64_t left = digits_magnitude(call_integer(call, 0));
    uint64_t right = digits_magnitude(call_integer(call, 1));
    uint64_t divisor = left;

    for (uint64_t next = right; next;) {
        uint64_t rest = divisor % next;

        divisor = next;
        next = rest;
    }
    return return_integer(
        call, call_variant(call) && divisor ? (__int128)(left / divisor) * right : divisor, out);
}

static bool scale_of(const struct call *call, struct value *out)
{
    if (numeric_is_finite(&call->arguments[0])) {
        *out = value_integer(numeric_scale(&call->arguments[0]));
    }
    return true;
}

static bool trim_scale(const struct call *call, struct value *out)
{
    enum numeric_class class = numeric_classify(&call->arguments[0]);
    struct numeric_digits number = {0};

    if (class == NUMERIC_NEGATIVE || class == NUMERIC_POSITIVE) {
        numeric_significant_digits(&call->arguments[0], &number);
    }
    bool has_point = number.digits.length && memchr(number.digits.data, '.', number.digits.length);
    int64_t scale = (int64_t)number.digits.length - has_point - number.exponent;

    return numeric_round(&call->arguments[0], scale > 0 ? scale : 0, ROUND_NEAREST, call->arena,
                         out, call->err);
}

/* NaN, an infinity, or 0 for any other. */
static double special_of(const struct value *value)
{
    if (value->kind == VALUE_FLOAT) {
        return isfinite(value->real) ? 0 : value->real;
    }
    return numeric_is_finite(value) ? 0 : numeric_classify(value) == NUMERIC_NAN ? NAN : INFINITY;
}

static bool check_buckets(const struct call *call)
{
    double bounds[] = {special_of(&call->arguments[1]), special_of(&call->arguments[2])};

    if (call_integer(call, 3) <= 0) {
        return call_fail(call, "count must be greater than zero");
    }
    if (isnan(special_of(&call->arguments[0])) || isnan(bounds[0]) || isnan(bounds[1])) {
        return call_fail(call, "operand, lower bound, and upper bound cannot be NaN");
    }
    if (isinf(bounds[0]) || isinf(bounds[1])) {
        return call_fail(call, "lower and upper bounds must be finite");
    }
    return value_compare(call_type(call, 1), &call->arguments[1], &call->arguments[2]) != 0 ||
           call_fail(call, "lower bound cannot equal upper bound");
}

static bool width_bucket(const struct call *call, struct value *out)
{
    const struct type *type = call_type(call, 0);
    const struct value *given = call->arguments;
    int direction = value_compare(type, &given[1], &given[2]) < 0 ? 1 : -1;
    int64_t count = call_integer(call, 3);
    struct value buckets = numeric_from_integer(count);
    struct value width;

    if (!check_buckets(call)) {
        return false;
    }
    if (value_compare(type, &given[0], &given[1]) * direction < 0) {
        return return_integer(call, 0, out);
    }
    if (value_compare(type, &given[0], &given[2]) * direction >= 0) {
        return return_integer(call, count + 1, out);
    }
    if (type_is_float(type)) {
        double place =
            (double)count * (given[0].real - given[1].real) / (given[2].real - given[1].real) + 1;

        return return_integer(call, place < 0x1p62 ? (int64_t)place : INT64_MAX, out);
    }
    return calculate(call, '-', &given[2], &given[1], &width) &&
           calculate(call, '-', &given[0], &given[1], out) &&
           calculate(call, '*', out, &buckets, out) && calculate(call, '/', out, &width, out) &&
           numeric_round(out, 0, ROUND_DOWN, call->arena, out, call->err) &&
           return_integer(call, out->integer + 1, out);
}

/* A shift counts modulo the width that the processor shifts in. */
static bool on_bits(const struct call *call, struct value *out)
{
    enum type_id id = call->expr->type->id;
    int64_t left = call_integer(call, 0);
    int64_t right = call_integer(call, call_count(call) - 1);
    int64_t places = right & (id == TYPE_BIGINT ? 63 : 31);
    int operation = call_variant(call);
    int64_t bits = operation == '&'   ? left & right
                   : operation == '|' ? left | right
                   : operation == '#' ? left ^ right
                   : operation == '<' ? (int64_t)((uint64_t)left << places)
                   : operation == '>' ? left >> places
                                      : ~left;

    *out = value_integer(id == TYPE_BIGINT    ? bits
                         : id == TYPE_INTEGER ? (int32_t)bits
                                              : (int16_t)bits);
    return true;
}

#define REAL(text, function) FUNCTION(text, TYPE_DOUBLE, on_real, function, TYPE_DOUBLE)
#define BOTH(text, function)                                                                       \
    REAL(text, function), FUNCTION(text, TYPE_NUMERIC, on_numeric, function, TYPE_NUMERIC)
#define FACTORS(type)                                                                              \
    FUNCTION("gcd", type, common_factor, false, type, type),                                       \
        FUNCTION("lcm", type, common_factor, true, type, type)
#define BUCKET(type)                                                                               \
    FUNCTION("width_bucket", TYPE_INTEGER, width_bucket, 0, type, type, type, TYPE_INTEGER)
#define BITS(type)                                                                                 \
    SAFE_FUNCTION("&", type, on_bits, '&', type, type),                                            \
        SAFE_FUNCTION("|", type, on_bits, '|', type, type),                                        \
        SAFE_FUNCTION("#", type, on_bits, '#', type, type),                                        \
        SAFE_FUNCTION("~", type, on_bits, '~', type),                                              \
        SAFE_FUNCTION("<<", type, on_bits, '<', type, TYPE_INTEGER),                               \
        SAFE_FUNCTION(">>", type, on_bits, '>', type, TYPE_INTEGER)

const struct function math_functions[] = {
    BOTH("sqrt", SQRT),
    BOTH("exp", EXP),
    BOTH("ln", LN),
    BOTH("log", LOG10),
    BOTH("log10", LOG10),
    FUNCTION("log", TYPE_NUMERIC, on_numeric, LOG10, TYPE_NUMERIC, TYPE_NUMERIC),
    REAL("|/", SQRT),
    REAL("||/", CBRT),
    REAL("cbrt", CBRT),
    REAL("degrees", DEGREES),
    REAL("radians", RADIANS),
    REAL("sin", SIN),
    REAL("cos", COS),
    REAL("tan", TAN),
    REAL("cot", COT),
    REAL("asin", ASIN),
    REAL("acos", ACOS),
    REAL("atan", ATAN),
    REAL("sinh", SINH),
    REAL("cosh", COSH),
    REAL("tanh", TANH),
    REAL("asinh", ASINH),
    REAL("acosh", ACOSH),
    REAL("atanh", ATANH),
    SAFE_FUNCTION("atan2", TYPE_DOUBLE, angle_of, 0, TYPE_DOUBLE, TYPE_DOUBLE),
    SAFE_FUNCTION("pi", TYPE_DOUBLE, pi, 0, TYPE_UNKNOWN),
    FUNCTION("div", TYPE_NUMERIC, whole_quotient, 0, TYPE_NUMERIC, TYPE_NUMERIC),
    SAFE_FUNCTION("scale", TYPE_INTEGER, scale_of, 0, TYPE_NUMERIC),
    FUNCTION("trim_scale", TYPE_NUMERIC, trim_scale, 0, TYPE_NUMERIC),
    FACTORS(TYPE_INTEGER),
    FACTORS(TYPE_BIGINT),
    BUCKET(TYPE_DOUBLE),
    BUCKET(TYPE_NUMERIC),
    BITS(TYPE_SMALLINT),
    BITS(TYPE_INTEGER),
    BITS(TYPE_BIGINT),
    {0},
};
