/*
 * parcel.h - what one shard of a query sends another in one record of the repartition topic.
 *
 *     parcel   the query's id, the exchange's number, the sender's shard, `promise_ms`, `done`,
 *              `due`, the three widths, and then events to the end
 *     event    its turn and time, flags for the parts that it has, its window, key, row and old
 * row, and the record that caused it: topic's index, partition, offset and headers
 *
 * This is part of the storage format. Parcels wait in Kafka, and in their receiver's state.
 */
#pragma once

#include "cache/stream/query.h"

enum {
    PARCEL_SECTIONS = 3
};

struct parcel {
    uint32_t query;
    uint16_t exchange;
    uint32_t sender;
    /* These two hold once its events have been passed on. */
    int64_t promise_ms;   /* The sender's later events have no earlier turn. */
    struct progress done; /* The sender has sent all that comes of the records before these. */
    struct progress due;  /* The topics' ends when it was sent, if order matters. */
    /* A query that is replaced may gain columns at the end of each of these parts of a row. */
    size_t widths[PARCEL_SECTIONS];
    struct slice events;
};

/* Of the rows that the node gives. */
void parcel_set_widths(struct parcel *parcel, const struct stream_node *node);
void parcel_encode(const struct parcel *parcel, struct buffer *out);
/* The events point into the bytes. It reuses the memory of `out`, which starts zeroed. */
MUST_CHECK bool parcel_decode(struct slice bytes, struct parcel *out);
void parcel_free(struct parcel *parcel);

/* The event is from that node, and its cause is the record that the query has in hand. */
void parcel_append_event(const struct query *query, const struct stream_node *node,
                         const struct event *event, int64_t turn_ms, struct buffer *out);
int64_t parcel_next_turn(struct slice events);
/* The results are in the arena and the parcel's bytes. `*cause` may be NULL. */
void parcel_decode_event(const struct parcel *parcel, const struct query *query,
                         const struct stream_node *node, struct decoder *decoder,
                         struct arena *arena, struct event *out, const struct topic_record **cause);
