/*
 * load.h - copies one table as it was at an exact position in the log.
 *
 * A temporary slot gives the position and a snapshot that matches it. Making the slot
 * waits for running transactions, so a writer that began before the table was published,
 * and whose changes the stream may lack, is in the snapshot.
 *
 * Threads: the thread of `run` calls these. The copy runs as a job.
 */
#pragma once

#include "postgres/job.h"
#include "postgres/shape.h"

struct pg_load;

struct pg_load_result {
    bool succeeded;
    /* It gave way to a migration, or met one. Nothing is wrong, so just try again. */
    bool yielded;
    uint64_t order; /* It reflects the transactions whose commit record starts before this. */
    uint64_t rows;
    struct error error;
};

/* `server` is what pg_slot_identify gave for the stream. The arguments are copied. */
struct pg_load *pg_load_start(struct pg_context *context, uint32_t table,
                              const struct pg_shape *shape, const char *server);
/* Once this returns, the load reports no more rows. */
void pg_load_cancel(struct pg_load *load);
/* Says once why a load that has not got its snapshot after a while is waiting. */
void pg_load_warn_if_stalled(struct pg_load *load);
bool pg_load_done(const struct pg_load *load);
/* Waits for the load to end, and frees it. */
void pg_load_collect(struct pg_load *load, struct pg_load_result *out);
