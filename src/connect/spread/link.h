/*
 * link.h - on Kafka, how connectors and the catalog reach the rest of their cluster.
 *
 * They write to the *bulletin*, a compacted topic of JSON values that every node follows:
 *
 *     object/ID         the catalog's record of a stream, table, type or query, or a view's name
 *     last              no query with an id up to this one is still to come
 *     tasks/ID          the order for a connector's tasks: see orders.h
 *     used/ID/TOPIC     a topic that the connector has used
 *
 * Threads: any.
 */
#pragma once

#include "log/outbox.h"

#define BULLETIN_OBJECTS "object/"
#define BULLETIN_LAST_ID "last"
#define BULLETIN_ORDERS "tasks/"
#define BULLETIN_USED_TOPICS "used/"

struct cluster_link {
    struct log *log;
    const struct outlet *bulletin;
    uint32_t slot_count;
    const _Atomic uint64_t *removal_count; /* Of the bulletin's keys. */

    void *context;
    /* A new object of the entries whose keys have the prefix, by the rest of the key. */
    json_t *(*list)(void *context, const char *prefix);
    /* Waits, for a few seconds at most, until this node or all have acted on what is written. */
    void (*await)(void *context, bool awaits_all);
    /* A new reference to the latest report of a task, or NULL if no node has it: see crew.h. */
    json_t *(*find_report)(void *context, const char *token);
};

/* Each takes an object of entries, in which null removes the key, and releases it. */

/* For a commit of the caller's own. */
MUST_CHECK bool link_stage(const struct cluster_link *link, json_t *entries, struct outbox *outbox,
                           struct error *err);
/* For the owner of slot 0, which is fenced as in any commit. It waits for all nodes. */
MUST_CHECK bool link_commit(const struct cluster_link *link, json_t *entries, struct error *err);
/* For any node. It waits for this one. */
MUST_CHECK bool link_append(const struct cluster_link *link, json_t *entries, struct error *err);
