/* Rows of numbers and times, each call's as one array. */
#include "data/interval.h"
#include "data/numeric_math.h"
#include "expr/functions/family.h"

static bool add_row(const struct call *call, struct array_builder *rows, struct value value)
{
    if (rows->count == FAMILY_LONGEST_SERIES) {
        error_set(call->err, ERROR_DATA, "generate_series gives more than %d rows",
                  FAMILY_LONGEST_SERIES);
        error_hint(call->err, "Take a shorter range or a longer step.");
        return false;
    }
    array_builder_add(rows, value);
    return true;
}

static bool integers(const struct call *call, struct value *out)
{
    int64_t step = call_count(call) > 2 ? call_integer(call, 2) : 1;
    int64_t last = call_integer(call, 1);
    struct array_builder rows = array_builder_start();

    if (step == 0) {
        return call_fail(call, "step size cannot equal zero");
    }
    for (__int128 next = call_integer(call, 0); step > 0 ? next <= last : next >= last;
         next += step) {
        if (!add_row(call, &rows, value_integer((int64_t)next))) {
            return false;
        }
    }
    return array_builder_finish(&rows, call, out);
}

static bool numerics(const struct call *call, struct value *out)
{
    static const char *const roles[] = {"start value", "stop value", "step size"};
    struct value step = call_count(call) > 2 ? call->arguments[2] : numeric_small(1, 0);
    struct value next = call->arguments[0];
    struct array_builder rows = array_builder_start();
    int direction = numeric_classify(&step) == NUMERIC_POSITIVE ? 1 : -1;

    for (size_t i = 0; i < call_count(call) && i < COUNT_OF(roles); i++) {
        if (!numeric_is_finite(&call->arguments[i])) {
            error_set(call->err, ERROR_DATA, "%s cannot be %s", roles[i],
                      numeric_classify(&call->arguments[i]) == NUMERIC_NAN ? "NaN" : "infinity");
            return false;
        }
    }
    if (numeric_classify(&step) == NUMERIC_ZERO) {
        return call_fail(call, "step size cannot equal zero");
    }
    while (numeric_compare(&next, &call->arguments[1]) * direction <= 0) {
        if (!add_row(call, &rows, next) || !call_require_length(call, rows.elements->length) ||
            !numeric_calculate('+', &next, &step, call->arena, &next, call->err)) {
            return false;
        }
    }
    return array_builder_finish(&rows, call, out);
}

static bool timestamps(const struct call *call, struct value *out)
{
    struct interval step = interval_of(&call->arguments[2]);
    int64_t next = call_integer(call, 0);
    int64_t last = call_integer(call, 1);
    struct array_builder rows = array_builder_start();

    if (interval_span(step) == 0) {
        return call_fail(call, "step size cannot equal zero");
    }
    while (interval_span(step) > 0 ? next <= last : next >= last) {
        if (!add_row(call, &rows, value_integer(next)) ||
            !timestamp_shift(&next, step, 1, call->err)) {
            return false;
        }
    }
    return array_builder_finish(&rows, call, out);
}

static bool subscripts(const struct call *call, struct value *out)
{
    int64_t dimension = call_integer(call, 1) - 1;
    bool is_reversed = call_count(call) > 2 && call_integer(call, 2);
    struct array_builder rows = array_builder_start();
    struct array_reader reader;

    array_open(&call->arguments[0], &reader);
    bool exists = dimension >= 0 && dimension < (int64_t)reader.shape.dimension_count;
    int64_t length = exists ? reader.shape.lengths[dimension] : 0;

    for (int64_t i = 0; i < length; i++) {
        array_builder_add(&rows, value_integer(reader.shape.lower_bounds[dimension] +
                                               (is_reversed ? length - 1 - i : i)));
    }
    return array_builder_finish(&rows, call, out);
}

#define SERIES(type, function, ...)                                                                \
    ARRAY_FUNCTION("generate_series", TYPE_ARRAY, type, function, 0, type, __VA_ARGS__)
#define NUMBERS(type, function) SERIES(type, function, type), SERIES(type, function, type, type)

const struct function series_functions[] = {
    NUMBERS(TYPE_INTEGER, integers),
    NUMBERS(TYPE_BIGINT, integers),
    NUMBERS(TYPE_NUMERIC, numerics),
    SERIES(TYPE_TIMESTAMP, timestamps, TYPE_TIMESTAMP, TYPE_INTERVAL),
    SERIES(TYPE_TIMESTAMPTZ, timestamps, TYPE_TIMESTAMPTZ, TYPE_INTERVAL),
    SAFE_FUNCTION("generate_subscripts", TYPE_INTEGER, subscripts, 0, TYPE_ARRAY, TYPE_INTEGER),
    SAFE_FUNCTION("generate_subscripts", TYPE_INTEGER, subscripts, 0, TYPE_ARRAY, TYPE_INTEGER,
                  TYPE_BOOLEAN),
    {0},
};
