/*
 * used_topics.h - the topics that a connector's tasks have read or written.
 *
 * Each is stored under "used-topic/", the connector's id and its name. On Kafka, where any node
 * may add one, they are in the bulletin instead.
 *
 * Ownership: it is counted, and each holder releases it.
 * Threads: any.
 */
#pragma once

#include <jansson.h>

#include "connect/spread/link.h"

struct used_topics;

struct used_topics *used_topics_open(struct store *store, struct log *log, uint32_t connector_id,
                                     struct error *err);
struct used_topics *used_topics_open_shared(const struct cluster_link *link, uint32_t connector_id);
struct used_topics *used_topics_retain(struct used_topics *topics);
void used_topics_release(struct used_topics *topics);

MUST_CHECK bool used_topics_add(struct used_topics *topics, const char *name, struct error *err);
MUST_CHECK bool used_topics_reset(struct used_topics *topics, struct error *err);
/* It changes at each reset, so that a task need add a topic only once in between. */
uint64_t used_topics_resets(const struct used_topics *topics);
/* A new array. It never waits for the log. */
json_t *used_topics_list(struct used_topics *topics);
