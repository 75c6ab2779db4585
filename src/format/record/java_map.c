#include "format/record/java_map.h"

#include <math.h>
#include <stdlib.h>
#include <unicode/utf16.h>

#include "base/memory.h"
#include "format/record/datum.h"
#include "format/record/unicode.h"

enum {
    FEW_ENTRIES = 48 /* Up to here, comparing each with each beats sorting. */
};

static uint32_t hash_code(const struct weir_datum *datum);

/* Java hashes UTF-16 code units. */
static uint32_t hash_of_unicode(struct slice text)
{
    uint32_t hash = 0;

    while (text.length) {
        int32_t character = unicode_next(&text);

        if (character > 0xffff) {
            hash = hash * 31 + U16_LEAD(character);
            character = U16_TRAIL(character);
        }
        hash = hash * 31 + (uint32_t)character;
    }
    return hash;
}

static inline uint32_t hash_of_text(struct slice text)
{
    const uint8_t *bytes = (const uint8_t *)text.data;
    uint32_t hash = text.length % 2 ? bytes[0] : 0;
    uint32_t all_bits = hash;

    for (size_t i = text.length % 2; i < text.length; i += 2) {
        hash = hash * (31 * 31) + bytes[i] * 31U + bytes[i + 1];
        all_bits |= bytes[i] | bytes[i + 1];
    }
    return all_bits < 0x80 ? hash : hash_of_unicode(text);
}

static uint32_t fold(uint64_t bits)
{
    return (uint32_t)(bits ^ bits >> 32);
}

static uint32_t hash_of_real(const struct weir_datum *datum)
{
    double real = isnan(datum->real) ? (double)NAN : datum->real;
    float single = (float)real;
    uint64_t wide;
    uint32_t narrow;

    memcpy(&wide, &real, sizeof wide);
    memcpy(&narrow, &single, sizeof narrow);
    return datum->type == WEIR_DATUM_FLOAT32 ? narrow : fold(wide);
}

/* It runs over the magnitude's 32-bit words, here from the lowest. */
static uint32_t hash_of_decimal(const struct weir_datum *decimal)
{
    struct slice bytes = datum_slice(decimal);
    bool is_negative = bytes.length && bytes.data[0] & 0x80;
    uint32_t carry = is_negative;
    uint32_t weight = 1;
    uint32_t hash = 0;

    for (size_t i = 0; i < bytes.length; i++) {
        carry += (uint8_t)(bytes.data[bytes.length - 1 - i] ^ (is_negative ? 0xff : 0));
        hash += weight * ((carry & 0xff) << i % 4 * 8);
        carry >>= 8;
        weight *= i % 4 == 3 ? 31 : 1;
    }
    return 31 * (is_negative ? -hash : hash) + (uint32_t)decimal->scale;
}

static uint32_t hash_of_container(const struct weir_datum *datum)
{
    uint32_t hash = datum->type == WEIR_DATUM_ARRAY;

    for (size_t i = 0; datum->type == WEIR_DATUM_ARRAY && i < datum->array.count; i++) {
        hash = hash * 31 + hash_code(&datum->array.items[i]);
    }
    for (size_t i = 0; datum->type == WEIR_DATUM_MAP && i < datum->map.count; i++) {
        hash += hash_code(&datum->map.entries[i].key) ^ hash_code(&datum->map.entries[i].value);
    }
    return hash;
}

/* Java hashes bytes and structs by addresses. Here they all count as 0, and so keep their order. */
static uint32_t hash_code(const struct weir_datum *datum)
{
    switch (datum->type) {
    case WEIR_DATUM_STRING:
        return hash_of_text(datum_slice(datum));
    case WEIR_DATUM_BOOLEAN:
        return datum->boolean ? 1231 : 1237;
    case WEIR_DATUM_INT8:
    case WEIR_DATUM_INT16:
    case WEIR_DATUM_INT32:
        return (uint32_t)datum->integer;
    case WEIR_DATUM_INT64:
    case WEIR_DATUM_INSTANT:
        return fold((uint64_t)datum->integer);
    case WEIR_DATUM_FLOAT32:
    case WEIR_DATUM_FLOAT64:
        return hash_of_real(datum);
    case WEIR_DATUM_DECIMAL:
        return hash_of_decimal(datum);
    default:
        return hash_of_container(datum);
    }
}

static uint32_t spread_hash(const struct weir_datum *key)
{
    uint32_t hash =
        key->type == WEIR_DATUM_STRING ? hash_of_text(datum_slice(key)) : hash_code(key);

    return hash ^ hash >> 16;
}

/* No two byte arrays are equal in Java. */
static bool is_same_key(const struct weir_datum *left, const struct weir_datum *right)
{
    return left->type != WEIR_DATUM_BYTES && datum_compare(left, right) == 0;
}

/* A linked map is as one with a single bucket, which never grows. */
static uint32_t bucket_mask(size_t count, size_t capacity, bool is_linked)
{
    size_t buckets = 1;

    while (!is_linked && (buckets < capacity || count > buckets * 3 / 4)) {
        buckets *= 2;
    }
    return (uint32_t)(buckets - 1);
}

static size_t merge_few(struct weir_entry *entries, size_t count, uint32_t *hashes)
{
    uint64_t seen = 0; /* A bit for each hash, modulo 64. */
    size_t unique = 0;

    for (size_t i = 0; i < count; i++) {
        uint32_t hash = spread_hash(&entries[i].key);
        size_t twin = seen >> hash % 64 & 1 ? 0 : unique;

        while (twin < unique &&
               (hashes[twin] != hash || !is_same_key(&entries[twin].key, &entries[i].key))) {
            twin++;
        }
        if (twin < unique) {
            entries[twin].value = entries[i].value;
            continue;
        }
        if (unique < i) {
            entries[unique] = entries[i];
        }
        hashes[unique++] = hash;
        seen |= UINT64_C(1) << hash % 64;
    }
    return unique;
}

static size_t arrange_few(struct weir_entry *entries, size_t count, size_t capacity, bool is_linked)
{
    uint32_t hashes[FEW_ENTRIES];

    count = merge_few(entries, count, hashes);
    uint32_t mask = bucket_mask(count, capacity, is_linked);

    for (size_t i = 1; i < count; i++) {
        uint32_t bucket = hashes[i] & mask;
        size_t place = i;

        if ((hashes[i - 1] & mask) <= bucket) {
            continue;
        }
        struct weir_entry entry = entries[i];

        for (; place > 0 && (hashes[place - 1] & mask) > bucket; place--) {
            entries[place] = entries[place - 1];
            hashes[place] = hashes[place - 1];
        }
        entries[place] = entry;
        hashes[place] = bucket;
    }
    return count;
}

struct ranked_entry {
    uint32_t hash;
    size_t rank;
    struct weir_entry entry;
};

static int compare_places(const void *left_entry, const void *right_entry)
{
    const struct ranked_entry *left = left_entry;
    const struct ranked_entry *right = right_entry;

    if (left->hash != right->hash) {
        return left->hash < right->hash ? -1 : 1;
    }
    return (left->rank > right->rank) - (left->rank < right->rank);
}

static int compare_keys(const void *left_entry, const void *right_entry)
{
    const struct ranked_entry *left = left_entry;
    const struct ranked_entry *right = right_entry;
    int order = left->hash == right->hash ? datum_compare(&left->entry.key, &right->entry.key) : 0;

    return order ? order : compare_places(left, right);
}

/* Sorting, unlike hashing, stays quick when someone has chosen keys that collide. */
static size_t arrange_many(struct weir_entry *entries, size_t count, size_t capacity,
                           bool is_linked)
{
    struct ranked_entry *ranked = memory_resize(NULL, count, sizeof *ranked);
    size_t unique = 0;

    for (size_t i = 0; i < count; i++) {
        ranked[i] = (struct ranked_entry){spread_hash(&entries[i].key), i, entries[i]};
    }
    qsort(ranked, count, sizeof *ranked, compare_keys);
    for (size_t i = 0; i < count; i++) {
        if (unique && is_same_key(&ranked[unique - 1].entry.key, &ranked[i].entry.key)) {
            ranked[unique - 1].entry.value = ranked[i].entry.value;
        } else {
            ranked[unique++] = ranked[i];
        }
    }
    uint32_t mask = bucket_mask(unique, capacity, is_linked);

    for (size_t i = 0; i < unique; i++) {
        ranked[i].hash &= mask;
    }
    qsort(ranked, unique, sizeof *ranked, compare_places);
    for (size_t i = 0; i < unique; i++) {
        entries[i] = ranked[i].entry;
    }
    free(ranked);
    return unique;
}

static struct weir_datum arrange(struct weir_entry *entries, size_t count, size_t capacity,
                                 bool is_linked)
{
    return datum_map(entries, count <= FEW_ENTRIES
                                  ? arrange_few(entries, count, capacity, is_linked)
                                  : arrange_many(entries, count, capacity, is_linked));
}

struct weir_datum java_map_hashed(struct weir_entry *entries, size_t count, size_t capacity)
{
    struct weir_datum map = arrange(entries, count, capacity, false);

    map.scale = (int32_t)(bucket_mask(map.map.count, capacity, false) + 1);
    return map;
}

bool java_map_is_hashed(const struct weir_datum *map, size_t capacity)
{
    return (uint32_t)map->scale == bucket_mask(map->map.count, capacity, false) + 1;
}

struct weir_datum java_map_linked(struct weir_entry *entries, size_t count)
{
    return arrange(entries, count, 1, true);
}
