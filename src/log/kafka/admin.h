/* admin.h - requests that wait a few seconds for one answer. Threads: any. */
#pragma once

#include "log/kafka/cluster.h"

struct admin_call {
    struct client *client;
    bool owns_client;
    rd_kafka_queue_t *queue;
    rd_kafka_AdminOptions_t *options;
    rd_kafka_event_t *event;
};

struct client *admin_open(struct log *log, json_t *overrides, struct error *err);

struct admin_call admin_begin(struct client *client);
/* On the shared client, or on one of its own if there are overrides. */
MUST_CHECK bool admin_begin_with(struct log *log, json_t *overrides, struct admin_call *call,
                                 struct error *err);
/* Fills `event` with the answer to the request just made, as in "could not ACTION "NAME"". */
MUST_CHECK bool admin_await(struct admin_call *call, const char *action, const char *name,
                            struct error *err);
void admin_end(struct admin_call *call);

/* Adds the topic's settings to the object. */
MUST_CHECK bool admin_read_config(struct client *client, const char *name, json_t *config,
                                  struct error *err);
/* Of one topic, or of all if `name` is NULL. The caller destroys it. NULL on failure. */
const rd_kafka_metadata_t *admin_read_metadata(struct client *client, const char *name,
                                               struct error *err);
