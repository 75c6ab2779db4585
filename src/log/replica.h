/*
 * replica.h - keeps the store up with a changelog that another node writes.
 *
 * The log is on Kafka, and has not been taken over.
 *
 * Threads: one at a time. Only opening waits for a broker.
 */
#pragma once

#include "log/log.h"

struct replica;

struct replica_spec {
    /* Called from any thread when there may be more to replay. It must not block. */
    void (*wake)(void *context);
    /* The store is as a commit left it. `is_watched_changed` counts from the last call. */
    bool (*on_commit)(void *context, bool is_watched_changed, struct error *err);
    void *context;
    const char *watched_prefix; /* Of keys in STORE_META. Or NULL. */
};

/* ERROR_UNAVAILABLE means that it is worth trying again, here and for replica_step. */
struct replica *replica_open(struct log *log, const struct replica_spec *spec, struct error *err);
/* Replays a little. STORE_MISSING means that nothing more is ready. */
MUST_CHECK enum store_result replica_step(struct replica *replica, struct error *err);
void replica_close(struct replica *replica);
