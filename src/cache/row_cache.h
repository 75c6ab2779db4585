/*
 * row_cache.h - rows of views, for lookups that need not reach the store.
 *
 * The engine never touches the entries. It only stamps a key's hash with the
 * epoch that changes it, before it publishes that epoch. An entry serves a reader
 * if the stamp is no later than both the epoch that the entry was read at and the
 * reader's own: the row then cannot differ between the two.
 *
 * Threads: any.
 */
#pragma once

#include "base/buffer.h"

struct row_cache;

/* A key may have an entry in each. */
enum row_form {
    ROW_AS_JSON,
    ROW_AS_STORED, /* For pull queries, which compute on it. */
};

/* It has one reference. */
struct row_cache *row_cache_create(size_t capacity);
struct row_cache *row_cache_retain(struct row_cache *cache);
/* It accepts NULL. */
void row_cache_release(struct row_cache *cache);

void row_cache_stamp(struct row_cache *cache, struct slice key, uint64_t epoch);
/* Appends the row as it is at `epoch`, if that is known. */
bool row_cache_get(struct row_cache *cache, struct slice key, enum row_form form, uint64_t epoch,
                   struct buffer *out);
void row_cache_put(struct row_cache *cache, struct slice key, enum row_form form, uint64_t epoch,
                   struct slice row);
