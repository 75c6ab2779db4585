/*
 * client.h - one librdkafka handle: its settings, its log, and what last went wrong for it.
 *
 * Threads: any.
 */
#pragma once

#include "log/backend.h"
#include "log/kafka/translation.h"

enum {
    CLIENT_PATIENCE_MS = 4000,      /* With no progress for this long, a call says that it waits. */
    CLIENT_SHORT_PATIENCE_MS = 2000 /* If a connection has failed, or the server is stopping. */
};

struct client {
    rd_kafka_t *handle;
    struct log *log;
    void *_Atomic owner; /* For callbacks. NULL once it is being closed. */

    _Atomic bool is_troubled; /* A connection has failed since client_note_success. */
    _Atomic bool is_refused;  /* By TLS or SASL. */
    pthread_mutex_t lock;
    char trouble[ERROR_TEXT_SIZE / 2];
};

/* One of librdkafka's own. A list ends with a zeroed entry. */
struct native_setting {
    const char *name;
    const char *value;
};

struct client_spec {
    enum client_role role;
    json_t *settings;                      /* By Java's names. */
    const char *client_id;                 /* Unless the settings give one. */
    const struct native_setting *defaults; /* The settings replace these. */
    const struct native_setting *fixed;    /* These replace the settings. */
    /* Runs last, and may be NULL. */
    void (*configure)(rd_kafka_conf_t *conf, void *owner);
    void *owner;
};

struct client *client_open(struct log *log, const struct client_spec *spec, struct error *err);
/* It waits a moment for a clean end, and then leaves the rest to a thread. */
void client_close(struct client *client);
MUST_CHECK bool client_check_overrides(enum client_role role, json_t *overrides, struct error *err);

/* How long a call may wait for the broker. */
int client_patience_ms(const struct client *client);
void client_note_success(struct client *client);
/* Sets ERROR_UNAVAILABLE, with the latest trouble as its cause, and returns false. */
PRINTF_LIKE(3, 4)
bool client_refuse_waiting(struct client *client, struct error *err, const char *format, ...);
/* Sets the error that suits Kafka's code, and returns false. `detail` may be NULL. */
PRINTF_LIKE(5, 6)
bool client_refuse(struct client *client, rd_kafka_resp_err_t code, const char *detail,
                   struct error *err, const char *format, ...);

/*
 * Makes a consumer fetch now. Once its queue has filled, librdkafka 2.0 looks again only after
 * a second, which would leave a small queue empty nearly all the time.
 */
void client_resume_fetching(struct client *client);
/* Queues a copy of the record. */
rd_kafka_resp_err_t client_produce(struct client *client, rd_kafka_topic_t *topic,
                                   const struct topic_record *sent);
/* It points into the message. The array of headers is in the arena. */
struct topic_record client_record_of(const rd_kafka_message_t *message, struct arena *arena);
/* A number among librdkafka's settings. */
int64_t client_conf_number(const rd_kafka_conf_t *conf, const char *name);

struct group_offset client_offset_of(const rd_kafka_topic_partition_t *place, struct arena *arena);
void client_add_offset(rd_kafka_topic_partition_list_t *places, const struct group_offset *offset);
