#include "base/arena.h"

#include <stdalign.h>
#include <stdlib.h>

#include "base/buffer.h"

enum {
    SMALLEST_BLOCK = 2048,
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    LARGEST_BLOCK = 0 /* Each allocation has its own, so that ASan sees where it ends. */
#else
    LARGEST_BLOCK = 64 * 1024
#endif
};

struct arena_block {
    struct arena_block *next;
    size_t size;
    alignas(max_align_t) char data[];
};

static void add_block(struct arena *arena, size_t needed)
{
    size_t size = arena->size < SMALLEST_BLOCK ? SMALLEST_BLOCK : arena->size;

    size = size > LARGEST_BLOCK ? LARGEST_BLOCK : size;
    if (size < needed + sizeof(struct arena_block)) {
        size = needed + sizeof(struct arena_block);
    }
    struct arena_block *block = memory_resize(NULL, size, 1);

    block->next = arena->blocks;
    block->size = size;
    arena->blocks = block;
    arena->next = block->data;
    arena->available = size - sizeof *block;
    arena->size += size;
}

char *arena_bytes(struct arena *arena, size_t length)
{
    if (!arena->next || length > arena->available) {
        add_block(arena, length);
    }
    char *bytes = arena->next;

    arena->next += length;
    arena->available -= length;
    return bytes;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    size_t length;
    size_t padding = -(uintptr_t)arena->next % alignof(max_align_t);

    if (__builtin_mul_overflow(count, size, &length) || length > PTRDIFF_MAX) {
        abort();
    }
    if (!arena->next || length + padding > arena->available) {
        add_block(arena, length);
        padding = 0;
    }
    return memset(arena_bytes(arena, padding + length) + padding, 0, length);
}

struct slice arena_copy(struct arena *arena, struct slice bytes)
{
    char *copy = arena_bytes(arena, bytes.length);

    if (bytes.length) {
        memcpy(copy, bytes.data, bytes.length);
    }
    return (struct slice){copy, bytes.length};
}

char *arena_text(struct arena *arena, struct slice bytes)
{
    char *copy = arena_bytes(arena, bytes.length + 1);

    if (bytes.length) {
        memcpy(copy, bytes.data, bytes.length);
    }
    copy[bytes.length] = '\0';
    return copy;
}

char *arena_string(struct arena *arena, const char *text)
{
    return text ? arena_text(arena, slice_of(text)) : NULL;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    char *copy = arena_text(arena, buffer_slice(&text));

    buffer_free(&text);
    return copy;
}

void *arena_extend(struct arena *arena, void *items, size_t count, size_t size)
{
    bool is_full = (count & (count - 1)) == 0; /* Capacities are powers of two. */

    if (!is_full) {
        return items;
    }
    void *grown = arena_alloc(arena, count ? count * 2 : 1, size);

    return count ? memcpy(grown, items, count * size) : grown;
}

void arena_reset(struct arena *arena)
{
    struct arena_block *kept = arena->blocks;

    if (!kept || kept->size > LARGEST_BLOCK) {
        arena_free(arena);
        return;
    }
    if (kept->next) {
        arena->blocks = kept->next;
        arena_free(arena);
        kept->next = NULL;
    }
    *arena = (struct arena){.blocks = kept,
                            .next = kept->data,
                            .available = kept->size - sizeof *kept,
                            .size = kept->size};
}

void arena_free(struct arena *arena)
{
    struct arena_block *block = arena->blocks;

    while (block) {
        struct arena_block *next = block->next;

        free(block);
        block = next;
    }
    *arena = (struct arena){0};
}
