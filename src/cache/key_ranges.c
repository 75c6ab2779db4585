#include "cache/key_ranges.h"

#include <stdlib.h>

#include "data/key.h"

/* Lists on several key columns multiply. Past this many, the later columns only filter. */
enum {
    MOST_RANGES = 16 * 1024
};

struct narrowing {
    const struct plan *plan;
    const struct row_filter *filters;
    size_t filter_count;
    struct arena *arena;
    struct buffer scratch;
};

static int compare_slices(const void *left, const void *right)
{
    return slice_compare(*(const struct slice *)left, *(const struct slice *)right);
}

struct key_set key_set_of(const struct plan *plan, const struct row_filter *filter,
                          struct arena *arena)
{
    struct slice *keys = arena_alloc(arena, filter->value_count, sizeof *keys);
    struct buffer key = {0};
    size_t count = 0;

    for (size_t i = 0; i < filter->value_count; i++) {
        key.length = 0;
        key_encode(plan->columns[filter->column].type, &filter->values[i], &key);
        keys[i] = arena_copy(arena, buffer_slice(&key));
    }
    buffer_free(&key);
    qsort(keys, filter->value_count, sizeof *keys, compare_slices);
    for (size_t i = 0; i < filter->value_count; i++) {
        if (count == 0 || !slice_equal(keys[count - 1], keys[i])) {
            keys[count++] = keys[i];
        }
    }
    return (struct key_set){keys, count};
}

bool key_set_has(const struct key_set *set, struct slice key)
{
    return bsearch(&key, set->keys, set->count, sizeof key, compare_slices) != NULL;
}

static const struct row_filter *list_on(const struct narrowing *narrowing, size_t column)
{
    for (size_t i = 0; i < narrowing->filter_count; i++) {
        const struct row_filter *filter = &narrowing->filters[i];

        if (filter->column == column && filter->comparison == FILTER_IN) {
            return filter;
        }
    }
    return NULL;
}

/* Every prefix followed by every key. */
static struct key_set extend(struct narrowing *narrowing, struct key_set prefixes,
                             struct key_set keys)
{
    size_t count = prefixes.count * keys.count;
    struct slice *extended = arena_alloc(narrowing->arena, count, sizeof *extended);

    for (size_t i = 0; i < count; i++) {
        buffer_set(&narrowing->scratch, prefixes.keys[i / keys.count]);
        buffer_append_slice(&narrowing->scratch, keys.keys[i % keys.count]);
        extended[i] = arena_copy(narrowing->arena, buffer_slice(&narrowing->scratch));
    }
    return (struct key_set){extended, count};
}

static struct slice bound_of(struct narrowing *narrowing, struct slice prefix,
                             const struct row_filter *filter)
{
    struct buffer *bound = &narrowing->scratch;

    buffer_set(bound, prefix);
    if (filter) {
        key_encode(narrowing->plan->columns[filter->column].type, &filter->values[0], bound);
    }
    if (!filter || filter->comparison == FILTER_GREATER ||
        filter->comparison == FILTER_LESS_OR_EQUAL) {
        store_prefix_end(bound);
    }
    return arena_copy(narrowing->arena, buffer_slice(bound));
}

/* The keys with the prefix whose next column, if they have one, is within its bounds. */
static struct key_range range_under(struct narrowing *narrowing, struct slice prefix, size_t depth)
{
    const struct column_list *key = &narrowing->plan->key;
    struct key_range range = {prefix, bound_of(narrowing, prefix, NULL)};

    for (size_t i = 0; depth < key->count && i < narrowing->filter_count; i++) {
        const struct row_filter *filter = &narrowing->filters[i];

        if (filter->column != key->columns[depth] || filter->comparison == FILTER_IN) {
            continue;
        }
        struct slice bound = bound_of(narrowing, prefix, filter);

        if (filter->comparison == FILTER_LESS || filter->comparison == FILTER_LESS_OR_EQUAL) {
            range.end = slice_compare(bound, range.end) < 0 ? bound : range.end;
        } else {
            range.start = slice_compare(bound, range.start) > 0 ? bound : range.start;
        }
    }
    return range;
}

struct key_ranges key_ranges_for(const struct plan *plan, struct slice prefix,
                                 const struct row_filter *filters, size_t filter_count,
                                 struct arena *arena)
{
    struct narrowing narrowing = {plan, filters, filter_count, arena, {0}};
    struct key_set prefixes = {&prefix, 1};
    size_t depth = 0;

    for (; depth < plan->key.count; depth++) {
        const struct row_filter *list = list_on(&narrowing, plan->key.columns[depth]);

        if (!list || (prefixes.count > 1 && prefixes.count * list->value_count > MOST_RANGES)) {
            break;
        }
        prefixes = extend(&narrowing, prefixes, key_set_of(plan, list, arena));
    }
    struct key_range *ranges = arena_alloc(arena, prefixes.count, sizeof *ranges);

    for (size_t i = 0; i < prefixes.count; i++) {
        ranges[i] = range_under(&narrowing, prefixes.keys[i], depth);
    }
    buffer_free(&narrowing.scratch);
    return (struct key_ranges){ranges, prefixes.count};
}
