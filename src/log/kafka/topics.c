/* The Kafka side of log/topics.h. */
#include <unistd.h>

#include "base/clock.h"
#include "log/kafka/admin.h"

enum {
    RETRY_MICROSECONDS = 20 * 1000
};

static bool count_partitions(struct log *log, const char *name, int32_t *count, struct error *err)
{
    struct client *admin = cluster_of(log)->admin;
    const rd_kafka_metadata_t *metadata = admin_read_metadata(admin, name, err);

    if (!metadata) {
        return false;
    }
    rd_kafka_resp_err_t code =
        metadata->topic_cnt ? metadata->topics[0].err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;

    *count = code ? 0 : metadata->topics[0].partition_cnt;
    rd_kafka_metadata_destroy(metadata);
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
        return topics_refuse_missing(name, err);
    }
    return !code || client_refuse(admin, code, NULL, err, "could not look up topic \"%s\"", name);
}

static bool count_replicas(struct log *log, const char *name, int32_t *count, struct error *err)
{
    const rd_kafka_metadata_t *metadata = admin_read_metadata(cluster_of(log)->admin, name, err);

    if (!metadata) {
        return false;
    }
    bool is_found = metadata->topic_cnt && metadata->topics[0].partition_cnt;

    *count = is_found ? metadata->topics[0].partitions[0].replica_cnt : 0;
    rd_kafka_metadata_destroy(metadata);
    return is_found || topics_refuse_missing(name, err);
}

/* Brokers hear of a change a moment after the controller has made it. */
static void await_change(struct log *log, const char *name, bool should_exist)
{
    int64_t deadline_ms = clock_steady_ms() + CLIENT_PATIENCE_MS;
    struct error ignored;
    int32_t count;

    while (count_partitions(log, name, &count, &ignored) != should_exist &&
           clock_steady_ms() < deadline_ms) {
        usleep(RETRY_MICROSECONDS);
    }
}

static bool check_result(struct admin_call *call, const rd_kafka_topic_result_t *result,
                         const char *action, struct error *err)
{
    rd_kafka_resp_err_t code = rd_kafka_topic_result_error(result);
    const char *name = rd_kafka_topic_result_name(result);

    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
        return topics_refuse_missing(name, err);
    }
    return !code || code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS ||
           client_refuse(call->client, code, rd_kafka_topic_result_error_string(result), err,
                         "could not %s \"%s\"", action, name);
}

static bool request_creation(struct admin_call *call, const struct topic_spec *spec,
                             struct error *err)
{
    char problem[256];
    rd_kafka_NewTopic_t *topic = rd_kafka_NewTopic_new(spec->name, spec->partitions, spec->replicas,
                                                       problem, sizeof problem);
    const char *name;
    json_t *value;
    size_t count;

    if (!topic) {
        error_set(err, ERROR_INVALID, "could not create topic \"%s\"", spec->name);
        error_cause(err, "%s.", problem);
        return false;
    }
    json_object_foreach (spec->config, name, value) {
        rd_kafka_NewTopic_set_config(topic, name, json_string_value(value));
    }
    rd_kafka_CreateTopics(call->client->handle, &topic, 1, call->options, call->queue);
    rd_kafka_NewTopic_destroy(topic);
    return admin_await(call, "create topic", spec->name, err) &&
           check_result(call,
                        rd_kafka_CreateTopics_result_topics(
                            rd_kafka_event_CreateTopics_result(call->event), &count)[0],
                        "create topic", err);
}

/* It looks first, because a user may have the right to write a topic but not to create one. */
static bool create(struct log *log, const struct topic_spec *spec, struct error *err)
{
    bool is_own_cluster = !json_object_get(spec->admin_overrides, "bootstrap.servers");
    struct admin_call call;
    int32_t count;

    if (is_own_cluster && count_partitions(log, spec->name, &count, err)) {
        return true;
    }
    if ((is_own_cluster && err->code == ERROR_UNAVAILABLE) ||
        !admin_begin_with(log, spec->admin_overrides, &call, err)) {
        return false;
    }
    bool is_created = request_creation(&call, spec, err);

    admin_end(&call);
    if (is_created && is_own_cluster) {
        await_change(log, spec->name, true);
    }
    return is_created;
}

static bool configure(struct log *log, const char *name, json_t *config, struct error *err)
{
    rd_kafka_ConfigResource_t *resource =
        rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, name);
    struct admin_call call = admin_begin(cluster_of(log)->admin);
    const char *key;
    json_t *value;
    size_t count;

    json_object_foreach (config, key, value) {
        rd_kafka_ConfigResource_set_config(resource, key, json_string_value(value));
    }
    rd_kafka_AlterConfigs(call.client->handle, &resource, 1, call.options, call.queue);
    rd_kafka_ConfigResource_destroy(resource);
    bool is_changed = admin_await(&call, "configure topic", name, err);

    if (is_changed) {
        const rd_kafka_ConfigResource_t *result = rd_kafka_AlterConfigs_result_resources(
            rd_kafka_event_AlterConfigs_result(call.event), &count)[0];
        rd_kafka_resp_err_t code = rd_kafka_ConfigResource_error(result);

        is_changed =
            !code || client_refuse(call.client, code, rd_kafka_ConfigResource_error_string(result),
                                   err, "could not configure topic \"%s\"", name);
    }
    admin_end(&call);
    return is_changed;
}

static bool remove_topic(struct log *log, const char *name, struct error *err)
{
    rd_kafka_DeleteTopic_t *topic = rd_kafka_DeleteTopic_new(name);
    struct admin_call call = admin_begin(cluster_of(log)->admin);
    size_t count;

    rd_kafka_DeleteTopics(call.client->handle, &topic, 1, call.options, call.queue);
    rd_kafka_DeleteTopic_destroy(topic);
    bool is_removed = admin_await(&call, "delete topic", name, err) &&
                      check_result(&call,
                                   rd_kafka_DeleteTopics_result_topics(
                                       rd_kafka_event_DeleteTopics_result(call.event), &count)[0],
                                   "delete topic", err);

    admin_end(&call);
    if (is_removed) {
        await_change(log, name, false);
    }
    return is_removed;
}

static bool list(struct log *log, json_t *names, struct error *err)
{
    const rd_kafka_metadata_t *metadata = admin_read_metadata(cluster_of(log)->admin, NULL, err);

    if (!metadata) {
        return false;
    }
    for (int i = 0; i < metadata->topic_cnt; i++) {
        json_array_append_new(names, json_string(metadata->topics[i].topic));
    }
    rd_kafka_metadata_destroy(metadata);
    return true;
}

static bool read_config(struct log *log, const char *name, json_t *config, struct error *err)
{
    return admin_read_config(cluster_of(log)->admin, name, config, err);
}

/* `which` is RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END. */
static rd_kafka_resp_err_t read_bounds(struct client *admin, const char *name, int64_t which,
                                       struct offset_range *ranges, int32_t count)
{
    rd_kafka_topic_partition_list_t *places = rd_kafka_topic_partition_list_new(count);

    for (int32_t i = 0; i < count; i++) {
        rd_kafka_topic_partition_list_add(places, name, i)->offset = which;
    }
    rd_kafka_resp_err_t code =
        rd_kafka_offsets_for_times(admin->handle, places, client_patience_ms(admin));

    for (int32_t i = 0; !code && i < count; i++) {
        const rd_kafka_topic_partition_t *place = &places->elems[i];
        struct offset_range *range = &ranges[place->partition];

        code =
            place->offset < 0 && !place->err ? RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE : place->err;
        *(which == RD_KAFKA_OFFSET_END ? &range->end : &range->start) = place->offset;
    }
    rd_kafka_topic_partition_list_destroy(places);
    return code;
}

/* A new partition has no leader for a moment. */
static bool read_ranges(struct log *log, const char *name, struct offset_range *ranges,
                        int32_t count, struct error *err)
{
    struct client *admin = cluster_of(log)->admin;
    int64_t deadline_ms = clock_steady_ms() + client_patience_ms(admin);

    for (;;) {
        rd_kafka_resp_err_t code =
            read_bounds(admin, name, RD_KAFKA_OFFSET_BEGINNING, ranges, count);

        code = code ? code : read_bounds(admin, name, RD_KAFKA_OFFSET_END, ranges, count);
        if (!code) {
            return true;
        }
        client_refuse(admin, code, NULL, err, "could not find the ends of topic \"%s\"", name);
        if (err->code == ERROR_CONFIG || clock_steady_ms() >= deadline_ms) {
            return false;
        }
        usleep(RETRY_MICROSECONDS);
    }
}

const struct topics_backend kafka_topics = {
    .create = create,
    .configure = configure,
    .remove = remove_topic,
    .list = list,
    .count_partitions = count_partitions,
    .count_replicas = count_replicas,
    .read_config = read_config,
    .read_ranges = read_ranges,
    .scan = kafka_scan,
    .scan_keeping = kafka_scan_keeping,
    .close_kept = kafka_scan_close_kept,
};
