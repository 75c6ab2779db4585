#include "expr/tally.h"

#include <assert.h>
#include <stdlib.h>

#include "data/numeric_math.h"

static_assert(sizeof(mp_limb_t) == sizeof(uint64_t), "The storage format has 64-bit limbs.");

void tally_get(const struct tally *tally, mpz_t out)
{
    mpz_t limbs;

    big_set_wide(out, tally->small);
    if (tally->size) {
        mpz_add(out, out, mpz_roinit_n(limbs, tally->limbs, tally->size));
    }
}

void tally_set(struct tally *tally, const mpz_t number, struct arena *arena)
{
    int32_t count = (int32_t)mpz_size(number);

    if (mpz_sizeinbase(number, 2) < 128) {
        tally->small =
            ((__int128)mpz_getlimbn(number, 1) << 64 | mpz_getlimbn(number, 0)) * mpz_sgn(number);
        tally->size = 0;
        return;
    }
    if (count > tally->capacity) {
        tally->capacity = 2 * count;
        tally->limbs = arena_alloc(arena, (size_t)tally->capacity, sizeof *tally->limbs);
    }
    memcpy(tally->limbs, mpz_limbs_read(number), (size_t)count * sizeof *tally->limbs);
    tally->size = count * mpz_sgn(number);
    tally->small = 0;
}

void tally_add_big(struct tally *tally, const mpz_t number, int64_t weight, struct arena *arena)
{
    mpz_t total;

    mpz_init(total);
    tally_get(tally, total);
    (weight < 0 ? mpz_submul_ui : mpz_addmul_ui)(total, number, digits_magnitude(weight));
    tally_set(tally, total, arena);
    mpz_clear(total);
}

void tally_add_slowly(struct tally *tally, __int128 number, struct arena *arena)
{
    mpz_t big;

    mpz_init(big);
    big_set_wide(big, number);
    tally_add_big(tally, big, 1, arena);
    mpz_clear(big);
}

void tally_encode(const struct tally *tally, struct buffer *out)
{
    if (!tally->size && tally->small > INT64_MIN / 2 && tally->small <= INT64_MAX / 2) {
        buffer_append_signed(out, (int64_t)tally->small * 2);
        return;
    }
    buffer_append_signed(out, (int64_t)tally->size * 2 + 1);
    buffer_append_big_endian(out, (uint64_t)(tally->small >> 64), sizeof(uint64_t));
    buffer_append_big_endian(out, (uint64_t)tally->small, sizeof(uint64_t));
    for (int32_t i = 0; i < abs(tally->size); i++) {
        buffer_append_big_endian(out, tally->limbs[i], sizeof(uint64_t));
    }
}

void tally_decode(struct tally *tally, struct decoder *decoder, struct arena *arena)
{
    int64_t header = decode_signed(decoder);

    *tally = (struct tally){.small = header / 2};
    if (header % 2 == 0) {
        return;
    }
    int64_t size = (header - 1) / 2;
    unsigned __int128 high = decode_big_endian(decoder, sizeof(uint64_t));

    tally->small = (__int128)(high << 64 | decode_big_endian(decoder, sizeof(uint64_t)));
    if (digits_magnitude(size) > decoder->rest.length / sizeof(uint64_t)) {
        decoder->failed = true;
        return;
    }
    tally->size = (int32_t)size;
    tally->capacity = abs(tally->size);
    tally->limbs = arena_alloc(arena, (size_t)tally->capacity, sizeof *tally->limbs);
    for (int32_t i = 0; i < tally->capacity; i++) {
        tally->limbs[i] = decode_big_endian(decoder, sizeof(uint64_t));
    }
}
