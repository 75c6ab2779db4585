#include "cache/stream/shards/extract.h"

#include <stdlib.h>

#include "cache/operators/output.h"
#include "cache/row_source.h"

struct extraction {
    const struct reading *reading;
    size_t most_bytes;
    struct buffer key;
    struct buffer value;
    struct buffer rows;
    size_t sought_count;
    bool has_more;
};

void extract_begin_request(size_t most_bytes, struct slice start, struct slice end,
                           struct buffer *out)
{
    out->length = 0;
    buffer_append_varint(out, most_bytes);
    buffer_append_sized(out, start);
    buffer_append_sized(out, end);
}

static struct slice key_of(const struct reading *reading, struct slice id, struct buffer *key)
{
    output_start_slot_key(reading->shape->space, key);
    buffer_append_slice(key, id);
    return buffer_slice(key);
}

static void add_row(struct extraction *extraction, struct slice id, struct slice row)
{
    buffer_append_sized(&extraction->rows, id);
    buffer_append_sized(&extraction->rows, row);
}

static bool take_ids(struct extraction *extraction, struct decoder ids, struct error *err)
{
    const struct reading *reading = extraction->reading;
    enum store_result result = STORE_MISSING;

    while (ids.rest.length && !ids.failed && result != STORE_FAILED &&
           extraction->rows.length < extraction->most_bytes) {
        struct slice id = decode_sized(&ids);

        result =
            reading_get(reading, key_of(reading, id, &extraction->key), &extraction->value, err);
        if (result == STORE_FOUND) {
            add_row(extraction, id, buffer_slice(&extraction->value));
        }
        extraction->sought_count++;
    }
    return result != STORE_FAILED;
}

static bool take_range(struct extraction *extraction, struct slice start, struct slice end,
                       struct error *err)
{
    const struct reading *reading = extraction->reading;
    struct row_cursor cursor = {.reading = reading};
    size_t prefix_length = key_of(reading, start, &extraction->key).length - start.length;
    enum store_result result;
    struct slice key;
    struct slice row;

    key_of(reading, end, &extraction->value);
    if (!end.length) {
        store_prefix_end(&extraction->value);
    }
    row_cursor_seek(&cursor, buffer_slice(&extraction->key), buffer_slice(&extraction->value));
    while ((result = row_cursor_next(&cursor, &key, &row, err)) == STORE_FOUND &&
           extraction->rows.length < extraction->most_bytes) {
        add_row(extraction, slice_from(key, prefix_length), row);
    }
    extraction->has_more = result == STORE_FOUND;
    row_cursor_close(&cursor);
    return result != STORE_FAILED;
}

bool extract_write(const struct reading *reading, struct slice request, struct buffer *out,
                   struct error *err)
{
    struct decoder asked = {.rest = request};
    struct extraction extraction = {.reading = reading, .most_bytes = decode_varint(&asked)};
    struct slice start = decode_sized(&asked);
    struct slice end = decode_sized(&asked);
    bool is_taken = asked.rest.length ? take_ids(&extraction, asked, err)
                                      : take_range(&extraction, start, end, err);

    buffer_append_varint(out, reading->shape->space);
    buffer_append_varint(out, reading->shape->plan->column_count);
    buffer_append_signed(out, reading->as_of_ms);
    buffer_append_signed(out, strtoll(reading->position, NULL, 10));
    buffer_append_varint(out, extraction.sought_count);
    buffer_append_byte(out, extraction.has_more);
    buffer_append_slice(out, buffer_slice(&extraction.rows));
    buffer_free(&extraction.key);
    buffer_free(&extraction.value);
    buffer_free(&extraction.rows);
    return is_taken;
}

bool extract_read(struct slice bytes, struct extract *out)
{
    struct decoder decoder = {.rest = bytes};

    out->space = (uint32_t)decode_varint(&decoder);
    out->column_count = decode_varint(&decoder);
    out->as_of_ms = decode_signed(&decoder);
    out->position = decode_signed(&decoder);
    out->sought_count = decode_varint(&decoder);
    out->has_more = decode_byte(&decoder);
    out->rows = decoder;
    return !decoder.failed;
}
