/*
 * entries.h - what the catalog holds, and how it is stored.
 *
 * Each object is a JSON record under "catalog/" and its id. An object's id is
 * greater than those of the objects it depends on, so they load in order.
 */
#pragma once

#include <pthread.h>

#include "catalog/catalog.h"
#include "connect/capture/capture.h"
#include "connect/connector.h"

struct connector_entry {
    struct connector_entry *next;
    struct arena arena;
    struct connector_spec spec; /* It owns a reference to the config. */
    struct connector *connector;
};

/* A table that is captured, because some view reads it. */
struct table_entry {
    struct table_entry *next;
    struct arena arena;
    uint32_t id;
    struct connector_entry *source;
    struct table_name name;
};

struct view_entry {
    struct view_entry *next;
    struct arena arena;
    struct view_spec spec;
    const char *definition;
};

struct catalog {
    struct store *store;
    struct log *log;
    struct engine *engine;
    struct worker *worker;

    pthread_mutex_t statement_lock; /* Guards everything below. */
    struct store_batch *batch;
    uint32_t last_id;
    bool connectors_run;
    struct table_entry *tables;
    struct view_entry *views;

    /* Changing these takes both locks, and reading them either. */
    pthread_mutex_t connectors_lock;
    struct connector_entry *connectors;
    struct connector *creating; /* Not in the list yet, but it must be interrupted too. */
    bool is_interrupted;
};

uint32_t entries_new_id(struct catalog *catalog);

/* These add to the batch. A connector that is not whole is removed at the next start. */
void entries_put_connector(struct catalog *catalog, const struct connector_spec *spec,
                           bool is_whole);
void entries_put_table(struct catalog *catalog, const struct table_entry *table);
void entries_put_view(struct catalog *catalog, const struct view_entry *view);
void entries_delete(struct catalog *catalog, uint32_t id);
/* Makes the batch durable. */
MUST_CHECK bool entries_commit(struct catalog *catalog, struct error *err);

/* Reads every record, and puts each object to work. */
MUST_CHECK bool entries_load(struct catalog *catalog, struct error *err);
