#include "cache/row_scan.h"

#include <stdlib.h>

#include "base/memory.h"
#include "cache/key_ranges.h"
#include "cache/operators/output.h"
#include "cache/row_source.h"
#include "data/key.h"
#include "data/row.h"

enum {
    MOST_GATHERED_ROWS = 32 * 1024,
    MOST_GATHERED_BYTES = 4 * 1024 * 1024,
};

struct gathered_row {
    struct slice position;
    size_t id_length; /* The id ends the position. */
};

struct row_scan {
    const struct reading *reading;
    const struct plan *plan;
    struct row_selection selection;
    struct slice from;
    struct arena arena;
    struct key_set *allowed; /* For each FILTER_IN. */
    struct value *row;
    struct buffer scratch;
    struct buffer stored;
    bool has_route;

    /* It reads either these ranges of slots or of entries, */
    struct key_ranges ranges;
    struct slice prefix; /* What their keys have before a position. */
    bool has_entries;
    struct row_cursor cursor;
    bool is_in_range;

    /* or this list. */
    bool is_gathered;
    struct gathered_row *gathered;
    size_t gathered_count;

    size_t next; /* In whichever it is. */
};

struct row_scan *row_scan_open(const struct reading *reading, const struct row_selection *selection,
                               struct slice from)
{
    struct row_scan *scan = memory_alloc(1, sizeof *scan);

    scan->reading = reading;
    scan->cursor.reading = reading;
    scan->plan = reading->shape->plan;
    scan->selection = *selection;
    scan->from = arena_copy(&scan->arena, from);
    scan->row = arena_alloc(&scan->arena, output_width(scan->plan), sizeof *scan->row);
    scan->allowed = arena_alloc(&scan->arena, selection->filter_count, sizeof *scan->allowed);
    for (size_t i = 0; i < selection->filter_count; i++) {
        scan->allowed[i] = key_set_of(scan->plan, &selection->filters[i], &scan->arena);
    }
    return scan;
}

void row_scan_close(struct row_scan *scan)
{
    if (!scan) {
        return;
    }
    row_cursor_close(&scan->cursor);
    buffer_free(&scan->scratch);
    buffer_free(&scan->stored);
    arena_free(&scan->arena);
    free(scan);
}

/* Rows */

static bool passes_filter(struct row_scan *scan, size_t index)
{
    const struct row_filter *filter = &scan->selection.filters[index];
    const struct type *type = scan->plan->columns[filter->column].type;
    const struct value *value = &scan->row[filter->column];

    if (filter->comparison == FILTER_IN) {
        scan->scratch.length = 0;
        key_encode(type, value, &scan->scratch);
        return key_set_has(&scan->allowed[index], buffer_slice(&scan->scratch));
    }
    if (value_is_null(value)) {
        return false;
    }
    int order = value_compare(type, value, &filter->values[0]);

    if (order == 0) {
        return filter->comparison == FILTER_LESS_OR_EQUAL ||
               filter->comparison == FILTER_GREATER_OR_EQUAL;
    }
    return (order < 0) ==
           (filter->comparison == FILTER_LESS || filter->comparison == FILTER_LESS_OR_EQUAL);
}

static bool passes_filters(struct row_scan *scan)
{
    for (size_t i = 0; i < scan->selection.filter_count; i++) {
        if (!passes_filter(scan, i)) {
            return false;
        }
    }
    return true;
}

static enum store_result take_slot(struct row_scan *scan, struct slice id, struct slice stored,
                                   struct scanned_row *out, struct error *err)
{
    struct output_slot slot = output_decode_slot(stored);
    struct decoder decoder = {.rest = slot.row};

    /* A stream query's table has one more value than it shows. */
    for (size_t i = 0; i < output_width(scan->plan); i++) {
        value_decode(&decoder, &scan->row[i]);
    }
    if (decoder.failed) {
        error_set(err, ERROR_STORAGE, "a view's row in the store is damaged");
        return STORE_FAILED;
    }
    *out = (struct scanned_row){id, id, stored, scan->row, (uint64_t)slot.copies};
    return passes_filters(scan) ? STORE_FOUND : STORE_MISSING;
}

enum store_result row_scan_fetch(struct row_scan *scan, struct slice id, struct scanned_row *out,
                                 struct error *err)
{
    const struct reading *reading = scan->reading;

    output_start_slot_key(reading->shape->space, &scan->scratch);
    buffer_append_slice(&scan->scratch, id);
    enum store_result result =
        reading_get(reading, buffer_slice(&scan->scratch), &scan->stored, err);

    return result == STORE_FOUND ? take_slot(scan, id, buffer_slice(&scan->stored), out, err)
                                 : result;
}

/* Ranges */

/* They begin with what `scratch` holds, and then have the columns. */
static void set_ranges(struct row_scan *scan, struct column_list columns, bool has_entries)
{
    struct plan keyed = *scan->plan;

    keyed.key = columns;
    scan->prefix = arena_copy(&scan->arena, buffer_slice(&scan->scratch));
    scan->ranges = key_ranges_for(&keyed, scan->prefix, scan->selection.filters,
                                  scan->selection.filter_count, &scan->arena);
    scan->has_entries = has_entries;
    scan->is_in_range = false;
    scan->next = 0;
}

static enum store_result next_in_ranges(struct row_scan *scan, struct slice from, struct slice *key,
                                        struct slice *value, struct error *err)
{
    for (;;) {
        enum store_result result =
            scan->is_in_range ? row_cursor_next(&scan->cursor, key, value, err) : STORE_MISSING;

        if (result != STORE_MISSING || scan->next == scan->ranges.count) {
            return result;
        }
        struct key_range range = scan->ranges.ranges[scan->next++];

        buffer_set(&scan->scratch, scan->prefix);
        buffer_append_slice(&scan->scratch, from);
        if (slice_compare(buffer_slice(&scan->scratch), range.start) > 0) {
            range.start = buffer_slice(&scan->scratch);
        }
        scan->is_in_range = slice_compare(range.start, range.end) < 0;
        if (scan->is_in_range) {
            row_cursor_seek(&scan->cursor, range.start, range.end);
        }
    }
}

/* Choosing what to read */

struct fit {
    size_t score;  /* Two for each leading column with a list of values, and one for a range. */
    bool is_exact; /* Each column has one value. */
};

static size_t find_filter(const struct row_scan *scan, size_t column, bool is_list)
{
    size_t index = 0;

    while (index < scan->selection.filter_count &&
           !(scan->selection.filters[index].column == column &&
             (scan->selection.filters[index].comparison == FILTER_IN) == is_list)) {
        index++;
    }
    return index;
}

static struct fit fit_of(const struct row_scan *scan, struct column_list columns)
{
    struct fit fit = {.is_exact = true};

    for (size_t i = 0; i < columns.count; i++) {
        size_t list = find_filter(scan, columns.columns[i], true);

        if (list == scan->selection.filter_count) {
            return (struct fit){.score = fit.score + (find_filter(scan, columns.columns[i], false) <
                                                      scan->selection.filter_count)};
        }
        fit.score += 2;
        fit.is_exact = fit.is_exact && scan->allowed[list].count == 1;
    }
    return fit;
}

/* NULL if the key does as well as any. */
static const struct index_layout *choose_index(const struct row_scan *scan, struct fit *best)
{
    const struct shape *shape = scan->reading->shape;
    const struct index_layout *chosen = NULL;
    size_t key_score = fit_of(scan, scan->plan->key).score;

    *best = (struct fit){.score = key_score};
    for (size_t i = 0;
         i < shape->index_count && !(key_score && key_score == 2 * scan->plan->key.count); i++) {
        struct fit fit = fit_of(scan, shape->indexes[i].columns);

        /* The key narrows the entries of an exact one further. */
        fit.score += fit.is_exact ? key_score : 0;
        if (fit.score > best->score) {
            chosen = &shape->indexes[i];
            *best = fit;
        }
    }
    return chosen;
}

static void read_in_key_order(struct row_scan *scan, const struct index_layout *exact)
{
    uint32_t space = scan->reading->shape->space;

    if (exact) {
        output_start_index_key(space, exact->id, &scan->scratch);
    } else {
        output_start_slot_key(space, &scan->scratch);
    }
    for (size_t i = 0; exact && i < exact->columns.count; i++) {
        buffer_append_slice(
            &scan->scratch,
            scan->allowed[find_filter(scan, exact->columns.columns[i], true)].keys[0]);
    }
    set_ranges(scan, scan->plan->key, exact != NULL);
}

static int compare_positions(const void *left, const void *right)
{
    return slice_compare(((const struct gathered_row *)left)->position,
                         ((const struct gathered_row *)right)->position);
}

static enum store_result gather_row(struct row_scan *scan, struct slice key, struct slice value,
                                    bool is_ordered, struct error *err)
{
    struct slice id =
        scan->has_entries ? output_entry_id(key, value) : slice_from(key, scan->prefix.length);
    struct scanned_row row;
    enum store_result result = !is_ordered         ? STORE_FOUND
                               : scan->has_entries ? row_scan_fetch(scan, id, &row, err)
                                                   : take_slot(scan, id, value, &row, err);

    if (result != STORE_FOUND) {
        return result;
    }
    scan->scratch.length = 0;
    if (is_ordered) {
        output_append_order(scan->plan, scan->row, &scan->scratch);
    }
    buffer_append_slice(&scan->scratch, id);
    if (slice_compare(buffer_slice(&scan->scratch), scan->from) >= 0) {
        scan->gathered = arena_extend(&scan->arena, scan->gathered, scan->gathered_count,
                                      sizeof *scan->gathered);
        scan->gathered[scan->gathered_count++] = (struct gathered_row){
            arena_copy(&scan->arena, buffer_slice(&scan->scratch)), id.length};
    }
    return STORE_FOUND;
}

/* Sorts what the ranges hold, unless that is too much. False only on failure. */
static bool gather(struct row_scan *scan, bool is_ordered, struct error *err)
{
    enum store_result result;
    struct slice key;
    struct slice value;

    for (size_t count = 0;
         (result = next_in_ranges(scan, (struct slice){0}, &key, &value, err)) == STORE_FOUND;
         count++) {
        if (count == MOST_GATHERED_ROWS || scan->arena.size > MOST_GATHERED_BYTES) {
            return true;
        }
        if (gather_row(scan, key, value, is_ordered, err) == STORE_FAILED) {
            return false;
        }
    }
    if (scan->gathered) {
        qsort(scan->gathered, scan->gathered_count, sizeof *scan->gathered, compare_positions);
    }
    scan->is_gathered = true;
    scan->next = 0;
    return result != STORE_FAILED;
}

static bool choose_route(struct row_scan *scan, struct error *err)
{
    uint32_t space = scan->reading->shape->space;
    bool is_ordered = scan->selection.in_query_order && output_lists_order(scan->plan);
    struct fit fit;
    const struct index_layout *index = choose_index(scan, &fit);
    bool needs_sorting = is_ordered ? fit.score > 0 : index && !fit.is_exact;

    if (index && !fit.is_exact) {
        output_start_index_key(space, index->id, &scan->scratch);
        set_ranges(scan, index->columns, true);
    } else {
        read_in_key_order(scan, index);
    }
    if (needs_sorting && !gather(scan, is_ordered, err)) {
        return false;
    }
    if (!scan->is_gathered && is_ordered) {
        output_start_order_key(space, &scan->scratch);
        set_ranges(scan, (struct column_list){0}, true);
    } else if (!scan->is_gathered && needs_sorting) {
        read_in_key_order(scan, NULL);
    }
    scan->has_route = true;
    return true;
}

static enum store_result next_gathered(struct row_scan *scan, struct scanned_row *out,
                                       struct error *err)
{
    enum store_result result = STORE_MISSING;

    while (result == STORE_MISSING && scan->next < scan->gathered_count) {
        struct gathered_row row = scan->gathered[scan->next++];

        result = row_scan_fetch(scan, slice_from(row.position, row.position.length - row.id_length),
                                out, err);
        out->position = row.position;
    }
    return result;
}

enum store_result row_scan_next(struct row_scan *scan, struct scanned_row *out, struct error *err)
{
    enum store_result result;
    struct slice key;
    struct slice value;

    if (!scan->has_route && !choose_route(scan, err)) {
        return STORE_FAILED;
    }
    if (scan->is_gathered) {
        return next_gathered(scan, out, err);
    }
    while ((result = next_in_ranges(scan, scan->from, &key, &value, err)) == STORE_FOUND) {
        struct slice position = slice_from(key, scan->prefix.length);

        result = scan->has_entries ? row_scan_fetch(scan, output_entry_id(key, value), out, err)
                                   : take_slot(scan, position, value, out, err);
        out->position = position;
        if (result != STORE_MISSING) {
            break;
        }
    }
    return result;
}
