/*
 * publication.h - the connector's publication, and the tables that Weir put into it.
 *
 * Weir stores that it added a table before it does so, and takes out only those.
 *
 * Threads: one at a time may change the publication.
 */
#pragma once

#include "postgres/context.h"

/* OIDs on the heap. */
struct pg_oid_list {
    uint32_t *items;
    size_t count;
};

/* Takes up the name that pg_publication_choose chose in an earlier run. */
void pg_publication_recall_name(struct pg_context *context);
/* For a new connector: settles on a name. */
MUST_CHECK bool pg_publication_choose(struct pg_context *context, struct pg_link *link,
                                      struct error *err);
/*
 * Beside topics, before views first need it: makes one for the views, or, where Weir may not
 * manage publications, settles on the topics'. Otherwise it does nothing.
 */
MUST_CHECK bool pg_publication_prepare(struct pg_context *context, struct pg_link *link,
                                       struct error *err);
/* Creates it, empty, if it is missing. Otherwise the error has the SQL for the owner. */
MUST_CHECK bool pg_publication_ensure(struct pg_context *context, struct pg_link *link,
                                      uint32_t *oid, struct error *err);

/* In place of all three, for an examination. It fails as they would, and creates nothing. */
MUST_CHECK bool pg_publication_suppose(struct pg_context *context, struct pg_link *link,
                                       struct error *err);

/* The tables that Weir may have added. */
struct pg_oid_list pg_publication_added(struct pg_context *context);
/* Leaves out, without an error, a table that has been replaced or is no longer safe. */
MUST_CHECK bool pg_publication_add(struct pg_context *context, struct pg_link *link,
                                   const struct weir_table_name *name, uint32_t table,
                                   struct error *err);
MUST_CHECK bool pg_publication_remove(struct pg_context *context, struct pg_link *link,
                                      uint32_t table, struct error *err);

/* Whether dropping the connector should remove the whole publication. */
bool pg_publication_is_ours(struct pg_context *context);
/* Drops the publication if it is ours, and otherwise takes out the tables that Weir added. */
MUST_CHECK bool pg_publication_release(struct pg_context *context, struct pg_link *link,
                                       struct error *err);
