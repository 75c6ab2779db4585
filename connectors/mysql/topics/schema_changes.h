/* schema_changes.h - DDL as records, in the topic that is named as the prefix. */
#pragma once

#include "mysql/topics/state.h"

/* Both do nothing without include.schema.changes. */

/* For the reader's statement, once the history has followed it. */
MUST_CHECK bool my_announce_statement(struct my_task *task, const struct debezium_origin *origin,
                                      struct error *err);
/* Statements that would make every known table afresh. `is_last` says that no rows follow. */
MUST_CHECK bool my_announce_catalog(struct my_task *task, bool is_last, struct error *err);
