/*
 * journal.h - a sequence of entries that only this node reads, such as a connector's feed.
 *
 * It is state like any other: log_commit appends to it, and on Kafka it travels through the
 * changelog. Offsets count from 0 with no gaps.
 *
 * Ownership: the log owns its journals. Callers borrow one until it is dropped.
 * Threads: any, but one at a time may append to a journal, and one at a time may trim it.
 */
#pragma once

#include "store/store.h"

struct journal;
struct log;

/* One that does not exist is empty. */
struct journal *journal_open(struct log *log, const char *name, struct error *err);
/* Removes the journal and its entries. Nobody may use it any more. */
MUST_CHECK bool journal_drop(struct journal *journal, struct error *err);

/* Replaces the contents of `entry`. An offset outside the journal is STORE_MISSING. */
MUST_CHECK enum store_result journal_read(struct journal *journal, uint64_t offset,
                                          struct buffer *entry, struct error *err);
/* The offset after the last entry. */
uint64_t journal_end(struct journal *journal);
/* The offset before which it has been trimmed. */
uint64_t journal_start(struct journal *journal);
/* Discards the entries before `offset`, no earlier than `state` is committed. */
void journal_trim(struct journal *journal, uint64_t offset, struct store_batch *state);

/* Sets the one function that is called after each append. It must not block or use the log. */
void journal_watch(struct journal *journal, void (*appended)(void *context), void *context);
