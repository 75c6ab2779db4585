/*
 * capture.h - the part of a connector that reads tables into its feed.
 *
 * The catalog decides which tables are captured, and stores that. The feed and the tables
 * stay while the connector is paused, restarted or given another config.
 *
 * Ownership: its connector owns it.
 * Threads: one caller at a time, except where a function says "any thread".
 */
#pragma once

#include "connect/config/connector_config.h"
#include "connect/worker.h"
#include "data/schema.h"

struct capture;

struct table_name {
    const char *database;
    const char *schema;
    const char *name;
};

/* For its connector, on any thread */

struct connector_spec;
struct task;

/* It copies the spec, and does not touch the database. It fails only if the log does. */
struct capture *capture_open(struct worker *worker, const struct connector_spec *spec,
                             struct error *err);
/* The config counts at once, or else from the end of the run that is under way. */
void capture_configure(struct capture *capture, json_t *config);
/* Watches its replication slots from now on, whether or not it runs. */
void capture_watch_slots(struct capture *capture);
/* Streams until the task is to stop. Only one task at a time gets to. */
void capture_run(struct capture *capture, struct task *task);
/* Makes the run, and every call that waits for the database, end soon and for good. */
void capture_interrupt(struct capture *capture);
/* After the last run: see connector_drop. */
void capture_drop(struct capture *capture, json_t *warnings);
void capture_close(struct capture *capture);

/* For the catalog */

/*
 * For a new connector, before it starts: checks that it can work, in its database. Warnings
 * are added to the array as strings.
 */
MUST_CHECK bool capture_create(struct capture *capture, json_t *warnings, struct error *err);
/* Whether the config reaches every table that is captured now, and may capture it. */
MUST_CHECK bool capture_check_config(struct capture *capture, json_t *config, struct error *err);

/* The journal that it writes. Its reader trims it, which is what relieves back-pressure. */
struct journal *capture_feed(struct capture *capture);

/* Results live in `arena`. */
MUST_CHECK bool capture_list_tables(struct capture *capture, struct arena *arena,
                                    struct table_name **names, size_t *count, struct error *err);
const struct table_schema *capture_describe_table(struct capture *capture,
                                                  const struct table_name *name,
                                                  struct arena *arena, struct error *err);
/* Fails, with the remedy, if the table cannot be captured safely. */
MUST_CHECK bool capture_check_table(struct capture *capture, const struct table_name *name,
                                    struct error *err);
/* Loads the table, unless an earlier run did so under this id, and then feeds its changes. */
void capture_add_table(struct capture *capture, uint32_t table, const struct table_name *name);
void capture_remove_table(struct capture *capture, uint32_t table);

/*
 * Any thread; it does not block. Asks for a FEED_PROGRESS with this ticket or a
 * later one, behind everything that the database has committed by now.
 */
void capture_barrier(struct capture *capture, uint64_t ticket);

/* Any thread. See ingest_post. It fails with ERROR_INVALID if the class is another. */
MUST_CHECK bool capture_ingest(struct capture *capture, struct slice body, size_t *count,
                               struct error *err);

/* These three are for any thread. See inquiry.h. */
struct inquiry;
/* NULL unless its database can be asked. */
const struct inquiry_class *capture_inquiry_class(struct capture *capture);
/* 0 if it is not known. */
uint64_t capture_estimate_rows(struct capture *capture, const struct table_name *name);
MUST_CHECK bool capture_inquire(struct capture *capture, const struct inquiry *inquiry,
                                struct error *err);
