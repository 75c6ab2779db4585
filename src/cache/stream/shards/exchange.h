/*
 * exchange.h - the stage that sends each event to the shard that holds its key.
 *
 * An epoch's events for one shard go in a few parcels, through the repartition topic, in the
 * transaction that commits their cause. Every shard also hears of the sender's progress, so it
 * knows which input it has had all of.
 *
 * Where order changes a result, as for windows and joins of streams, the receiver merges its
 * senders' events by their *turns*: the latest time that the sender had read. That is the order of
 * one follower of all the partitions, and like one it waits for a sender that is known to have more
 * to read. So a shard that is slow, or is being moved, makes no event late. What waits is in the
 * store. Elsewhere nothing waits, and a shard's own events go straight on.
 */
#pragma once

#include "cache/stream/shards/parcel.h"
#include "cache/stream/stage.h"

extern const struct stage_class exchange_stage;

struct exchange_spec {
    const struct type *const *key_types;
    size_t key_count;
    bool has_key_in_row; /* At its start. A table's old row then goes by its own key. */
    bool keeps_order;
};

void exchange_init(struct stage *stage, const struct exchange_spec *spec);
/* `offset` is the parcel's place in the repartition topic. One that it has had is passed over. */
void exchange_deliver(struct query *query, const struct parcel *parcel, struct slice bytes,
                      int64_t offset);
/* Replaces `out` with the input of which the stage has passed on all that is this shard's. */
void stage_progress(const struct stage *stage, struct progress *out);
