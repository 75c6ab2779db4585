/* view_key.h - chooses the output columns that name a view's rows. */
#pragma once

#include "plan/query.h"

/* False if the query preserves no key. An empty key means at most one row. */
bool view_key_derive(const struct query *query, struct arena *arena, struct column_list *out);
/* The key that the statement's PRIMARY KEY names. */
MUST_CHECK bool view_key_bind(const struct query *query, const struct sql_statement *statement,
                              struct arena *arena, struct column_list *out, struct error *err);
