/*
 * The Kafka consumer.
 *
 * Records arrive on a queue of their own, apart from the group's events. So a pause only leaves
 * that queue alone, and a rebalance never comes in the middle of a poll's records.
 *
 * It subscribes to the topics that exist and that it wants, and lists them again while some may
 * yet appear: librdkafka's patterns are not Java's, and it looks for new topics seldom.
 */
#include <stdlib.h>

#include "base/clock.h"
#include "base/handover.h"
#include "log/kafka/admin.h"

enum {
    MESSAGES_AT_ONCE = 100,
    LEAST_SURVEY_INTERVAL_MS = 1000,
    LONGEST_SURVEY_INTERVAL_MS = 30 * 1000,
    GROUP_CHECK_INTERVAL_MS = 1000
};

struct kafka_consumer {
    struct consumer consumer;
    struct client *client;
    rd_kafka_queue_t *events;
    rd_kafka_queue_t *fetched;
    size_t low_water; /* With fewer messages queued, librdkafka would fetch. */
    bool may_be_stalled;

    json_t *subscribed; /* The names, as the keys of an object. */
    bool awaits_topics;
    int64_t next_survey_ms;

    bool is_assigned;
    bool must_revoke;
    rd_kafka_topic_partition_list_t *offered; /* An assignment that is yet to be taken up. */

    rd_kafka_message_t **messages; /* Those of the last poll. */
    size_t message_count;
};

static const struct native_setting consumer_defaults[] = {
    {"auto.offset.reset", "earliest"},
    {"session.timeout.ms", "10000"},
    {"heartbeat.interval.ms", "1000"},
    {"socket.timeout.ms", "30000"},
    {"check.crcs", "true"},
    {"queued.min.messages", "1500"},
    {"queued.max.messages.kbytes", "1024"},
    {"fetch.error.backoff.ms", "100"},
    {0},
};

static struct kafka_consumer *self(struct consumer *consumer)
{
    return (struct kafka_consumer *)consumer;
}

/* The group waits until `take` has answered. */
static void on_rebalance(rd_kafka_t *handle, rd_kafka_resp_err_t event,
                         rd_kafka_topic_partition_list_t *places, void *opaque)
{
    struct kafka_consumer *consumer = ((struct client *)opaque)->owner;

    if (!consumer) {
        rd_kafka_assign(handle, NULL);
        return;
    }
    if (consumer->offered) {
        rd_kafka_topic_partition_list_destroy(consumer->offered);
    }
    bool is_offer = event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;

    consumer->offered = is_offer ? rd_kafka_topic_partition_list_copy(places) : NULL;
    consumer->must_revoke |= !is_offer;
}

/* librdkafka calls it under the queue's lock, which it also takes to set or clear the callback. */
static void on_arrival(rd_kafka_t *handle, void *consumer)
{
    (void)handle;
    HANDOVER_TAKE(consumer);
    consumer_notify(consumer);
    HANDOVER_GIVE(consumer);
}

static void configure(rd_kafka_conf_t *conf, void *owner)
{
    struct kafka_consumer *consumer = owner;

    rd_kafka_conf_set_rebalance_cb(conf, on_rebalance);
    consumer->low_water = (size_t)client_conf_number(conf, "queued.min.messages");
}

static struct client *open_client(struct kafka_consumer *consumer, struct error *err)
{
    struct consumer *base = &consumer->consumer;
    struct client_spec spec = {
        .role = CLIENT_CONSUMER,
        .settings = base->settings,
        .client_id = base->spec.client_id,
        .defaults = consumer_defaults,
        .fixed =
            (const struct native_setting[]){
                {"group.id", base->spec.group},
                {"enable.auto.commit", "false"},
                {"enable.auto.offset.store", "false"},
                {0},
            },
        .configure = configure,
        .owner = consumer,
    };

    return client_open(base->log, &spec, err);
}

static struct consumer *open_consumer(struct log *log, const struct consumer_spec *spec,
                                      struct error *err)
{
    struct kafka_consumer *consumer = memory_alloc(1, sizeof *consumer);
    struct consumer *base = &consumer->consumer;

    if (!client_check_overrides(CLIENT_CONSUMER, spec->overrides, err) ||
        !consumer_init(base, log, spec, err)) {
        free(consumer);
        return NULL;
    }
    consumer->client = open_client(consumer, err);
    if (!consumer->client) {
        consumer_release(base);
        free(consumer);
        return NULL;
    }
    rd_kafka_poll_set_consumer(consumer->client->handle);
    consumer->events = rd_kafka_queue_get_consumer(consumer->client->handle);
    consumer->fetched = rd_kafka_queue_new(consumer->client->handle);
    HANDOVER_GIVE(base);
    rd_kafka_queue_cb_event_enable(consumer->events, on_arrival, base);
    rd_kafka_queue_cb_event_enable(consumer->fetched, on_arrival, base);
    consumer->subscribed = json_object();
    consumer->awaits_topics = true;
    consumer->messages = memory_alloc(base->most_records, sizeof *consumer->messages);
    return base;
}

static bool subscribe(struct kafka_consumer *consumer, json_t *names, struct error *err)
{
    rd_kafka_t *handle = consumer->client->handle;
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(0);
    const char *name;
    json_t *partitions;

    json_object_foreach (names, name, partitions) {
        rd_kafka_topic_partition_list_add(topics, name, RD_KAFKA_PARTITION_UA);
    }
    rd_kafka_resp_err_t code =
        topics->cnt ? rd_kafka_subscribe(handle, topics) : rd_kafka_unsubscribe(handle);

    rd_kafka_topic_partition_list_destroy(topics);
    json_decref(consumer->subscribed);
    consumer->subscribed = json_incref(names);
    return !code || client_refuse(consumer->client, code, NULL, err, "could not join group \"%s\"",
                                  consumer->consumer.spec.group);
}

/* It also finds out whether a broker that failed is back. */
static bool survey_topics(struct kafka_consumer *consumer, struct error *err)
{
    struct consumer *base = &consumer->consumer;
    const rd_kafka_metadata_t *metadata = admin_read_metadata(consumer->client, NULL, err);

    if (!metadata) {
        return false;
    }
    json_t *names = json_object();

    for (int i = 0; i < metadata->topic_cnt; i++) {
        const char *name = metadata->topics[i].topic;

        if (consumer_wants(base, name) && !(base->pattern && topics_is_internal(base->log, name))) {
            json_object_set_new(names, name, json_true());
        }
    }
    /* A long list costs the broker more, so it is asked for less often. */
    int64_t interval_ms = LEAST_SURVEY_INTERVAL_MS + 5 * (int64_t)metadata->topic_cnt;

    rd_kafka_metadata_destroy(metadata);
    consumer->next_survey_ms =
        clock_steady_ms() +
        (interval_ms < LONGEST_SURVEY_INTERVAL_MS ? interval_ms : LONGEST_SURVEY_INTERVAL_MS);
    consumer->awaits_topics = base->pattern || json_object_size(names) < base->spec.topics.count;
    bool is_well = json_equal(names, consumer->subscribed) || subscribe(consumer, names, err);

    json_decref(names);
    return is_well;
}

/* An error that librdkafka gets over by itself is none. */
static bool check_message(struct kafka_consumer *consumer, const rd_kafka_message_t *message,
                          struct error *err)
{
    if (message->err == RD_KAFKA_RESP_ERR__MAX_POLL_EXCEEDED) {
        return true;
    }
    client_refuse(consumer->client, message->err, rd_kafka_message_errstr(message), err,
                  "could not read as group \"%s\"", consumer->consumer.spec.group);
    consumer->awaits_topics |= err->code == ERROR_NOT_FOUND;
    return err->code == ERROR_NOT_FOUND || err->code == ERROR_UNAVAILABLE;
}

static bool serve_events(struct kafka_consumer *consumer, struct error *err)
{
    rd_kafka_message_t *message;
    bool is_well = true;

    while (is_well && (message = rd_kafka_consumer_poll(consumer->client->handle, 0))) {
        is_well = check_message(consumer, message, err);
        rd_kafka_message_destroy(message);
    }
    return is_well;
}

static void revoke_partitions(struct kafka_consumer *consumer)
{
    const struct consumer_spec *spec = &consumer->consumer.spec;

    if (consumer->is_assigned && spec->on_revoked) {
        spec->on_revoked(spec->context);
    }
    consumer->is_assigned = false;
    consumer->must_revoke = false;
    rd_kafka_assign(consumer->client->handle, NULL);
}

static bool read_committed(struct kafka_consumer *consumer, struct error *err)
{
    rd_kafka_topic_partition_list_t *places = consumer->offered;
    struct client *client = consumer->client;
    rd_kafka_resp_err_t code =
        places->cnt ? rd_kafka_committed(client->handle, places, client_patience_ms(client)) : 0;

    for (int i = 0; !code && i < places->cnt; i++) {
        bool is_gone = places->elems[i].err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;

        code = is_gone ? 0 : places->elems[i].err;
    }
    return !code || client_refuse(client, code, NULL, err,
                                  "could not read the offsets of consumer group \"%s\"",
                                  consumer->consumer.spec.group);
}

static bool accept_partitions(struct kafka_consumer *consumer, struct error *err)
{
    struct consumer *base = &consumer->consumer;
    rd_kafka_t *handle = consumer->client->handle;
    rd_kafka_topic_partition_list_t *places = consumer->offered;
    size_t count = (size_t)places->cnt;
    struct group_offset *offsets = arena_alloc(&base->poll_arena, count + 1, sizeof *offsets);

    for (size_t i = 0; i < count; i++) {
        offsets[i] = client_offset_of(&places->elems[i], &base->poll_arena);
    }
    consumer->is_assigned = count > 0;
    if (consumer->is_assigned && base->spec.on_assigned) {
        base->spec.on_assigned(base->spec.context, offsets, count);
    }
    for (size_t i = 0; i < count; i++) {
        rd_kafka_queue_t *queue =
            rd_kafka_queue_get_partition(handle, offsets[i].topic, offsets[i].partition);

        places->elems[i].offset =
            offsets[i].offset >= 0 ? offsets[i].offset : RD_KAFKA_OFFSET_INVALID;
        rd_kafka_queue_forward(queue, consumer->fetched);
        rd_kafka_queue_destroy(queue);
    }
    rd_kafka_resp_err_t code = rd_kafka_assign(handle, places);

    rd_kafka_topic_partition_list_destroy(places);
    consumer->offered = NULL;
    return !code || client_refuse(consumer->client, code, NULL, err,
                                  "could not take partitions as group \"%s\"", base->spec.group);
}

static bool follow_group(struct kafka_consumer *consumer, struct error *err)
{
    int64_t now_ms = clock_steady_ms();

    /* librdkafka takes a consumer that is not polled for one that is stuck. */
    consumer->consumer.next_take_ms = now_ms + GROUP_CHECK_INTERVAL_MS;
    if (!serve_events(consumer, err)) {
        return false;
    }
    if (consumer->must_revoke) {
        revoke_partitions(consumer);
    }
    if (consumer->offered && !(read_committed(consumer, err) && accept_partitions(consumer, err))) {
        return false;
    }
    bool is_due = (consumer->awaits_topics || consumer->client->is_troubled) &&
                  now_ms >= consumer->next_survey_ms;

    return !is_due || survey_topics(consumer, err);
}

static void release_messages(struct kafka_consumer *consumer)
{
    while (consumer->message_count) {
        rd_kafka_message_destroy(consumer->messages[--consumer->message_count]);
    }
}

/* The queue is full by its count of messages or by its bytes, and only the first can be seen. */
static void keep_fetching(struct kafka_consumer *consumer, size_t length_before, size_t bytes)
{
    size_t length = rd_kafka_queue_length(consumer->fetched);

    consumer->may_be_stalled |= length_before >= consumer->low_water || bytes > 16 * 1024;
    if (consumer->may_be_stalled &&
        (length == 0 || (length < consumer->low_water && length_before >= consumer->low_water))) {
        client_resume_fetching(consumer->client);
        consumer->may_be_stalled = length > 0;
    }
}

static bool take_messages(struct kafka_consumer *consumer, struct error *err)
{
    struct consumer *base = &consumer->consumer;
    size_t length_before = rd_kafka_queue_length(consumer->fetched);
    size_t bytes = 0;
    bool is_well = true;

    while (is_well && consumer->message_count < base->most_records && bytes < CONSUMER_POLL_BYTES) {
        rd_kafka_message_t **next = consumer->messages + consumer->message_count;
        size_t room = base->most_records - consumer->message_count;
        ssize_t count = rd_kafka_consume_batch_queue(
            consumer->fetched, 0, next, room < MESSAGES_AT_ONCE ? room : MESSAGES_AT_ONCE);

        if (count <= 0) {
            break;
        }
        consumer->message_count += (size_t)count;
        for (ssize_t i = 0; is_well && i < count; i++) {
            if (next[i]->err) {
                is_well = check_message(consumer, next[i], err);
            } else {
                base->records[base->record_count++] = client_record_of(next[i], &base->poll_arena);
                bytes += next[i]->len + next[i]->key_len;
            }
        }
    }
    keep_fetching(consumer, length_before, bytes);
    if (base->record_count == 0 && consumer->message_count > 0) {
        consumer_notify(base); /* They were all errors, and records may follow. */
    }
    return is_well;
}

static bool take(struct consumer *base, struct error *err)
{
    struct kafka_consumer *consumer = self(base);

    release_messages(consumer);
    return follow_group(consumer, err) && (base->is_paused || take_messages(consumer, err));
}

static rd_kafka_resp_err_t await_commit(struct client *client,
                                        const rd_kafka_topic_partition_list_t *places)
{
    rd_kafka_queue_t *queue = rd_kafka_queue_new(client->handle);
    rd_kafka_resp_err_t code = rd_kafka_commit_queue(client->handle, places, queue, NULL, NULL);
    rd_kafka_event_t *event = code ? NULL : rd_kafka_queue_poll(queue, client_patience_ms(client));
    const rd_kafka_topic_partition_list_t *results =
        event ? rd_kafka_event_topic_partition_list(event) : NULL;

    if (!code) {
        code = event ? rd_kafka_event_error(event) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    }
    for (int i = 0; !code && results && i < results->cnt; i++) {
        code = results->elems[i].err;
    }
    rd_kafka_event_destroy(event);
    rd_kafka_queue_destroy(queue);
    return code;
}

static bool commit(struct consumer *base, const struct group_offset *offsets, size_t count,
                   struct error *err)
{
    struct kafka_consumer *consumer = self(base);

    if (!consumer->is_assigned || rd_kafka_assignment_lost(consumer->client->handle)) {
        return consumer_refuse_lost(base, err);
    }
    rd_kafka_topic_partition_list_t *places = rd_kafka_topic_partition_list_new((int)count);

    for (size_t i = 0; i < count; i++) {
        client_add_offset(places, &offsets[i]);
    }
    rd_kafka_resp_err_t code = await_commit(consumer->client, places);

    rd_kafka_topic_partition_list_destroy(places);
    /* A topic that has been deleted needs no offset. */
    return !code || code == RD_KAFKA_RESP_ERR__NO_OFFSET ||
           code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
           client_refuse(consumer->client, code, NULL, err,
                         "could not commit the offsets of group \"%s\"", base->spec.group);
}

static void close_consumer(struct consumer *base)
{
    struct kafka_consumer *consumer = self(base);

    release_messages(consumer);
    rd_kafka_queue_cb_event_enable(consumer->events, NULL, NULL);
    rd_kafka_queue_cb_event_enable(consumer->fetched, NULL, NULL);
    HANDOVER_TAKE(base);
    if (consumer->offered || consumer->must_revoke) {
        rd_kafka_assign(consumer->client->handle, NULL);
    }
    if (consumer->offered) {
        rd_kafka_topic_partition_list_destroy(consumer->offered);
    }
    rd_kafka_queue_destroy(consumer->events);
    rd_kafka_queue_destroy(consumer->fetched);
    client_close(consumer->client);
    json_decref(consumer->subscribed);
    free(consumer->messages);
    consumer_release(base);
    free(consumer);
}

const struct consumer_backend kafka_consumer = {
    .open = open_consumer,
    .take = take,
    .commit = commit,
    .close = close_consumer,
};
