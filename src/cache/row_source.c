#include "cache/row_source.h"

enum store_result reading_get(const struct reading *reading, struct slice key, struct buffer *value,
                              struct error *err)
{
    if (reading->source) {
        return reading->source->get(reading->source, key, value, err);
    }
    return store_get(reading->store, reading->publication->snapshot, STORE_STATE, key, value, err);
}

void row_cursor_seek(struct row_cursor *cursor, struct slice start, struct slice end)
{
    const struct reading *reading = cursor->reading;

    if (reading->source) {
        reading->source->seek(reading->source, start, end);
        return;
    }
    if (!cursor->iterator) {
        cursor->iterator = store_iterator_create(reading->store, reading->publication->snapshot,
                                                 STORE_STATE, cursor->is_bulk);
    }
    store_iterator_seek(cursor->iterator, start, end);
}

enum store_result row_cursor_next(struct row_cursor *cursor, struct slice *key, struct slice *value,
                                  struct error *err)
{
    struct row_source *source = cursor->reading->source;

    return source ? source->next(source, key, value, err)
                  : store_iterator_next(cursor->iterator, key, value, err);
}

void row_cursor_close(struct row_cursor *cursor)
{
    if (cursor->iterator) {
        store_iterator_destroy(cursor->iterator);
    }
}
