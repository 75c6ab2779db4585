#include "data/container.h"

#include "data/array.h"
#include "data/row.h"

enum {
    LONGEST_SCALAR = 14,      /* Encoded, in bytes. */
    LONGEST_BYTES_PREFIX = 6, /* Its tag and its length. */
    SPARE_ROOM = 24,          /* For an array's shape, and for what an append reserves. */
};

struct decoder container_items(const struct type *type, const struct value *value)
{
    struct decoder decoder = {.rest = value_slice(value)};

    if (type->id == TYPE_ARRAY) {
        for (size_t bounds = (size_t)decode_byte(&decoder) * 2; bounds; bounds--) {
            decode_varint(&decoder);
        }
    }
    return decoder;
}

size_t container_count(const struct type *type, const struct value *value)
{
    if (type->id == TYPE_STRUCT) {
        return type->field_count;
    }
    if (type->id == TYPE_ARRAY) {
        struct array_reader reader;

        array_open(value, &reader);
        return reader.remaining;
    }
    struct decoder decoder = container_items(type, value);
    size_t count = 0;

    for (struct value item; decoder.rest.length; count++) {
        value_decode(&decoder, &item);
    }
    return count - count % 2;
}

struct value_list container_open(const struct type *type, const struct value *value,
                                 struct arena *arena)
{
    struct decoder decoder = container_items(type, value);
    size_t count = container_count(type, value);
    struct value *items = arena_alloc(arena, count, sizeof *items);

    for (size_t i = 0; i < count; i++) {
        value_decode(&decoder, &items[i]);
    }
    return (struct value_list){items, count};
}

struct value container_build(const struct type *type, const struct value *items, size_t count,
                             struct arena *arena)
{
    size_t room = SPARE_ROOM;

    for (size_t i = 0; i < count; i++) {
        room += items[i].kind == VALUE_BYTES ? (size_t)items[i].length + LONGEST_BYTES_PREFIX
                                             : LONGEST_SCALAR;
    }
    /* With that much room, the buffer never grows. */
    struct buffer bytes = {.data = arena_bytes(arena, room), .capacity = room};

    if (type->id == TYPE_ARRAY) {
        buffer_append_byte(&bytes, count > 0);
        if (count) {
            buffer_append_varint(&bytes, count);
            buffer_append_signed(&bytes, 1);
        }
    }
    row_encode(items, count, &bytes);
    return value_bytes(buffer_slice(&bytes));
}
