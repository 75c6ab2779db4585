/*
 * slot.h - the connector's replication slot, and whether it continues what Weir has stored.
 *
 * Weir's position means something only in one *origin*: a server's history, seen through
 * one publication. The two are stored together.
 */
#pragma once

#include "postgres/context.h"

enum {
    PG_ORIGIN_SIZE = 64
};

struct pg_server {
    char identity[PG_ORIGIN_SIZE / 2]; /* Its system identifier and timeline. */
    uint64_t flushed;
};

enum pg_slot_kind {
    PG_SLOT_PLAIN,
    PG_SLOT_FAILOVER,
    PG_SLOT_TEMPORARY, /* It exports a snapshot. */
};

struct pg_slot {
    bool exists;
    bool is_lost; /* The server has removed WAL that it needs. */
    uint64_t confirmed;
};

/* The links called `replication` are of that kind. */
MUST_CHECK bool pg_slot_identify(struct pg_link *replication, struct pg_server *out,
                                 struct error *err);
/* Waits for running transactions. */
MUST_CHECK bool pg_slot_create(struct pg_link *replication, const char *name,
                               enum pg_slot_kind kind, uint64_t *start, struct error *err);
/*
 * Begins a read-only transaction on `reader` that reflects exactly the transactions whose commit
 * record starts before `position`. It takes a slot of that name for a moment.
 */
MUST_CHECK bool pg_slot_begin_snapshot(struct pg_link *replication, struct pg_link *reader,
                                       const char *name, uint64_t *position, struct error *err);

/*
 * Fails if the connector's slot is of the wrong kind, or is in use by any session but
 * `own_pid`, which is 0 if there is none.
 */
MUST_CHECK bool pg_slot_inspect(struct pg_link *link, int64_t own_pid, struct pg_slot *out,
                                struct error *err);
/* Starts the stream of the connector's slot, at exactly the position. */
MUST_CHECK bool pg_slot_stream(struct pg_link *replication, struct pg_link *control,
                               uint64_t position, bool wants_messages, struct error *err);
/* Why streaming cannot go on from `position`, or NULL if it can. */
const char *pg_slot_gap(struct pg_context *context, const struct pg_slot *slot,
                        const struct pg_server *server, uint32_t publication, uint64_t position);
/*
 * Makes the slot anew, and reports and stores its start as the position. No table may be
 * current, because what came before is lost.
 */
MUST_CHECK bool pg_slot_renew(struct pg_context *context, struct pg_link *replication,
                              const struct pg_slot *slot, const struct pg_server *server,
                              uint32_t publication, uint64_t *position, struct error *err);

/* Whether dropping the connector should remove the slot. */
bool pg_slot_is_ours(struct pg_context *context);
/* Whether Weir has streamed from a slot, and has not given that up. */
bool pg_slot_was_in_use(struct pg_context *context);
/* Drops the slot if it is ours, until pg_slot_renew. The link is closed afterwards. */
MUST_CHECK bool pg_slot_give_up(struct pg_context *context, struct pg_link *link,
                                struct error *err);
/* Succeeds if there is no such slot. */
MUST_CHECK bool pg_slot_drop(struct pg_link *link, struct error *err);
