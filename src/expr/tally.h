/*
 * tally.h - an integer of any size for a running total, fast while it fits 128 bits.
 *
 * A zeroed tally is 0. Past 128 bits it points into the arena that it was last given.
 */
#pragma once

#include <gmp.h>

#include "base/arena.h"
#include "base/buffer.h"

/* Aggregate states need only the alignment of a pointer. */
typedef __int128 __attribute__((aligned(8))) tally_word;

struct tally {
    tally_word small; /* The total is this plus the limbs. */
    mp_limb_t *limbs;
    int32_t size; /* Limbs in use, negated if they are negative. */
    int32_t capacity;
};

void tally_get(const struct tally *tally, mpz_t out);
void tally_set(struct tally *tally, const mpz_t number, struct arena *arena);
/* Adds number * weight. */
void tally_add_big(struct tally *tally, const mpz_t number, int64_t weight, struct arena *arena);
void tally_add_slowly(struct tally *tally, __int128 number, struct arena *arena);

static inline void tally_add(struct tally *tally, __int128 number, struct arena *arena)
{
    __int128 sum;

    if (__builtin_add_overflow(tally->small, number, &sum)) {
        tally_add_slowly(tally, number, arena);
    } else {
        tally->small = sum;
    }
}

/*
 * The storage format is a signed varint with twice the total, if that is below 2^62
 * and there are no limbs. Otherwise it holds twice `size` plus one, and 16 bytes of
 * `small` and 8 for each limb follow, all big-endian, the lowest limb first.
 */
void tally_encode(const struct tally *tally, struct buffer *out);
void tally_decode(struct tally *tally, struct decoder *decoder, struct arena *arena);
