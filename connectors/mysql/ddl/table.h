/*
 * table.h - makes and changes layouts, as CREATE TABLE and ALTER TABLE do.
 *
 * The server has accepted each statement, so what does not bear on a layout is passed over.
 */
#pragma once

#include "base/error.h"
#include "mysql/ddl/statement.h"

/*
 * From what follows the name in CREATE TABLE. `charset` is the database's. NULL if it does
 * not list the columns, as with LIKE or SELECT.
 */
struct my_layout *my_layout_parse(struct my_name name, struct my_lexer body, const char *charset);
/* From what my_layout_print wrote. */
struct my_layout *my_layout_restore(struct my_name name, struct slice text);
struct my_layout *my_layout_copy(const struct my_layout *layout, struct my_name name);

/*
 * A new layout, after ALTER TABLE, CREATE INDEX or DROP INDEX. It keeps the old name. NULL if
 * the statement does not fit the layout, which then was not the table's.
 */
struct my_layout *my_layout_alter(const struct my_layout *layout,
                                  const struct my_statement *statement, struct error *err);
