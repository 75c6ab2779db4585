/* table.h - compares a shape with its table, and creates or widens the table if it may. */
#pragma once

#include "jdbc/sink/session.h"

/*
 * Gives the shape's columns the table's spelling. It uses transactions of its own. A table
 * that does not suit is JDBC_BAD_ROW. A delete from a table that is yet to be created
 * clears `exists`.
 */
MUST_CHECK bool table_prepare(struct session *session, struct shape *shape, bool *exists,
                              struct jdbc_error *err);
