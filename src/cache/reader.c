#include "cache/reader.h"

#include <stdlib.h>

#include "cache/operators/output.h"
#include "cache/row_scan.h"
#include "cache/row_source.h"
#include "data/key.h"
#include "data/row.h"
#include "format/json_writer.h"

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
    enum store_result result = reading_get(reading, key, &stored, err);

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

void reader_refuse_cursor(struct error *err)
{
    error_set(err, ERROR_INVALID, "invalid cursor");
    error_hint(err, "Pass the \"next\" of the previous page, unchanged.");
}

/* A cursor is the first row of the next page: how many of its copies to skip, and its position. */
bool reader_page(const struct reading *reading, const struct page_request *request,
                 struct buffer *out, struct buffer *next, struct error *err)
{
    const struct plan *plan = reading->shape->plan;
    struct decoder cursor = {.rest = request->cursor};
    uint64_t given_copies = decode_varint(&cursor);
    struct slice from = decode_sized(&cursor);
    enum store_result result = STORE_MISSING;
    struct scanned_row row;
    size_t count = 0;

    if (request->cursor.length && (cursor.failed || cursor.rest.length)) {
        reader_refuse_cursor(err);
        return false;
    }
    struct row_scan *scan = row_scan_open(reading, &request->selection, from);

    while (!next->length && (result = row_scan_next(scan, &row, err)) == STORE_FOUND) {
        for (uint64_t copy = slice_equal(row.position, from) ? given_copies : 0; copy < row.copies;
             copy++) {
            if (count == request->limit || (count && out->length >= request->byte_limit)) {
                buffer_append_varint(next, copy);
                buffer_append_sized(next, row.position);
                break;
            }
            if (count++) {
                buffer_append_byte(out, ',');
            }
            json_write_row(plan->columns, row.values, plan->column_count, out);
        }
    }
    row_scan_close(scan);
    return result != STORE_FAILED;
}
