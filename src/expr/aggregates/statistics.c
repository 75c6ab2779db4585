/* Variance, covariance and regression, from exact sums of the values and of their products. */
#include <float.h>

#include "data/floating.h"
#include "data/numeric_power.h"
#include "data/row.h"
#include "expr/aggregates/aggregates.h"
#include "expr/tally.h"

enum measure {
    SAMPLE_VARIANCE,
    POPULATION_VARIANCE,
    SAMPLE_DEVIATION,
    POPULATION_DEVIATION,
    SAMPLE_COVARIANCE,
    POPULATION_COVARIANCE,
    CORRELATION,
    SLOPE,
    INTERCEPT,
    DETERMINATION,
    SPREAD_OF_X,
    SPREAD_OF_Y,
    SPREAD_OF_BOTH,
    MEAN_OF_X,
    MEAN_OF_Y
};

static bool is_of_sample(enum measure measure)
{
    return measure == SAMPLE_VARIANCE || measure == SAMPLE_DEVIATION ||
           measure == SAMPLE_COVARIANCE;
}

static bool is_deviation(enum measure measure)
{
    return measure == SAMPLE_DEVIATION || measure == POPULATION_DEVIATION;
}

/* Numerics. Stored as the count of squares that overflowed, then two states of sum(numeric). */
struct numeric_sums {
    const struct aggregate_function *sum;
    int64_t overflows;
    void *values;
    void *squares;
};

static void numeric_start(void *untyped, const struct aggregate_call *call, struct arena *arena)
{
    struct numeric_sums *state = untyped;
    enum type_id result;

    (void)call;
    state->sum = aggregate_find("sum", TYPE_NUMERIC, &result);
    state->values = arena_alloc(arena, 1, state->sum->state_size);
    state->squares = arena_alloc(arena, 1, state->sum->state_size);
}

static void numeric_add(void *untyped, const struct value *value, int64_t weight,
                        struct arena *arena)
{
    struct numeric_sums *state = untyped;
    struct arena scratch = {0};
    struct value square;
    struct error ignored;

    state->sum->add(state->values, value, weight, arena);
    if (numeric_calculate('*', value, value, &scratch, &square, &ignored)) {
        state->sum->add(state->squares, &square, weight, arena);
    } else {
        state->overflows += weight;
    }
    arena_free(&scratch);
}

static void numeric_encode(const void *untyped, struct buffer *out)
{
    const struct numeric_sums *state = untyped;

    buffer_append_signed(out, state->overflows);
    state->sum->encode(state->values, out);
    state->sum->encode(state->squares, out);
}

static void numeric_decode(void *untyped, struct decoder *decoder, struct arena *arena)
{
    struct numeric_sums *state = untyped;

    state->overflows = decode_signed(decoder);
    state->sum->decode(state->values, decoder, arena);
    state->sum->decode(state->squares, decoder, arena);
}

static bool numeric_measure(const struct numeric_sums *state, enum measure measure, int64_t count,
                            struct arena *arena, struct value *out, struct error *err)
{
    struct value size = numeric_from_integer(count);
    struct value divisor = numeric_from_integer(count - is_of_sample(measure));
    struct value sum;

    if (count == is_of_sample(measure)) {
        *out = (struct value){0};
        return true;
    }
    if (state->overflows) {
        error_set(err, ERROR_DATA, "value overflows numeric format");
        return false;
    }
    if (!state->sum->result(state->values, count, arena, &sum, err) ||
        !state->sum->result(state->squares, count, arena, out, err) ||
        !numeric_calculate('*', &sum, &sum, arena, &sum, err) ||
        !numeric_calculate('*', out, &size, arena, out, err) ||
        !numeric_calculate('-', out, &sum, arena, out, err)) {
        return false;
    }
    if (numeric_classify(out) != NUMERIC_POSITIVE) {
        *out = numeric_is_finite(out) ? numeric_small(0, 0) : numeric_special(NUMERIC_NAN);
        return true;
    }
    return numeric_calculate('*', &divisor, &size, arena, &divisor, err) &&
           numeric_calculate('/', out, &divisor, arena, out, err) &&
           (!is_deviation(measure) ||
            numeric_root_at_scale(out, numeric_scale(out), arena, out, err));
}

/* Floats. A number is digits * 2^exponent. */
struct binary {
    __int128 digits;
    int exponent;
};

struct binary_sum {
    struct tally digits;
    int exponent;
};

enum term {
    TERM_X,
    TERM_XX,
    TERM_Y,
    TERM_YY,
    TERM_XY,
    TERM_COUNT
};

/* Stored as the four counts, then each sum's exponent and tally. */
struct float_sums {
    int64_t unbounded[2][2]; /* For x and y: those above every number, and below. NaN is both. */
    struct binary_sum sums[TERM_COUNT];
};

static struct binary binary_of(double real)
{
    int exponent = 0;
    int64_t digits = isfinite(real) ? (int64_t)ldexp(frexp(real, &exponent), DBL_MANT_DIG) : 0;
    int zeros = digits ? __builtin_ctzll((uint64_t)digits) : 0;

    return (struct binary){digits >> zeros, exponent - DBL_MANT_DIG + zeros};
}

static void add_term(struct binary_sum *sum, struct binary term, int64_t weight,
                     struct arena *arena)
{
    __int128 scaled;
    mpz_t number;

    if (!term.digits) {
        return;
    }
    if (!sum->digits.small && !sum->digits.size) {
        sum->exponent = term.exponent;
    }
    int shift = term.exponent - sum->exponent;

    if (shift >= 0 && shift < 127 && !__builtin_mul_overflow(term.digits, weight, &scaled) &&
        !__builtin_mul_overflow(scaled, (__int128)1 << shift, &scaled)) {
        tally_add(&sum->digits, scaled, arena);
        return;
    }
    mpz_init(number);
    if (shift < 0) {
        tally_get(&sum->digits, number);
        mpz_mul_2exp(number, number, (mp_bitcnt_t)-shift);
        tally_set(&sum->digits, number, arena);
        sum->exponent = term.exponent;
    }
    big_set_wide(number, term.digits);
    mpz_mul_2exp(number, number, (mp_bitcnt_t)(term.exponent - sum->exponent));
    tally_add_big(&sum->digits, number, weight, arena);
    mpz_clear(number);
}

static struct binary product_of(struct binary left, struct binary right)
{
    return (struct binary){left.digits * right.digits, left.exponent + right.exponent};
}

static void add_variable(struct float_sums *state, enum term term, double real, int64_t weight,
                         struct arena *arena)
{
    struct binary number = binary_of(real);

    state->unbounded[term == TERM_Y][0] += isnan(real) || real == INFINITY ? weight : 0;
    state->unbounded[term == TERM_Y][1] += isnan(real) || real == -INFINITY ? weight : 0;
    add_term(&state->sums[term], number, weight, arena);
    add_term(&state->sums[term + 1], product_of(number, number), weight, arena);
}

static void float_add(void *untyped, const struct value *value, int64_t weight, struct arena *arena)
{
    struct float_sums *state = untyped;
    struct value pair[2];

    if (value->kind == VALUE_FLOAT) {
        add_variable(state, TERM_X, value->real, weight, arena);
    } else if (row_decode(value_slice(value), pair, COUNT_OF(pair))) {
        add_variable(state, TERM_Y, pair[0].real, weight, arena);
        add_variable(state, TERM_X, pair[1].real, weight, arena);
        add_term(&state->sums[TERM_XY],
                 product_of(binary_of(pair[0].real), binary_of(pair[1].real)), weight, arena);
    }
}

static void float_encode(const void *untyped, struct buffer *out)
{
    const struct float_sums *state = untyped;

    for (size_t i = 0; i < 4; i++) {
        buffer_append_signed(out, state->unbounded[i / 2][i % 2]);
    }
    for (size_t i = 0; i < TERM_COUNT; i++) {
        buffer_append_signed(out, state->sums[i].exponent);
        tally_encode(&state->sums[i].digits, out);
    }
}

static void float_decode(void *untyped, struct decoder *decoder, struct arena *arena)
{
    struct float_sums *state = untyped;

    for (size_t i = 0; i < 4; i++) {
        state->unbounded[i / 2][i % 2] = decode_signed(decoder);
    }
    for (size_t i = 0; i < TERM_COUNT; i++) {
        state->sums[i].exponent = (int16_t)decode_signed(decoder);
        tally_decode(&state->sums[i].digits, decoder, arena);
    }
}

static void init_ratio(mpq_t out, const struct binary_sum *sum)
{
    mpq_init(out);
    tally_get(&sum->digits, mpq_numref(out));
    (sum->exponent < 0 ? mpq_div_2exp : mpq_mul_2exp)(
        out, out, (mp_bitcnt_t)(sum->exponent < 0 ? -sum->exponent : sum->exponent));
}

/* It clears the ratio. GMP truncates, so what it drops is added back, and that rounds. */
static double nearest_double(mpq_t ratio)
{
    double high = mpq_get_d(ratio);
    mpq_t kept;

    mpq_init(kept);
    if (isfinite(high)) {
        mpq_set_d(kept, high);
        mpq_sub(ratio, ratio, kept);
        high += mpq_get_d(ratio);
    }
    mpq_clears(ratio, kept, NULL);
    return high;
}

/* NaN, an infinity, or 0 if every value is finite. */
static double unbounded_sum(const struct float_sums *state, enum term term)
{
    const int64_t *counts = state->unbounded[term == TERM_Y];

    return (counts[0] ? INFINITY : 0) - (counts[1] ? INFINITY : 0);
}

static double total_of(const struct float_sums *state, enum term term)
{
    mpq_t total;

    init_ratio(total, &state->sums[term]);
    return nearest_double(total) + unbounded_sum(state, term);
}

/* The sum of the products of two variables' distances from their means. */
static double spread_of(const struct float_sums *state, enum term first, enum term second,
                        int64_t count)
{
    mpq_t products;
    mpq_t left;
    mpq_t right;

    if (unbounded_sum(state, first) != 0 || unbounded_sum(state, second) != 0) {
        return NAN;
    }
    init_ratio(products, &state->sums[first == second ? first + 1 : TERM_XY]);
    init_ratio(left, &state->sums[first]);
    init_ratio(right, &state->sums[second]);
    mpq_mul(left, left, right);
    mpq_set_si(right, count, 1);
    mpq_div(left, left, right);
    mpq_sub(products, products, left);
    mpq_clears(left, right, NULL);
    return nearest_double(products);
}

struct spreads {
    double count;
    double x;
    double y;
    double both;
};

static double measure_floats(const struct float_sums *state, enum measure measure,
                             struct spreads spreads)
{
    double divisor = spreads.count - is_of_sample(measure);

    switch (measure) {
    case SAMPLE_COVARIANCE:
    case POPULATION_COVARIANCE:
        return spreads.both / divisor;
    case CORRELATION:
        return spreads.both / sqrt(spreads.x * spreads.y);
    case SLOPE:
        return spreads.both / spreads.x;
    case INTERCEPT:
        return (total_of(state, TERM_Y) - total_of(state, TERM_X) * spreads.both / spreads.x) /
               divisor;
    case DETERMINATION:
        return spreads.y == 0 ? 1 : spreads.both * spreads.both / (spreads.x * spreads.y);
    case SPREAD_OF_X:
        return spreads.x;
    case SPREAD_OF_Y:
        return spreads.y;
    case SPREAD_OF_BOTH:
        return spreads.both;
    case MEAN_OF_X:
    case MEAN_OF_Y:
        return total_of(state, measure == MEAN_OF_X ? TERM_X : TERM_Y) / divisor;
    default:
        return is_deviation(measure) ? sqrt(spreads.x / divisor) : spreads.x / divisor;
    }
}

static bool float_measure(const struct float_sums *state, enum measure measure, int64_t count,
                          struct arena *arena, struct value *out, struct error *err)
{
    struct spreads spreads = {.count = (double)count, .x = spread_of(state, TERM_X, TERM_X, count)};
    bool divides_by_x = measure >= CORRELATION && measure <= DETERMINATION;

    (void)arena;
    if (measure >= SAMPLE_COVARIANCE) {
        spreads.y = spread_of(state, TERM_Y, TERM_Y, count);
        spreads.both = spread_of(state, TERM_X, TERM_Y, count);
    }
    if (isinf(spreads.x) || isinf(spreads.y) || isinf(spreads.both)) {
        error_set(err, ERROR_DATA, "value out of range: overflow");
        return false;
    }
    bool is_undefined = count == is_of_sample(measure) || (divides_by_x && spreads.x == 0) ||
                        (measure == CORRELATION && spreads.y == 0);

    *out =
        is_undefined ? (struct value){0} : floating_value(measure_floats(state, measure, spreads));
    return true;
}

/* A result is given no call, so each measure needs a function of its own. */
#define RESULT(family, measure)                                                                    \
    static bool family##_##measure(const void *state, int64_t count, struct arena *arena,          \
                                   struct value *out, struct error *err)                           \
    {                                                                                              \
        return family##_measure(state, measure, count, arena, out, err);                           \
    }

RESULT(numeric, SAMPLE_VARIANCE)
RESULT(numeric, POPULATION_VARIANCE)
RESULT(numeric, SAMPLE_DEVIATION)
RESULT(numeric, POPULATION_DEVIATION)
RESULT(float, SAMPLE_VARIANCE)
RESULT(float, POPULATION_VARIANCE)
RESULT(float, SAMPLE_DEVIATION)
RESULT(float, POPULATION_DEVIATION)
RESULT(float, SAMPLE_COVARIANCE)
RESULT(float, POPULATION_COVARIANCE)
RESULT(float, CORRELATION)
RESULT(float, SLOPE)
RESULT(float, INTERCEPT)
RESULT(float, DETERMINATION)
RESULT(float, SPREAD_OF_X)
RESULT(float, SPREAD_OF_Y)
RESULT(float, SPREAD_OF_BOTH)
RESULT(float, MEAN_OF_X)
RESULT(float, MEAN_OF_Y)

#define MEASURE(text, family, prepare, measure)                                                    \
    {                                                                                              \
        .name = (text), .kind = AGGREGATE_ACCUMULATED, .state_size = sizeof(struct family##_sums), \
        .start = (prepare), .add = family##_add, .result = family##_##measure,                     \
        .encode = family##_encode, .decode = family##_decode                                       \
    }
#define SPREADS(family, prepare)                                                                   \
    MEASURE("variance", family, prepare, SAMPLE_VARIANCE),                                         \
        MEASURE("var_samp", family, prepare, SAMPLE_VARIANCE),                                     \
        MEASURE("var_pop", family, prepare, POPULATION_VARIANCE),                                  \
        MEASURE("stddev", family, prepare, SAMPLE_DEVIATION),                                      \
        MEASURE("stddev_samp", family, prepare, SAMPLE_DEVIATION),                                 \
        MEASURE("stddev_pop", family, prepare, POPULATION_DEVIATION)

const struct aggregate_function numeric_spread_aggregates[] = {SPREADS(numeric, numeric_start),
                                                               {0}};
const struct aggregate_function float_spread_aggregates[] = {SPREADS(float, NULL), {0}};

const struct aggregate_function regression_aggregates[] = {
    {.name = "regr_count", .kind = AGGREGATE_COUNT},
    MEASURE("covar_samp", float, NULL, SAMPLE_COVARIANCE),
    MEASURE("covar_pop", float, NULL, POPULATION_COVARIANCE),
    MEASURE("corr", float, NULL, CORRELATION),
    MEASURE("regr_slope", float, NULL, SLOPE),
    MEASURE("regr_intercept", float, NULL, INTERCEPT),
    MEASURE("regr_r2", float, NULL, DETERMINATION),
    MEASURE("regr_sxx", float, NULL, SPREAD_OF_X),
    MEASURE("regr_syy", float, NULL, SPREAD_OF_Y),
    MEASURE("regr_sxy", float, NULL, SPREAD_OF_BOTH),
    MEASURE("regr_avgx", float, NULL, MEAN_OF_X),
    MEASURE("regr_avgy", float, NULL, MEAN_OF_Y),
    {0},
};
