/*
 * history.h - each table's layout at the stream's place in the log.
 *
 * It follows the log's DDL, and is stored in a private offset. A layout that must come from the
 * catalog is ahead of the stream, so the log up to the present is first searched for DDL.
 */
#pragma once

#include "mysql/topics/state.h"

/* NULL if there is none. */
struct my_known *my_history_find(const struct my_task *task, struct my_name name);
/* Whether it keeps that table's layout. */
bool my_history_tracks(const struct my_task *task, struct my_name name);
/* The layout's table of events. NULL on failure. */
struct debezium_table *my_history_table(struct my_task *task, struct my_known *known,
                                        struct error *err);

/* Takes from the catalog one table's layout, if it exists, or with NULL those of all. */
MUST_CHECK bool my_history_learn(struct my_task *task, const struct my_name *name,
                                 struct error *err);
/* Follows the reader's statement. A table for which that fails is learnt when it is next needed. */
MUST_CHECK bool my_history_apply(struct my_task *task, struct error *err);

/* Reads the stored layouts, and sets the digest. */
MUST_CHECK bool my_history_restore(struct my_task *task, struct error *err);
/* Inside `poll`. It stores them if they have changed. */
void my_history_note(struct my_task *task);
/* For a new connection, since ranks hold only on one server. */
void my_history_drop_unsettled(struct my_task *task);
void my_history_clear(struct my_history *history);
