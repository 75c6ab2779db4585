/* config.h - the settings of the embedded log and of its topics, by Kafka's names. */
#pragma once

#include "log/client_settings.h"

/* In both structs, a limit of -1 is none. */
struct topic_config {
    bool deletes;
    bool compacts;
    bool stamps_on_append;
    int64_t retention_ms;
    int64_t retention_bytes; /* For each partition. */
    int64_t delete_retention_ms;
    int64_t min_compaction_lag_ms;
    int64_t max_compaction_lag_ms;
    int64_t max_message_bytes;
    double min_dirty_ratio;
};

struct broker_config {
    int64_t partitions;
    bool creates_topics;
    int64_t check_interval_ms;
    int64_t dedupe_bytes;
    json_t *topic_defaults; /* Every topic setting. The caller releases it, even after a failure. */
};

enum {
    MOST_PARTITIONS = 1000
};

MUST_CHECK bool broker_config_read(json_t *settings, struct broker_config *out, struct error *err);
/* `own` holds the topic's settings, and may be NULL. */
MUST_CHECK bool topic_config_read(const struct broker_config *broker, json_t *own,
                                  struct topic_config *out, struct error *err);

/* Checks a client's setting if it means something here. Any other passes. */
MUST_CHECK bool embedded_check_setting(enum client_role role, const char *name, const char *value,
                                       struct error *err);
/* The same for each of a client's overrides, with a warning for those that mean nothing. */
MUST_CHECK bool embedded_accept_overrides(enum client_role role, json_t *overrides,
                                          struct error *err);
