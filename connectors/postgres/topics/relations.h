/*
 * relations.h - the tables that the stream has described, as events show them.
 *
 * The catalog is asked only about a relation that has a change to send.
 */
#pragma once

#include "postgres/topics/run.h"

/* It starts zeroed but for the run. */
struct pg_relations {
    struct pg_run *run;
    struct map items;
};

void pg_relations_free(struct pg_relations *relations);
/* `bytes` are a RELATION message's. */
void pg_relations_store(struct pg_relations *relations, uint32_t oid, struct slice bytes);
/* Sets `table` to what fits the change to that relation, or to NULL if it is not captured. */
MUST_CHECK bool pg_relations_find(struct pg_relations *relations, uint32_t oid, uint32_t xid,
                                  const struct pgoutput_message *change,
                                  struct debezium_table **table, struct error *err);
