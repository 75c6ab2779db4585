/* deletions.h - tells the store where keys that readers scan were deleted. See sweeper.h. */
#pragma once

#include "store/store.h"

struct store_deletions {
    struct slice prefix; /* Those with one prefix add up. */
    struct slice first;
    struct slice last;
    uint64_t count;
    uint64_t bytes; /* Of the keys and their values. */
};

/* The keys are in STORE_STATE, and their deletion has been written. It does not wait. */
void store_note_deletions(struct store *store, const struct store_deletions *deletions);
