/*
 * The Kafka producer. librdkafka retries for ever, so a broker that is down shows only as a
 * queue that does not shrink. It reports the records that fail, and no others.
 *
 * librdkafka's thread spins while records that have lingered long enough wait behind a request
 * in flight. So they may linger long, and are hurried when there is a reason to.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/map.h"
#include "log/kafka/admin.h"

enum {
    WAIT_MS = 200, /* The least that a call waits before it says that it must. */
    FULL_QUEUE_WAIT_MS = 2,
    RULES_LIFE_MS = 1000, /* Older rules are read again before they reject a record. */
    HURRY_INTERVAL_MS = 10,
    TRICKLE_RECORDS = 1000, /* With more waiting, batches fill by themselves. */
    UNDO_MS = 1000
};

struct target {
    struct map_item item;
    rd_kafka_topic_t *topic;
    struct record_rules rules;
    int64_t rules_read_ms;
    int64_t unflushed_bytes; /* Counted only if the topic's limit is less than a batch. */
};

struct kafka_producer {
    struct producer producer;
    struct client *client;
    bool may_write_internal;
    bool (*on_rejected)(void *context, const struct topic_record *record, const struct error *why);
    void *context;
    int64_t largest_record;
    int64_t batch_bytes;

    char *transactional_id;
    bool is_prepared;
    bool is_in_transaction;

    struct map targets;
    struct target *latest_target;

    int64_t sent_count;
    int64_t settled_count; /* As last seen. */
    int64_t progress_ms;   /* When that last grew, or the queue was last seen empty. */
    bool was_empty;
    bool has_own_linger;
    int64_t hurried_ms;
    int64_t hurried_count; /* Of the records sent by then. */

    bool failed;
    struct error failure;
};

static const struct native_setting producer_defaults[] = {
    {"partitioner", "murmur2_random"},
    {"enable.idempotence", "true"},
    {"message.timeout.ms", "0"},
    {"topic.metadata.propagation.max.ms",
     "2000000"}, /* The wait for a missing topic. More overflows in librdkafka. */
    {"message.max.bytes", "1048576"},
    {"queue.buffering.max.kbytes", "3072"},
    {"queue.buffering.max.messages", "12000"},
    {"batch.size", "524288"},
    {"batch.num.messages", "3000"},
    {"linger.ms", "200"},
    {"retry.backoff.ms", "50"},
    {"allow.auto.create.topics", "true"},
    {"delivery.report.only.error", "true"},
    {0},
};

static struct kafka_producer *self(struct producer *producer)
{
    return (struct kafka_producer *)producer;
}

/* A broker turns down a whole batch, and only a record that is to blame may be left out. */
static bool is_to_blame(const struct kafka_producer *producer, const rd_kafka_message_t *message,
                        const struct record *record)
{
    switch (message->err) {
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
        return (int64_t)record_size(record) >= producer->batch_bytes;
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
        return !record->key.data;
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
        return true;
    default:
        return false;
    }
}

static void on_undelivered(rd_kafka_t *handle, const rd_kafka_message_t *message, void *opaque)
{
    struct kafka_producer *producer = ((struct client *)opaque)->owner;
    struct arena arena = {0};

    (void)handle;
    if (!producer || producer->failed || !message->err) {
        return;
    }
    struct topic_record record = client_record_of(message, &arena);
    bool is_alone = is_to_blame(producer, message, &record.record);

    error_set(&producer->failure, is_alone ? ERROR_DATA : ERROR_CONFIG,
              "Kafka turned down a record for topic \"%s\"", record.topic);
    error_cause(&producer->failure, "%s.", rd_kafka_err2str(message->err));
    producer->failed = !is_alone || producer->transactional_id || !producer->on_rejected ||
                       !producer->on_rejected(producer->context, &record, &producer->failure);
    /* ERROR_DATA from a call would say that its own record was rejected, and no more. */
    producer->failure.code = ERROR_CONFIG;
    arena_free(&arena);
}

static void configure(rd_kafka_conf_t *conf, void *owner)
{
    struct kafka_producer *producer = owner;
    char idempotence[8] = "";
    size_t size = sizeof idempotence;
    char kilobytes[24];

    rd_kafka_conf_set_dr_msg_cb(conf, on_undelivered);
    producer->largest_record = client_conf_number(conf, "message.max.bytes");
    producer->batch_bytes = client_conf_number(conf, "batch.size");
    if (client_conf_number(conf, "queue.buffering.max.kbytes") <= producer->largest_record / 1024) {
        snprintf(kilobytes, sizeof kilobytes, "%d", (int)(producer->largest_record / 1024 + 1));
        rd_kafka_conf_set(conf, "queue.buffering.max.kbytes", kilobytes, NULL, 0);
    }
    /* Java gives up idempotence for such settings too. One request at a time then keeps order. */
    rd_kafka_conf_get(conf, "enable.idempotence", idempotence, &size);
    int64_t in_flight = client_conf_number(conf, "max.in.flight");

    if (!producer->transactional_id &&
        (strcmp(idempotence, "true") != 0 || client_conf_number(conf, "acks") != -1 ||
         client_conf_number(conf, "retries") == 0 || (in_flight > 5 && in_flight < 1000000))) {
        rd_kafka_conf_set(conf, "enable.idempotence", "false", NULL, 0);
        rd_kafka_conf_set(conf, "max.in.flight", "1", NULL, 0);
    }
}

static struct producer *open_producer(struct log *log, const struct producer_spec *spec,
                                      struct error *err)
{
    if (!client_check_overrides(CLIENT_PRODUCER, spec->overrides, err)) {
        return NULL;
    }
    struct kafka_producer *producer = memory_alloc(1, sizeof *producer);
    const struct native_setting transactional[] = {
        {"transactional.id", spec->transactional_id},
        {"enable.idempotence", "true"},
        {"acks", "all"},
        {0},
    };
    struct client_spec client = {
        .role = CLIENT_PRODUCER,
        .settings = client_settings_merge(log->settings, CLIENT_PRODUCER, spec->overrides),
        .client_id = spec->client_id,
        .defaults = producer_defaults,
        .fixed = spec->transactional_id ? transactional : NULL,
        .configure = configure,
        .owner = producer,
    };

    producer->producer.log = log;
    producer->may_write_internal = spec->may_write_internal;
    producer->on_rejected = spec->on_rejected;
    producer->context = spec->context;
    producer->transactional_id =
        spec->transactional_id ? memory_string(spec->transactional_id) : NULL;
    producer->is_prepared = !spec->transactional_id;
    producer->was_empty = true;
    producer->has_own_linger = json_object_get(client.settings, "linger.ms");
    producer->client = client_open(log, &client, err);
    json_decref(client.settings);
    if (!producer->client) {
        free(producer->transactional_id);
        free(producer);
        return NULL;
    }
    return &producer->producer;
}

static bool refuse_fatal(struct kafka_producer *producer, rd_kafka_resp_err_t code,
                         const char *detail, struct error *err)
{
    if (code == RD_KAFKA_RESP_ERR__FENCED || code == RD_KAFKA_RESP_ERR_PRODUCER_FENCED ||
        code == RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH) {
        return producer_refuse_fenced(producer->transactional_id ? producer->transactional_id : "",
                                      err);
    }
    error_set(err, ERROR_CONFIG, "the Kafka producer has failed");
    error_cause(err, "%s.", detail);
    return false;
}

static bool check_health(struct kafka_producer *producer, struct error *err)
{
    char detail[512];
    rd_kafka_resp_err_t code =
        rd_kafka_fatal_error(producer->client->handle, detail, sizeof detail);

    if (code) {
        return refuse_fatal(producer, code, detail, err);
    }
    if (producer->failed) {
        *err = producer->failure;
    }
    return !producer->failed;
}

/* Takes the outcome of a call about transactions. */
static bool check_outcome(struct kafka_producer *producer, rd_kafka_error_t *outcome,
                          const char *action, struct error *err)
{
    if (!outcome) {
        return true;
    }
    if (rd_kafka_error_is_retriable(outcome)) {
        rd_kafka_poll(producer->client->handle, 0);
        client_refuse_waiting(producer->client, err, "waiting for Kafka to %s", action);
    } else if (check_health(producer, err)) {
        refuse_fatal(producer, rd_kafka_error_code(outcome), rd_kafka_error_string(outcome), err);
    }
    rd_kafka_error_destroy(outcome);
    return false;
}

static bool prepare(struct producer *base, struct error *err)
{
    struct kafka_producer *producer = self(base);
    struct client *client = producer->client;

    if (!producer->is_prepared) {
        producer->is_prepared = check_outcome(
            producer, rd_kafka_init_transactions(client->handle, client_patience_ms(client)),
            "start transactions", err);
    }
    return producer->is_prepared;
}

/* Looks at the queue. It fails if records have failed, or if none has left it for too long. */
static bool check_progress(struct kafka_producer *producer, int64_t call_start_ms,
                           struct error *err)
{
    struct client *client = producer->client;
    int waiting = rd_kafka_outq_len(client->handle);
    int64_t settled = producer->sent_count - waiting;
    int64_t now_ms = clock_steady_ms();

    if (settled > producer->settled_count) {
        client_note_success(client);
    }
    if (settled > producer->settled_count || waiting == 0 || producer->was_empty) {
        producer->settled_count = settled;
        producer->progress_ms = now_ms;
    }
    producer->was_empty = waiting == 0;
    if (!check_health(producer, err)) {
        return false;
    }
    if (now_ms - producer->progress_ms < client_patience_ms(client) ||
        now_ms - call_start_ms < WAIT_MS) {
        return true;
    }
    client_refuse_waiting(client, err, "records are waiting for Kafka");
    if (!client->is_troubled) {
        error_cause(err, "The broker has taken none for a while. It may be slow, or their topic "
                         "may be missing or short of replicas.");
    }
    return false;
}

static bool drain(struct kafka_producer *producer, struct error *err)
{
    int64_t start_ms = clock_steady_ms();
    bool is_empty;

    do {
        is_empty = rd_kafka_flush(producer->client->handle, WAIT_MS) == RD_KAFKA_RESP_ERR_NO_ERROR;
        if (!check_progress(producer, start_ms, err)) {
            return false;
        }
    } while (!is_empty);
    return true;
}

/* Knowing the topic's limits lets a record be rejected alone. Without them the broker judges. */
static bool read_rules(struct kafka_producer *producer, const char *name, struct target *target,
                       struct error *err)
{
    json_t *config = json_object();
    bool is_read = admin_read_config(producer->client, name, config, err);

    target->rules = record_rules_of(config, INT32_MAX);
    if (target->rules.largest_bytes > producer->largest_record) {
        target->rules.largest_bytes = producer->largest_record;
    }
    target->rules_read_ms = clock_steady_ms();
    json_decref(config);
    return is_read || err->code != ERROR_UNAVAILABLE;
}

static struct target *find_target(struct kafka_producer *producer, const char *name,
                                  struct error *err)
{
    struct target *target = producer->latest_target;

    if (target && strcmp(target->item.key.data, name) == 0) {
        return target;
    }
    target = map_find(&producer->targets, slice_of(name), map_hash(slice_of(name)));
    if (!target) {
        struct target fresh = {0};

        if (!producer->may_write_internal && topics_is_internal(producer->producer.log, name)) {
            error_set(err, ERROR_CONFIG, "topic \"%s\" is internal, and takes no records", name);
            return NULL;
        }
        if (!topics_check_name(name, err) || !read_rules(producer, name, &fresh, err)) {
            return NULL;
        }
        fresh.topic = rd_kafka_topic_new(producer->client->handle, name, NULL);
        if (!fresh.topic) {
            refuse_fatal(producer, rd_kafka_last_error(), rd_kafka_err2str(rd_kafka_last_error()),
                         err);
            return NULL;
        }
        fresh.item.key = slice_of(rd_kafka_topic_name(fresh.topic));
        target = memcpy(memory_alloc(1, sizeof *target), &fresh, sizeof fresh);
        map_insert(&producer->targets, &target->item, map_hash(target->item.key));
    }
    producer->latest_target = target;
    return target;
}

static bool admit(struct kafka_producer *producer, struct target *target,
                  const struct topic_record *record, struct error *err)
{
    if (!record_check(record, &target->rules, err) &&
        (clock_steady_ms() - target->rules_read_ms < RULES_LIFE_MS ||
         !read_rules(producer, record->topic, target, err) ||
         !record_check(record, &target->rules, err))) {
        return false;
    }
    if (target->rules.largest_bytes >= producer->batch_bytes) {
        return true;
    }
    /* The limit applies to a batch, and librdkafka does not split one that is too large. */
    int64_t size = (int64_t)record_size(&record->record);

    if (target->unflushed_bytes + size > target->rules.largest_bytes) {
        if (!drain(producer, err)) {
            return false;
        }
        target->unflushed_bytes = 0;
    }
    target->unflushed_bytes += size;
    return true;
}

static bool refuse_send(struct kafka_producer *producer, const struct topic_record *record,
                        rd_kafka_resp_err_t code, struct error *err)
{
    rd_kafka_poll(producer->client->handle, 0);
    if (!check_health(producer, err)) {
        return false;
    }
    if (code == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION) {
        return record_refuse_partition(record, err);
    }
    client_refuse(producer->client, code, NULL, err, "could not send a record to topic \"%s\"",
                  record->topic);
    if (code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) {
        err->code = ERROR_DATA;
    }
    return false;
}

static bool begin(struct kafka_producer *producer, struct error *err)
{
    if (!producer->transactional_id || producer->is_in_transaction) {
        return true;
    }
    producer->is_in_transaction =
        prepare(&producer->producer, err) &&
        check_outcome(producer, rd_kafka_begin_transaction(producer->client->handle),
                      "begin a transaction", err);
    return producer->is_in_transaction;
}

/* Sends the batches that are not full. A flush of no time would be over before it was seen. */
static void hurry(struct kafka_producer *producer)
{
    rd_kafka_flush(producer->client->handle, 1);
    producer->hurried_ms = clock_steady_ms();
    producer->hurried_count = producer->sent_count;
}

static bool await_room(struct kafka_producer *producer, int64_t start_ms, struct error *err)
{
    struct client *client = producer->client;
    int64_t since_ms = start_ms > producer->hurried_ms ? start_ms : producer->hurried_ms;

    /* Many partitions can fill the queue with no batch full. */
    if (clock_steady_ms() - since_ms >= HURRY_INTERVAL_MS) {
        hurry(producer);
    }
    bool is_stalled = clock_steady_ms() - producer->progress_ms > WAIT_MS;

    rd_kafka_poll(client->handle, is_stalled && client->is_troubled ? WAIT_MS : FULL_QUEUE_WAIT_MS);
    return check_progress(producer, start_ms, err);
}

static bool is_trickling(const struct kafka_producer *producer)
{
    int64_t waiting = producer->sent_count - producer->settled_count;

    return waiting > 0 && waiting < TRICKLE_RECORDS && !producer->has_own_linger &&
           producer->settled_count >= producer->hurried_count &&
           clock_steady_ms() - producer->hurried_ms >= HURRY_INTERVAL_MS;
}

static bool send_record(struct producer *base, const struct topic_record *record, struct error *err)
{
    struct kafka_producer *producer = self(base);
    struct target *target = find_target(producer, record->topic, err);
    int64_t start_ms = 0;
    rd_kafka_resp_err_t code;

    if (!target || !admit(producer, target, record, err) || !begin(producer, err)) {
        return false;
    }
    while ((code = client_produce(producer->client, target->topic, record)) ==
           RD_KAFKA_RESP_ERR__QUEUE_FULL) {
        start_ms = start_ms ? start_ms : clock_steady_ms();
        if (!await_room(producer, start_ms, err)) {
            return false;
        }
    }
    if (code) {
        return refuse_send(producer, record, code, err);
    }
    producer->sent_count++;
    return true;
}

static bool push(struct producer *base, struct error *err)
{
    struct kafka_producer *producer = self(base);

    rd_kafka_poll(producer->client->handle, 0);
    if (check_progress(producer, 0, err)) {
        if (!producer->transactional_id && is_trickling(producer)) {
            hurry(producer);
        }
        return true;
    }
    /* The caller will try again at once. */
    rd_kafka_poll(producer->client->handle, err->code == ERROR_UNAVAILABLE ? WAIT_MS : 0);
    return false;
}

static bool commit(struct producer *base, struct error *err)
{
    struct kafka_producer *producer = self(base);
    struct client *client = producer->client;

    if (!drain(producer, err)) {
        return false;
    }
    if (producer->is_in_transaction) {
        producer->is_in_transaction = !check_outcome(
            producer, rd_kafka_commit_transaction(client->handle, client_patience_ms(client)),
            "commit a transaction", err);
    }
    return !producer->is_in_transaction;
}

static void close_producer(struct producer *base)
{
    struct kafka_producer *producer = self(base);
    rd_kafka_t *handle = producer->client->handle;

    producer->client->owner = NULL;
    if (producer->is_in_transaction) {
        /* If this fails, the next producer with the id undoes it, or else the broker does. */
        rd_kafka_error_destroy(rd_kafka_abort_transaction(handle, UNDO_MS));
    }
    rd_kafka_purge(handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT |
                               RD_KAFKA_PURGE_F_NON_BLOCKING);
    rd_kafka_poll(handle, 0);
    for (size_t i = 0; i < producer->targets.capacity; i++) {
        struct target *target = (struct target *)producer->targets.slots[i].item;

        if (target) {
            rd_kafka_topic_destroy(target->topic);
            free(target);
        }
    }
    map_free(&producer->targets);
    client_close(producer->client);
    free(producer->transactional_id);
    free(producer);
}

const struct producer_backend kafka_producer = {
    .open = open_producer,
    .prepare = prepare,
    .send = send_record,
    .push = push,
    .commit = commit,
    .close = close_producer,
};
