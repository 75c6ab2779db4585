/*
 * feed.h - the format of a feed: one connector's changes, in commit order.
 *
 * A feed is a topic with one partition. A record's value is a kind byte and then
 * entries. Most records hold whole transactions, loads' rows and marks. A
 * transaction too large for one record is written in parts, which hold nothing
 * else, and between which whole records may come:
 *
 *     FIRST_PART   BEGIN, changes
 *     PART         changes
 *     LAST_PART    changes, COMMIT
 *
 * A reader passes over parts until it meets the last one, and then goes back to
 * the latest first part. So it starts only what it can finish, and a transaction
 * that was cut short is never applied. A later BEGIN or PROGRESS shows that it
 * was cut short, and lets the reader trim its parts.
 */
#pragma once

#include "base/buffer.h"

/* Stored numbers. */
enum feed_record_kind {
    FEED_WHOLE,
    FEED_FIRST_PART,
    FEED_PART,
    FEED_LAST_PART
};

/* Stored numbers. The comments name the fields of struct feed_entry that each kind has. */
enum feed_entry_kind {
    FEED_BEGIN,        /* number: the transaction's order */
    FEED_COMMIT,       /* data: the position; as_of_ms */
    FEED_INSERT,       /* table; data: the new row */
    FEED_UPDATE,       /* table; data: the new row; old_row, empty if the identity is the same */
    FEED_DELETE,       /* table; old_row */
    FEED_TRUNCATE,     /* table */
    FEED_PROGRESS,     /* data: the position; as_of_ms; number: a barrier's ticket, or 0 */
    FEED_LOAD_BEGIN,   /* table; data: its schema (schema_encode); number: estimated rows */
    FEED_LOAD_ROW,     /* table; data: the row */
    FEED_LOAD_END,     /* table; number: the first order that the load does not reflect */
    FEED_TABLE_FAILED, /* table; data: the reason (error_encode) */
    FEED_UPSERT,       /* table; data: the new row, which replaces any with its identity */
    FEED_ADJUST,       /* table, a multiset; data: a row; number: the copies that come, in two's
                          complement */
    FEED_ENTRY_KIND_COUNT,
};

/* Rows are in the encoding of data/row.h. */
struct feed_entry {
    enum feed_entry_kind kind;
    uint32_t table;
    uint64_t number;
    int64_t as_of_ms;
    struct slice data;
    struct slice old_row;
};

/* A writer ends a record once it has this many bytes. Back-pressure counts records. */
enum {
    FEED_RECORD_BYTES = 128 * 1024
};

void feed_encode(const struct feed_entry *entry, struct buffer *out);
/* The entry points into the decoder's bytes. Damaged bytes fail the decoder. */
void feed_decode(struct decoder *decoder, struct feed_entry *out);
