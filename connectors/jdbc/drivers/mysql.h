/* mysql.h - what the two halves of the MySQL driver share. */
#pragma once

#include <mariadb/mysql.h>

#include "jdbc/reader.h"

struct mysql_connection {
    MYSQL *link;
    int socket; /* A duplicate, so that another thread can shut it while the library closes its. */
    MYSQL_STMT *prepared;
    struct buffer prepared_text; /* Empty if nothing is prepared. */
    struct arena arena;          /* Of one statement. */
};

extern const struct jdbc_reader jdbc_mysql_reader;

/* Runs a statement with no values. It leaves any result to be read. */
MUST_CHECK bool jdbc_mysql_run(MYSQL *link, const char *text, struct jdbc_error *err);
/* Both are always false. */
bool jdbc_mysql_fail(MYSQL *link, const char *action, struct jdbc_error *err);
bool jdbc_mysql_fail_prepared(MYSQL_STMT *prepared, struct jdbc_error *err);
