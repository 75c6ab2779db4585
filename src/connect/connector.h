/*
 * connector.h - one hosted connector: its config, its thread and its feed.
 *
 * The catalog decides which connectors exist and which tables they capture, and
 * stores that. A connector stores only its own progress, with its feed.
 *
 * Threads: one caller at a time, except where a function says "any thread".
 */
#pragma once

#include <jansson.h>

#include "data/schema.h"
#include "log/log.h"

struct connector;

struct connector_spec {
    uint32_t id; /* Never used again in this data directory. */
    const char *name;
    const char *instance; /* See weir_host.instance. */
    json_t *config;       /* An object of strings, with "name" and "connector.class". */
};

struct table_name {
    const char *database;
    const char *schema;
    const char *name;
};

struct connector_status {
    bool failed;   /* It has stopped for good. */
    bool troubled; /* It cannot work now, and is retrying. */
    struct error error;
};

/* Checks the config and opens the feed. It copies the spec, and does not touch the database. */
struct connector *connector_open(const struct connector_spec *spec, struct store *store,
                                 struct log *log, struct error *err);
/* For a new connector: checks that it can work. Warnings are added to the array as strings. */
MUST_CHECK bool connector_create(struct connector *connector, json_t *warnings, struct error *err);
/* Starts its thread. Add the tables of the previous run first. */
void connector_start(struct connector *connector);
/* Any thread. Makes the thread, and any call that waits for the database, end soon. */
void connector_interrupt(struct connector *connector);
/* Interrupts and joins the thread, if it runs. The feed is then durable. */
void connector_stop(struct connector *connector);
/*
 * After connector_stop: removes what the connector made in the database, then its
 * feed and progress. What could not be removed is added to `warnings`, with the remedy.
 */
void connector_drop(struct connector *connector, json_t *warnings);
/* After connector_stop. */
void connector_close(struct connector *connector);

/* The journal that it writes. Its reader trims it, which is what relieves back-pressure. */
struct journal *connector_feed(struct connector *connector);
/* Any thread. */
void connector_status(struct connector *connector, struct connector_status *out);
/* Any thread. A new object: the config with its secrets hidden. */
json_t *connector_shown_config(const struct connector *connector);

/* Results live in `arena`. */
MUST_CHECK bool connector_list_tables(struct connector *connector, struct arena *arena,
                                      struct table_name **names, size_t *count, struct error *err);
const struct table_schema *connector_describe_table(struct connector *connector,
                                                    const struct table_name *name,
                                                    struct arena *arena, struct error *err);
/* Fails, with the remedy, if the table cannot be captured safely. */
MUST_CHECK bool connector_check_table(struct connector *connector, const struct table_name *name,
                                      struct error *err);
/* Loads the table, unless an earlier run did so under this id, and then feeds its changes. */
void connector_add_table(struct connector *connector, uint32_t table,
                         const struct table_name *name);
void connector_remove_table(struct connector *connector, uint32_t table);

/*
 * Any thread; it does not block. Asks for a FEED_PROGRESS with this ticket or a
 * later one, behind everything that the database has committed by now.
 */
void connector_barrier(struct connector *connector, uint64_t ticket);
