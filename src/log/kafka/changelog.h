/*
 * changelog.h - the store's contents, as a compacted Kafka topic.
 *
 * A commit is a transaction, and then the same write to the store, with a checkpoint that says
 * how far the store has come. Commits that arrive during a transaction share the next one.
 * Opening fences the topic's last writer, and replays what the store lacks.
 *
 * Each store has a topic with one partition, and a transactional id of its own.
 *
 * Threads: any.
 */
#pragma once

#include "log/kafka/wait.h"

struct changelog;

/* Whether a topic can be named after the group. */
MUST_CHECK bool changelog_check_group(const char *group, struct error *err);
struct changelog *changelog_open(struct log *log, const char *group, struct wait *wait,
                                 struct error *err);
/* As log_commit. The records, a list or NULL, go in the same transaction. */
MUST_CHECK bool changelog_commit(struct changelog *changelog, const struct outbox_entry *records,
                                 struct store_batch *state, struct error *err);
void changelog_close(struct changelog *changelog);
