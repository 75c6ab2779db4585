/*
 * table_meter.h - a table's series of metrics.
 *
 * A zeroed one shows nothing.
 * Threads: whoever holds the engine.
 */
#pragma once

#include "base/metrics.h"

struct table;

struct table_meter {
    int64_t new_changes; /* Since the last update. */
    struct series *state;
    struct series *rows;
    struct series *changes;
    struct series *rows_loaded;
    struct series *rows_to_load;
    struct series *connector_changes; /* These two are NULL if it has no connector. */
    struct series *connector_lag;
};

/* `connector` is empty for a table that Weir feeds itself. */
void table_meter_open(struct table *table, const char *connector, const char *name);
void table_meter_update(struct table *table);
void table_meter_close(struct table *table);
