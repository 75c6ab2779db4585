/*
 * feed_writer.h - packs a connector's entries into the records of its feed.
 *
 * Entries gather in memory until a flush, or until they fill a record. Facts,
 * which are small values under the connector's keys, and its position are
 * committed with the entries that came before them.
 *
 * After one failure to store, nothing more is written, so the feed never has a
 * gap. Every later flush reports that failure.
 *
 * Threads: any, but only one may write transactions.
 */
#pragma once

#include "format/feed.h"
#include "log/log.h"

struct feed_writer;

enum {
    /* Loads wait while this many of their records are untrimmed, so they delay no live change. */
    FEED_LOAD_RECORD_LIMIT = 32,
    /* The stream waits while this many records before its open transaction are untrimmed. */
    FEED_STREAM_RECORD_LIMIT = 8192,
};

/* The fact that holds the text of the last position. */
#define FEED_POSITION_FACT "position"

struct feed_writer *feed_writer_open(uint32_t connector_id, struct store *store, struct log *log,
                                     struct error *err);
/* Removes the journal and every fact. Only feed_writer_close may follow. */
MUST_CHECK bool feed_writer_drop(struct feed_writer *writer, struct error *err);
/* Discards what was not flushed. */
void feed_writer_close(struct feed_writer *writer);
struct journal *feed_writer_journal(struct feed_writer *writer);

/* These five are for the thread that writes transactions. */
void feed_writer_begin(struct feed_writer *writer, uint64_t order);
void feed_writer_change(struct feed_writer *writer, const struct feed_entry *change);
MUST_CHECK bool feed_writer_commit(struct feed_writer *writer, const char *position,
                                   int64_t as_of_ms, struct error *err);
/* Commits and flushes, with `state` in the same write as the transaction's end. It empties that. */
MUST_CHECK bool feed_writer_commit_with(struct feed_writer *writer, const char *position,
                                        int64_t as_of_ms, struct store_batch *state,
                                        struct error *err);
void feed_writer_progress(struct feed_writer *writer, const char *position, int64_t as_of_ms,
                          uint64_t ticket);

/* Appends encoded FEED_LOAD_ROW entries. */
void feed_writer_load_rows(struct feed_writer *writer, struct slice entries);
/*
 * Appends an entry that belongs to no transaction, and sets a fact in the same commit.
 * `entry` may be NULL. A value whose `data` is NULL removes the fact.
 */
void feed_writer_mark(struct feed_writer *writer, const struct feed_entry *entry, const char *fact,
                      struct slice value);
/* Adds a fact to the state for feed_writer_commit_with. A value whose `data` is NULL removes it. */
void feed_writer_stage_fact(struct feed_writer *writer, const char *fact, struct slice value,
                            struct store_batch *state);
/* Replaces the contents of `value`. False if there is no such fact, or the store has failed. */
bool feed_writer_recall(struct feed_writer *writer, const char *fact, struct buffer *value);

MUST_CHECK bool feed_writer_flush(struct feed_writer *writer, struct error *err);
MUST_CHECK bool feed_writer_sync(struct feed_writer *writer, struct error *err);

bool feed_writer_has_stream_room(struct feed_writer *writer);
bool feed_writer_has_load_room(struct feed_writer *writer);
