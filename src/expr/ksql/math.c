/* Functions of numbers. */
#include <openssl/rand.h>
#include <sys/param.h>

#include "data/floating.h"
#include "data/ksql_type.h"
#include "data/scanner.h"
#include "expr/ksql/decimals.h"
#include "expr/ksql/routine.h"
#include "expr/ksql/values.h"
#include "format/record/java_real.h"
#include "format/record/unicode.h"

enum {
    EARTH_RADIUS_KM = 6371,
    EARTH_RADIUS_MILES = 3959,
    /* Rounding any further from the point than this gives what rounding here does. */
    FURTHEST_PLACES = 2 * DECIMAL_MAX_PRECISION,
};

static double real_at(const struct call *call, size_t argument)
{
    return call->arguments[argument].real;
}

static double radians(double angle)
{
    return angle * (M_PI / 180);
}

static double degrees(double angle)
{
    return angle * (180 / M_PI);
}

static double cotangent(double angle)
{
    return 1 / tan(angle);
}

/* The C library's cube root can be a digit off, even for a cube. */
static double cube_root(double number)
{
    return (double)cbrtl(number);
}

#define OF_DOUBLE(formula)                                                                         \
    static bool apply_##formula(const struct call *call, struct value *out)                        \
    {                                                                                              \
        *out = floating_value(formula(real_at(call, 0)));                                          \
        return true;                                                                               \
    }

OF_DOUBLE(acos)
OF_DOUBLE(asin)
OF_DOUBLE(atan)
OF_DOUBLE(cos)
OF_DOUBLE(cosh)
OF_DOUBLE(cotangent)
OF_DOUBLE(cube_root)
OF_DOUBLE(degrees)
OF_DOUBLE(exp)
OF_DOUBLE(log)
OF_DOUBLE(radians)
OF_DOUBLE(sin)
OF_DOUBLE(sinh)
OF_DOUBLE(sqrt)
OF_DOUBLE(tan)
OF_DOUBLE(tanh)

static bool angle_of(const struct call *call, struct value *out)
{
    *out = floating_value(atan2(real_at(call, 0), real_at(call, 1)));
    return true;
}

static bool power(const struct call *call, struct value *out)
{
    double base = real_at(call, 0);
    double exponent = real_at(call, 1);

    /* C says 1 for these, and Java does not. */
    *out = floating_value(fabs(base) == 1 && !isfinite(exponent) ? NAN : pow(base, exponent));
    return true;
}

static bool logarithm(const struct call *call, struct value *out)
{
    double base = real_at(call, 0);

    *out = floating_value(base <= 0 || base == 1 ? NAN : log(real_at(call, 1)) / log(base));
    return true;
}

static bool pi(const struct call *call, struct value *out)
{
    (void)call;
    *out = value_float(M_PI);
    return true;
}

static bool draw(const struct call *call, struct value *out)
{
    uint64_t bits;

    if (RAND_bytes((uint8_t *)&bits, sizeof bits) != 1) {
        return call_fail(call, "the system has no random numbers to give");
    }
    *out = value_float(ldexp((double)(bits >> 11), -53));
    return true;
}

static bool sign(const struct call *call, struct value *out)
{
    *out = value_integer((real_at(call, 0) > 0) - (real_at(call, 0) < 0));
    return true;
}

static bool absolute(const struct call *call, struct value *out)
{
    *out = call->arguments[0];
    if (out->kind == VALUE_FLOAT) {
        out->real = fabs(out->real);
    } else if (out->kind == VALUE_INTEGER) {
        *out = ksql_wrap(call->expr->type, digits_magnitude(out->integer));
    } else if (numeric_classify(out) == NUMERIC_NEGATIVE) {
        *out = numeric_negate(out, call->arena);
    }
    return true;
}

/* Here ROUND_NEAREST takes a half upward, whatever its sign. */
static bool round_decimal(const struct call *call, int64_t places, struct value *number)
{
    enum rounding rounding = (enum rounding)call_variant(call);
    struct value half;

    places = MIN(MAX(places, -FURTHEST_PLACES), numeric_scale(number));
    if (rounding == ROUND_NEAREST &&
        !(numeric_from_digits(false, slice_of("5"), places + 1, call->arena, &half, call->err) &&
          numeric_calculate('+', number, &half, call->arena, number, call->err))) {
        return false;
    }
    return numeric_round(number, places, rounding == ROUND_NEAREST ? ROUND_DOWN : rounding,
                         call->arena, number, call->err);
}

static double round_double(double number, enum rounding rounding)
{
    switch (rounding) {
    case ROUND_UP:
        return ceil(number);
    case ROUND_DOWN:
        return floor(number);
    case ROUND_TO_ZERO:
        return trunc(number);
    default:
        return floor(number) + (number - floor(number) >= 0.5);
    }
}

static bool round_number(const struct call *call, struct value *out)
{
    const struct type *type = call->expr->type;
    int64_t places = call_count(call) > 1 ? call_integer(call, 1) : 0;

    *out = call->arguments[0];
    if (type->id == TYPE_NUMERIC) {
        return round_decimal(call, places, out) &&
               decimal_fit(type, out, true, call->arena, out, call->err);
    }
    if (call_count(call) > 1) {
        if (!decimal_from_double(out->real, call->arena, out, call->err) ||
            !round_decimal(call, places, out)) {
            return false;
        }
        *out = value_float(decimal_to_double(out));
    } else if (out->kind == VALUE_FLOAT) {
        double whole = round_double(out->real, (enum rounding)call_variant(call));

        *out = type->id == TYPE_DOUBLE ? value_float(whole)
                                       : value_integer(java_real_to_integer(whole, true));
    }
    return true;
}

static const struct type *without_fraction(const struct type *type,
                                           const struct expr *const *arguments, size_t count,
                                           struct arena *arena)
{
    (void)arguments;
    return count > 1 || !type->has_modifier
               ? type
               : ksql_type_decimal(MAX(type->precision - type->scale, 1), 0, arena);
}

static bool extreme(const struct call *call, struct value *out)
{
    const struct type *type = call->expr->type;

    for (size_t i = 0; i < call_count(call); i++) {
        if (!call_is_null(call, i) &&
            (value_is_null(out) ||
             call_variant(call) * ksql_compare(type, &call->arguments[i], out) > 0)) {
            *out = call->arguments[i];
        }
    }
    return type->id != TYPE_NUMERIC || value_is_null(out) ||
           decimal_fit(type, out, true, call->arena, out, call->err);
}

/* 0 for an unknown unit. */
static int radius_in(struct slice unit)
{
    static const char *const miles[] = {"mi", "mile", "miles"};
    static const char *const kilometres[] = {"km", "kilometer", "kilometers", "kilometre",
                                             "kilometres"};

    for (size_t i = 0; i < COUNT_OF(miles); i++) {
        if (scan_is_word(unit, miles[i])) {
            return EARTH_RADIUS_MILES;
        }
    }
    for (size_t i = 0; i < COUNT_OF(kilometres); i++) {
        if (scan_is_word(unit, kilometres[i])) {
            return EARTH_RADIUS_KM;
        }
    }
    return unicode_trim(unit).length ? 0 : EARTH_RADIUS_KM;
}

static double haversine(double angle)
{
    double sine = sin(radians(angle) / 2);

    return sine * sine;
}

static bool geo_distance(const struct call *call, struct value *out)
{
    int radius = call_count(call) > 4 && !call_is_null(call, 4) ? radius_in(call_slice(call, 4))
                                                                : EARTH_RADIUS_KM;

    for (size_t i = 0; i < 4; i++) {
        if (call_is_null(call, i)) {
            return true;
        }
        if (fabs(real_at(call, i)) > (i % 2 ? 180 : 90)) {
            return call_fail(call, i % 2 ? "a longitude must be from -180 to 180"
                                         : "a latitude must be from -90 to 90");
        }
    }
    if (!radius) {
        return call_fail(call, "the unit of GEO_DISTANCE must be KM or MI");
    }
    double spread = haversine(real_at(call, 2) - real_at(call, 0)) +
                    haversine(real_at(call, 3) - real_at(call, 1)) *
                        cos(radians(real_at(call, 0))) * cos(radians(real_at(call, 2)));

    *out = floating_value(2 * asin(sqrt(spread)) * radius);
    return true;
}

#define FORMULA(title, formula, text)                                                              \
    {                                                                                              \
        .name = (title), .doc = (text), .takes = "DOUBLE value", .gives = "DOUBLE",                \
        .eval = apply_##formula                                                                    \
    }

const struct routine math_routines[] = {
    {.name = "ABS",
     .doc = "The number without its sign.",
     .takes = "X value",
     .gives = "X",
     .each = ROUTINE_NUMBERS,
     .eval = absolute},
    FORMULA("ACOS", acos, "The angle with that cosine, in radians."),
    FORMULA("ASIN", asin, "The angle with that sine, in radians."),
    FORMULA("ATAN", atan, "The angle with that tangent, in radians."),
    {.name = "ATAN2",
     .doc = "The angle from the x axis to the point, in radians.",
     .takes = "DOUBLE y, DOUBLE x",
     .gives = "DOUBLE",
     .eval = angle_of},
    FORMULA("CBRT", cube_root, "The cube root."),
    {.name = "CEIL",
     .doc = "The number rounded up to a whole one, in its own type.",
     .takes = "X value",
     .gives = "X",
     .each = ROUTINE_NUMBERS,
     .eval = round_number,
     .variant = ROUND_UP},
    FORMULA("COS", cos, "The cosine of an angle in radians."),
    FORMULA("COSH", cosh, "The hyperbolic cosine."),
    FORMULA("COT", cotangent, "The cotangent of an angle in radians."),
    FORMULA("DEGREES", degrees, "An angle in radians, as degrees."),
    FORMULA("EXP", exp, "The number e to that power."),
    {.name = "FLOOR",
     .doc = "The number rounded down to a whole one, in its own type.",
     .takes = "X value",
     .gives = "X",
     .each = ROUTINE_NUMBERS,
     .eval = round_number,
     .variant = ROUND_DOWN},
    {.name = "GEO_DISTANCE",
     .doc = "The distance over the Earth between two points, in kilometres or with 'MI' in miles.",
     .takes = "DOUBLE fromLatitude, DOUBLE fromLongitude, DOUBLE toLatitude, DOUBLE toLongitude, "
              "STRING unit",
     .optional = 1,
     .gives = "DOUBLE",
     .eval = geo_distance,
     .accepts_null = true},
    {.name = "GREATEST",
     .doc = "The largest argument that is not NULL.",
     .takes = "X value, X... others",
     .gives = "X",
     .each = ROUTINE_ORDERED,
     .eval = extreme,
     .variant = 1,
     .accepts_null = true},
    {.name = "LEAST",
     .doc = "The smallest argument that is not NULL.",
     .takes = "X value, X... others",
     .gives = "X",
     .each = ROUTINE_ORDERED,
     .eval = extreme,
     .variant = -1,
     .accepts_null = true},
    FORMULA("LN", log, "The natural logarithm."),
    FORMULA("LOG", log, "The logarithm to a base, or else the natural one."),
    {.name = "LOG", .takes = "DOUBLE base, DOUBLE value", .gives = "DOUBLE", .eval = logarithm},
    {.name = "PI",
     .doc = "The ratio of a circle's circumference to its diameter.",
     .takes = "",
     .gives = "DOUBLE",
     .eval = pi},
    {.name = "POWER",
     .doc = "The base raised to the exponent.",
     .takes = "DOUBLE base, DOUBLE exponent",
     .gives = "DOUBLE",
     .eval = power},
    FORMULA("RADIANS", radians, "An angle in degrees, as radians."),
    {.name = "RANDOM",
     .doc = "A random number from 0 up to but not including 1.",
     .takes = "",
     .gives = "DOUBLE",
     .eval = draw},
    {.name = "ROUND",
     .doc = "The nearest number with that many places, or none. A half goes up.",
     .takes = "X value",
     .gives = "BIGINT",
     .each = "INT BIGINT DOUBLE",
     .eval = round_number,
     .variant = ROUND_NEAREST},
    {.name = "ROUND",
     .takes = "DOUBLE value, INT places",
     .gives = "DOUBLE",
     .eval = round_number,
     .variant = ROUND_NEAREST},
    {.name = "ROUND",
     .takes = "DECIMAL value, INT places",
     .optional = 1,
     .gives = "DECIMAL",
     .adjust = without_fraction,
     .eval = round_number,
     .variant = ROUND_NEAREST},
    {.name = "SIGN",
     .doc = "-1, 0 or 1, for a number below, at or above zero.",
     .takes = "DOUBLE value",
     .gives = "INT",
     .eval = sign},
    FORMULA("SIN", sin, "The sine of an angle in radians."),
    FORMULA("SINH", sinh, "The hyperbolic sine."),
    FORMULA("SQRT", sqrt, "The square root."),
    FORMULA("TAN", tan, "The tangent of an angle in radians."),
    FORMULA("TANH", tanh, "The hyperbolic tangent."),
    {.name = "TRUNC",
     .doc = "The number cut off after that many places, or at the point.",
     .takes = "X value",
     .gives = "BIGINT",
     .each = "INT BIGINT DOUBLE",
     .eval = round_number,
     .variant = ROUND_TO_ZERO},
    {.name = "TRUNC",
     .takes = "DOUBLE value, INT places",
     .gives = "DOUBLE",
     .eval = round_number,
     .variant = ROUND_TO_ZERO},
    {.name = "TRUNC",
     .takes = "DECIMAL value, INT places",
     .optional = 1,
     .gives = "DECIMAL",
     .adjust = without_fraction,
     .eval = round_number,
     .variant = ROUND_TO_ZERO},
    {0},
};
