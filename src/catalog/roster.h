/*
 * roster.h - the catalog's connectors, as Connect's API and SQL both manage them.
 *
 * Names are case-sensitive. With no exact match, a name also finds a connector that differs
 * from it only in case, if SQL folded that one's name.
 *
 * Threads: any. Changes to one connector run one at a time, and may wait for its tasks or its
 * database. They hold up nothing about another connector.
 */
#pragma once

#include "catalog/catalog.h"
#include "connect/connector.h"

/* A connector as it was when it was found. Release it. */
struct roster_item {
    const char *name;
    json_t *config; /* As it was given, secrets included. */
    struct connector *connector;
    struct connector_entry *entry;
};

/* These never wait. */

MUST_CHECK bool roster_find(struct catalog *catalog, const char *name, struct roster_item *out);
/* In order of creation, and without those that CREATE TABLE made. */
struct roster_item *roster_list(struct catalog *catalog, struct arena *arena, size_t *count);
void roster_item_release(struct roster_item *found);

/* Each gives a new value, in the shape of Connect's API. */
json_t *roster_item_info(const struct roster_item *found);
json_t *roster_item_status(const struct roster_item *found);
/* See connector_restart. */
json_t *roster_item_restart(const struct roster_item *found, bool includes_tasks, bool only_failed);

/* These store the change, and return once it has taken effect or been given up on. */

enum put_mode {
    PUT_CREATE,
    PUT_REPLACE, /* Or create. */
    PUT_PATCH,   /* A null removes its key. */
};

struct connector_put {
    enum put_mode mode;
    const char *name;
    json_t *config;               /* An object of strings and nulls. */
    enum connector_target target; /* Of a new one. */
    bool ignores_case;            /* Any connector whose name differs only in case is this one. */
    bool is_table;                /* It is for a CREATE TABLE. */
    bool is_folded;               /* The name is an unquoted identifier, in upper case. */
};

/* Start with a zeroed one, and free it whatever happens. */
struct put_outcome {
    json_t *warnings; /* Strings, which have been logged. */
    json_t *info;     /* With the new config and, as in Connect, the tasks from before. */
    bool was_created;

    /* Why it failed, where the error does not say. */
    bool is_unreadable;          /* The error is connector_config_validate's. */
    json_t *validation;          /* Its result, if that has errors. */
    bool is_taken;               /* A connector has the name already. */
    bool is_refused_by_database; /* It captures tables, and could not. */
};

MUST_CHECK bool roster_put(struct catalog *catalog, const struct connector_put *put,
                           struct put_outcome *outcome, struct error *err);
void put_outcome_free(struct put_outcome *outcome);

MUST_CHECK bool roster_set_target(struct catalog *catalog, const char *name,
                                  enum connector_target target, struct error *err);
/* Warnings are added to the array, as strings. */
MUST_CHECK bool roster_drop(struct catalog *catalog, const char *name, json_t *warnings,
                            struct error *err);
/* See connector_alter_offsets. */
const char *roster_alter_offsets(struct catalog *catalog, const char *name, json_t *offsets,
                                 struct error *err);

/* Gives events to a `debezium` connector: see ingest_post. It waits for no change of one. */
MUST_CHECK bool roster_ingest(struct catalog *catalog, const char *name, struct slice body,
                              size_t *count, struct error *err);
