/*
 * own_topics.h - the topics through which the nodes of a cluster pass work to each other.
 *
 * The log is on Kafka. Each topic is named after group.id.
 *
 * Threads: any. Calls wait for the broker, as those of topics.h do.
 */
#pragma once

#include "log/outbox.h"

/* These two create the topic if need be. Its name is in the arena. */
MUST_CHECK bool own_topics_open_repartition(struct log *log, int32_t partitions,
                                            struct arena *arena, struct outlet *out,
                                            struct error *err);
MUST_CHECK bool own_topics_open_bulletin(struct log *log, struct arena *arena, struct outlet *out,
                                         struct error *err);
/* Appends a record, outside any transaction, and returns once it is durable. */
MUST_CHECK bool own_topics_append(struct log *log, const struct topic_record *record,
                                  struct error *err);
/* Deletes a partition's records before the offset. */
MUST_CHECK bool own_topics_purge(struct log *log, const char *topic, int32_t partition,
                                 int64_t offset, struct error *err);
