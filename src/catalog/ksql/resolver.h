/*
 * resolver.h - finds what the names in a statement stand for, and remembers them.
 *
 * A name is a stream's or table's, or else a view's, or else a captured table's. The last is read
 * through a hidden view.
 */
#pragma once

#include "catalog/ksql/requests.h"
#include "catalog/ksql/state.h"
#include "plan/ksql/planner.h"

/* Set the first four fields. It must not move once it has given a planner. */
struct resolver {
    struct catalog *catalog;
    const struct metastore *metastore;
    struct arena *arena;
    /* Without the statement lock, a name that needs a database fails with ERROR_UNAVAILABLE. */
    bool is_locked;
    struct read_limit limit; /* Optional. */

    const struct ksql_source **inputs;
    size_t input_count;
    const struct object **types;
    size_t type_count;
    const struct sql_statement **missing_views; /* The hidden ones that do not exist yet. */
    size_t missing_count;
};

struct ksql_planner resolver_planner(struct resolver *resolver, json_t *properties);
/* Creates the missing views. Whatever comes of the query, sweep them afterwards. */
MUST_CHECK bool resolver_create_views(struct resolver *resolver, struct error *err);
/* Sets ERROR_NOT_FOUND, with a hint about the name. */
void resolver_refuse_unknown(const struct metastore *metastore, const char *name,
                             const char *message, struct error *err);
