/*
 * load.h - copies one table as it was at an exact position in the log.
 *
 * MariaDB says where a snapshot is. MySQL does not, so there the table's writers wait
 * for the moment that it takes to start a snapshot and ask where the log ends.
 *
 * Threads: the thread of `run` calls these. The copy has its own, and wakes it at the end.
 */
#pragma once

#include "mysql/views/context.h"
#include "mysql/views/shape.h"

struct my_load;

struct my_load_request {
    uint32_t table;
    struct my_name name;
    const char *fingerprint;
    const struct my_server *server; /* It outlives the load. The rest is copied. */
    unsigned attempt;               /* From 0. */
};

struct my_load_result {
    bool succeeded;
    /* It gave way to a migration or to writers, or met one. Nothing is wrong, so try again. */
    bool yielded;
    uint64_t order; /* It reflects the transactions that start before this rank. */
    uint64_t rows;
    struct error error;
};

struct my_load *my_load_start(struct my_context *context, const struct my_load_request *request);
/* Once this returns, the load reports no more rows. */
void my_load_cancel(struct my_load *load);
bool my_load_done(const struct my_load *load);
/* Waits for the load to end, and frees it. */
void my_load_collect(struct my_load *load, struct my_load_result *out);
