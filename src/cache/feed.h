/*
 * feed.h - the engine's place in one connector's feed. See format/feed.h.
 *
 * Threads: whoever holds the engine.
 */
#pragma once

#include "cache/epoch.h"
#include "format/feed.h"

/* How to ask a feed's connector for a barrier. It may be called from any thread. */
struct barrier_source {
    void (*request)(void *context, uint64_t ticket);
    void *context;
    bool is_hidden; /* Readers are not shown the feed's position. */
};

/* How far a feed has been applied, as of its last commit or progress mark. */
struct feed_mark {
    struct buffer position;
    int64_t as_of_ms;
    uint64_t ticket; /* The latest barrier of this run that has passed. */
};

/* Keeps a feed from beginning a transaction at or after `order`, for a time. Zeroed, it does not.
 */
struct feed_limit {
    uint64_t order;
    int64_t until_ms; /* On the steady clock. */
    uint64_t ticket;  /* Of a barrier that is behind every earlier transaction. */
    bool is_reached;
};

struct feed {
    uint32_t id;
    struct journal *journal;
    struct barrier_source barriers;
    struct epoch *epoch;

    struct feed_mark mark;
    struct feed_limit limit;
    bool awaits_views; /* It is at a reload, which waits until they have caught up. */
    bool in_transaction;
    uint64_t order; /* Of that transaction. */

    uint64_t offset;
    size_t consumed;       /* Bytes of the record at `offset`. */
    bool has_parts;        /* Of a transaction whose end has not been seen. */
    uint64_t first_part;   /* Their offset. */
    bool is_reading_parts; /* It has seen the end, and gone back. */
    uint64_t run_start;    /* Tickets before this offset are an earlier run's. */

    struct buffer storage;
    struct slice record; /* Empty until it has been read. */
    size_t entry_length;
};

extern const char feed_record_kind[];

/* Takes up the stored place, or starts at the beginning. */
struct feed *feed_open(struct epoch *epoch, uint32_t id, struct journal *journal,
                       struct barrier_source barriers);
void feed_close(struct feed *feed);
/* Adds its place to the epoch, and trims the journal behind it. */
void feed_save(struct feed *feed);

bool feed_has_more(const struct feed *feed);
/* The next entry, which lasts until feed_advance. False if there is none yet. */
bool feed_peek(struct feed *feed, struct feed_entry *entry);
/*
 * Shows the changes that are next to `visit`, without moving: whole records, until about
 * `most_changes`. It stops where a table's columns may change, or the epoch must end.
 * Returns the offset after them.
 */
uint64_t feed_look_ahead(struct feed *feed, size_t most_changes,
                         void (*visit)(void *context, const struct feed_entry *change),
                         void *context);
/* Moves past the entry, and notes it if it is a mark. */
void feed_advance(struct feed *feed, const struct feed_entry *entry);
