/* identity.h - which log a store belongs to, so that no other is ever mixed into it. */
#pragma once

#include "store/store.h"

/* Keys of the store's meta family under this prefix belong to this node, and are never shipped. */
#define LOG_LOCAL_PREFIX "log/"

/* Marks a new store as the embedded log's. Returns the log's id for the caller to free, or NULL. */
char *identity_claim_embedded(struct store *store, struct error *err);
/* `cluster` is NULL while the brokers have not told it. The store is marked only once they have. */
MUST_CHECK bool identity_claim_kafka(struct store *store, const char *cluster, const char *group,
                                     struct error *err);
/* Adds the mark again, to a batch that deletes everything. */
MUST_CHECK bool identity_keep(struct store *store, struct store_batch *batch, struct error *err);
