/*
 * worker_config.h - the server's settings that bear on connectors, under Connect's names.
 *
 * Threads: any, since it never changes once it is made.
 */
#pragma once

#include <jansson.h>

#include "base/arena.h"
#include "connect/plugins/plugins.h"
#include "log/log.h"
#include "weir_connector.h"

/* A class, and what its option table filled. */
struct configured_plugin {
    const struct plugin *plugin;
    const void *fields;
};

struct worker_config {
    struct arena arena;
    struct log *log;   /* It checks client settings. NULL until the log is open. */
    bool is_rehearsal; /* For `weir check`: no connector may change anything. */
    struct plugins *plugins;
    struct providers *providers;

    const char *worker_id; /* "host:port", for statuses. */
    const char *group_id;
    struct weir_list allowed_paths;
    struct configured_plugin converters[3]; /* By enum converter_role. */

    struct {
        const char *name;
        int64_t partitions; /* Either may be TOPIC_DEFAULT. */
        int64_t replicas;
    } offsets_topic;
    int64_t flush_interval_ms;
    int64_t flush_timeout_ms;
    int64_t shutdown_timeout_ms;
    int64_t stall_timeout_ms;
    bool is_exactly_once; /* exactly.once.source.support is "enabled". */
    bool creates_topics;
    bool tracks_topics;
    bool allows_tracking_reset;
    const char *override_policy; /* "All", "None" or "Principal". */
};

/* Whether the server setting is the worker's to read, such as "value.converter.schemas.enable". */
bool worker_config_takes_setting(const char *name);
/*
 * `settings` is an object of strings: those that it takes, and "group.id". It loads the plugins.
 * `worker_id` is the first listener's address, which the rest.advertised settings override.
 */
struct worker_config *worker_config_create(json_t *settings, const char *worker_id,
                                           struct error *err);
/*
 * Replaces the references to config providers in all the server's settings, an object of
 * strings. Call it before anything reads them.
 */
MUST_CHECK bool worker_config_resolve(json_t *settings, struct error *err);
void worker_config_destroy(struct worker_config *config);

/* For the reference. */
extern const struct weir_option *const worker_config_table;
