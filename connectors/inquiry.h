/*
 * inquiry.h - what Weir asks of the database behind one of its own connectors, beyond its changes.
 *
 * It is no part of the interface for plugins. `connector` is what the capture's `open` gave.
 *
 * Threads: any. Each call makes connections of its own, and ends soon once the connector stops.
 */
#pragma once

#include "base/error.h"
#include "weir_connector.h"

struct inquiry {
    const struct weir_table_name *tables; /* Those that the query reads. */
    size_t table_count;

    /*
     * Called once there is a snapshot, which reflects the transactions before `order`. It gives the
     * query to run there, or NULL to end with the error.
     */
    const char *(*on_snapshot)(void *context, uint64_t order, size_t *column_count,
                               struct error *err);
    bool (*on_row)(void *context, const struct weir_value *row, struct error *err);
    void *context;
};

struct inquiry_class {
    bool is_mysql; /* Otherwise the database speaks PostgreSQL's dialect. */
    /* From the database's statistics. 0 if it does not know. */
    uint64_t (*estimate_rows)(void *connector, const struct weir_table_name *name);
    bool (*run)(void *connector, const struct inquiry *inquiry, struct error *err);
};

extern const struct inquiry_class postgres_inquiry;
extern const struct inquiry_class mysql_inquiry;
