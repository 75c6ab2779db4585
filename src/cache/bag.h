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

#include <pthread.h>

#include "base/arena.h"
#include "cache/state.h"

struct bag_member {
    struct slice id;      /* Not empty. Members sort by it. */
    struct slice payload; /* Any one of those that were given with the id. */
    int64_t weight;
};

/* Merges what is stored of one bag with its changes that wait. */
struct bag_cursor {
    bool is_backward;
    struct store_iterator *iterator; /* Made when first needed in an epoch. */
    size_t key_length;
    struct buffer copied; /* The first stored members, or all of them. */
    struct decoder unread;
    bool more_in_store;
    bool has_stored;
    bool stored_is_spent;
    struct bag_member stored;
    const struct bag_change *pending;
};

/* All the bags of one engine, and a cursor for each direction. */
struct bags {
    struct state *state;
    struct arena arena;
    struct map changed;
    struct sort_list order;
    size_t member_bytes; /* Of the changes. The flush copies them, so they count twice. */
    struct sort_list members;
    struct bags *shared;  /* More bags, which other threads read at the same time. Or NULL. */
    pthread_mutex_t lock; /* For those readers, as they find their place among the changes. */

    struct bag_cursor forward;
    struct bag_cursor backward;
    struct buffer key; /* A bag's key, then a member's id. */
    struct buffer scratch;
};

void bags_free(struct bags *bags);

/* With `is_set` the caller promises that weights stay 0 or 1, so nothing needs to be read. */
void bags_add(struct bags *bags, struct slice key, const struct bag_member *change, bool is_set);

/* Puts a cursor before the bag's first member whose id is `from` or later. */
void bags_open(struct bags *bags, struct slice key, struct slice from);
/* The member lasts until the cursor moves. Do not add to the bag while reading it. */
bool bags_next(struct bags *bags, struct bag_member *out);

/* Puts the other cursor after the last member whose id is less than `before`. */
void bags_open_backward(struct bags *bags, struct slice key, struct slice before);
bool bags_previous(struct bags *bags, struct bag_member *out);
/* Has the bag kept in memory if it is small, as reading it from its start does. */
void bags_remember(struct bags *bags, struct slice key);

/* Memory held by changes that wait. */
size_t bags_size(const struct bags *bags);
/* Before the shared bags are flushed. It updates what is kept of them in memory here. */
void bags_follow_shared(struct bags *bags);
/* The batch must be committed before the bags are used again. */
void bags_flush(struct bags *bags, struct store_batch *batch);
