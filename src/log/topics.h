/*
 * topics.h - making, finding and reading the topics that users see.
 *
 * Threads: any, but a scan belongs to one at a time. On Kafka these calls wait for the
 * broker, for a few seconds at most, and then fail with ERROR_UNAVAILABLE.
 */
#pragma once

#include <jansson.h>

#include "base/arena.h"
#include "log/log.h"

struct topic_scan;

enum {
    TOPIC_DEFAULT = -1
};

struct topic_spec {
    const char *name;
    int32_t partitions; /* Either may be TOPIC_DEFAULT. */
    int32_t replicas;
    json_t *config; /* An object of strings under Kafka's names, such as "retention.ms", or NULL. */
    json_t *admin_overrides; /* The same, for the client that creates it. */
};

/* Checks one key of an admin client's overrides, with no I/O. */
MUST_CHECK bool topics_check_admin_setting(struct log *log, const char *name, const char *value,
                                           struct error *err);

/* A topic that exists is left as it is. */
MUST_CHECK bool topics_create(struct log *log, const struct topic_spec *spec, struct error *err);
/* Fails with ERROR_NOT_FOUND if there is no such topic. */
MUST_CHECK bool topics_count_partitions(struct log *log, const char *name, int32_t *count,
                                        struct error *err);

/* Reads a topic from its start, with no group. It does no I/O until it is run. */
struct topic_scan *topic_scan_open(struct log *log, const char *name);
/*
 * Visits the committed records from where the last run ended up to the end as of this call,
 * or until `visit` returns false. A topic that is missing fails with ERROR_NOT_FOUND.
 */
MUST_CHECK bool topic_scan_run(struct topic_scan *scan,
                               bool (*visit)(void *context, const struct topic_record *record),
                               void *context, struct error *err);
void topic_scan_close(struct topic_scan *scan);
