/*
 * A scan on Kafka. A run that has something to read needs a consumer, which has no group.
 *
 * The ends lie past any open transaction, while only committed records are fetched. So a run
 * waits for such a transaction, rather than miss what was committed behind it.
 */
#include <stdlib.h>

#include "base/clock.h"
#include "log/kafka/admin.h"

enum {
    MESSAGES_AT_ONCE = 256,
    IDLE_WAIT_MS = 100
};

struct run {
    struct client *client;
    rd_kafka_topic_t *topic;
    rd_kafka_queue_t *queue;
    const char *name;
    int64_t *positions;
    struct offset_range *ranges;
    int32_t count;
    int32_t unfinished;
    topic_visitor *visit;
    void *context;
    struct arena arena;
    bool is_cut_short;
    bool failed;
};

static const struct native_setting scan_natives[] = {
    {"isolation.level", "read_committed"},
    {"enable.partition.eof", "true"},
    {"enable.auto.commit", "false"},
    {"enable.auto.offset.store", "false"},
    {"auto.offset.reset", "earliest"},
    {"check.crcs", "true"},
    {"fetch.wait.max.ms", "10"},
    {"fetch.error.backoff.ms", "50"},
    /* A message takes some 400 bytes in librdkafka, however small it is compressed. */
    {"fetch.message.max.bytes", "262144"},
    {"queued.min.messages", "15000"},
    {"queued.max.messages.kbytes", "2048"},
    {0},
};

static void move_to(struct run *run, int32_t partition, int64_t offset)
{
    int64_t end = run->ranges[partition].end;

    if (offset > run->positions[partition]) {
        run->positions[partition] = offset < end ? offset : end;
        run->unfinished -= offset >= end;
    }
}

static void take_message(struct run *run, const rd_kafka_message_t *message, struct error *err)
{
    int32_t partition = message->partition;

    if (message->err && message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        client_refuse(run->client, message->err, rd_kafka_message_errstr(message), err,
                      "could not read topic \"%s\"", run->name);
        run->failed = true;
    } else if (run->positions[partition] >= run->ranges[partition].end) {
        return;
    } else if (message->err || message->offset >= run->ranges[partition].end) {
        move_to(run, partition, message->offset);
    } else {
        struct topic_record record = client_record_of(message, &run->arena);

        run->is_cut_short = !run->visit(run->context, &record);
        move_to(run, partition, message->offset + 1);
    }
}

static bool goes_on(const struct run *run)
{
    return run->unfinished > 0 && !run->is_cut_short && !run->failed;
}

/* Returns how many it took. */
static size_t take_messages(struct run *run, struct error *err)
{
    rd_kafka_message_t *messages[MESSAGES_AT_ONCE];
    ssize_t count = rd_kafka_consume_batch_queue(run->queue, 0, messages, MESSAGES_AT_ONCE);

    if (count <= 0) {
        client_resume_fetching(run->client);
        messages[0] = rd_kafka_consume_queue(run->queue, IDLE_WAIT_MS);
        count = messages[0] != NULL;
    }
    for (ssize_t i = 0; i < count; i++) {
        if (goes_on(run)) {
            take_message(run, messages[i], err);
        }
        rd_kafka_message_destroy(messages[i]);
    }
    arena_reset(&run->arena);
    return (size_t)count;
}

static bool read_to_ends(struct run *run, struct error *err)
{
    int64_t progress_ms = clock_steady_ms();

    while (goes_on(run)) {
        if (take_messages(run, err) > 0) {
            progress_ms = clock_steady_ms();
        } else if (clock_steady_ms() - progress_ms > client_patience_ms(run->client)) {
            client_refuse_waiting(run->client, err, "could not read to the end of topic \"%s\"",
                                  run->name);
            if (!run->client->is_troubled) {
                error_cause(err, "A transaction in it is still open, or the broker is slow.");
            }
            return false;
        }
    }
    return !run->failed;
}

static bool consume(struct run *run, struct error *err)
{
    /* A partition whose leader is known starts at once. */
    run->topic = rd_kafka_topic_new(run->client->handle, run->name, NULL);
    const rd_kafka_metadata_t *metadata = admin_read_metadata(run->client, run->name, err);
    bool *is_started = memory_alloc((size_t)run->count, sizeof *is_started);

    run->queue = rd_kafka_queue_new(run->client->handle);
    for (int32_t i = 0; metadata && i < run->count; i++) {
        is_started[i] =
            run->positions[i] < run->ranges[i].end &&
            rd_kafka_consume_start_queue(run->topic, i, run->positions[i], run->queue) == 0;
    }
    bool is_read = metadata && read_to_ends(run, err);

    for (int32_t i = 0; i < run->count; i++) {
        if (is_started[i]) {
            rd_kafka_consume_stop(run->topic, i);
        }
    }
    if (metadata) {
        rd_kafka_metadata_destroy(metadata);
    }
    rd_kafka_queue_destroy(run->queue);
    rd_kafka_topic_destroy(run->topic);
    free(is_started);
    return is_read;
}

static struct client *open_client(struct log *log, struct error *err)
{
    struct client_spec spec = {.role = CLIENT_CONSUMER,
                               .settings = cluster_own_settings(log),
                               .client_id = "weir-reader",
                               .fixed = scan_natives};
    struct client *client = client_open(log, &spec, err);

    json_decref(spec.settings);
    return client;
}

void kafka_scan_close_kept(void *kept)
{
    if (kept) {
        client_close(kept);
    }
}

static bool read_with_client(struct log *log, void **kept, struct run *run, struct error *err)
{
    *kept = *kept ? *kept : open_client(log, err);
    run->client = *kept;
    if (run->client && consume(run, err)) {
        return true;
    }
    kafka_scan_close_kept(*kept);
    *kept = NULL;
    return false;
}

bool kafka_scan_keeping(struct log *log, void **kept, const char *name, int64_t *positions,
                        int32_t count, topic_visitor *visit, void *context, struct error *err)
{
    struct run run = {.name = name,
                      .positions = positions,
                      .ranges = memory_alloc((size_t)count, sizeof *run.ranges),
                      .count = count,
                      .visit = visit,
                      .context = context};
    bool is_read = topics_read_ranges(log, name, run.ranges, count, err);

    for (int32_t i = 0; is_read && i < count; i++) {
        /* A position past the end is from an earlier topic of this name. */
        if (positions[i] < run.ranges[i].start || positions[i] > run.ranges[i].end) {
            positions[i] = run.ranges[i].start;
        }
        run.unfinished += positions[i] < run.ranges[i].end;
    }
    is_read = is_read && (run.unfinished == 0 || read_with_client(log, kept, &run, err));
    arena_free(&run.arena);
    free(run.ranges);
    return is_read;
}

bool kafka_scan(struct log *log, const char *name, int64_t *positions, int32_t count,
                topic_visitor *visit, void *context, struct error *err)
{
    void *client = NULL;
    bool is_read = kafka_scan_keeping(log, &client, name, positions, count, visit, context, err);

    kafka_scan_close_kept(client);
    return is_read;
}
