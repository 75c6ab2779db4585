/*
 * table.h - a captured table: its mirror, and the loads that fill or repair it.
 *
 *     UNLOADED, or any phase
 *        | LOAD_BEGIN
 *     LOADING     rows go to a second mirror; changes wait in a stash
 *        | LOAD_END
 *     COMPARING   if the schema is the same, the mirror becomes the second by their
 *        |        difference; otherwise the second replaces it, and views start over
 *     REPLAYING   the stashed changes that the load does not reflect are applied
 *        |
 *     READY       changes are applied as they come
 *
 * In every phase the views agree with the mirror. Only in READY does the mirror
 * agree with the database.
 *
 * Threads: whoever holds the engine.
 */
#pragma once

#include "cache/mirror.h"
#include "cache/table_meter.h"

/* Stored numbers. */
enum table_phase {
    TABLE_UNLOADED,
    TABLE_LOADING,
    TABLE_COMPARING,
    TABLE_REPLAYING,
    TABLE_READY,
    TABLE_FAILED,
};

/* Changes in the order they came, numbered from `head` up to `tail`. */
struct stash {
    uint32_t space;
    uint64_t head;
    uint64_t tail;
};

struct table {
    uint32_t id;
    struct feed *feed; /* Its changes come from one of these two. */
    struct relay *relay;
    struct epoch *epoch;
    enum table_phase phase;
    bool is_unsaved;

    struct mirror *mirror; /* NULL until the first load ends. */
    struct mirror *incoming;
    uint64_t estimated_rows;
    uint64_t load_order; /* Transactions before this one are in the load. */
    struct stash stash;
    struct buffer cursor; /* Of a comparison or a truncation that has paused. */
    struct error failure;
    struct table_meter meter;

    /* Called before the mirror is replaced. It must remove the mirror's readers. */
    void (*on_replace)(void *context, struct table *table);
    void *context;
};

extern const char table_record_kind[];

/* Takes up the stored table, or starts a new one. */
struct table *table_open(struct epoch *epoch, uint32_t id, struct feed *feed);
void table_close(struct table *table);
/* Adds the removal of all that it stores to the epoch. */
void table_erase(struct table *table);
void table_save(struct table *table);

/*
 * Takes an entry of the feed, from the transaction with `order`. False if it must
 * be given again in a later epoch.
 */
bool table_take(struct table *table, const struct feed_entry *entry, uint64_t order);

/* Has the changes that follow wait in the stash, to be replayed in later epochs. */
void table_defer(struct table *table);

/* Whether it is comparing or replaying. That takes epochs of its own. */
bool table_is_catching_up(const struct table *table);
void table_catch_up(struct table *table);
