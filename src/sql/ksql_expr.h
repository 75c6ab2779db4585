/* ksql_expr.h - comparing and printing the expressions and types of ksqlDB's dialect. */
#pragma once

#include "sql/syntax.h"

/* Says whether two SQL_COLUMN nodes name one column. */
typedef bool sql_same_column(void *context, const struct sql_expr *left,
                             const struct sql_expr *right);

/* Whether both are written alike, but for layout and letter case. */
bool sql_expr_equal(const struct sql_expr *left, const struct sql_expr *right,
                    sql_same_column *same_column, void *context);
/* Whether both are the same once unquoted ones are in upper case. */
bool ksql_names_equal(const struct sql_name *left, const struct sql_name *right);

/* Each appends text that parses to the same thing, laid out as ksqlDB lays it out. */
void ksql_format_expr(const struct sql_expr *node, struct buffer *out);
void ksql_format_type(const struct sql_type *type, struct buffer *out);
void ksql_format_name(const struct sql_name *name, struct buffer *out);
/* As ksql_format_expr, in `arena`. */
const char *ksql_expr_text(const struct sql_expr *node, struct arena *arena);
