/*
 * offset_requests.h - reads and changes a connector's offsets for its user. See connector.h.
 *
 * Threads: any.
 */
#pragma once

#include "connect/config/connector_config.h"
#include "connect/worker.h"

json_t *offset_requests_read(struct worker *worker, const struct connector_config *config,
                             struct error *err);
/* None of its tasks may be running. */
const char *offset_requests_alter(struct worker *worker, const struct connector_config *config,
                                  json_t *offsets, struct error *err);
