/* The follower on Kafka. Each partition has a queue of its own, so that their heads can be merged.
 */
#include <stdlib.h>

#include "base/handover.h"
#include "log/kafka/admin.h"

enum {
    MESSAGES_AT_ONCE = 256,
    FETCH_BYTES = 1024 * 1024, /* Of all the partitions together. */
    LEAST_FETCH_BYTES = 32 * 1024,
    QUEUED_MESSAGES = 40000,
    LEAST_QUEUED_MESSAGES = 500,
};

struct shard {
    size_t topic;
    int32_t partition;
    rd_kafka_queue_t *queue;
    rd_kafka_message_t *messages[MESSAGES_AT_ONCE];
    size_t count;
    size_t next;
    bool has_head; /* `next` is a record, and `head_ms` its time. */
    int64_t head_ms;
    bool is_at_end;
    _Atomic bool may_have_more;
    struct kafka_follower *follower;
};

struct kafka_follower {
    struct follower follower;
    struct client *client;
    rd_kafka_topic_t **topics;
    struct shard *shards;
    size_t shard_count;
    rd_kafka_message_t *given;
    struct arena arena;
};

static int64_t *position_of(const struct shard *shard)
{
    return &shard->follower->follower.spec.topics[shard->topic].positions[shard->partition];
}

/* librdkafka calls it under the queue's lock, which it also takes to set or clear the callback. */
static void on_arrival(rd_kafka_t *handle, void *context)
{
    HANDOVER_TAKE(context);

    struct shard *shard = context;
    const struct follower_spec *spec = &shard->follower->follower.spec;

    (void)handle;
    shard->may_have_more = true;
    spec->wake(spec->context);
    HANDOVER_GIVE(shard);
}

static struct client *open_client(struct log *log, size_t shard_count, struct error *err)
{
    struct arena arena = {0};
    size_t bytes = FETCH_BYTES / shard_count;
    size_t messages = QUEUED_MESSAGES / shard_count;

    bytes = bytes > LEAST_FETCH_BYTES ? bytes : LEAST_FETCH_BYTES;
    messages = messages > LEAST_QUEUED_MESSAGES ? messages : LEAST_QUEUED_MESSAGES;
    const struct native_setting natives[] = {
        {"isolation.level", "read_committed"},
        {"enable.partition.eof", "true"},
        {"enable.auto.commit", "false"},
        {"enable.auto.offset.store", "false"},
        {"auto.offset.reset", "error"},
        {"check.crcs", "true"},
        /* A fetch that waits for quiet partitions keeps a busy one waiting too. */
        {"fetch.wait.max.ms", shard_count == 1 ? "500" : "50"},
        {"fetch.error.backoff.ms", "50"},
        {"fetch.message.max.bytes", arena_printf(&arena, "%zu", bytes)},
        {"queued.min.messages", arena_printf(&arena, "%zu", messages)},
        {"queued.max.messages.kbytes", arena_printf(&arena, "%zu", 2 * bytes / 1024)},
        {0},
    };
    struct client_spec spec = {.role = CLIENT_CONSUMER,
                               .settings = cluster_own_settings(log),
                               .client_id = "weir-follower",
                               .fixed = natives};
    struct client *client = client_open(log, &spec, err);

    json_decref(spec.settings);
    arena_free(&arena);
    return client;
}

static bool start_topic(struct kafka_follower *follower, size_t index, struct error *err)
{
    const struct followed_topic *wanted = &follower->follower.spec.topics[index];
    rd_kafka_t *handle = follower->client->handle;

    /* A partition whose leader is known starts at once. */
    follower->topics[index] = rd_kafka_topic_new(handle, wanted->name, NULL);
    const rd_kafka_metadata_t *metadata = admin_read_metadata(follower->client, wanted->name, err);

    if (!metadata) {
        return false;
    }
    rd_kafka_metadata_destroy(metadata);
    for (int32_t partition = 0; partition < wanted->partition_count; partition++) {
        if (wanted->positions[partition] == FOLLOWER_UNREAD) {
            continue;
        }
        struct shard *shard = &follower->shards[follower->shard_count++];

        shard->follower = follower;
        shard->topic = index;
        shard->partition = partition;
        shard->queue = rd_kafka_queue_new(handle);
        HANDOVER_GIVE(shard);
        rd_kafka_queue_cb_event_enable(shard->queue, on_arrival, shard);
        if (rd_kafka_consume_start_queue(follower->topics[index], partition, *position_of(shard),
                                         shard->queue) != 0) {
            return client_refuse(follower->client, rd_kafka_last_error(), NULL, err,
                                 "could not read topic \"%s\"", wanted->name);
        }
    }
    return true;
}

static void release_given(struct kafka_follower *follower)
{
    if (follower->given) {
        rd_kafka_message_destroy(follower->given);
        follower->given = NULL;
    }
    arena_reset(&follower->arena);
}

static void close_follower(struct follower *base)
{
    struct kafka_follower *follower = (struct kafka_follower *)base;

    release_given(follower);
    for (size_t i = 0; i < follower->shard_count; i++) {
        struct shard *shard = &follower->shards[i];

        rd_kafka_queue_cb_event_enable(shard->queue, NULL, NULL);
        HANDOVER_TAKE(shard);
        while (shard->next < shard->count) {
            rd_kafka_message_destroy(shard->messages[shard->next++]);
        }
        rd_kafka_consume_stop(follower->topics[shard->topic], shard->partition);
        rd_kafka_queue_destroy(shard->queue);
    }
    for (size_t i = 0; i < base->spec.topic_count && follower->topics[i]; i++) {
        rd_kafka_topic_destroy(follower->topics[i]);
    }
    if (follower->client) {
        client_close(follower->client);
    }
    arena_free(&follower->arena);
    free(follower->topics);
    free(follower->shards);
    free(follower);
}

static struct follower *open_follower(struct log *log, const struct follower_spec *spec,
                                      struct error *err)
{
    struct kafka_follower *follower = memory_alloc(1, sizeof *follower);
    size_t shard_count = 0;

    for (size_t i = 0; i < spec->topic_count; i++) {
        for (int32_t partition = 0; partition < spec->topics[i].partition_count; partition++) {
            shard_count += spec->topics[i].positions[partition] != FOLLOWER_UNREAD;
        }
    }
    follower->follower = (struct follower){.log = log, .spec = *spec};
    follower->topics = memory_alloc(spec->topic_count, sizeof *follower->topics);
    follower->shards = memory_alloc(shard_count + 1, sizeof *follower->shards);
    follower->client = open_client(log, shard_count ? shard_count : 1, err);
    bool is_open = follower->client != NULL;

    for (size_t i = 0; is_open && i < spec->topic_count; i++) {
        is_open = start_topic(follower, i, err);
    }
    if (!is_open) {
        close_follower(&follower->follower);
        return NULL;
    }
    return &follower->follower;
}

/* With nothing in hand, librdkafka's position differs only by transactions' markers. */
static void pass_markers(struct shard *shard, const char *topic)
{
    rd_kafka_topic_partition_list_t *places = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_t *place =
        rd_kafka_topic_partition_list_add(places, topic, shard->partition);

    if (!rd_kafka_position(shard->follower->client->handle, places) &&
        place->offset > *position_of(shard)) {
        *position_of(shard) = place->offset;
    }
    rd_kafka_topic_partition_list_destroy(places);
}

/* The broker says that a partition has ended only in its next answer, which it holds back. */
static void note_empty_queue(struct shard *shard)
{
    struct client *client = shard->follower->client;
    const char *topic = shard->follower->follower.spec.topics[shard->topic].name;
    int64_t start = 0;
    int64_t end = RD_KAFKA_OFFSET_INVALID;

    if (shard->is_at_end) {
        return;
    }
    pass_markers(shard, topic);
    rd_kafka_get_watermark_offsets(client->handle, topic, shard->partition, &start, &end);
    shard->is_at_end = end >= 0 && *position_of(shard) >= end;
    client_resume_fetching(client);
}

static bool refill(struct shard *shard)
{
    if (!shard->may_have_more) {
        return false;
    }
    shard->may_have_more = false;
    ssize_t count =
        rd_kafka_consume_batch_queue(shard->queue, 0, shard->messages, MESSAGES_AT_ONCE);

    shard->next = 0;
    shard->count = count > 0 ? (size_t)count : 0;
    if (shard->count == 0) {
        note_empty_queue(shard);
        return false;
    }
    shard->may_have_more = true;
    return true;
}

static int64_t time_of(struct shard *shard, const rd_kafka_message_t *message)
{
    struct kafka_follower *follower = shard->follower;
    const struct follower_spec *spec = &follower->follower.spec;

    if (follower->shard_count == 1) {
        return 0; /* There is nothing to merge it with. */
    }
    if (!spec->time_of) {
        return rd_kafka_message_timestamp(message, NULL);
    }
    struct topic_record record = client_record_of(message, &follower->arena);

    return spec->time_of(spec->context, shard->topic, &record);
}

static bool find_head(struct shard *shard, struct error *err)
{
    while (!shard->has_head && (shard->next < shard->count || refill(shard))) {
        rd_kafka_message_t *message = shard->messages[shard->next];

        shard->is_at_end = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
        if (shard->is_at_end) {
            *position_of(shard) = message->offset;
            rd_kafka_message_destroy(shard->messages[shard->next++]);
        } else if (message->err) {
            struct kafka_follower *follower = shard->follower;

            return client_refuse(follower->client, message->err, rd_kafka_message_errstr(message),
                                 err, "could not read topic \"%s\"",
                                 follower->follower.spec.topics[shard->topic].name);
        } else {
            shard->has_head = true;
            shard->head_ms = time_of(shard, message);
        }
    }
    return true;
}

static enum store_result next(struct follower *base, size_t *topic, struct topic_record *out,
                              struct error *err)
{
    struct kafka_follower *follower = (struct kafka_follower *)base;
    struct shard *earliest = NULL;
    bool must_wait = false;

    release_given(follower);
    for (struct shard *shard = follower->shards; shard < follower->shards + follower->shard_count;
         shard++) {
        if (!shard->has_head && !find_head(shard, err)) {
            return STORE_FAILED;
        }
        must_wait |= !shard->has_head && !shard->is_at_end;
        if (shard->has_head && (!earliest || shard->head_ms < earliest->head_ms)) {
            earliest = shard;
        }
    }
    base->is_at_end = !must_wait && !earliest;
    if (must_wait || !earliest) {
        rd_kafka_poll(follower->client->handle, 0);
        return STORE_MISSING;
    }
    follower->given = earliest->messages[earliest->next++];
    earliest->has_head = false;
    *position_of(earliest) = follower->given->offset + 1;
    *topic = earliest->topic;
    *out = client_record_of(follower->given, &follower->arena);
    return STORE_FOUND;
}

const struct follower_backend kafka_follower = {
    .open = open_follower,
    .next = next,
    .close = close_follower,
};
