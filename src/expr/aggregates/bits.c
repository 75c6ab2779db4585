/*
 * AND, OR and XOR of booleans and integers. The state counts the values that have each bit set.
 * It is stored as a varint with a bit for each count that is not zero, and then those counts.
 */
#include "expr/aggregates/aggregates.h"

enum {
    BITS = 64
};

struct bit_counts {
    int64_t counts[BITS];
};

static void add_bits(void *state, const struct value *value, int64_t weight, struct arena *arena)
{
    int64_t *counts = state;

    (void)arena;
    for (uint64_t bits = (uint64_t)value->integer; bits; bits &= bits - 1) {
        counts[__builtin_ctzll(bits)] += weight;
    }
}

static void encode_truths(const void *state, struct buffer *out)
{
    buffer_append_signed(out, *(const int64_t *)state);
}

static void decode_truths(void *state, struct decoder *decoder, struct arena *arena)
{
    (void)arena;
    *(int64_t *)state = decode_signed(decoder);
}

static bool all_true(const void *state, int64_t count, struct arena *arena, struct value *out,
                     struct error *err)
{
    (void)arena;
    (void)err;
    *out = value_integer(*(const int64_t *)state == count);
    return true;
}

static bool any_true(const void *state, int64_t count, struct arena *arena, struct value *out,
                     struct error *err)
{
    (void)count;
    (void)arena;
    (void)err;
    *out = value_integer(*(const int64_t *)state != 0);
    return true;
}

/* The bits whose counts, under `mask`, differ from `usual`. */
static uint64_t unusual_bits(const struct bit_counts *state, int64_t mask, int64_t usual)
{
    uint64_t bits = 0;

    for (int i = 0; i < BITS; i++) {
        bits |= (uint64_t)((state->counts[i] & mask) != usual) << i;
    }
    return bits;
}

static void encode_bits(const void *state, struct buffer *out)
{
    uint64_t used = unusual_bits(state, -1, 0);

    buffer_append_varint(out, used);
    for (; used; used &= used - 1) {
        buffer_append_signed(out, ((const int64_t *)state)[__builtin_ctzll(used)]);
    }
}

static void decode_bits(void *state, struct decoder *decoder, struct arena *arena)
{
    (void)arena;
    for (uint64_t used = decode_varint(decoder); used; used &= used - 1) {
        ((int64_t *)state)[__builtin_ctzll(used)] = decode_signed(decoder);
    }
}

static bool and_bits(const void *state, int64_t count, struct arena *arena, struct value *out,
                     struct error *err)
{
    (void)arena;
    (void)err;
    *out = value_integer((int64_t)~unusual_bits(state, -1, count));
    return true;
}

static bool or_bits(const void *state, int64_t count, struct arena *arena, struct value *out,
                    struct error *err)
{
    (void)count;
    (void)arena;
    (void)err;
    *out = value_integer((int64_t)unusual_bits(state, -1, 0));
    return true;
}

static bool xor_bits(const void *state, int64_t count, struct arena *arena, struct value *out,
                     struct error *err)
{
    (void)count;
    (void)arena;
    (void)err;
    *out = value_integer((int64_t)unusual_bits(state, 1, 0));
    return true;
}

#define COUNTING(text, state, what, finish)                                                        \
    {                                                                                              \
        .name = (text), .kind = AGGREGATE_ACCUMULATED, .state_size = sizeof(state),                \
        .add = add_bits, .result = (finish), .encode = encode_##what, .decode = decode_##what      \
    }

const struct aggregate_function boolean_aggregates[] = {
    COUNTING("bool_and", int64_t, truths, all_true),
    COUNTING("every", int64_t, truths, all_true),
    COUNTING("bool_or", int64_t, truths, any_true),
    {0},
};

const struct aggregate_function bit_aggregates[] = {
    COUNTING("bit_and", struct bit_counts, bits, and_bits),
    COUNTING("bit_or", struct bit_counts, bits, or_bits),
    COUNTING("bit_xor", struct bit_counts, bits, xor_bits),
    {0},
};
