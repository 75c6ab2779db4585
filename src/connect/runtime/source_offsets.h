/*
 * source_offsets.h - the offsets of sources, in a compacted topic that a Java worker can share.
 *
 * A record's key is ["connector",{partition}], and its value is {offset} or null. Java finds
 * a key by its bytes, and Weir by its meaning, so Weir writes back the bytes that it read.
 * Weir's records carry a header, which Java passes over.
 *
 * Threads: any. A call may wait for the log, and fails as the log's calls do.
 */
#pragma once

#include "connect/config/connector_config.h"
#include "log/producer.h"

struct source_offsets;

/* Where one connector's offsets are. Those in its own topic hide those in the worker's. */
struct offsets_owner {
    const char *connector;
    const char *own_topic; /* May be NULL. */
};

struct source_offsets *source_offsets_create(const struct worker_config *config, struct log *log);
void source_offsets_destroy(struct source_offsets *offsets);

/* The key for a partition in the objects below. The caller frees it. */
char *source_offsets_name(const json_t *partition);

/* A new object of {"partition", "offset", "is_from_java"}, with all that was committed by now. */
json_t *source_offsets_read(struct source_offsets *offsets, const struct offsets_owner *owner,
                            struct error *err);

/*
 * These take an object of {"partition", "offset"}, where a null offset clears it, and need
 * an earlier read. The first sends them in the caller's transaction. The second stores them.
 */
MUST_CHECK bool source_offsets_send(struct source_offsets *offsets,
                                    const struct offsets_owner *owner, json_t *changes,
                                    struct producer *producer, struct error *err);
MUST_CHECK bool source_offsets_write(struct source_offsets *offsets,
                                     const struct offsets_owner *owner, json_t *changes,
                                     struct error *err);
