/*
 * steward.h - does this node's share of the cluster's stream queries and connector tasks.
 *
 * Its thread follows the bulletin, gives each bay its duty, and keeps the crew to its orders. The
 * home bay is the server's own. It tells the other nodes of its *work*: the "notes" of its shards,
 * the reports of its "tasks", and the position in the bulletin up to which it has "acted".
 *
 * Threads: any.
 */
#pragma once

#include "cluster/bay.h"
#include "cluster/node.h"
#include "connect/spread/crew.h"

struct standby;
struct steward;

struct steward_spec {
    struct node *node;
    const struct standby *home_standby;
    const struct worker_config *worker_config;
    struct bay_spec bays; /* Without the survey, and without the last three fields. */
    /* Takes the bulletin's objects, by id, and gives their roll. */
    struct roll *(*read_objects)(void *context, json_t *objects, uint32_t last_id);
    void *context;
};

/* It waits for the broker as log_open does. */
struct steward *steward_open(const struct steward_spec *spec, struct error *err);
/* Begins to end its work. It does not wait. */
void steward_interrupt(struct steward *steward);
/*
 * Waits until its bays and tasks have ended, once nothing else uses its link. False if a task is
 * stuck, as from worker_close.
 */
bool steward_stop(struct steward *steward);
/* After that, after the node has closed, and after the last reading is released. */
void steward_close(struct steward *steward);

struct survey *steward_survey(struct steward *steward);
const struct cluster_link *steward_link(struct steward *steward);
/* NULL if it has never had a duty here. */
struct bay *steward_bay(struct steward *steward, uint32_t number);
/* As bay_spec.catch_up. */
MUST_CHECK bool steward_catch_up(struct steward *steward, struct error *err);
