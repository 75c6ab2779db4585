/* diagnosis.h - turns what libpq reports into errors that give the remedy. */
#pragma once

#include <libpq-fe.h>

#include "base/error.h"

/* For a connection that could not be made, with its error verbosity set to verbose. */
void pg_diagnose_connection(PGconn *connection, bool replicates, struct error *err);
void pg_diagnose_pooler(const PGconn *connection, struct error *err);
/* For a connection that broke, with libpq's message. */
void pg_diagnose_loss(const char *message, struct error *err);
void pg_diagnose_result(const PGresult *result, struct error *err);
