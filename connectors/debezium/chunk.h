/* chunk.h - the rows of an incremental snapshot that wait for their window to close. */
#pragma once

#include <jansson.h>

#include "debezium/signals.h"

struct chunk;

struct chunk_request {
    const char *filter;
    const char *surrogate; /* A column to order by in place of the primary key, or NULL. */
    const json_t *after;   /* From chunk_last_key, or NULL. */
    int64_t limit;
};

/* It takes over the table. NULL on failure. */
struct chunk *chunk_read(const struct debezium_reader *reader, struct debezium_table *table,
                         const struct chunk_request *request, struct error *err);
/* `chunk` may be NULL. */
void chunk_free(struct chunk *chunk);

/*
 * Takes out the rows that the change, to any table, touches. If its event lacks a large value,
 * the row stays to supply that, with the change's other values.
 */
void chunk_evict(struct chunk *chunk, const struct debezium_table *table,
                 const struct debezium_change *change);
MUST_CHECK bool chunk_send(struct chunk *chunk, struct debezium_emitter *emitter,
                           const struct debezium_origin *origin, struct error *err);
/* A new array that says where the next chunk starts, or NULL if this is the last. */
json_t *chunk_last_key(const struct chunk *chunk);
