/*
 * roll.h - all the persistent queries of a cluster, at one moment.
 *
 * Ownership: counted references. Threads: any; it does not change once it is shared.
 */
#pragma once

#include "cache/shape.h"
#include "cache/stream/shards/placement.h"

struct roll_query {
    uint32_t id;
    json_t *record; /* The catalog's. The roll holds a reference, and the rest points into it. */
    struct placement placement;
    bool is_paused;
    const char *target_topic; /* NULL if it writes none. */

    /* If it keeps a table */
    const char *table;
    struct shape *shape;
    const struct type **key_types; /* Of the columns that place a row, which leaves out windows. */
    size_t key_count;
};

struct roll {
    _Atomic size_t references;
    struct arena arena;
    struct roll_query *queries; /* Each after those that write its topics, but for cycles. */
    size_t count;
    uint32_t last_id;   /* A query with an id up to this one is on it, or has been dropped. */
    json_t *view_names; /* An array. They matter for a name with no exact match. */
    bool has_table;
    bool has_spread_query;
};

/* An empty one, with one reference. */
struct roll *roll_create(uint32_t last_id);
/* It takes the references to the record and the shape. */
void roll_add(struct roll *roll, const struct roll_query *query);
/* Puts the queries in order. Call it after the last is added. */
void roll_seal(struct roll *roll);
/* Both accept NULL. */
struct roll *roll_retain(struct roll *roll);
void roll_release(struct roll *roll);

/* Both give NULL if there is none. A name matches as on the board. */
const struct roll_query *roll_find(const struct roll *roll, uint32_t id);
const struct roll_query *roll_find_spread_table(const struct roll *roll, const char *name);
bool roll_uses_bay(const struct roll *roll, uint32_t bay);
bool roll_query_feeds(const struct roll_query *writer, const struct roll_query *reader);
/* The bay that has a table's row. */
uint32_t roll_bay_of_key(const struct roll_query *table, const struct value *key);
