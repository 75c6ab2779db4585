#include "cache/space.h"

#include <xxhash.h>

enum {
    WHOLE_ROW,
    HASHED_ROW
};
enum {
    LONGEST_WHOLE_ROW = 96
};

struct slice row_id_append(struct slice row, struct buffer *key)
{
    if (row.length <= LONGEST_WHOLE_ROW) {
        buffer_append_byte(key, WHOLE_ROW);
        buffer_append_slice(key, row);
        return (struct slice){0};
    }
    XXH128_hash_t hash = XXH3_128bits(row.data, row.length);

    buffer_append_byte(key, HASHED_ROW);
    buffer_append_big_endian(key, hash.high64, 8);
    buffer_append_big_endian(key, hash.low64, 8);
    return row;
}

struct slice row_id_resolve(struct slice id, struct slice payload)
{
    return id.length && id.data[0] == WHOLE_ROW ? slice_from(id, 1) : payload;
}
