#include "expr/ksql/values.h"

#include <stdlib.h>

#include "data/floating.h"
#include "data/key.h"
#include "format/record/datum.h"
#include "format/record/java_map.h"

enum {
    SMALL_VALUE_BYTES = 4096,
    /* Large values that are each allowed must not add up without end. */
    FULLEST_ARENA_BYTES = 512 * 1024 * 1024,
};

bool ksql_equal(const struct type *type, const struct value *left, const struct value *right)
{
    if (value_identical(left, right)) {
        return true;
    }
    return (type->id == TYPE_NUMERIC || type_is_container(type)) && !value_is_null(left) &&
           !value_is_null(right) && value_compare(type, left, right) == 0;
}

/* In UTF-16, what takes four bytes in UTF-8 comes before U+E000, whose first byte is ee. */
static int rank_in_text(uint8_t byte)
{
    return byte == 0xee || byte == 0xef ? byte + 0x10 : byte;
}

/* Java's bytes have a sign. */
static int compare_bytes(struct slice left, struct slice right, bool is_text)
{
    for (size_t i = 0; i < left.length && i < right.length; i++) {
        if (left.data[i] != right.data[i]) {
            return is_text
                       ? rank_in_text((uint8_t)left.data[i]) - rank_in_text((uint8_t)right.data[i])
                       : (int8_t)left.data[i] - (int8_t)right.data[i];
        }
    }
    return (left.length > right.length) - (left.length < right.length);
}

int ksql_compare(const struct type *type, const struct value *left, const struct value *right)
{
    if (value_is_null(left) || value_is_null(right)) {
        return value_is_null(left) - value_is_null(right);
    }
    if (type->id == TYPE_TEXT || type->id == TYPE_BYTEA) {
        return compare_bytes(value_slice(left), value_slice(right), type->id == TYPE_TEXT);
    }
    if (type->id == TYPE_DOUBLE && left->real == 0 && right->real == 0) {
        return !signbit(left->real) - !signbit(right->real);
    }
    return value_compare(type, left, right);
}

struct sorting {
    const struct type *type;
    const struct value *items;
};

static int compare_positions(const void *left, const void *right, void *context)
{
    const struct sorting *sorting = context;
    size_t first = *(const size_t *)left;
    size_t second = *(const size_t *)right;
    int order = ksql_compare(sorting->type, &sorting->items[first], &sorting->items[second]);

    return order ? order : (first > second) - (first < second);
}

size_t *ksql_sort(const struct type *type, struct value_list list, struct arena *arena)
{
    size_t *positions = arena_alloc(arena, list.count, sizeof *positions);

    for (size_t i = 0; i < list.count; i++) {
        positions[i] = i;
    }
    qsort_r(positions, list.count, sizeof *positions, compare_positions,
            &(struct sorting){type, list.items});
    return positions;
}

size_t *ksql_first_equals(const struct type *type, struct value_list list, struct arena *arena)
{
    const size_t *sorted = ksql_sort(type, list, arena);
    size_t *firsts = arena_alloc(arena, list.count, sizeof *firsts);

    for (size_t i = 0; i < list.count; i++) {
        bool repeats = i && ksql_equal(type, &list.items[sorted[i - 1]], &list.items[sorted[i]]);

        firsts[sorted[i]] = repeats ? firsts[sorted[i - 1]] : sorted[i];
    }
    return firsts;
}

/* Keys that are not strings, numbers or booleans get an order, though not Java's. */
static struct weir_datum key_datum(const struct type *type, const struct value *key,
                                   struct arena *arena)
{
    if (value_is_null(key)) {
        return (struct weir_datum){0};
    }
    if (type->id == TYPE_TEXT) {
        return datum_string(value_slice(key));
    }
    if (type->id == TYPE_BOOLEAN) {
        return datum_boolean(key->integer);
    }
    if (key->kind == VALUE_INTEGER) {
        return datum_integer(type->id == TYPE_INTEGER ? WEIR_DATUM_INT32 : WEIR_DATUM_INT64,
                             key->integer);
    }
    if (key->kind == VALUE_FLOAT) {
        return datum_real(WEIR_DATUM_FLOAT64, key->real);
    }
    struct buffer bytes = {0};

    key_encode(type, key, &bytes);
    struct weir_datum datum = datum_string(arena_copy(arena, buffer_slice(&bytes)));

    buffer_free(&bytes);
    return datum;
}

struct value ksql_map(const struct type *type, struct value_list items, size_t capacity,
                      struct arena *arena)
{
    size_t count = items.count / 2;
    struct weir_entry *entries = arena_alloc(arena, count, sizeof *entries);

    for (size_t i = 0; i < count; i++) {
        entries[i].key = key_datum(type->key, &items.items[2 * i], arena);
        entries[i].value = datum_integer(WEIR_DATUM_INT64, (int64_t)(2 * i));
    }
    struct weir_datum map = java_map_hashed(entries, count, capacity);
    struct value *ordered = arena_alloc(arena, 2 * map.map.count, sizeof *ordered);

    for (size_t i = 0; i < map.map.count; i++) {
        memcpy(&ordered[2 * i], &items.items[map.map.entries[i].value.integer],
               2 * sizeof *ordered);
    }
    return container_build(type, ordered, 2 * map.map.count, arena);
}

bool ksql_has_room(size_t bytes, const struct arena *arena, struct error *err)
{
    if (bytes > KSQL_MAX_BYTES) {
        error_set(err, ERROR_DATA, "a computed value is longer than %d MB", KSQL_MAX_BYTES >> 20);
        return false;
    }
    if (bytes > SMALL_VALUE_BYTES && arena->size > FULLEST_ARENA_BYTES) {
        error_set(err, ERROR_DATA, "the computed values take more than %d MB in all",
                  FULLEST_ARENA_BYTES >> 20);
        return false;
    }
    return true;
}

bool call_may_hold(const struct call *call, size_t item_count)
{
    if (item_count > KSQL_MAX_ITEMS) {
        error_set(call->err, ERROR_DATA, "the result has more than %d elements", KSQL_MAX_ITEMS);
        return false;
    }
    return call_has_room(call, item_count * sizeof(struct value));
}

struct value_list call_items(const struct call *call, size_t argument)
{
    if (call_is_null(call, argument)) {
        return (struct value_list){0};
    }
    return container_open(call_type(call, argument), &call->arguments[argument], call->arena);
}

bool call_return_text(const struct call *call, const struct buffer *text, struct value *out)
{
    if (!call_has_room(call, text->length)) {
        return false;
    }
    *out = value_bytes(arena_copy(call->arena, buffer_slice(text)));
    return true;
}

static bool items_fit(const struct call *call, struct value_list items, size_t count)
{
    size_t bytes = items.count;

    for (size_t i = 0; i < items.count; i++) {
        bytes += items.items[i].kind == VALUE_BYTES ? items.items[i].length : 0;
    }
    return call_may_hold(call, count) && call_has_room(call, bytes);
}

bool call_return_items(const struct call *call, struct value_list items, struct value *out)
{
    if (!items_fit(call, items, items.count)) {
        return false;
    }
    *out = container_build(call->expr->type, items.items, items.count, call->arena);
    return true;
}

bool call_return_map(const struct call *call, struct value_list items, size_t capacity,
                     struct value *out)
{
    if (!items_fit(call, items, items.count / 2)) {
        return false;
    }
    *out = ksql_map(call->expr->type, items, capacity, call->arena);
    return true;
}
