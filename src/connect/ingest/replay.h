/*
 * replay.h - which events are news to a table, and what snapshots and truncates do to it.
 *
 * The events of one key first arrive in order, so one that is not after the key's last is a
 * replay. A snapshot's rows are judged by the snapshot alone: a transaction that was open while
 * it was taken has a lower position than it, and is news all the same.
 */
#pragma once

#include "connect/ingest/table.h"

/*
 * Whether a row's event is news. If so it moves the entry past it, all but the row. A key with
 * no entry has a zeroed one. `partition` is 0 for events that were posted.
 */
bool replay_admit(struct ingest_table *table, const struct event *event, size_t partition,
                  struct entry *entry);
/* Kills the rows before a truncate, unless it is a replay. */
void replay_truncate(struct ingest_table *table, const struct event *event);

/* Whether a snapshot has ended that follows an earlier one, whose leftovers are still there. */
bool replay_has_leftovers(const struct ingest_table *table);
/* Kills them. Call it once every partition has been read to its end. */
void replay_drop_leftovers(struct ingest_table *table);
