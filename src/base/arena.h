/*
 * arena.h - memory with one lifetime, freed whole.
 *
 * A zeroed arena is empty and ready. Allocation aborts rather than fail, so
 * bound any size that comes from input first.
 * Threads: one at a time.
 */
#pragma once

#include "base/memory.h"
#include "base/slice.h"

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t available;
    size_t size; /* Bytes taken from the heap. */
};

/* Zero-filled, and aligned for any type. */
NEVER_NULL void *arena_alloc(struct arena *arena, size_t count, size_t size);
/* Neither cleared nor aligned. */
NEVER_NULL char *arena_bytes(struct arena *arena, size_t length);
struct slice arena_copy(struct arena *arena, struct slice bytes);
/* A copy that ends in a NUL. */
NEVER_NULL char *arena_text(struct arena *arena, struct slice bytes);
/* NULL stays NULL. */
char *arena_string(struct arena *arena, const char *text);
PRINTF_LIKE(2, 3) char *arena_printf(struct arena *arena, const char *format, ...);

/*
 * Returns `items`, moved if need be, with a zeroed element at index `count`.
 * The array must have grown from NULL by this function alone:
 *
 *     list = arena_extend(arena, list, count, sizeof *list);
 *     list[count++] = item;
 */
NEVER_NULL void *arena_extend(struct arena *arena, void *items, size_t count, size_t size);

/* Frees everything, but keeps one block for the next round. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);
