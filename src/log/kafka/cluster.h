/* cluster.h - the log on Kafka, as its parts see it. */
#pragma once

#include "log/kafka/client.h"

struct cluster {
    struct log log;
    struct client *admin; /* Shared by every thread. */
    struct changelog *changelog;
    uint32_t annex; /* Its number, or 0. An annex borrows the admin client. */
};

extern const struct topics_backend kafka_topics;
extern const struct producer_backend kafka_producer;
extern const struct consumer_backend kafka_consumer;
extern const struct groups_backend kafka_groups;
extern const struct follower_backend kafka_follower;

static inline struct cluster *cluster_of(struct log *log)
{
    return (struct cluster *)log;
}

/* The server's settings for Weir's own clients, which take none with a prefix. A new object. */
json_t *cluster_own_settings(struct log *log);

/* The scan of struct topics_backend. */
MUST_CHECK bool kafka_scan(struct log *log, const char *name, int64_t *positions, int32_t count,
                           topic_visitor *visit, void *context, struct error *err);
MUST_CHECK bool kafka_scan_keeping(struct log *log, void **kept, const char *name,
                                   int64_t *positions, int32_t count, topic_visitor *visit,
                                   void *context, struct error *err);
void kafka_scan_close_kept(void *kept);
