/* postgres.h - what the two halves of the PostgreSQL driver share. */
#pragma once

#include <libpq-fe.h>

#include "jdbc/reader.h"

struct postgres_connection {
    PGconn *link;
    int socket; /* A duplicate, so that another thread can shut it while libpq closes its own. */
    PGcancel *canceller;
    _Atomic bool is_interrupted;
    const struct jdbc_url *url;
    struct arena arena; /* Of one statement. */
};

extern const struct jdbc_reader jdbc_postgres_reader;

MUST_CHECK bool jdbc_postgres_check(PGconn *link, const PGresult *result, struct jdbc_error *err);
/* Runs a query that sets something for this transaction to the URL's parameter, if it has it. */
MUST_CHECK bool jdbc_postgres_set(struct postgres_connection *connection, const char *query,
                                  const char *parameter, struct jdbc_error *err);

#define JDBC_POSTGRES_SET_SCHEMA "SELECT set_config('search_path', $1, true)"
