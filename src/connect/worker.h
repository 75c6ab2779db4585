/*
 * worker.h - what all connectors share: settings, the log, and the offsets of sources.
 *
 * Ownership: it borrows its arguments, and must outlive its connectors.
 */
#pragma once

#include "connect/config/worker_config.h"

struct worker;

/* It does no I/O. */
struct worker *worker_open(const struct worker_config *config, struct store *store,
                           struct log *log);
/* False if a task is stuck, and still uses the worker, its config, the log and the store. */
bool worker_close(struct worker *worker);
const struct worker_config *worker_config_of(const struct worker *worker);
