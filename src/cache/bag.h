/*
 * bag.h - stored multisets that can be read in order, such as a join's index.
 *
 * A bag has a key, and no bag's key is a prefix of another's. Each member is one
 * entry of the store, under the bag's key and the member's id, so a change costs
 * the same however large the bag. An epoch's changes wait in memory, where those
 * that cancel are dropped, and a cursor merges them with the store. Small bags
 * that were read stay whole in the state's cache.
 *
 * Threads: whoever holds the engine.
 */
#pragma once

#include "base/arena.h"
#include "cache/state.h"

struct bag_member {
    struct slice id;      /* Not empty. Members sort by it. */
    struct slice payload; /* Any one of those that were given with the id. */
    int64_t weight;
};

/* All the bags of one engine, and their one cursor. */
struct bags {
    struct state *state;
    struct arena arena;
    struct map changed;
    struct sort_list order;
    struct sort_list members;

    struct store_iterator *iterator; /* Made when first needed in an epoch. */
    struct buffer key;               /* The bag's key, then a member's id. */
    size_t key_length;
    struct buffer copied; /* The first stored members, or all of them. */
    struct decoder unread;
    bool more_in_store;
    bool has_stored;
    bool stored_is_spent;
    struct bag_member stored;
    const struct bag_change *pending;
    struct buffer scratch;
};

void bags_free(struct bags *bags);

/* With `is_set` the caller promises that weights stay 0 or 1, so nothing needs to be read. */
void bags_add(struct bags *bags, struct slice key, const struct bag_member *change, bool is_set);

/* Puts the cursor before the bag's first member whose id is `from` or later. */
void bags_open(struct bags *bags, struct slice key, struct slice from);
/* The member lasts until the cursor moves. Do not add to the bag while reading it. */
bool bags_next(struct bags *bags, struct bag_member *out);

/* Memory held by changes that wait. */
size_t bags_size(const struct bags *bags);
/* The batch must be committed before the bags are used again. */
void bags_flush(struct bags *bags, struct store_batch *batch);
