/*
 * view_reader.h - finds the records that one sink is owed of one view, a batch at a time.
 *
 * It works through one edition after another. So a key comes once in each, and at the end of
 * each the target is the view at one commit.
 *
 * Threads: the task's.
 */
#pragma once

#include "connect/runtime/views/ledger.h"
#include "connect/runtime/views/view_records.h"

struct view_reader;

/* Both are in the encoding of data/row.h. */
struct view_change {
    struct slice key;
    struct slice row;
    bool is_removal;
};

/* It lasts for the workspace's batch. */
struct view_batch {
    const char *topic;
    uint64_t first_offset;
    struct row_form key_form;
    struct row_form row_form;
    struct view_change *changes;
    size_t count;
};

struct view_reader_spec {
    struct worker *worker;
    const char *connector;
    const char *view;
    uint64_t config_hash; /* With another, every row is owed again. */
    void (*wake)(void *context);
    void *context;
};

/* The spec's names must outlive it. */
struct view_reader *view_reader_open(const struct view_reader_spec *spec, struct error *err);
void view_reader_close(struct view_reader *reader);

/*
 * Does a bounded amount of work, and stores that the batch, which may be empty, is in doubt.
 * ERROR_STORAGE is final. Any other error says why the view is out of reach for now.
 */
MUST_CHECK bool view_reader_next(struct view_reader *reader, struct weir_workspace *workspace,
                                 struct view_batch *out, struct error *err);
/* Stores that the sink has flushed the batch. Without this, the reader can only be closed. */
MUST_CHECK bool view_reader_settle(struct view_reader *reader, struct error *err);
/* Whether the next call has work, though nothing wakes it. */
bool view_reader_is_busy(const struct view_reader *reader);
