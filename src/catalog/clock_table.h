/*
 * clock_table.h - the table that now() reads. See plan/plan.h.
 *
 * Its feed's position is its value, in microseconds. It exists only while some view reads it.
 */
#pragma once

#include "catalog/entries.h"

#define CLOCK_TABLE_KIND "clock"

const struct table_schema *clock_table_schema(struct arena *arena);
/* Sets the entry's schema and feeder. The feed has the table's id. */
MUST_CHECK bool clock_table_open(struct catalog *catalog, struct table_entry *entry,
                                 struct error *err);
/* The time of day, as a timestamptz. */
int64_t clock_table_now(void);
