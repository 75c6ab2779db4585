/*
 * semantics.h - the catalog's semantic views, as the rest of Weir uses them.
 *
 * Threads: any, unless a function says otherwise. Only semantics_start and semantics_survey wait
 * for long.
 */
#pragma once

#include "catalog/execution.h"
#include "catalog/semantic/recipe.h"

#define SEMANTIC_RECORD_KIND "semantic_view"

/* How a request is served. */
struct route {
    struct recipe recipe;
    const char *query; /* The name of its view. */
    bool is_running;   /* Otherwise that is the one to start. */
    bool is_at_cap;    /* Which may not be done. */
    bool is_suspended; /* Its hours are over, and it has stopped taking changes. */
    bool may_be_old;   /* By design, so the answer should state its age. */
    bool is_new;       /* This request started it, so the barrier is later than the request. */
    uint32_t surveyed_space; /* See semantics_survey. */
    uint64_t ticket;         /* Of a barrier that the answer must wait for, or 0. */
};

/* For the catalog, in this order. */
struct semantics *semantics_create(struct catalog *catalog);
MUST_CHECK bool semantics_load(struct catalog *catalog, uint32_t id, json_t *record,
                               struct error *err);
void semantics_run(struct semantics *semantics);
void semantics_stop(struct semantics *semantics);
void semantics_destroy(struct semantics *semantics);

/* Whether a SELECT from the name means a semantic view: one has it, and no view, stream or table.
 */
bool semantics_claim_name(struct catalog *catalog, const struct sql_name *name,
                          struct arena *arena);
/* Only these two accept a standby's catalog, for which this one is always true. */
bool semantics_are_any(struct catalog *catalog);
/* The name of the one that a request's name stands for, in `arena`, or NULL. */
const char *semantics_true_name(struct catalog *catalog, const char *name, struct arena *arena);
/* A new value: the description of one, or NULL on failure; or a list of them all. */
json_t *semantics_describe(struct catalog *catalog, const char *name, struct error *err);
json_t *semantics_describe_all(struct catalog *catalog);

/* With `is_asking`, the query's lifetime starts again. The route is wholly in the arena. */
MUST_CHECK bool semantics_route(struct catalog *catalog, const struct question *question,
                                bool is_asking, struct arena *arena, struct route *out,
                                struct error *err);
/* The same, but it starts the query if none is running. It takes the statement lock. */
MUST_CHECK bool semantics_start(struct catalog *catalog, const struct question *question,
                                struct arena *arena, struct route *out, struct error *err);
/*
 * A view is built anew, in another space, when its tables change their keys or types. So rows of a
 * space other than the route's need this check that the definition still means what it did. If not,
 * it is read again, and its queries are dropped: STORE_MISSING. It takes the statement lock.
 */
MUST_CHECK enum store_result semantics_survey(struct catalog *catalog, const char *query,
                                              uint32_t space, struct error *err);

/* A query does not expire while it has a follower. */
void semantics_follow(struct catalog *catalog, const char *query, bool is_following);
/* A new object that says which query serves a request, and why. */
json_t *route_explain(const struct route *route);

/* statements.c. The first two run under the statement lock. */
statement_runner run_create_semantic, run_drop_semantic, run_show_semantic, run_describe_semantic;
statement_runner run_explain_semantic;
bool execution_explains_semantic(struct execution *execution);
