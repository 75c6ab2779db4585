#include "file/java_position.h"

#include <unicode/utf8.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = 64 * 1024
};

struct walk {
    int64_t position; /* Java's. */
    int64_t bytes;
    int64_t units;
    int64_t line_start; /* The last one at or before byte `position`. */
    bool is_at_line_start;
};

static void walk_over(struct walk *walk, const uint8_t *chunk, size_t length, bool is_last)
{
    size_t next = 0;

    /* A character that the chunk may have cut is left for the next one. */
    while (next < length && walk->units < walk->position &&
           (is_last || next + U8_MAX_LENGTH < length)) {
        size_t start = next;
        UChar32 character;

        U8_NEXT_OR_FFFD(chunk, next, length, character);
        walk->bytes += (int64_t)(next - start);
        walk->units += character > 0xffff ? 2 : 1;
        walk->is_at_line_start =
            character == '\n' || (character == '\r' && next < length && chunk[next] != '\n');
        if (walk->is_at_line_start && walk->bytes <= walk->position) {
            walk->line_start = walk->bytes;
        }
    }
}

bool java_position_to_bytes(int descriptor, int64_t position, int64_t *bytes)
{
    struct walk walk = {.position = position, .is_at_line_start = true};
    uint8_t chunk[CHUNK_BYTES];
    ssize_t length = CHUNK_BYTES;

    while (walk.units < position && length == CHUNK_BYTES) {
        length = pread(descriptor, chunk, sizeof chunk, walk.bytes);
        if (length < 0) {
            return false;
        }
        walk_over(&walk, chunk, (size_t)length, length < CHUNK_BYTES);
    }
    if (walk.units == position && walk.is_at_line_start) {
        *bytes = walk.bytes;
    } else {
        /* It was restarted on the way, and its true place is no earlier than this. */
        *bytes = walk.bytes < position ? position : walk.line_start;
    }
    return true;
}
