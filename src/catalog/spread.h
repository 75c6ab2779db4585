/*
 * spread.h - on Kafka, the part of the catalog that every node needs, and how it reaches them.
 *
 * Each commit of the catalog copies what it changes of that part to the bulletin.
 */
#pragma once

#include "cache/stream/shards/roll.h"
#include "catalog/entries.h"

/* Adds the bulletin's entries for the batch, which holds records of the catalog. */
MUST_CHECK bool spread_stage(struct catalog *catalog, const struct store_batch *batch,
                             struct outbox *outbox, struct error *err);
/* As steward_spec.read_objects. It also gives the objects to a standby's catalog. */
struct roll *spread_read_objects(void *standby_catalog, json_t *objects, uint32_t last_id);
/* As bay_spec.start_query. */
MUST_CHECK bool spread_start_query(struct streams *streams, const struct roll_query *query,
                                   struct error *err);
