/*
 * worker.h - what all connectors share: settings, the log, and the offsets of sources.
 *
 * Ownership: it borrows its arguments, and must outlive its connectors.
 */
#pragma once

#include "connect/config/worker_config.h"
#include "connect/view_source.h"

struct cluster_link;
struct worker;

/* It does no I/O. */
struct worker *worker_open(const struct worker_config *config, struct store *store,
                           struct log *log);
/* False if a task is stuck, and still uses the worker, its config, the log and the store. */
bool worker_close(struct worker *worker);

const struct worker_config *worker_config_of(const struct worker *worker);
struct store *worker_store(const struct worker *worker);
struct log *worker_log(const struct worker *worker);
struct source_offsets *worker_offsets(const struct worker *worker);

/* Before any connector starts. The worker releases it when it closes. */
void worker_set_views(struct worker *worker, struct view_source views);
/* NULL if none was set. */
const struct view_source *worker_views(const struct worker *worker);

/* Before any connector is opened, on Kafka. */
void worker_set_link(struct worker *worker, const struct cluster_link *link);
/* NULL if none was set. */
const struct cluster_link *worker_link(const struct worker *worker);

/* Nobody joins such a thread. It ends with `return worker_thread_ended(worker)`. */
void worker_start_thread(struct worker *worker, const char *name, void *(*run)(void *),
                         void *argument);
void *worker_thread_ended(struct worker *worker);
