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

enum {
    INQUIRY_MOST_SLOTS = 2
};

typedef void slot_visitor(void *context, const char *slot, int64_t held_bytes,
                          int64_t budget_bytes);

struct inquiry_class {
    bool is_mysql; /* Otherwise the database speaks PostgreSQL's dialect. */
    /* From the database's statistics. 0 if it does not know. */
    uint64_t (*estimate_rows)(void *connector, const struct weir_table_name *name);
    bool (*run)(void *connector, const struct inquiry *inquiry, struct error *err);
    /*
     * In place of `create`, and with no change to the database. A problem that does not hide
     * others is logged as an error, and it goes on. Tables can then be checked as if it had none.
     */
    bool (*examine)(void *connector, struct error *err);
    /* Or NULL. Visits its replication slots, and returns the time until it should again. */
    int64_t (*watch_slots)(void *connector, slot_visitor *visit, void *context);
};

extern const struct inquiry_class postgres_inquiry;
extern const struct inquiry_class mysql_inquiry;
