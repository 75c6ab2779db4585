/*
 * connector.h - one hosted connector of any kind, and its tasks.
 *
 * The catalog decides which connectors exist, with what config and in what state, and
 * stores that. A connector stores only its progress. The calls that change it return at
 * once, and a thread of its own then starts and stops its tasks, so that a stuck one
 * holds up nobody else.
 *
 * Ownership: it is counted, and each holder releases it.
 * Threads: any.
 */
#pragma once

#include "connect/config/connector_config.h"
#include "connect/worker.h"

struct connector;

enum connector_target {
    TARGET_RUNNING,
    TARGET_PAUSED,
    TARGET_STOPPED
};

/* How a connector or a task is doing, from best to worst. metrics.def has their names. */
enum task_condition {
    CONDITION_RUNNING,
    CONDITION_STARTING,
    CONDITION_PAUSED,
    CONDITION_STOPPED,
    CONDITION_STALLED, /* It keeps trying. Connect's API shows that as FAILED too. */
    CONDITION_FAILED,
};

struct connector_spec {
    uint32_t id; /* Never used again in this data directory. */
    const char *name;
    const char *instance; /* See weir_host.instance. */
    json_t *config;       /* An object of strings, with "name" and "connector.class". */
    enum connector_target target;
    bool is_new;   /* If it is new and paused, it has no tasks until it is resumed. */
    bool has_feed; /* Its class captures tables. That never changes. */
};

/*
 * Copies the spec, and starts nothing. It fails only if the log does. If the config cannot
 * be read, as when a plugin or a secret has gone, the connector shows FAILED.
 */
struct connector *connector_open(struct worker *worker, const struct connector_spec *spec,
                                 struct error *err);
struct connector *connector_retain(struct connector *connector);
void connector_release(struct connector *connector);

/* What reads its tables, for as long as it lasts. NULL unless it has a feed. */
struct capture *connector_capture(struct connector *connector);

/* From now on it works towards its target. Add the tables of the previous run first. */
void connector_start(struct connector *connector);
void connector_set_target(struct connector *connector, enum connector_target target);
/* Starts its tasks anew with the config. It keeps its offsets, tables and feed. */
void connector_reconfigure(struct connector *connector, json_t *config);
/* Returns a new status, with RESTARTING on what will restart. It reads its config again. */
json_t *connector_restart(struct connector *connector, bool includes_tasks, bool only_failed);
/* False if it has no such task. */
bool connector_restart_task(struct connector *connector, int64_t task);
/*
 * Waits until the changes so far have taken effect, or have been given up on: little longer
 * than task.shutdown.graceful.timeout.ms.
 */
void connector_settle(struct connector *connector);
/* The same, for no longer than until clock_steady_ms() reaches the deadline. */
void connector_settle_until(struct connector *connector, int64_t deadline_ms);

/* Asks its tasks to end for good, and ends any call that waits for its database. */
void connector_interrupt(struct connector *connector);
/* connector_interrupt, then waits as connector_settle does. Its progress is then durable. */
void connector_stop(struct connector *connector);
/*
 * After connector_stop: forgets its topics, and removes its feed and what it made in its
 * database. What could not be removed is added to `warnings`, as strings. Offsets stay.
 */
void connector_drop(struct connector *connector, json_t *warnings);

/* That of its worst task. It never waits. */
enum task_condition connector_condition(struct connector *connector);

/* These never wait. Each gives a new value, in the shape of Connect's API. */

/* "source", "sink" or "unknown". */
const char *connector_type(struct connector *connector);
/* {"name", "connector", "tasks", "type"} */
json_t *connector_status(struct connector *connector);
/* An array with each task's config, by id. References to providers stay as they are. */
json_t *connector_task_configs(struct connector *connector);
/* An array of the topics that it has used. */
json_t *connector_topics(struct connector *connector);

/* These may wait for the log. */

MUST_CHECK bool connector_reset_topics(struct connector *connector, struct error *err);
/* A new array of {"partition", "offset"}. */
json_t *connector_offsets(struct connector *connector, struct error *err);
/*
 * Takes such an array, or NULL to reset all. Returns the message of Connect's answer, or NULL.
 * Errors are in Connect's words: ERROR_INVALID where it answers 400, and another code for 500.
 */
const char *connector_alter_offsets(struct connector *connector, json_t *offsets,
                                    struct error *err);
