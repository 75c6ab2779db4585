/*
 * registry.h - the semantic views that exist, and the queries that each keeps running.
 *
 * A running query is an ordinary materialized view, whose name is a hash of its SQL. The semantic
 * view's record lists them. A view that it does not list is dropped, and a listed query whose view
 * was dropped is forgotten, so the two need not be stored together.
 *
 * Threads: changing either list takes the statement lock and then `lock`, and reading it either.
 */
#pragma once

#include "catalog/semantic/semantics.h"

struct running_query {
    struct running_query *next;
    struct arena arena;
    const char *name;
    struct outline outline;

    /* Under `lock`. */
    int64_t asked_ms; /* On the wall clock. */
    int64_t stored_ms;
    uint32_t surveyed_space; /* Of the last build of its view for which the facts were checked. */
    size_t follower_count;
    uint64_t ticket; /* Of the last barrier that was asked for on its behalf. */

    /* Under the statement lock, and only the keeper reads them without. */
    _Atomic uint32_t paced_view; /* The id of the view that has been given its pace, */
    _Atomic bool is_suspended;   /* and what that was. */
};

struct semantic_view {
    struct semantic_view *next;
    struct arena arena;
    uint32_t id;
    const struct model *model;
    json_t *facts;
    struct running_query *queries;
};

struct semantics {
    struct catalog *catalog;
    pthread_mutex_t lock; /* Only the board's lock and the list lock are taken inside it. */
    struct semantic_view *_Atomic views;

    pthread_t keeper;
    bool has_keeper;
    pthread_cond_t changed;
    bool is_stopping;
};

/* It copies the statement, and takes a reference to the facts. NULL on failure. */
struct semantic_view *semantic_view_create(uint32_t id, const char *statement, json_t *facts,
                                           struct error *err);
void semantic_view_destroy(struct semantic_view *view);
/* A name with no exact match matches without regard to case, if only one does. */
struct semantic_view *registry_find(const struct semantics *semantics, const char *name,
                                    struct error *err);
const char *registry_query_name(const struct semantic_view *view, const struct outline *outline,
                                struct arena *arena);
struct running_query *registry_query(const struct semantic_view *view, const char *name);

/* The rest need the statement lock. */

/* Makes the second the first's successor, durably. Either may be NULL. It frees the one that is
 * left out. */
MUST_CHECK bool registry_replace(struct semantics *semantics, struct semantic_view *old,
                                 struct semantic_view *new, struct error *err);
MUST_CHECK bool registry_store(struct semantics *semantics, struct semantic_view *view,
                               struct error *err);
/* Creates its view, and lists it. */
MUST_CHECK bool registry_start_query(struct semantics *semantics, struct semantic_view *view,
                                     const struct outline *outline, struct arena *arena,
                                     struct error *err);
/* Drops the views that no semantic view lists, unless something else reads them. */
void registry_sweep(struct semantics *semantics);
/* It needs `lock` too. */
void registry_forget_query(struct semantic_view *view, struct running_query *query);
/* Gives the query's view the pace that the options ask for at a time. */
void registry_pace_query(struct semantics *semantics, const struct semantic_view *view,
                         struct running_query *query, int64_t now_ms);
