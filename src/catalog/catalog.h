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

#include "cache/stream/streams.h"
#include "catalog/ksql/settings.h"
#include "connect/worker.h"

/* Of its keys in STORE_META. */
#define CATALOG_PREFIX "catalog/"

struct catalog;
struct ksql_request;

/* ksqlDB's codes for a statement that fails. The HTTP status is a hundredth of each. */
enum ksql_code {
    KSQL_BAD_STATEMENT = 40001,
    KSQL_WRONG_ENDPOINT = 40002,
    KSQL_FORBIDDEN = 40300,
    KSQL_ALREADY_EXISTS = 40900,
    KSQL_ASSERTION_FAILED = 41700,
    KSQL_NO_REGISTRY = 42801,
    KSQL_SERVER_ERROR = 50000,
    KSQL_UNAVAILABLE = 50300,
};

/* The caller releases the first two. */
struct script_outcome {
    json_t *entities;           /* ksqlDB's, for the statements that ran. */
    struct buffer long_message; /* A refusal that may be too long for an error, said better. */
    const struct sql_statement *failed; /* NULL if the text did not parse. */
    enum ksql_code code;
};

/*
 * Adds what is stored to the engine and to the runtime of stream queries, and recovers the engine.
 * The arguments must outlive the catalog.
 */
struct catalog *catalog_open(struct worker *worker, struct engine *engine, struct streams *streams,
                             const struct ksql_settings *settings, struct error *err);
/* Call it before requests are served. */
void catalog_start_connectors(struct catalog *catalog);
/* Makes connectors, and statements that wait for a database, end soon. */
void catalog_interrupt(struct catalog *catalog);
/* Ends its own threads. Call it after the last request, and before the streams or the engine close.
 */
void catalog_stop(struct catalog *catalog);
/*
 * Stops the connectors. If the store ends with this process, nothing could take up
 * their slots again, so `is_final` drops them. Close the engine first in that case.
 */
void catalog_close(struct catalog *catalog, bool is_final);

/* Runs a request's statements in order, after a rehearsal of them all has found no error. */
MUST_CHECK bool catalog_run(struct catalog *catalog, const struct ksql_request *request,
                            struct arena *arena, struct script_outcome *outcome, struct error *err);
/*
 * Runs a start-up script. An object that exists as written is left alone, and one
 * that differs is replaced. Call it before connectors are started.
 */
MUST_CHECK bool catalog_ensure(struct catalog *catalog, const struct sql_script *script,
                               struct error *err);
/* A new object: the "commandStatus" of this run's latest commands, by their ids. */
json_t *catalog_statuses(struct catalog *catalog);
/* Whether it is the name of a view that only keeps a captured table for stream queries. */
bool catalog_hides_view(const char *name);
/* The statement's text with any secrets taken out, in `arena`. */
const char *catalog_shown_text(const struct sql_statement *statement, struct arena *arena);
