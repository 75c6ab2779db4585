/* sqlite.h - what the two halves of the SQLite driver share. */
#pragma once

#include <sqlite3.h>

#include "jdbc/reader.h"

struct sqlite_connection {
    sqlite3 *link;
    sqlite3_stmt *prepared; /* The latest statement that was executed. */
};

extern const struct jdbc_reader jdbc_sqlite_reader;

/* Always false. */
bool jdbc_sqlite_fail(sqlite3 *link, const char *action, struct jdbc_error *err);
/* Defines weir_micros(value, zone): a time in milliseconds or as text, in microseconds. */
void jdbc_sqlite_add_functions(sqlite3 *link);
