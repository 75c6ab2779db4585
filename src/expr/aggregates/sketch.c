/*
 * approx_count_distinct, as Flajolet and Martin's probabilistic counting, which can take a row
 * back.
 *
 * A value's hash picks a cell: one of SKETCH_BUCKETS, at a level that is half as likely as the one
 * before. The call is a DISTINCT one over cells, so the operator keeps at most that many counts
 * for a group, and the state is how many cells of each level are occupied. The estimate is the
 * number of values that makes those likeliest. Its standard error is 0.65 / sqrt(buckets).
 */
#include <math.h>
#include <xxhash.h>

#include "data/key.h"
#include "expr/aggregates/aggregates.h"
#include "expr/function.h"
#include "expr/workbench.h"

enum {
    BUCKET_BITS = 12,
    SKETCH_BUCKETS = 1 << BUCKET_BITS,
    LEVELS = 40,
    HALVINGS = 40,
};

struct sketch {
    int64_t occupied[LEVELS];
};

static bool find_cell(const struct call *call, struct value *out)
{
    struct buffer *key = workbench_text();

    key_encode(call_type(call, 0), &call->arguments[0], key);
    uint64_t hash = XXH3_64bits(key->data, key->length);
    int64_t level = __builtin_ctzll(hash >> BUCKET_BITS | UINT64_C(1) << (LEVELS - 1));

    *out = value_integer(level << BUCKET_BITS | (int64_t)(hash % SKETCH_BUCKETS));
    return true;
}

const struct function function_sketch_cell = {
    .name = "sketch_cell", .result = TYPE_INTEGER, .eval = find_cell, .never_fails = true};

static void add_cell(void *state, const struct value *value, int64_t weight, struct arena *arena)
{
    (void)arena;
    ((struct sketch *)state)->occupied[value->integer >> BUCKET_BITS] += weight;
}

/* The slope of the logarithm of the likelihood, which falls as `values` grows. */
static double slope(const struct sketch *sketch, double values)
{
    double total = 0;

    for (int level = 0; level < LEVELS; level++) {
        double chance = ldexp(1, -BUCKET_BITS - level - 1);
        double occupied = (double)sketch->occupied[level];

        total -= (SKETCH_BUCKETS - occupied) * chance;
        total += occupied > 0 ? occupied * chance / expm1(values * chance) : 0;
    }
    return total;
}

static bool estimate(const void *state, int64_t count, struct arena *arena, struct value *out,
                     struct error *err)
{
    double low = log2((double)count);
    double high = LEVELS + BUCKET_BITS;

    (void)arena;
    (void)err;
    for (int i = 0; i < HALVINGS; i++) {
        double middle = (low + high) / 2;

        *(slope(state, exp2(middle)) > 0 ? &low : &high) = middle;
    }
    *out = value_integer(llround(exp2(low)));
    return true;
}

static void encode_sketch(const void *state, struct buffer *out)
{
    for (int level = 0; level < LEVELS; level++) {
        buffer_append_signed(out, ((const struct sketch *)state)->occupied[level]);
    }
}

static void decode_sketch(void *state, struct decoder *decoder, struct arena *arena)
{
    (void)arena;
    for (int level = 0; level < LEVELS; level++) {
        ((struct sketch *)state)->occupied[level] = decode_signed(decoder);
    }
}

const struct aggregate_function aggregate_sketch = {.name = "approx_count_distinct",
                                                    .kind = AGGREGATE_ACCUMULATED,
                                                    .is_zero_for_none = true,
                                                    .state_size = sizeof(struct sketch),
                                                    .add = add_cell,
                                                    .result = estimate,
                                                    .encode = encode_sketch,
                                                    .decode = decode_sketch};
