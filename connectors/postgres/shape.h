/*
 * shape.h - one table as it was at one moment: how to capture it, or why that is not safe.
 *
 * A shape is immutable, and owns all that it points to.
 */
#pragma once

#include "postgres/columns.h"
#include "postgres/facts.h"

enum {
    PG_FINGERPRINT_SIZE = 33
};

struct pg_shape {
    struct arena arena;
    const struct pg_facts *facts;
    /* Only the name is set if the table does not exist. */
    struct weir_table table;
    const struct pg_column *columns; /* One for each column of `table`. */
    /* While it is the same, the stream of changes describes all that happens to the rows. */
    char fingerprint[PG_FINGERPRINT_SIZE];
    const struct error *problem; /* NULL if the table can be captured. */
};

/* Reads in a transaction of its own, or else in the one that is open. NULL on failure. */
struct pg_shape *pg_shape_read(struct pg_link *link, const struct weir_table_name *name,
                               struct error *err);
/* `shape` may be NULL. */
void pg_shape_free(struct pg_shape *shape);

bool pg_shape_exists(const struct pg_shape *shape);
/* Whether changes come under the table's own OID, and not under its partitions'. */
bool pg_shape_streams_as_itself(const struct pg_shape *shape);
