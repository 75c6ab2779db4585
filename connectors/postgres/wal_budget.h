/*
 * wal_budget.h - the WAL that the connector's slots hold, and what it does when that is too much.
 *
 * It works whether or not the connector runs, since a paused one holds the most.
 *
 * Threads: one at a time, beside any other.
 */
#pragma once

#include "inquiry.h"

/* See inquiry_class.watch_slots. */
int64_t pg_wal_budget_watch(void *connector, slot_visitor *visit, void *visit_context);
