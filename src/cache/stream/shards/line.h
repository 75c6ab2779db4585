/*
 * line.h - the parcels from one sender that an exchange has yet to pass on, in order.
 *
 *     PARCELS   sender, number   a parcel
 *
 * The first is in memory, and reaches the store only if it outlasts an epoch.
 */
#pragma once

#include "cache/stream/shards/parcel.h"
#include "cache/stream/stage.h"

struct line {
    struct stage *stage;
    uint32_t sender;
    int64_t received; /* Parcels before this offset have been added. */
    uint64_t first;   /* The parcels' numbers. It is empty if they are equal. */
    uint64_t end;
    int64_t promise_ms; /* These two are of the last parcel to be passed on. */
    struct progress done;

    /* Of the first parcel. Its events are those that are left, and there is always one. */
    struct buffer bytes;
    struct parcel parcel;
    int64_t next_ms;
    bool is_stored;
    uint64_t skipped_bytes; /* Only until it is opened. */
};

static inline bool line_is_empty(const struct line *line)
{
    return line->first == line->end;
}

void line_restore(struct line *line, struct decoder *record);
void line_open(struct line *line);
/* Adds its first parcel to the epoch, and where it stands to the query's record. */
void line_save(struct line *line, struct buffer *record);
void line_close(struct line *line);

void line_add(struct line *line, struct slice parcel);
/* Gives its next event to the next stage. */
void line_pass_on(struct line *line);
