/* view_table.h - a pass's table or query as views see it, in PostgreSQL's types and text. */
#pragma once

#include "jdbc/source/pass.h"

struct view_table {
    struct pass *pass;
    struct weir_table description;
    /* It differs whenever rows that were read before would not go with those read now. */
    const char *fingerprint;
    bool has_own_key; /* The database enforces the identity. */
    struct weir_value *row;
};

/* The name of a table, or of the query if that is NULL. It borrows from the arguments. */
struct weir_table_name view_table_name(const struct poller *poller, const struct jdbc_table *table,
                                       const char *connector_name);
/* The result lives as long as the pass. It fails if the mode needs a key and there is none. */
MUST_CHECK bool view_table_describe(struct pass *pass, const char *connector_name,
                                    struct view_table *out, struct jdbc_error *err);
/* The result lasts until the next call, and takes what it needs from `arena`. */
const struct weir_value *view_table_row(struct view_table *table, const struct weir_value *row,
                                        struct arena *arena);
