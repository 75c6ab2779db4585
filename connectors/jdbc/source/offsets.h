/* offsets.h - a table's place, stored as Confluent's connector stores it. */
#pragma once

#include "jdbc/source/pass.h"

/* `table` is NULL for the custom query. `is_found` says whether it changed the place. */
MUST_CHECK bool offsets_read(struct weir_task_host *host, const struct jdbc_table *table,
                             struct place *place, bool *is_found, struct weir_error *err);
void offsets_note(struct weir_task_host *host, const struct pass *pass, const struct place *place);
/* A weir_source_task's `check_offset`. */
bool offsets_check(const void *config, const struct weir_datum *partition,
                   const struct weir_datum *offset, struct weir_error *err);
