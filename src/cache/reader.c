#include "cache/reader.h"

#include <stdlib.h>

#include "cache/key_ranges.h"
#include "cache/operators/output.h"
#include "data/key.h"
#include "data/row.h"
#include "format/json_writer.h"

/* A cursor is the first row of the next page: how many of its copies to skip, and its key. */
struct pager {
    const struct plan *plan;
    const struct page_request *request;
    struct arena arena;
    struct key_set *allowed; /* For each FILTER_IN. */
    struct value *row;
    struct buffer scratch;
    size_t prefix_length;
    struct slice resume_key;
    uint64_t resume_copies;
    size_t row_count;
    struct buffer *out;
    struct buffer *next;
};

static bool decode_slot_row(const struct plan *plan, struct slice bytes, struct value *row,
                            struct error *err)
{
    struct decoder decoder = {.rest = bytes};

    /* A stream query's table has one more value than it shows. */
    for (size_t i = 0; i < plan->column_count; i++) {
        value_decode(&decoder, &row[i]);
    }
    if (decoder.failed) {
        error_set(err, ERROR_STORAGE, "a view's row in the store is damaged");
        return false;
    }
    return true;
}

static enum store_result render_stored(const struct reading *reading, struct slice key,
                                       struct buffer *out, struct error *err)
{
    const struct plan *plan = reading->shape->plan;
    struct value *row = memory_alloc(plan->column_count, sizeof *row);
    struct buffer stored = {0};
    enum store_result result =
        store_get(reading->store, reading->publication->snapshot, STORE_STATE, key, &stored, err);

    if (result == STORE_FOUND) {
        if (decode_slot_row(plan, output_decode_slot(buffer_slice(&stored)).row, row, err)) {
            json_write_row(plan->columns, row, plan->column_count, out);
        } else {
            result = STORE_FAILED;
        }
    }
    buffer_free(&stored);
    free(row);
    return result;
}

enum store_result reader_lookup(const struct reading *reading, const struct value *key,
                                struct buffer *out, struct error *err)
{
    const struct plan *plan = reading->shape->plan;
    uint64_t epoch = reading->publication->epoch;
    struct buffer encoded = {0};
    enum store_result result = STORE_FOUND;
    size_t start = out->length;

    output_start_slot_key(reading->shape->space, &encoded);
    for (size_t i = 0; i < plan->key.count; i++) {
        key_encode(plan->columns[plan->key.columns[i]].type, &key[i], &encoded);
    }
    if (!row_cache_get(reading->row_cache, buffer_slice(&encoded), ROW_AS_JSON, epoch, out)) {
        result = render_stored(reading, buffer_slice(&encoded), out, err);
        if (result == STORE_FOUND) {
            row_cache_put(reading->row_cache, buffer_slice(&encoded), ROW_AS_JSON, epoch,
                          slice_from(buffer_slice(out), start));
        }
    }
    buffer_free(&encoded);
    return result;
}

static bool passes_filter(struct pager *pager, size_t index)
{
    const struct row_filter *filter = &pager->request->filters[index];
    const struct type *type = pager->plan->columns[filter->column].type;
    const struct value *value = &pager->row[filter->column];

    if (filter->comparison == FILTER_IN) {
        pager->scratch.length = 0;
        key_encode(type, value, &pager->scratch);
        return key_set_has(&pager->allowed[index], buffer_slice(&pager->scratch));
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

static bool passes_filters(struct pager *pager)
{
    for (size_t i = 0; i < pager->request->filter_count; i++) {
        if (!passes_filter(pager, i)) {
            return false;
        }
    }
    return true;
}

/* Writes the copies of `pager->row`, or the cursor if the page fills first. */
static void add_copies(struct pager *pager, struct slice key, uint64_t copies)
{
    uint64_t copy = slice_equal(key, pager->resume_key) ? pager->resume_copies : 0;

    for (; copy < copies; copy++) {
        if (pager->row_count == pager->request->limit ||
            (pager->row_count && pager->out->length >= pager->request->byte_limit)) {
            buffer_append_varint(pager->next, copy);
            buffer_append_sized(pager->next, slice_from(key, pager->prefix_length));
            return;
        }
        if (pager->row_count++) {
            buffer_append_byte(pager->out, ',');
        }
        json_write_row(pager->plan->columns, pager->row, pager->plan->column_count, pager->out);
    }
}

static bool read_range(struct pager *pager, struct store_iterator *iterator, struct key_range range,
                       struct error *err)
{
    struct slice start =
        slice_compare(pager->resume_key, range.start) > 0 ? pager->resume_key : range.start;
    enum store_result result = STORE_MISSING;
    struct slice key;
    struct slice stored;

    if (slice_compare(start, range.end) >= 0) {
        return true;
    }
    store_iterator_seek(iterator, start, range.end);
    while (pager->next->length == 0 &&
           (result = store_iterator_next(iterator, &key, &stored, err)) == STORE_FOUND) {
        struct output_slot slot = output_decode_slot(stored);

        if (!decode_slot_row(pager->plan, slot.row, pager->row, err)) {
            return false;
        }
        if (passes_filters(pager)) {
            add_copies(pager, key, (uint64_t)slot.copies);
        }
    }
    return result != STORE_FAILED;
}

void reader_refuse_cursor(struct error *err)
{
    error_set(err, ERROR_INVALID, "invalid cursor");
    error_hint(err, "Pass the \"next\" of the previous page, unchanged.");
}

static bool read_cursor(struct pager *pager, struct slice prefix, struct error *err)
{
    struct decoder cursor = {.rest = pager->request->cursor};

    if (cursor.rest.length == 0) {
        return true;
    }
    pager->resume_copies = decode_varint(&cursor);
    buffer_set(&pager->scratch, prefix);
    buffer_append_slice(&pager->scratch, decode_sized(&cursor));
    pager->resume_key = arena_copy(&pager->arena, buffer_slice(&pager->scratch));
    if (cursor.failed || cursor.rest.length) {
        reader_refuse_cursor(err);
        return false;
    }
    return true;
}

static bool read_ranges(struct pager *pager, const struct reading *reading, struct slice prefix,
                        struct error *err)
{
    const struct page_request *request = pager->request;
    struct key_ranges ranges =
        key_ranges_for(pager->plan, prefix, request->filters, request->filter_count, &pager->arena);
    struct store_iterator *iterator =
        store_iterator_create(reading->store, reading->publication->snapshot, STORE_STATE, false);
    bool succeeded = true;

    for (size_t i = 0; succeeded && i < ranges.count && pager->next->length == 0; i++) {
        succeeded = read_range(pager, iterator, ranges.ranges[i], err);
    }
    store_iterator_destroy(iterator);
    return succeeded;
}

bool reader_page(const struct reading *reading, const struct page_request *request,
                 struct buffer *out, struct buffer *next, struct error *err)
{
    const struct plan *plan = reading->shape->plan;
    struct pager pager = {.plan = plan, .request = request, .out = out, .next = next};

    output_start_slot_key(reading->shape->space, &pager.scratch);
    struct slice prefix = arena_copy(&pager.arena, buffer_slice(&pager.scratch));

    pager.prefix_length = prefix.length;
    pager.row = arena_alloc(&pager.arena, plan->column_count, sizeof *pager.row);
    pager.allowed = arena_alloc(&pager.arena, request->filter_count, sizeof *pager.allowed);
    for (size_t i = 0; i < request->filter_count; i++) {
        pager.allowed[i] = key_set_of(plan, &request->filters[i], &pager.arena);
    }
    bool succeeded = read_cursor(&pager, prefix, err) && read_ranges(&pager, reading, prefix, err);

    buffer_free(&pager.scratch);
    arena_free(&pager.arena);
    return succeeded;
}
