/*
 * memory.h - heap allocation that aborts rather than return NULL.
 *
 * Bound any size that comes from input first. Release the results with free().
 */
#pragma once

#include <stddef.h>

#include "base/compiler.h"

#define NEVER_NULL __attribute__((returns_nonnull))

/* Zero-filled. */
NEVER_NULL void *memory_alloc(size_t count, size_t size);
/* Keeps the contents; what is added is not cleared. `memory` may be NULL. */
NEVER_NULL void *memory_resize(void *memory, size_t count, size_t size);
NEVER_NULL char *memory_string(const char *text);
