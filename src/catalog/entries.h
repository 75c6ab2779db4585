/*
 * entries.h - what the catalog holds, and how it is stored.
 *
 * Each object is a JSON record under "catalog/" and its id. An object's id is
 * greater than those of the objects it depends on, so they load in order.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "catalog/catalog.h"
#include "connect/capture/capture.h"
#include "connect/connector.h"

/* What the name of the connector behind a CREATE TABLE has before the table's. */
#define TABLE_CONNECTOR_PREFIX "table/"
/* What the name of a view that no list shows begins with. */
#define HIDDEN_VIEW_PREFIX "captured/"
/* What the name of a view that a semantic view keeps running begins with. */
#define SEMANTIC_QUERY_PREFIX "semantic:"

struct connector_entry {
    struct connector_entry *next;
    atomic_int holder_count;
    struct arena arena;
    bool is_folded; /* SQL put its name in upper case. */
    bool is_table;  /* CREATE TABLE made it, so no list of connectors shows it. */
    struct connector *connector;
    struct capture *capture; /* NULL unless it has a feed. */

    /* Changing the next two takes both this and the list lock, and reading them either. */
    pthread_mutex_t turn;
    struct connector_spec spec; /* It owns a reference to the config. */
    atomic_bool is_listed;      /* Not while it is being made or dropped. */
    atomic_int waiter_count;

    pthread_mutex_t capture_lock; /* Held for each call of the capture, and no longer. */
    /* A new table and a drop each set their own and then read the other, so one gives way. */
    atomic_int table_count;
    atomic_bool refuses_tables;
};

enum table_kind {
    TABLE_OF_CONNECTOR,
    TABLE_OF_CLOCK,
    TABLE_OF_WEIR,  /* A view with its name shows its rows, and goes with it. */
    TABLE_OF_TOPIC, /* A stream, or a table of ksqlDB's dialect. */
    TABLE_OF_BATCH, /* The answer to a semantic view's query in a warehouse. */
};

/* A table that the engine mirrors, because some view reads it. */
struct table_entry {
    struct table_entry *next;
    struct arena arena;
    uint32_t id;
    enum table_kind kind;
    struct connector_entry *source; /* NULL unless it is a connector's. */
    struct feeder *feeder;          /* NULL if it is. Weir's own tables share one. */
    struct table_name name;
    json_t *record; /* These two are NULL for a connector's too. */
    const struct table_schema *schema;
};

/* While one is being replaced, several have its name. The newest is first in the list. */
struct view_entry {
    struct view_entry *next;
    struct arena arena;
    struct view_spec spec;
    const char *definition;
    bool is_marked; /* For a statement to drop or replace. */
};

struct catalog {
    struct store *store;
    struct log *log;
    struct engine *engine;
    struct board *board;
    bool is_standby;                /* See standby.h. */
    json_t *standby_semantic_names; /* Only it has this array, which is under `list_lock`. */
    struct worker *worker;
    struct ksql_state *ksql;
    struct own_tables *own_tables;
    struct retirement *retirement;
    struct semantics *semantics;
    atomic_bool is_verifying;
    struct function_entry *functions; /* Under the statement lock. */

    _Atomic uint32_t last_id;
    atomic_bool connectors_run;
    pthread_mutex_t commit_lock;     /* So that the stored last id only grows. */
    _Atomic int64_t commit_start_ms; /* Of the commit that holds it, or 0. */

    /* Held for a whole statement about views or tables, which may wait for a database. */
    pthread_mutex_t statement_lock;
    struct store_batch *batch;

    /* Never held for long. Changing the tables or views takes both locks, and reading either. */
    pthread_mutex_t list_lock;
    struct table_entry *tables;
    struct view_entry *views;
    struct connector_entry *connectors;
    bool is_interrupted;
};

uint32_t entries_new_id(struct catalog *catalog);

/* These add to a batch. A connector that is not whole is removed at the next start. */
void entries_put_connector(struct store_batch *batch, const struct connector_spec *spec,
                           bool is_folded, bool is_whole);
void entries_put_table(struct store_batch *batch, const struct table_entry *table);
void entries_put_view(struct store_batch *batch, const struct view_entry *view);
/* It takes the reference to the record. */
void entries_put(struct store_batch *batch, uint32_t id, json_t *record);
void entries_delete(struct store_batch *batch, uint32_t id);
/* Makes the batch durable. */
MUST_CHECK bool entries_commit(struct catalog *catalog, struct store_batch *batch,
                               struct error *err);

/* Fails once a commit has waited long for the log, so that no more changes queue behind it. */
MUST_CHECK bool entries_check_log(struct catalog *catalog, struct error *err);

typedef bool entries_visitor(void *context, uint32_t id, json_t *record, struct error *err);
/* In order of id. A record that is damaged is NULL. */
MUST_CHECK bool entries_visit(struct store *store, entries_visitor *visit, void *context,
                              struct error *err);
/* Reads every record, and puts each object to work. */
MUST_CHECK bool entries_load(struct catalog *catalog, struct error *err);
