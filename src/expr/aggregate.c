/*
 * Sums and averages. Every state is exact and cannot overflow, so taking a value
 * back restores the total that there would have been without it. The encodings of
 * the states are part of the storage format.
 */
#include "expr/aggregate.h"

#include <float.h>
#include <stdlib.h>

#include "data/floating.h"
#include "data/interval.h"
#include "data/numeric_math.h"
#include "expr/function.h"
#include "expr/tally.h"

const struct aggregate_function aggregate_count = {.name = "count", .kind = AGGREGATE_COUNT};
const struct aggregate_function aggregate_min = {.name = "min", .kind = AGGREGATE_LEAST};
const struct aggregate_function aggregate_max = {.name = "max", .kind = AGGREGATE_GREATEST};
const struct aggregate_function aggregate_any_value = {.name = "any_value",
                                                       .kind = AGGREGATE_LEAST};

void *aggregate_new_state(const struct aggregate_call *call, struct arena *arena)
{
    void *state = arena_alloc(arena, 1, call->function->state_size);

    if (call->function->start) {
        call->function->start(state, call, arena);
    }
    return state;
}

bool aggregate_fail_too_many(const struct aggregate_call *call, struct error *err)
{
    error_set(err, ERROR_DATA, "%s is given more than %d values in one group", call->function->name,
              AGGREGATE_MOST_COLLECTED);
    return false;
}

static bool divide_by_count(int64_t count, struct arena *arena, struct value *value,
                            struct error *err)
{
    struct value divisor = numeric_from_integer(count);

    return numeric_calculate('/', value, &divisor, arena, value, err);
}

/* Integers. The state is one tally. */

static void integer_add(void *state, const struct value *value, int64_t weight, struct arena *arena)
{
    tally_add(state, (__int128)value->integer * weight, arena);
}

static void integer_encode(const void *state, struct buffer *out)
{
    tally_encode(state, out);
}

static void integer_decode(void *state, struct decoder *decoder, struct arena *arena)
{
    tally_decode(state, decoder, arena);
}

static bool tally_to_numeric(const struct tally *tally, int scale, struct arena *arena,
                             struct value *out, struct error *err)
{
    if (!tally->size) {
        return numeric_from_wide(tally->small, scale, arena, out, err);
    }
    mpz_t digits;

    mpz_init(digits);
    tally_get(tally, digits);
    bool fits = numeric_from_big(digits, scale, arena, out, err);

    mpz_clear(digits);
    return fits;
}

static bool tally_to_integer(const struct tally *tally, int64_t *out)
{
    if (!tally->size) {
        *out = (int64_t)tally->small;
        return *out == tally->small;
    }
    mpz_t total;

    mpz_init(total);
    tally_get(tally, total);
    bool fits = mpz_fits_slong_p(total);

    *out = mpz_get_si(total);
    mpz_clear(total);
    return fits;
}

static bool integer_sum(const void *state, int64_t count, struct arena *arena, struct value *out,
                        struct error *err)
{
    (void)count;
    (void)arena;
    *out = value_integer(0);
    return tally_to_integer(state, &out->integer) || fail_out_of_range("bigint", err);
}

static bool bigint_sum(const void *state, int64_t count, struct arena *arena, struct value *out,
                       struct error *err)
{
    (void)count;
    return tally_to_numeric(state, 0, arena, out, err);
}

static bool integer_average(const void *state, int64_t count, struct arena *arena,
                            struct value *out, struct error *err)
{
    return tally_to_numeric(state, 0, arena, out, err) && divide_by_count(count, arena, out, err);
}

/*
 * Values that take no part in a total are counted. Stored as a byte with a bit for
 * each count that is not zero, and then those counts as signed varints.
 */
enum special {
    SPECIAL_NAN,
    SPECIAL_INFINITY,
    SPECIAL_MINUS_INFINITY,
    SPECIAL_MINUS_ZERO,
    SPECIAL_COUNT
};

static void specials_encode(const int64_t *counts, struct buffer *out)
{
    size_t flags = out->length;

    buffer_append_byte(out, 0);
    for (int i = 0; i < SPECIAL_COUNT; i++) {
        if (counts[i]) {
            out->data[flags] = (char)(out->data[flags] | 1 << i);
            buffer_append_signed(out, counts[i]);
        }
    }
}

static void specials_decode(int64_t *counts, struct decoder *decoder)
{
    uint8_t flags = decode_byte(decoder);

    for (int i = 0; i < SPECIAL_COUNT; i++) {
        counts[i] = flags & 1 << i ? decode_signed(decoder) : 0;
    }
}

/* NaN, an infinity, or 0 if the finite values decide. */
static double specials_sum(const int64_t *counts)
{
    return (counts[SPECIAL_NAN] ? NAN : 0) + (counts[SPECIAL_INFINITY] ? INFINITY : 0) -
           (counts[SPECIAL_MINUS_INFINITY] ? INFINITY : 0);
}

/*
 * Numerics. A sum has the largest scale among its values, so there is a subtotal for
 * each scale. Stored as the specials, the number of subtotals, and for each its
 * scale, count and tally.
 */
struct subtotal {
    int64_t count;
    int scale;
    struct tally digits;
};

struct numeric_state {
    int64_t specials[SPECIAL_COUNT];
    struct subtotal first; /* A column with a declared scale needs no other. */
    struct subtotal *others;
    size_t other_count;
};

/* Midway through a batch, additions and retractions of different values may cancel in count. */
static bool subtotal_is_used(const struct subtotal *subtotal)
{
    return subtotal->count || subtotal->digits.small || subtotal->digits.size;
}

static const struct subtotal *subtotal_at(const struct numeric_state *state, size_t index)
{
    return index ? &state->others[index - 1] : &state->first;
}

static struct subtotal *subtotal_for(struct numeric_state *state, int scale, struct arena *arena)
{
    if (state->first.scale == scale) {
        return &state->first;
    }
    for (size_t i = 0; i < state->other_count; i++) {
        if (state->others[i].scale == scale) {
            return &state->others[i];
        }
    }
    struct subtotal *subtotal = &state->first;

    if (subtotal_is_used(subtotal)) {
        state->others = arena_extend(arena, state->others, state->other_count, sizeof *subtotal);
        subtotal = &state->others[state->other_count++];
    }
    subtotal->scale = scale;
    return subtotal;
}

static void numeric_add(void *untyped, const struct value *value, int64_t weight,
                        struct arena *arena)
{
    struct numeric_state *state = untyped;

    if (value->kind != VALUE_DECIMAL && !numeric_is_finite(value)) {
        enum numeric_class class = numeric_classify(value);

        state->specials[class == NUMERIC_NAN        ? SPECIAL_NAN
                        : class == NUMERIC_INFINITY ? SPECIAL_INFINITY
                                                    : SPECIAL_MINUS_INFINITY] += weight;
        return;
    }
    struct subtotal *subtotal = subtotal_for(state, numeric_scale(value), arena);

    subtotal->count += weight;
    if (value->kind == VALUE_DECIMAL) {
        tally_add(&subtotal->digits, (__int128)value->integer * weight, arena);
        return;
    }
    mpz_t digits;

    mpz_init(digits);
    numeric_to_big(value, digits);
    tally_add_big(&subtotal->digits, digits, weight, arena);
    mpz_clear(digits);
}

static void numeric_encode(const void *untyped, struct buffer *out)
{
    const struct numeric_state *state = untyped;
    size_t used = 0;

    specials_encode(state->specials, out);
    for (size_t i = 0; i <= state->other_count; i++) {
        used += subtotal_is_used(subtotal_at(state, i));
    }
    buffer_append_varint(out, used);
    for (size_t i = 0; i <= state->other_count; i++) {
        const struct subtotal *subtotal = subtotal_at(state, i);

        if (subtotal_is_used(subtotal)) {
            buffer_append_varint(out, (uint64_t)subtotal->scale);
            buffer_append_signed(out, subtotal->count);
            tally_encode(&subtotal->digits, out);
        }
    }
}

static void numeric_decode(void *untyped, struct decoder *decoder, struct arena *arena)
{
    struct numeric_state *state = untyped;

    *state = (struct numeric_state){0};
    specials_decode(state->specials, decoder);
    for (uint64_t left = decode_varint(decoder); left > 0 && !decoder->failed; left--) {
        uint64_t scale = decode_varint(decoder);

        if (scale > NUMERIC_MAX_SCALE) {
            decoder->failed = true;
            return;
        }
        struct subtotal *subtotal = subtotal_for(state, (int)scale, arena);

        subtotal->count = decode_signed(decoder);
        tally_decode(&subtotal->digits, decoder, arena);
    }
}

static bool sum_subtotals(const struct numeric_state *state, struct arena *arena, struct value *out,
                          struct error *err)
{
    int scale = 0;
    mpz_t total;
    mpz_t part;

    mpz_inits(total, part, NULL);
    for (size_t i = 0; i <= state->other_count; i++) {
        const struct subtotal *subtotal = subtotal_at(state, i);

        if (subtotal->count) {
            tally_get(&subtotal->digits, part);
            big_shift_decimal(subtotal->scale > scale ? total : part, abs(subtotal->scale - scale));
            scale = subtotal->scale > scale ? subtotal->scale : scale;
            mpz_add(total, total, part);
        }
    }
    bool fits = numeric_from_big(total, scale, arena, out, err);

    mpz_clears(total, part, NULL);
    return fits;
}

static bool numeric_sum(const void *untyped, int64_t count, struct arena *arena, struct value *out,
                        struct error *err)
{
    const struct numeric_state *state = untyped;
    double special = specials_sum(state->specials);

    (void)count;
    if (special != 0) {
        *out = numeric_special(isnan(special) ? NUMERIC_NAN
                               : special > 0  ? NUMERIC_INFINITY
                                              : NUMERIC_MINUS_INFINITY);
        return true;
    }
    return state->other_count
               ? sum_subtotals(state, arena, out, err)
               : tally_to_numeric(&state->first.digits, state->first.scale, arena, out, err);
}

static bool numeric_average(const void *state, int64_t count, struct arena *arena,
                            struct value *out, struct error *err)
{
    return numeric_sum(state, count, arena, out, err) && divide_by_count(count, arena, out, err);
}

/*
 * Floats. The total is digits * 2^exponent, exactly, and is rounded only for a result.
 * Stored as the specials, the exponent and the tally.
 */
struct float_state {
    int64_t specials[SPECIAL_COUNT];
    int exponent; /* That of the finest value since the total was last zero. */
    struct tally digits;
};

static void float_add_slowly(struct float_state *state, int64_t significand, int exponent,
                             int64_t weight, struct arena *arena)
{
    mpz_t number;

    mpz_init(number);
    if (exponent < state->exponent) {
        tally_get(&state->digits, number);
        mpz_mul_2exp(number, number, (mp_bitcnt_t)(state->exponent - exponent));
        tally_set(&state->digits, number, arena);
        state->exponent = exponent;
    }
    mpz_set_si(number, significand);
    mpz_mul_2exp(number, number, (mp_bitcnt_t)(exponent - state->exponent));
    tally_add_big(&state->digits, number, weight, arena);
    mpz_clear(number);
}

static void float_add(void *untyped, const struct value *value, int64_t weight, struct arena *arena)
{
    struct float_state *state = untyped;
    double real = value->real;
    int exponent;
    __int128 term;

    if (!isfinite(real)) {
        state->specials[isnan(real) ? SPECIAL_NAN
                        : real > 0  ? SPECIAL_INFINITY
                                    : SPECIAL_MINUS_INFINITY] += weight;
        return;
    }
    if (real == 0) {
        state->specials[SPECIAL_MINUS_ZERO] += signbit(real) ? weight : 0;
        return;
    }
    int64_t significand = (int64_t)ldexp(frexp(real, &exponent), DBL_MANT_DIG);

    exponent -= DBL_MANT_DIG;
    if (!state->digits.small && !state->digits.size) {
        state->exponent = exponent;
    }
    int shift = exponent - state->exponent;

    if (shift >= 0 && shift < 127 &&
        !__builtin_mul_overflow((__int128)significand * weight, (__int128)1 << shift, &term)) {
        tally_add(&state->digits, term, arena);
    } else {
        float_add_slowly(state, significand, exponent, weight, arena);
    }
}

static void float_encode(const void *untyped, struct buffer *out)
{
    const struct float_state *state = untyped;

    specials_encode(state->specials, out);
    buffer_append_signed(out, state->exponent);
    tally_encode(&state->digits, out);
}

static void float_decode(void *untyped, struct decoder *decoder, struct arena *arena)
{
    struct float_state *state = untyped;

    specials_decode(state->specials, decoder);
    state->exponent = (int16_t)decode_signed(decoder);
    tally_decode(&state->digits, decoder, arena);
}

/* The total's top 62 bits, the last of which is set if any below it was. That rounds alike. */
static int64_t leading_bits(const struct float_state *state, int *exponent)
{
    enum {
        KEPT_BITS = 62
    };
    mpz_t total;

    mpz_init(total);
    tally_get(&state->digits, total);
    size_t bits = mpz_sizeinbase(total, 2);
    size_t dropped = bits > KEPT_BITS ? bits - KEPT_BITS : 0;
    bool is_inexact = mpz_scan1(total, 0) < dropped;

    mpz_tdiv_q_2exp(total, total, dropped);
    int64_t leading = (int64_t)(mpz_get_ui(total) | is_inexact) * mpz_sgn(total);

    mpz_clear(total);
    *exponent = state->exponent + (int)dropped;
    return leading;
}

static bool float_total(const struct float_state *state, bool is_single, struct value *out,
                        struct error *err)
{
    double total = specials_sum(state->specials);

    if (total == 0) {
        int exponent;
        int64_t leading = leading_bits(state, &exponent);

        total = is_single ? ldexpf((float)leading, exponent) : ldexp((double)leading, exponent);
        if (isinf(total)) {
            error_set(err, ERROR_DATA, "value out of range: overflow");
            return false;
        }
    }
    *out = floating_value(total);
    return true;
}

static bool float_sum(const struct float_state *state, int64_t count, bool is_single,
                      struct value *out, struct error *err)
{
    *out = value_float(-0.0);
    return state->specials[SPECIAL_MINUS_ZERO] == count || float_total(state, is_single, out, err);
}

static bool real_sum(const void *state, int64_t count, struct arena *arena, struct value *out,
                     struct error *err)
{
    (void)arena;
    return float_sum(state, count, true, out, err);
}

static bool double_sum(const void *state, int64_t count, struct arena *arena, struct value *out,
                       struct error *err)
{
    (void)arena;
    return float_sum(state, count, false, out, err);
}

static bool float_average(const void *state, int64_t count, struct arena *arena, struct value *out,
                          struct error *err)
{
    (void)arena;
    if (!float_total(state, false, out, err)) {
        return false;
    }
    *out = floating_value(out->real / (double)count);
    return true;
}

/* Intervals. Stored as the count of infinite ones, then a tally each of months, days and micros. */
struct interval_state {
    int64_t infinite_count;
    struct tally fields[3];
};

static void interval_add(void *untyped, const struct value *value, int64_t weight,
                         struct arena *arena)
{
    struct interval_state *state = untyped;
    struct interval interval = interval_of(value);

    state->infinite_count += interval_is_infinite(interval) ? weight : 0;
    tally_add(&state->fields[0], (__int128)interval.months * weight, arena);
    tally_add(&state->fields[1], (__int128)interval.days * weight, arena);
    tally_add(&state->fields[2], (__int128)interval.micros * weight, arena);
}

static void interval_encode(const void *untyped, struct buffer *out)
{
    const struct interval_state *state = untyped;

    buffer_append_signed(out, state->infinite_count);
    for (size_t i = 0; i < COUNT_OF(state->fields); i++) {
        tally_encode(&state->fields[i], out);
    }
}

static void interval_decode(void *untyped, struct decoder *decoder, struct arena *arena)
{
    struct interval_state *state = untyped;

    state->infinite_count = decode_signed(decoder);
    for (size_t i = 0; i < COUNT_OF(state->fields); i++) {
        tally_decode(&state->fields[i], decoder, arena);
    }
}

static bool interval_sum(const void *untyped, int64_t count, struct arena *arena, struct value *out,
                         struct error *err)
{
    const struct interval_state *state = untyped;
    int64_t fields[COUNT_OF(state->fields)];
    struct interval total;

    (void)count;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (state->infinite_count || !tally_to_integer(&state->fields[i], &fields[i])) {
            return fail_out_of_range("interval", err);
        }
    }
    if (!interval_from_fields(fields[0], fields[1], fields[2], &total, err)) {
        return false;
    }
    *out = interval_value(total, arena);
    return true;
}

static bool interval_average(const void *state, int64_t count, struct arena *arena,
                             struct value *out, struct error *err)
{
    struct interval average;

    if (!interval_sum(state, count, arena, out, err) ||
        !interval_scale(interval_of(out), (double)count, true, &average, err)) {
        return false;
    }
    *out = interval_value(average, arena);
    return true;
}

#define ACCUMULATED(text, family, state, finish)                                                   \
    {                                                                                              \
        .name = (text), .kind = AGGREGATE_ACCUMULATED, .state_size = sizeof(struct state),         \
        .add = family##_add, .result = (finish), .encode = family##_encode,                        \
        .decode = family##_decode                                                                  \
    }

static const struct {
    enum type_id argument;
    enum type_id result;
    struct aggregate_function function;
} accumulated[] = {
    {TYPE_SMALLINT, TYPE_BIGINT, ACCUMULATED("sum", integer, tally, integer_sum)},
    {TYPE_INTEGER, TYPE_BIGINT, ACCUMULATED("sum", integer, tally, integer_sum)},
    {TYPE_BIGINT, TYPE_NUMERIC, ACCUMULATED("sum", integer, tally, bigint_sum)},
    {TYPE_NUMERIC, TYPE_NUMERIC, ACCUMULATED("sum", numeric, numeric_state, numeric_sum)},
    {TYPE_REAL, TYPE_REAL, ACCUMULATED("sum", float, float_state, real_sum)},
    {TYPE_DOUBLE, TYPE_DOUBLE, ACCUMULATED("sum", float, float_state, double_sum)},
    {TYPE_INTERVAL, TYPE_INTERVAL, ACCUMULATED("sum", interval, interval_state, interval_sum)},
    {TYPE_SMALLINT, TYPE_NUMERIC, ACCUMULATED("avg", integer, tally, integer_average)},
    {TYPE_INTEGER, TYPE_NUMERIC, ACCUMULATED("avg", integer, tally, integer_average)},
    {TYPE_BIGINT, TYPE_NUMERIC, ACCUMULATED("avg", integer, tally, integer_average)},
    {TYPE_NUMERIC, TYPE_NUMERIC, ACCUMULATED("avg", numeric, numeric_state, numeric_average)},
    {TYPE_REAL, TYPE_DOUBLE, ACCUMULATED("avg", float, float_state, float_average)},
    {TYPE_DOUBLE, TYPE_DOUBLE, ACCUMULATED("avg", float, float_state, float_average)},
    {TYPE_INTERVAL, TYPE_INTERVAL, ACCUMULATED("avg", interval, interval_state, interval_average)},
};

const struct aggregate_function *aggregate_find(const char *name, enum type_id argument,
                                                enum type_id *result)
{
    for (size_t i = 0; i < COUNT_OF(accumulated); i++) {
        if (accumulated[i].argument == argument &&
            strcmp(accumulated[i].function.name, name) == 0) {
            *result = accumulated[i].result;
            return &accumulated[i].function;
        }
    }
    return NULL;
}
