/*
 * ledger.h - what a sink's target holds of a view: an entry for each key that it may have.
 *
 * An entry is stored *in doubt* before its record is put, and settled once the sink has flushed
 * it. So after any crash, comparing the ledger with the view finds every record that is owed,
 * tombstones included. It grows with the view's rows, and never with their changes.
 *
 * In STORE_TABLES, after four zero bytes, "s" and a hash of the connector's name:
 *
 *     "r"                           the round, which a reset of the offsets raises
 *     "v"  hash of the view  "h"    the next record's offset, and the key's columns
 *     "v"  hash of the view  "k" id an entry
 *
 * Threads: the task's.
 */
#pragma once

#include "connect/worker.h"

enum {
    LEDGER_IN_DOUBT = 0
};

struct ledger_entry {
    uint64_t digest; /* Of the row that the target has, or LEDGER_IN_DOUBT. */
    /* Each spelling of the key that it may have, as a sized row: 1.0 and 1.00 share an id. */
    struct slice keys;
};

struct ledger {
    struct store *store;
    struct log *log;
    struct store_batch *batch;
    struct buffer key;
    size_t view_prefix_length;
    struct buffer value;

    uint64_t round;
    bool exists;
    uint64_t next_offset;
    struct buffer key_columns; /* By schema_encode. */
};

/* Close it whatever the result. */
MUST_CHECK bool ledger_open(struct ledger *ledger, struct worker *worker, const char *connector,
                            const char *view, struct error *err);
void ledger_close(struct ledger *ledger);

/* The key of an entry in the store, until the ledger's next call. An empty id gives their prefix.
 */
struct slice ledger_key(struct ledger *ledger, struct slice id);
struct ledger_entry ledger_decode(struct slice stored);

/* These gather until ledger_commit. An entry with no keys is removed. */
void ledger_put(struct ledger *ledger, struct slice id, struct ledger_entry entry);
MUST_CHECK bool ledger_commit(struct ledger *ledger, struct error *err);

/* These are for a connector whose tasks use no such ledger now. */

/* Removes the ledgers of all views but these. */
MUST_CHECK bool ledgers_keep_only(struct worker *worker, const char *connector,
                                  struct weir_list views, struct error *err);
/* Makes every row owed again. */
MUST_CHECK bool ledgers_reset(struct worker *worker, const char *connector, struct error *err);
MUST_CHECK bool ledgers_drop(struct worker *worker, const char *connector, struct error *err);
