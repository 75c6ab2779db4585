/*
 * metastore.h - the streams, tables, types and persistent queries at one moment.
 *
 * An object is made from its stored record alone, so it is the same after a restart. A change
 * copies the metastore, alters the copy, and then shares that.
 *
 * Ownership: counted references. Threads: any; neither changes once it is shared.
 */
#pragma once

#include <jansson.h>
#include <stdatomic.h>

#include "plan/ksql/source.h"

enum object_kind {
    OBJECT_SOURCE,
    OBJECT_TYPE,
    OBJECT_QUERY,
};

struct object {
    atomic_size_t references;
    struct arena arena;
    json_t *record; /* The texts below point into it. */
    uint32_t id;
    enum object_kind kind;
    const char *name;
    const char *statement;
    const char *definition;

    const struct type *type;
    /* A source itself, or a query's target as it was planned. */
    const struct ksql_source *source;
    /* Of a source: the name of the query that came with it, which may have ended. Or NULL. */
    const char *creator;
    json_t *parents; /* Of a source: the names of those that its query read. */

    /* Of a query. */
    const struct ksql_source **inputs;
    size_t input_count;
    bool is_paused;
    bool is_spread; /* It runs in other bays than the home. */
};

struct metastore {
    atomic_size_t references;
    struct object **objects; /* In order of kind, and then name. */
    size_t count;
};

/* Whether a record of the catalog with this "kind" is an object's. */
bool object_takes_kind(const char *kind);
/* It takes the reference to the record. NULL if that is damaged. */
struct object *object_create(uint32_t id, json_t *record, struct error *err);
void object_release(struct object *object);
bool object_reads(const struct object *query, const char *source);
bool object_derives_from(const struct object *source, const char *parent);

/* A copy with one reference, which may be changed until it is shared. NULL gives an empty one. */
struct metastore *metastore_copy(const struct metastore *metastore);
struct metastore *metastore_retain(struct metastore *metastore);
/* It accepts NULL. */
void metastore_release(struct metastore *metastore);
const struct object *metastore_find(const struct metastore *metastore, enum object_kind kind,
                                    const char *name);
/* The query that came with the source, or NULL if there was none or it has ended. */
const struct object *metastore_creator(const struct metastore *metastore,
                                       const struct object *source);
/* The next object of the kind from `*cursor`, which starts at 0. NULL after the last. */
const struct object *metastore_next(const struct metastore *metastore, enum object_kind kind,
                                    size_t *cursor);
/* It takes the reference, and replaces the object with the same kind and name. */
void metastore_put(struct metastore *metastore, struct object *object);
void metastore_remove(struct metastore *metastore, const struct object *object);
