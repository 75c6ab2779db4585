/*
 * catalog.h - the named objects, and the statements that make and describe them.
 *
 * The catalog is the record of what exists. It stores each change, durably, before
 * it tells the engine or a connector, and tells them everything again at each
 * start. So a statement happens whole or not at all.
 *
 * Threads: any. Statements about views and tables run one at a time, and may wait for a
 * database. Connectors do not wait for them: see roster.h.
 */
#pragma once

#include <jansson.h>

#include "cache/engine.h"
#include "connect/worker.h"

struct catalog;

/* Adds what is stored to the engine, and recovers it. The arguments must outlive the catalog. */
struct catalog *catalog_open(struct worker *worker, struct engine *engine, struct error *err);
/* Call it before requests are served. */
void catalog_start_connectors(struct catalog *catalog);
/* Makes connectors, and statements that wait for a database, end soon. */
void catalog_interrupt(struct catalog *catalog);
/*
 * Stops the connectors. If the store ends with this process, nothing could take up
 * their slots again, so `is_final` drops them. Close the engine first in that case.
 */
void catalog_close(struct catalog *catalog, bool is_final);

/*
 * Returns the statement's result as a ksqlDB entity, or NULL. A refusal that may be too long
 * for an error is appended to `long_message`, which then says it better.
 */
json_t *catalog_execute(struct catalog *catalog, const struct sql_statement *statement,
                        struct buffer *long_message, struct error *err);
/*
 * Runs a statement of a start-up script. An object that exists as written is left
 * alone, and one that differs is replaced. Call it before connectors are started.
 */
MUST_CHECK bool catalog_ensure(struct catalog *catalog, const struct sql_statement *statement,
                               struct error *err);
/* The statement's text with any secrets taken out, in `arena`. */
const char *catalog_shown_text(const struct sql_statement *statement, struct arena *arena);
