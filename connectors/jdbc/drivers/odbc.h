/* odbc.h - what the parts of the driver for other databases share. */
#pragma once

#include <sql.h>
#include <sqlext.h>

#include "jdbc/reader.h"

struct odbc_connection {
    SQLHENV environment;
    SQLHDBC link;
    SQLHSTMT statement;
    bool is_connected;
    struct arena arena; /* Of one statement. */
};

extern const struct jdbc_reader jdbc_odbc_reader;
extern const char *const jdbc_odbc_parameters[];

/* The driver's `check`. */
MUST_CHECK bool jdbc_odbc_check_url(const struct jdbc_url *url, const struct jdbc_owner *owner,
                                    struct jdbc_error *err);
/* The text for SQLDriverConnect, in `arena`. */
char *jdbc_odbc_attributes(const struct jdbc_url *url, struct arena *arena);

/* Both take the result of a call on that handle. */
MUST_CHECK bool jdbc_odbc_check_link(const struct odbc_connection *connection, SQLRETURN status,
                                     struct jdbc_error *err);
MUST_CHECK bool jdbc_odbc_check(const struct odbc_connection *connection, SQLRETURN status,
                                struct jdbc_error *err);
/* Makes the statement's handle ready for another. */
SQLHSTMT jdbc_odbc_restart(struct odbc_connection *connection);
/* Takes the result of the call that made the statement's rows, and hands those over. */
MUST_CHECK bool jdbc_odbc_give_rows(struct odbc_connection *connection, SQLRETURN status,
                                    struct jdbc_consumer *consumer, struct jdbc_error *err);
