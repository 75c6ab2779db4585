/*
 * state.h - the catalog's part for ksqlDB's dialect, and how a change to it takes effect.
 *
 * Threads: any, unless a function says that it needs the statement lock.
 */
#pragma once

#include "catalog/entries.h"
#include "catalog/ksql/metastore.h"

/* A push query, while it runs. It is in its request's arena. */
struct push_entry {
    struct push_entry *next;
    const char *id;
    const char *statement;
    const struct stream_plan *plan;
    const struct ksql_source **inputs;
    size_t input_count;
};

struct ksql_state {
    const struct ksql_settings *settings;
    struct streams *streams;
    bool has_log_topic; /* Under the statement lock. */

    pthread_mutex_t lock; /* Never held for long. It guards the rest. */
    struct metastore *metastore;
    struct push_entry *pushes;
    json_t *statuses; /* Of this run's commands, by their ids. */
};

struct ksql_state *ksql_state_create(const struct ksql_settings *settings, struct streams *streams);
void ksql_state_destroy(struct ksql_state *state);
/* Adds a stored record, before anything is shared. */
MUST_CHECK bool ksql_state_load(struct ksql_state *state, uint32_t id, json_t *record,
                                struct error *err);
/* Gives every stored query to the runtime. */
MUST_CHECK bool ksql_state_resume(struct catalog *catalog, struct error *err);

/* A new reference to the latest. */
struct metastore *ksql_state_read(struct ksql_state *state);
/* Makes it the latest. */
void ksql_state_share(struct ksql_state *state, struct metastore *next);
/*
 * Stores what differs in `next`, starts, pauses and stops queries to match, and shares it. It
 * needs the statement lock.
 */
MUST_CHECK bool ksql_state_commit(struct catalog *catalog, struct metastore *next,
                                  struct error *err);

/* Plans a query as it was when it was created. The plan is wholly in `arena`. */
struct stream_plan *ksql_state_replan(const struct object *query, struct arena *arena,
                                      struct error *err);

/* Gives it to a runtime that has one of its shards. */
MUST_CHECK bool ksql_state_start_query(struct streams *streams, const struct object *query,
                                       struct error *err);

/* The id of a query that reads the view, in `arena`, or NULL. The first passes over push queries.
 */
const char *ksql_state_persistent_reader(struct ksql_state *state, const char *view,
                                         struct arena *arena);
const char *ksql_state_view_reader(struct ksql_state *state, const char *view, struct arena *arena);
/* Drops the hidden views that no query reads. It needs the statement lock. */
void ksql_state_sweep_views(struct catalog *catalog);

/* processing_log.c. They need the statement lock. */

/* Creates its topic, if the settings ask for that. A failure is only logged. */
void processing_log_prepare(struct catalog *catalog);
/* The statement that declares its stream. NULL if the settings ask for none. */
const char *processing_log_statement(const struct ksql_settings *settings, struct arena *arena);
