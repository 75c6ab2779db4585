#include "cache/row_changes.h"

#include <stdlib.h>

#include "base/map.h"
#include "base/memory.h"
#include "cache/key_ranges.h"
#include "cache/row_scan.h"
#include "format/json_writer.h"

struct side {
    struct row_scan *scan;
    struct scanned_row row;
    bool has_row;
    bool is_spent; /* Its row has been compared. */
    struct buffer json;
};

struct row_changes {
    const struct plan *plan;
    struct side sides[2];
    bool knows_keys;
    struct decoder keys;
    struct key_ranges ranges; /* Written keys outside them need not be read. */
    struct map seen;
    struct arena arena;
};

static const char range_prefix[] = "k";

struct row_changes *row_changes_open(const struct reading *before, const struct reading *after,
                                     const struct row_selection *selection,
                                     const struct key_log *written)
{
    struct row_changes *changes = memory_alloc(1, sizeof *changes);

    changes->plan = after->shape->plan;
    changes->sides[0] =
        (struct side){.scan = before ? row_scan_open(before, selection, (struct slice){0}) : NULL,
                      .is_spent = true};
    changes->sides[1] =
        (struct side){.scan = row_scan_open(after, selection, (struct slice){0}), .is_spent = true};
    changes->knows_keys = before && written && !written->has_gap;
    if (changes->knows_keys) {
        changes->keys.rest = buffer_slice(&written->ids);
        changes->ranges = key_ranges_for(changes->plan, slice_of(range_prefix), selection->filters,
                                         selection->filter_count, &changes->arena);
    }
    return changes;
}

void row_changes_close(struct row_changes *changes)
{
    if (!changes) {
        return;
    }
    for (size_t i = 0; i < COUNT_OF(changes->sides); i++) {
        row_scan_close(changes->sides[i].scan);
        buffer_free(&changes->sides[i].json);
    }
    map_free(&changes->seen);
    arena_free(&changes->arena);
    free(changes);
}

static int compare_to_range(const void *key, const void *item)
{
    const struct key_range *range = item;
    struct slice bytes = *(const struct slice *)key;

    return slice_compare(bytes, range->start) < 0 ? -1 : slice_compare(bytes, range->end) >= 0;
}

static bool is_worth_reading(struct row_changes *changes, struct slice id)
{
    struct buffer *key = &changes->sides[0].json;

    buffer_set(key, slice_of(range_prefix));
    buffer_append_slice(key, id);
    struct slice bytes = buffer_slice(key);

    if (!bsearch(&bytes, changes->ranges.ranges, changes->ranges.count,
                 sizeof *changes->ranges.ranges, compare_to_range) ||
        map_find(&changes->seen, id, map_hash(id))) {
        return false;
    }
    struct map_item *item = arena_alloc(&changes->arena, 1, sizeof *item);

    item->key = id;
    map_insert(&changes->seen, item, map_hash(id));
    return true;
}

static enum store_result fetch_written(struct row_changes *changes, struct error *err)
{
    struct slice id;

    do {
        if (changes->keys.rest.length == 0) {
            return STORE_MISSING;
        }
        id = decode_sized(&changes->keys);
    } while (!is_worth_reading(changes, id));

    for (struct side *side = changes->sides; side < changes->sides + 2; side++) {
        enum store_result result = row_scan_fetch(side->scan, id, &side->row, err);

        if (result == STORE_FAILED) {
            return result;
        }
        side->is_spent = result == STORE_FOUND;
    }
    return STORE_FOUND;
}

static enum store_result merge_scans(struct row_changes *changes, struct error *err)
{
    struct side *sides = changes->sides;

    for (struct side *side = sides; side < sides + 2; side++) {
        if (side->scan && side->is_spent) {
            enum store_result result = row_scan_next(side->scan, &side->row, err);

            if (result == STORE_FAILED) {
                return result;
            }
            side->has_row = result == STORE_FOUND;
        }
    }
    if (!sides[0].has_row && !sides[1].has_row) {
        return STORE_MISSING;
    }
    int order = !sides[1].has_row   ? -1
                : !sides[0].has_row ? 1
                                    : slice_compare(sides[0].row.id, sides[1].row.id);

    sides[0].is_spent = order <= 0;
    sides[1].is_spent = order >= 0;
    return STORE_FOUND;
}

enum store_result row_changes_next(struct row_changes *changes, struct row_change *out,
                                   struct error *err)
{
    const struct plan *plan = changes->plan;
    struct side *sides = changes->sides;
    enum store_result result =
        changes->knows_keys ? fetch_written(changes, err) : merge_scans(changes, err);

    for (struct side *side = sides; side < sides + 2; side++) {
        side->json.length = 0;
        if (result == STORE_FOUND && side->is_spent) {
            json_write_row(plan->columns, side->row.values, plan->column_count, &side->json);
        }
    }
    *out = (struct row_change){buffer_slice(&sides[0].json), buffer_slice(&sides[1].json)};
    if (slice_equal(out->before, out->after)) {
        *out = (struct row_change){0};
    }
    return result;
}
