/*
 * clock_table.h - the table that now() reads. See plan/plan.h.
 *
 * Its feed's position is its value, in microseconds. It exists only while some view reads it.
 */
#pragma once

#include "catalog/feeder.h"

const struct table_schema *clock_table_schema(struct arena *arena);
/* The feed and the table both have the id. NULL on failure. */
struct feeder *clock_table_open(struct catalog *catalog, uint32_t id, struct error *err);
/* The time of day, as a timestamptz. */
int64_t clock_table_now(void);
