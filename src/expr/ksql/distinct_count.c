/*
 * COUNT_DISTINCT: a HyperLogLog estimate, from 2^14 registers and MurmurHash2.
 *
 * Only the registers that are set take room, so a small group has a small state. Its stored form
 * is a varint count, and then the gaps between its sorted entries as varints. The hash is part of
 * that format.
 */
#include <math.h>

#include "data/key.h"
#include "expr/ksql/routine.h"
#include "expr/workbench.h"

enum {
    INDEX_BITS = 14,
    REGISTER_COUNT = 1 << INDEX_BITS,
    RANK_BITS = 5,
    HIGHEST_RANK = 32 - INDEX_BITS + 1,
    MURMUR_FACTOR = 0x5bd1e995,
};

struct sketch {
    uint32_t *entries; /* Each is a register's index, above its rank. */
    uint32_t count;
    uint32_t capacity;
    uint64_t weight; /* The sum of 2^(HIGHEST_RANK - rank) over them. */
};

static uint32_t mix_word(uint32_t hash, uint32_t word)
{
    word *= MURMUR_FACTOR;
    return hash * MURMUR_FACTOR ^ (word ^ word >> 24) * MURMUR_FACTOR;
}

static uint32_t finish_hash(uint32_t hash)
{
    hash = (hash ^ hash >> 13) * MURMUR_FACTOR;
    return hash ^ hash >> 15;
}

static uint32_t hash_bytes(struct slice bytes)
{
    uint32_t hash = ~(uint32_t)bytes.length;
    size_t done = 0;

    for (uint32_t word; bytes.length - done >= sizeof word; done += sizeof word) {
        memcpy(&word, bytes.data + done, sizeof word);
        hash = mix_word(hash, le32toh(word));
    }
    for (size_t i = done; i < bytes.length; i++) {
        hash ^= (uint32_t)(uint8_t)bytes.data[i] << 8 * (bytes.length - 1 - i);
    }
    return finish_hash(done < bytes.length ? hash * MURMUR_FACTOR : hash);
}

static uint32_t hash_value(const struct type *type, const struct value *value)
{
    if (value->kind == VALUE_INTEGER || value->kind == VALUE_FLOAT) {
        uint64_t bits = (uint64_t)value->integer;

        return finish_hash(mix_word(mix_word(0, (uint32_t)bits), (uint32_t)(bits >> 32)));
    }
    if (type->id == TYPE_TEXT || type->id == TYPE_BYTEA) {
        return hash_bytes(value_slice(value));
    }
    struct buffer *key = workbench_text();

    key_encode(type, value, key);
    return hash_bytes(buffer_slice(key));
}

static uint32_t rank_of(uint32_t entry)
{
    return entry % (1 << RANK_BITS);
}

static uint64_t weight_of(uint32_t entry)
{
    return (UINT64_C(1) << HIGHEST_RANK) >> rank_of(entry);
}

/* Of the first entry whose register is not before that entry's. */
static uint32_t place_for(const struct sketch *sketch, uint32_t entry)
{
    uint32_t low = 0;

    for (uint32_t high = sketch->count; low < high;) {
        uint32_t middle = (low + high) / 2;

        if (sketch->entries[middle] >> RANK_BITS < entry >> RANK_BITS) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static void offer(struct sketch *sketch, uint32_t entry, struct arena *arena)
{
    uint32_t place = place_for(sketch, entry);

    if (place < sketch->count && sketch->entries[place] >> RANK_BITS == entry >> RANK_BITS) {
        if (entry > sketch->entries[place]) {
            sketch->weight -= weight_of(sketch->entries[place]) - weight_of(entry);
            sketch->entries[place] = entry;
        }
        return;
    }
    if (sketch->count == sketch->capacity) {
        const uint32_t *old = sketch->entries;

        sketch->capacity = 2 * sketch->count + 4;
        sketch->entries = arena_alloc(arena, sketch->capacity, sizeof entry);
        if (sketch->count) {
            memcpy(sketch->entries, old, sketch->count * sizeof entry);
        }
    }
    memmove(&sketch->entries[place + 1], &sketch->entries[place],
            (sketch->count++ - place) * sizeof entry);
    sketch->entries[place] = entry;
    sketch->weight += weight_of(entry);
}

static void add(const struct aggregator_call *call, void *state,
                const struct aggregator_input *input, struct arena *arena)
{
    if (!value_is_null(input->arguments)) {
        uint32_t hash = hash_value(call->arguments[0]->type, input->arguments);
        uint32_t rank = (uint32_t)__builtin_clz(hash << INDEX_BITS | REGISTER_COUNT / 2) + 1;

        offer(state, hash >> (32 - INDEX_BITS) << RANK_BITS | rank, arena);
    }
}

static void merge(const struct aggregator_call *call, void *state, const void *later,
                  struct arena *arena)
{
    const struct sketch *other = later;

    (void)call;
    for (uint32_t i = 0; i < other->count; i++) {
        offer(state, other->entries[i], arena);
    }
}

static bool result(const struct aggregator_call *call, const void *state, struct arena *arena,
                   struct value *out, struct error *err)
{
    const struct sketch *sketch = state;
    double registers = REGISTER_COUNT;
    double unset = registers - sketch->count;
    double estimate = 0.7213 / (1 + 1.079 / registers) * registers * registers /
                      (unset + ldexp((double)sketch->weight, -HIGHEST_RANK));

    (void)call;
    (void)arena;
    (void)err;
    /* While many registers are unset, their number says more. */
    if (estimate <= 2.5 * registers && unset > 0) {
        estimate = registers * log(registers / unset);
    }
    *out = value_integer(llround(estimate));
    return true;
}

static void encode(const struct aggregator_call *call, const void *state, struct buffer *out)
{
    const struct sketch *sketch = state;

    (void)call;
    buffer_append_varint(out, sketch->count);
    for (uint32_t i = 0; i < sketch->count; i++) {
        buffer_append_varint(out, sketch->entries[i] - (i ? sketch->entries[i - 1] : 0));
    }
}

static void decode(const struct aggregator_call *call, void *state, struct decoder *decoder,
                   struct arena *arena)
{
    struct sketch *sketch = state;
    uint64_t count = decode_varint(decoder);
    uint32_t entry = 0;

    (void)call;
    decoder->failed |= count > REGISTER_COUNT;
    *sketch = (struct sketch){.count = decoder->failed ? 0 : (uint32_t)count};
    sketch->capacity = sketch->count + 1;
    sketch->entries = arena_alloc(arena, sketch->capacity, sizeof entry);
    for (uint32_t i = 0; i < sketch->count; i++) {
        entry += (uint32_t)decode_varint(decoder);
        sketch->entries[i] = entry;
        sketch->weight += weight_of(entry);
    }
}

static const struct aggregator estimator = {
    .name = "COUNT_DISTINCT",
    .state_size = sizeof(struct sketch),
    .add = add,
    .merge = merge,
    .result = result,
    .encode = encode,
    .decode = decode,
};

const struct routine distinct_count_routines[] = {
    {.name = "COUNT_DISTINCT",
     .doc = "An estimate of the number of different values, usually within 1%.",
     .takes = "T value",
     .gives = "BIGINT",
     .aggregator = &estimator},
    {0},
};
