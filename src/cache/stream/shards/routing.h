/*
 * routing.h - what a plan asks of its shards: whether it can have several, and where its events
 * must go to the shard that holds their key, which is to be *placed*.
 *
 * The answers decide where a stored query has exchanges, so they are part of the storage format.
 */
#pragma once

#include "cache/stream/query.h"

/* As streams_place. The query is at home, and has found its start. */
json_t *routing_place(const struct query *query, struct placement_wish wish, struct error *err);

/* Whether its inputs must be placed. */
bool routing_gathers_keys(const struct stream_node *node);
/* Whether its results depend on the order of events from different partitions. */
bool routing_heeds_order(const struct stream_node *node);
/* Whether the node is a table's topic, whose records are placed as soon as they are read. */
bool routing_places_source(const struct stream_plan *plan, const struct stream_node *node,
                           bool gives_old_rows);
/* Whether the root's events have yet to be placed, for the target to keep them. */
bool routing_places_target(const struct stream_plan *plan);

/* The same aggregate over a projection of its keys and then its arguments, which are all it sends.
 */
const struct stream_node *routing_split_aggregate(const struct stream_node *node,
                                                  struct arena *arena);
