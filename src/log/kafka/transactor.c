#include "log/kafka/transactor.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "log/kafka/cluster.h"

enum {
    STEP_MS = 500,
    FULL_QUEUE_WAIT_MS = 50,
    USUAL_BATCH_BYTES = 990000, /* The most that librdkafka puts in one. */
};

/* What it takes to try again. */
enum remedy {
    REMEDY_NONE,
    REMEDY_ABORT,
    REMEDY_NEW_PRODUCER
};

struct transactor {
    struct log *log;
    struct transactor_spec spec;
    struct client *client;
    rd_kafka_topic_t *topic;
    int64_t timeout_ms;

    struct wait *wait;
    enum remedy remedy;
    bool is_repeating;  /* An attempt at this transaction has failed. */
    int64_t landed_end; /* Of an attempt that turned out to be committed, or 0. */
    int64_t begun_ms;
    int64_t end;         /* After the last record delivered. */
    bool has_progressed; /* Since the last look. */
};

static const struct native_setting defaults[] = {
    {"retry.backoff.ms", "5"}, /* The broker asks for retries while it ends the last transaction. */
    {"linger.ms", "1000"},     /* A commit ends the lingering. */
    {"message.timeout.ms", "0"},
    {"compression.type", "lz4"},
    {"queue.buffering.max.kbytes", "4096"},
    {"queue.buffering.max.messages", "20000"},
    {"batch.num.messages", "10000"},
    {0},
};

struct transactor *transactor_create(struct log *log, const struct transactor_spec *spec)
{
    struct transactor *transactor = memory_alloc(1, sizeof *transactor);

    transactor->log = log;
    transactor->spec = *spec;
    return transactor;
}

static void on_delivery(rd_kafka_t *handle, const rd_kafka_message_t *message, void *opaque)
{
    struct transactor *transactor = ((struct client *)opaque)->owner;

    (void)handle;
    if (!transactor || message->err) {
        return;
    }
    transactor->has_progressed = true;
    if (message->rkt == transactor->topic && message->offset >= transactor->end) {
        transactor->end = message->offset + 1;
    }
}

static void configure(rd_kafka_conf_t *conf, void *owner)
{
    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    ((struct transactor *)owner)->timeout_ms = client_conf_number(conf, "transaction.timeout.ms");
}

static bool open_producer(struct transactor *transactor, struct error *err)
{
    struct log *log = transactor->log;
    const char *timeout = client_settings_text(log->settings, "producer.transaction.timeout.ms");
    const struct native_setting fixed[] = {
        {"transactional.id", transactor->spec.transactional_id},
        {"transaction.timeout.ms", timeout ? timeout : "300000"},
        {0},
    };
    struct client_spec spec = {
        .role = CLIENT_PRODUCER,
        .settings = cluster_own_settings(log),
        .client_id = "weir-changelog",
        .defaults = defaults,
        .fixed = fixed,
        .configure = configure,
        .owner = transactor,
    };

    transactor->client = client_open(log, &spec, err);
    json_decref(spec.settings);
    if (transactor->client) {
        transactor->topic =
            rd_kafka_topic_new(transactor->client->handle, transactor->spec.topic, NULL);
    }
    return transactor->client != NULL;
}

static void close_producer(struct transactor *transactor)
{
    if (transactor->client) {
        rd_kafka_purge(transactor->client->handle, RD_KAFKA_PURGE_F_QUEUE |
                                                       RD_KAFKA_PURGE_F_INFLIGHT |
                                                       RD_KAFKA_PURGE_F_NON_BLOCKING);
        rd_kafka_poll(transactor->client->handle, 0);
        rd_kafka_topic_destroy(transactor->topic);
        client_close(transactor->client);
        transactor->client = NULL;
    }
}

void transactor_destroy(struct transactor *transactor)
{
    close_producer(transactor);
    free(transactor);
}

/* Whether to go on waiting. */
static bool be_patient(struct transactor *transactor, struct error *err)
{
    rd_kafka_poll(transactor->client->handle, 0);
    if (transactor->has_progressed) {
        transactor->has_progressed = false;
        wait_note_progress(transactor->wait);
        return true;
    }
    client_refuse_waiting(transactor->client, err, "waiting for Kafka to commit to topic \"%s\"",
                          transactor->spec.topic);
    return wait_goes_on(transactor->wait, err);
}

/* Sets the error and the remedy. */
static bool refuse(struct transactor *transactor, const char *reason, struct error *err)
{
    char detail[512];
    rd_kafka_resp_err_t fatal =
        rd_kafka_fatal_error(transactor->client->handle, detail, sizeof detail);
    bool is_fenced = fatal == RD_KAFKA_RESP_ERR__FENCED ||
                     fatal == RD_KAFKA_RESP_ERR_PRODUCER_FENCED ||
                     fatal == RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH;

    /* The broker also fences a producer whose transaction has timed out. */
    if (is_fenced && clock_steady_ms() - transactor->begun_ms < transactor->timeout_ms) {
        transactor->remedy = REMEDY_NONE;
        return producer_refuse_fenced(transactor->spec.transactional_id, err);
    }
    transactor->remedy = fatal ? REMEDY_NEW_PRODUCER : REMEDY_ABORT;
    error_set(err, ERROR_UNAVAILABLE, "Kafka turned down a transaction on topic \"%s\"",
              transactor->spec.topic);
    error_cause(err, "%s.", fatal ? detail : reason);
    return false;
}

/* Makes one of librdkafka's resumable calls until it has an outcome. */
static bool complete(struct transactor *transactor, rd_kafka_error_t *(*call)(rd_kafka_t *, int),
                     struct error *err)
{
    rd_kafka_error_t *outcome;

    while ((outcome = call(transactor->client->handle, STEP_MS))) {
        bool goes_on = rd_kafka_error_is_retriable(outcome)
                           ? be_patient(transactor, err)
                           : refuse(transactor, rd_kafka_error_string(outcome), err);

        rd_kafka_error_destroy(outcome);
        if (!goes_on) {
            return false;
        }
    }
    client_note_success(transactor->client);
    return true;
}

bool transactor_start(struct transactor *transactor, struct wait *wait, struct error *err)
{
    transactor->wait = wait;
    return open_producer(transactor, err) && complete(transactor, rd_kafka_init_transactions, err);
}

static bool drain(struct transactor *transactor, struct error *err)
{
    while (rd_kafka_flush(transactor->client->handle, FULL_QUEUE_WAIT_MS)) {
        if (!be_patient(transactor, err)) {
            return false;
        }
    }
    return true;
}

static bool send_record(struct transactor *transactor, rd_kafka_topic_t *topic,
                        const struct topic_record *record, struct error *err)
{
    rd_kafka_resp_err_t code;

    while ((code = client_produce(transactor->client, topic, record))) {
        if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL) {
            return refuse(transactor, rd_kafka_err2str(code), err);
        }
        if (!drain(transactor, err)) {
            return false;
        }
    }
    return true;
}

bool transactor_send(void *context, struct slice key, struct slice value, struct error *err)
{
    struct transactor *transactor = context;
    struct topic_record record = {.record = {.key = key, .value = value}};

    return send_record(transactor, transactor->topic, &record, err);
}

/* A topic that was deleted under a query would fail this commit, and so all others, for ever. */
static rd_kafka_topic_t *open_outlet(struct transactor *transactor, const struct outlet *outlet,
                                     json_t *revived)
{
    struct topic_spec spec = {
        .name = outlet->topic, .partitions = outlet->rules.partitions, .replicas = TOPIC_DEFAULT};
    struct error err;

    if (transactor->is_repeating && !json_object_get(revived, outlet->topic)) {
        json_object_set_new(revived, outlet->topic,
                            json_boolean(topics_create(transactor->log, &spec, &err)));
    }
    return rd_kafka_topic_new(transactor->client->handle, outlet->topic, NULL);
}

/* A topic's limit applies to a batch, and librdkafka does not split one that is too large. */
static bool make_room(struct transactor *transactor, const struct outbox_entry *entry,
                      int64_t *unflushed_bytes, struct error *err)
{
    int64_t largest = entry->outlet->rules.largest_bytes;

    if (largest >= USUAL_BATCH_BYTES) {
        return true;
    }
    int64_t size = (int64_t)record_size(&entry->record.record);

    *unflushed_bytes += size;
    if (*unflushed_bytes <= largest) {
        return true;
    }
    *unflushed_bytes = size;
    return drain(transactor, err);
}

bool transactor_send_records(struct transactor *transactor, const struct outbox_entry *records,
                             struct error *err)
{
    json_t *revived = json_object();
    int64_t unflushed_bytes = 0;
    bool is_sent = true;

    while (is_sent && records) {
        const struct outlet *outlet = records->outlet;
        rd_kafka_topic_t *topic = open_outlet(transactor, outlet, revived);

        for (; is_sent && records && records->outlet == outlet; records = records->next) {
            is_sent = make_room(transactor, records, &unflushed_bytes, err) &&
                      send_record(transactor, topic, &records->record, err);
        }
        rd_kafka_topic_destroy(topic);
    }
    json_decref(revived);
    return is_sent;
}

static bool begin(struct transactor *transactor, struct error *err)
{
    rd_kafka_error_t *outcome = rd_kafka_begin_transaction(transactor->client->handle);
    bool has_begun = !outcome || refuse(transactor, rd_kafka_error_string(outcome), err);

    rd_kafka_error_destroy(outcome);
    return has_begun;
}

static bool replace_producer(struct transactor *transactor, struct error *err)
{
    close_producer(transactor);
    while (!transactor->spec.check_no_successor(transactor->spec.context, err)) {
        if (!wait_goes_on(transactor->wait, err)) {
            return false;
        }
    }
    if (!transactor_start(transactor, transactor->wait, err)) {
        return false;
    }
    while (!transactor->spec.find_last_commit(transactor->spec.context, &transactor->landed_end,
                                              err)) {
        if (!wait_goes_on(transactor->wait, err)) {
            return false;
        }
    }
    return true;
}

/* Gets ready for another attempt, if the last failure allows one. */
static bool recover(struct transactor *transactor, struct error *err)
{
    bool is_ready = false;

    while (!is_ready && transactor->remedy != REMEDY_NONE && wait_goes_on(transactor->wait, err)) {
        enum remedy remedy = transactor->remedy;

        transactor->remedy = REMEDY_NONE;
        usleep(STEP_MS * 1000);
        is_ready = remedy == REMEDY_ABORT ? complete(transactor, rd_kafka_abort_transaction, err)
                                          : replace_producer(transactor, err);
        if (transactor->remedy == REMEDY_ABORT) {
            transactor->remedy = REMEDY_NEW_PRODUCER;
        }
    }
    return is_ready;
}

bool transactor_run(struct transactor *transactor, bool (*fill)(void *context, struct error *err),
                    void *context, struct wait *wait, int64_t *end, struct error *err)
{
    transactor->wait = wait;
    transactor->is_repeating = false;
    transactor->landed_end = 0;
    do {
        if (transactor->landed_end) {
            *end = transactor->end = transactor->landed_end;
            return true;
        }
        transactor->remedy = REMEDY_NONE;
        transactor->begun_ms = clock_steady_ms();
        if (begin(transactor, err) && fill(context, err) &&
            complete(transactor, rd_kafka_commit_transaction, err)) {
            wait_note_progress(wait);
            *end = transactor->end;
            return true;
        }
        transactor->is_repeating = true;
    } while (recover(transactor, err));
    return false;
}
