/* Aggregates whose state has a fixed size: counts, sums, extremes and moments. */
#include "data/floating.h"
#include "data/row.h"
#include "expr/ksql/decimals.h"
#include "expr/ksql/routine.h"
#include "expr/ksql/values.h"

/* The state of COUNT, SUM, MIN and MAX is one value, which is NULL at first. */

static void encode_value(const struct aggregator_call *call, const void *state, struct buffer *out)
{
    (void)call;
    value_encode(state, out);
}

static void decode_value(const struct aggregator_call *call, void *state, struct decoder *decoder,
                         struct arena *arena)
{
    (void)call;
    (void)arena;
    value_decode(decoder, state);
}

static void accumulate(const struct type *type, struct value *sum, const struct value *term,
                       int sign, struct arena *arena)
{
    if (value_is_null(term)) {
        return;
    }
    if (type->id == TYPE_DOUBLE) {
        *sum = floating_value(sum->real + sign * term->real);
    } else if (type->id != TYPE_NUMERIC) {
        *sum = ksql_wrap(type, (uint64_t)sum->integer + (uint64_t)sign * (uint64_t)term->integer);
    } else {
        struct value so_far = value_is_null(sum) ? numeric_small(0, 0) : *sum;
        struct error err;

        /* Only a view's unsized numerics can get this large. Their sum is then never shown. */
        if (!numeric_calculate(sign > 0 ? '+' : '-', &so_far, term, arena, sum, &err)) {
            *sum = numeric_special(NUMERIC_NAN);
        }
    }
}

static void count_row(const struct aggregator_call *call, struct value *count,
                      const struct aggregator_input *input, int sign, struct arena *arena)
{
    (void)arena;
    if (!call->argument_count || !value_is_null(input->arguments)) {
        *count = value_integer(count->integer + sign);
    }
}

static void sum_row(const struct aggregator_call *call, struct value *sum,
                    const struct aggregator_input *input, int sign, struct arena *arena)
{
    const struct type *type = call->arguments[0]->type;

    if (type->id != TYPE_ARRAY || value_is_null(input->arguments)) {
        accumulate(type, sum, input->arguments, sign, arena);
        return;
    }
    struct value subtotal = {0};

    for (struct decoder items = container_items(type, input->arguments); items.rest.length;) {
        struct value item;

        value_decode(&items, &item);
        accumulate(call->type, &subtotal, &item, 1, arena);
    }
    accumulate(call->type, sum, &subtotal, sign, arena);
}

static void merge_sums(const struct aggregator_call *call, void *state, const void *later,
                       struct arena *arena)
{
    accumulate(call->type, state, later, 1, arena);
}

static bool sum_result(const struct aggregator_call *call, const void *state, struct arena *arena,
                       struct value *out, struct error *err)
{
    const struct value *sum = state;

    if (call->type->id != TYPE_NUMERIC) {
        *out = call->type->id == TYPE_DOUBLE ? value_float(sum->real) : value_integer(sum->integer);
        return true;
    }
    *out = value_is_null(sum) ? numeric_small(0, 0) : *sum;
    return numeric_is_finite(out) ? decimal_fit(call->type, out, true, arena, out, err)
                                  : fail_out_of_range("sum", err);
}

/* Defines NAME_add and NAME_undo, from a step that takes a sign. */
#define ADD_AND_UNDO(name, step)                                                                   \
    static void name##_add(const struct aggregator_call *call, void *state,                        \
                           const struct aggregator_input *input, struct arena *arena)              \
    {                                                                                              \
        step(call, state, input, 1, arena);                                                        \
    }                                                                                              \
    static void name##_undo(const struct aggregator_call *call, void *state,                       \
                            const struct aggregator_input *input, struct arena *arena)             \
    {                                                                                              \
        step(call, state, input, -1, arena);                                                       \
    }

ADD_AND_UNDO(count, count_row)
ADD_AND_UNDO(sum, sum_row)

#define SUMMING(title, steps)                                                                      \
    {                                                                                              \
        .name = (title), .state_size = sizeof(struct value), .add = steps##_add,                   \
        .undo = steps##_undo, .merge = merge_sums, .result = sum_result, .encode = encode_value,   \
        .decode = decode_value                                                                     \
    }

static const struct aggregator counter = SUMMING("COUNT", count);
static const struct aggregator adder = SUMMING("SUM", sum);
static const struct aggregator list_adder = SUMMING("SUM_LIST", sum);

static const struct aggregator maximum;

static void merge_extremes(const struct aggregator_call *call, void *state, const void *later,
                           struct arena *arena)
{
    struct value *best = state;
    int sign = call->function == &maximum ? 1 : -1;

    if (!value_is_null(later) &&
        (value_is_null(best) || sign * ksql_compare(call->type, later, best) > 0)) {
        *best = value_copy(later, arena);
    }
}

static void add_extreme(const struct aggregator_call *call, void *state,
                        const struct aggregator_input *input, struct arena *arena)
{
    merge_extremes(call, state, input->arguments, arena);
}

static bool extreme_result(const struct aggregator_call *call, const void *state,
                           struct arena *arena, struct value *out, struct error *err)
{
    (void)call;
    (void)arena;
    (void)err;
    *out = *(const struct value *)state;
    return true;
}

#define EXTREME(title)                                                                             \
    {                                                                                              \
        .name = (title), .state_size = sizeof(struct value), .add = add_extreme,                   \
        .merge = merge_extremes, .result = extreme_result, .encode = encode_value,                 \
        .decode = decode_value                                                                     \
    }

static const struct aggregator maximum = EXTREME("MAX");
static const struct aggregator minimum = EXTREME("MIN");

/* The others keep a count and some sums. Each formula rounds as ksqlDB's does. */

enum {
    SUM_X,
    SQUARES_X, /* For a deviation, of the distances from the mean. */
    SUM_Y,
    SQUARES_Y,
    PRODUCTS,
    SUM_COUNT,
};

struct moments {
    int64_t count;
    int64_t whole_sum; /* For the average of integers, which a double would round. */
    double sums[SUM_COUNT];
};

static const struct aggregator average;
static const struct aggregator deviation;
static const struct aggregator correlation;

static size_t sums_kept(const struct aggregator_call *call)
{
    return call->function == &average ? 1 : call->function == &correlation ? SUM_COUNT : 2;
}

static void encode_moments(const struct aggregator_call *call, const void *state,
                           struct buffer *out)
{
    const struct moments *moments = state;

    buffer_append_signed(out, moments->count);
    buffer_append_signed(out, moments->whole_sum);
    for (size_t i = 0; i < sums_kept(call); i++) {
        buffer_append_big_endian(out, (uint64_t)value_float(moments->sums[i]).integer,
                                 sizeof(double));
    }
}

static void decode_moments(const struct aggregator_call *call, void *state, struct decoder *decoder,
                           struct arena *arena)
{
    struct moments *moments = state;

    (void)arena;
    *moments = (struct moments){.count = decode_signed(decoder)};
    moments->whole_sum = decode_signed(decoder);
    for (size_t i = 0; i < sums_kept(call); i++) {
        moments->sums[i] = value_integer((int64_t)decode_big_endian(decoder, sizeof(double))).real;
    }
}

static void add_whole(struct moments *moments, uint64_t bits)
{
    moments->whole_sum = (int64_t)((uint64_t)moments->whole_sum + bits);
}

static void step_moments(const struct aggregator_call *call, struct moments *moments,
                         const struct aggregator_input *input, int sign, struct arena *arena)
{
    const struct value *arguments = input->arguments;
    double *sums = moments->sums;

    (void)arena;
    if (value_is_null(arguments) || value_is_null(&arguments[call->argument_count - 1])) {
        return;
    }
    moments->count += sign;
    if (arguments->kind == VALUE_INTEGER) {
        add_whole(moments, (uint64_t)sign * (uint64_t)arguments->integer);
        return;
    }
    double x = arguments[0].real;
    /* The number of values with this one among them. */
    double count = (double)(moments->count + (sign < 0));

    if (call->function == &correlation) {
        double y = arguments[1].real;

        sums[SQUARES_X] += sign * (x * x);
        sums[SUM_Y] += sign * y;
        sums[SQUARES_Y] += sign * (y * y);
        sums[PRODUCTS] += sign * (x * y);
    } else if (count > 1) {
        /* The update of Youngs and Cramer. */
        double distance = x * (count + (sign < 0)) - (sums[SUM_X] + x);

        sums[SQUARES_X] += sign * (distance * distance / (count * (count - 1)));
    }
    sums[SUM_X] += sign * x;
}

ADD_AND_UNDO(moments, step_moments)

static void merge_moments(const struct aggregator_call *call, void *state, const void *later,
                          struct arena *arena)
{
    struct moments *moments = state;
    const struct moments *other = later;
    double counts[] = {(double)moments->count, (double)other->count};
    double between = 0;

    (void)arena;
    if (call->function != &correlation && moments->count && other->count) {
        double gap = moments->sums[SUM_X] / counts[0] - other->sums[SUM_X] / counts[1];

        between = counts[0] * counts[1] * gap * gap / (counts[0] + counts[1]);
    }
    for (size_t i = 0; i < SUM_COUNT; i++) {
        moments->sums[i] += other->sums[i];
    }
    moments->sums[SQUARES_X] += between;
    moments->count += other->count;
    add_whole(moments, (uint64_t)other->whole_sum);
}

static double statistic_of(const struct aggregator *function, const struct moments *moments)
{
    const double *sums = moments->sums;
    double count = (double)moments->count;

    if (function == &average) {
        return moments->count ? (sums[SUM_X] + (double)moments->whole_sum) / count : 0;
    }
    if (function == &correlation) {
        return (count * sums[PRODUCTS] - sums[SUM_X] * sums[SUM_Y]) /
               sqrt((count * sums[SQUARES_X] - sums[SUM_X] * sums[SUM_X]) *
                    (count * sums[SQUARES_Y] - sums[SUM_Y] * sums[SUM_Y]));
    }
    double variance = count < 2 ? 0 : sums[SQUARES_X] / (count - 1);

    return function == &deviation ? sqrt(variance) : variance;
}

static bool moments_result(const struct aggregator_call *call, const void *state,
                           struct arena *arena, struct value *out, struct error *err)
{
    (void)arena;
    (void)err;
    *out = floating_value(statistic_of(call->function, state));
    return true;
}

#define OF_MOMENTS(title)                                                                          \
    {                                                                                              \
        .name = (title), .state_size = sizeof(struct moments), .add = moments_add,                 \
        .undo = moments_undo, .merge = merge_moments, .result = moments_result,                    \
        .encode = encode_moments, .decode = decode_moments                                         \
    }

static const struct aggregator average = OF_MOMENTS("AVG");
static const struct aggregator variance = OF_MOMENTS("STDDEV_SAMP");
static const struct aggregator deviation = OF_MOMENTS("STDDEV_SAMPLE");
static const struct aggregator correlation = OF_MOMENTS("CORRELATION");

const struct routine statistic_routines[] = {
    {.name = "AVG",
     .doc = "The mean of the values that are not NULL, and 0 if there are none.",
     .takes = "X value",
     .gives = "DOUBLE",
     .each = "INT BIGINT DOUBLE",
     .aggregator = &average},
    {.name = "CORRELATION",
     .doc = "Pearson's coefficient, over the rows that have both values.",
     .takes = "DOUBLE x, DOUBLE y",
     .gives = "DOUBLE",
     .aggregator = &correlation},
    {.name = "COUNT",
     .doc = "The number of rows, or of those in which the value is not NULL.",
     .takes = "T value",
     .optional = 1,
     .gives = "BIGINT",
     .aggregator = &counter},
    {.name = "MAX",
     .doc = "The largest value.",
     .takes = "X value",
     .gives = "X",
     .each = ROUTINE_ORDERED,
     .aggregator = &maximum},
    {.name = "MIN",
     .doc = "The smallest value.",
     .takes = "X value",
     .gives = "X",
     .each = ROUTINE_ORDERED,
     .aggregator = &minimum},
    {.name = "STDDEV_SAMP",
     .doc = "The sample's variance, despite its name. It is 0 below two values.",
     .takes = "DOUBLE value",
     .gives = "DOUBLE",
     .aggregator = &variance},
    {.name = "STDDEV_SAMPLE",
     .doc = "The sample's standard deviation. It is 0 below two values.",
     .takes = "DOUBLE value",
     .gives = "DOUBLE",
     .aggregator = &deviation},
    {.name = "SUM",
     .doc = "The sum of the values that are not NULL, in their own type.",
     .takes = "X value",
     .gives = "X",
     .each = ROUTINE_NUMBERS,
     .aggregator = &adder},
    {.name = "SUM_LIST",
     .doc = "The sum of the elements of every array.",
     .takes = "ARRAY<X> values",
     .gives = "X",
     .each = "INT BIGINT DOUBLE",
     .aggregator = &list_adder},
    {0},
};
