/* shape.h - a table as views see it, and what else in the log can change its rows. */
#pragma once

#include "mysql/server.h"
#include "mysql/values.h"

/*
 * InnoDB carries out a foreign key's actions without logging them. So these changes to
 * another table, or to this one, may have changed rows unseen.
 */
struct my_cascade {
    struct my_name parent;
    bool follows_deletes;
    bool follows_every_update; /* The parent's columns are not known. */
    size_t *columns;           /* Otherwise, an update of any of these. */
    size_t column_count;
};

struct my_shape {
    struct arena arena;
    struct my_layout *layout;
    const struct error *problem; /* Why it cannot be captured. Then the rest may be unset. */
    struct weir_table table;
    struct my_field *fields; /* For each of the table's columns. Zeroed if it is unavailable. */
    bool *is_identity;       /* With no key, every column is. */
    struct my_cascade *cascades;
    size_t cascade_count;
    const char *fingerprint; /* Changes if the rows must be read again. */
};

/* NULL only if the server could not be asked. A table that is not there has a problem. */
struct my_shape *my_shape_read(struct my_link *link, const struct my_server *server,
                               struct my_name name, struct error *err);
void my_shape_free(struct my_shape *shape);
