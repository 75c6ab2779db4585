/*
 * backend.h - what a log back end implements. See log.h for each operation.
 *
 * A back end's log and topics begin with these structs.
 */
#pragma once

#include <pthread.h>

#include "log/log.h"

struct log_backend {
    void (*close)(struct log *log);
    struct topic *(*topic)(struct log *log, const char *name, uint32_t partitions,
                           struct error *err);
    bool (*drop_topic)(struct log *log, struct topic *topic, struct error *err);
    bool (*commit)(struct log *log, const struct log_append *appends, size_t count,
                   struct store_batch *state, struct error *err);
    bool (*sync)(struct log *log, struct error *err);
    enum store_result (*read)(struct topic *topic, uint32_t partition, uint64_t offset,
                              struct buffer *storage, struct record *out, struct error *err);
    uint64_t (*end)(struct topic *topic, uint32_t partition);
    uint64_t (*start)(struct topic *topic, uint32_t partition);
    void (*trim)(struct topic *topic, uint32_t partition, uint64_t offset,
                 struct store_batch *state);
};

struct log {
    const struct log_backend *backend;
    pthread_mutex_t watch_lock; /* Guards every topic's watcher, also while it is called. */
};

struct topic {
    struct log *log;
    void (*appended)(void *context);
    void *watch_context;
};

/* A back end calls this once new records of the topic can be read. */
void topic_announce(struct topic *topic);
