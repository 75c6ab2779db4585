/*
 * connector_config.h - a connector's config, read: the keys that all share, and those of its
 * class, converters, transforms and predicates.
 *
 * Threads: any, since it never changes once it is made.
 */
#pragma once

#include "base/pattern.h"
#include "connect/config/worker_config.h"

struct transform_step {
    const char *alias;
    struct configured_plugin transform;
    struct configured_plugin predicate; /* Its `plugin` is NULL if the step always applies. */
    bool negate;
};

struct error_policy {
    bool tolerates_all;
    int64_t retry_timeout_ms; /* Negative is forever. */
    int64_t retry_delay_max_ms;
    bool logs;
    bool logs_messages;
    const char *dead_letter_topic; /* NULL if there is none. */
    int64_t dead_letter_replicas;
    bool dead_letter_has_context;
};

/* How to create the topics whose whole names match one of `include` and none of `exclude`. */
struct topic_group {
    struct weir_list include;
    struct weir_list exclude;
    int64_t partitions; /* Either may be TOPIC_DEFAULT. */
    int64_t replicas;
    json_t *config; /* The group's other keys, such as "cleanup.policy". */
};

enum transaction_boundary {
    BOUNDARY_POLL,
    BOUNDARY_INTERVAL,
    BOUNDARY_CONNECTOR
};

struct connector_config {
    struct arena arena;
    const char *name;
    struct configured_plugin connector;
    bool is_short_form; /* The class was named by its descriptor's alias. */
    bool has_records;   /* False for a source that only captures tables. */
    int64_t max_tasks;
    bool enforces_max_tasks;
    struct configured_plugin converters[3]; /* By enum converter_role: its own, or the worker's. */
    const struct transform_step *steps;
    size_t step_count;
    struct error_policy errors;
    json_t *producer_overrides; /* Objects of strings, without the keys' prefix. */
    json_t *consumer_overrides;
    json_t *admin_overrides;

    /* Of a sink */
    struct weir_list topics;
    const char *topics_pattern; /* NULL if it has `topics`. */

    /* Of a source */
    int64_t snapshot_rows_per_second; /* Of one that captures tables. 0 is no limit. */
    const char *offsets_topic;        /* NULL for the worker's. */
    enum transaction_boundary boundary;
    int64_t boundary_interval_ms; /* The worker's flush interval, unless it is set. */
    /* In order, with the default group last. None if it leaves creation to the log. */
    const struct topic_group *topic_groups;
    size_t topic_group_count;
};

/*
 * `values` is an object of strings, as the user gave it. References to config providers are
 * resolved here, so this may read files. No error shows a secret or a resolved value.
 */
struct connector_config *connector_config_read(const struct worker_config *worker, json_t *values,
                                               struct error *err);
void connector_config_destroy(struct connector_config *config);

/*
 * A new {"name", "error_count", "groups", "configs"}, as Connect's validation gives. A value
 * may be null here, which is an error of its key. What is accepted but has no effect is added
 * to `warnings`, as strings. It fails with ERROR_INVALID if the config is too large or has no
 * class, ERROR_NOT_FOUND if its class is unknown, and ERROR_CONFIG if a provider fails.
 */
json_t *connector_config_validate(const struct worker_config *worker, json_t *values,
                                  json_t *warnings, struct error *err);
/* The class that the config names, whatever is wrong with the rest. It fails as above. */
const struct plugin *connector_config_class(const struct worker_config *worker, json_t *values,
                                            struct error *err);
/* Appends such an error whole, with the list of classes that may not fit in one. */
void connector_config_explain(const struct worker_config *worker, const struct error *err,
                              struct buffer *out);
