/* The committed offsets of Kafka's consumer groups, from outside the group. */
#include "log/kafka/admin.h"

enum {
    LONGEST_REQUEST_MS = 3600 * 1000 /* That librdkafka allows. */
};

static const char *const change_action = "change the offsets of consumer group";

/*
 * librdkafka crashes if it finds a group's coordinator after the request has timed out. So only
 * Weir gives up on a request, and does so by closing a client that serves no other.
 */
static bool begin_call(struct log *log, json_t *overrides, struct admin_call *call,
                       struct error *err)
{
    struct client *client = admin_open(log, overrides, err);

    if (client) {
        *call = admin_begin(client);
        call->owns_client = true;
        rd_kafka_AdminOptions_set_request_timeout(call->options, LONGEST_REQUEST_MS, NULL, 0);
    }
    return client != NULL;
}

/* A group or topic that does not exist has nothing to read or remove. */
static bool check_code(struct admin_call *call, const char *group, rd_kafka_resp_err_t code,
                       struct error *err)
{
    if (!code || code == RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND) {
        return true;
    }
    client_refuse(call->client, code, NULL, err, "could not use consumer group \"%s\"", group);
    return err->code == ERROR_CONFLICT ? group_refuse_busy(group, err) : false;
}

static bool check_result(struct admin_call *call, const rd_kafka_group_result_t *result,
                         struct error *err)
{
    const rd_kafka_topic_partition_list_t *places = rd_kafka_group_result_partitions(result);
    const char *group = rd_kafka_group_result_name(result);
    bool is_well =
        check_code(call, group, rd_kafka_error_code(rd_kafka_group_result_error(result)), err);

    for (int i = 0; is_well && places && i < places->cnt; i++) {
        is_well = check_code(call, group, places->elems[i].err, err);
    }
    return is_well;
}

/* The error may be the event's or the group's. `result` is NULL if it has nothing more to say. */
static bool await_result(struct admin_call *call, const char *action, const char *group,
                         const rd_kafka_group_result_t **(*results_of)(const rd_kafka_event_t *,
                                                                       size_t *),
                         const rd_kafka_group_result_t **result, struct error *err)
{
    size_t count;

    *result = NULL;
    if (!admin_await(call, action, group, err)) {
        return err->code != ERROR_UNAVAILABLE &&
               check_code(call, group, rd_kafka_event_error(call->event), err);
    }
    *result = results_of(call->event, &count)[0];
    return check_result(call, *result, err);
}

static bool read_offsets(struct log *log, const char *group, json_t *overrides, struct arena *arena,
                         struct group_offset **offsets, size_t *count, struct error *err)
{
    const rd_kafka_group_result_t *result;
    struct admin_call call;

    if (!begin_call(log, overrides, &call, err)) {
        return false;
    }
    rd_kafka_ListConsumerGroupOffsets_t *request =
        rd_kafka_ListConsumerGroupOffsets_new(group, NULL);

    rd_kafka_ListConsumerGroupOffsets(call.client->handle, &request, 1, call.options, call.queue);
    rd_kafka_ListConsumerGroupOffsets_destroy(request);
    bool is_read = await_result(&call, "read the offsets of consumer group", group,
                                rd_kafka_ListConsumerGroupOffsets_result_groups, &result, err);
    const rd_kafka_topic_partition_list_t *places =
        is_read && result ? rd_kafka_group_result_partitions(result) : NULL;

    for (int i = 0; places && i < places->cnt; i++) {
        if (places->elems[i].offset >= 0) {
            *offsets = arena_extend(arena, *offsets, *count, sizeof **offsets);
            (*offsets)[(*count)++] = client_offset_of(&places->elems[i], arena);
        }
    }
    admin_end(&call);
    return is_read;
}

static bool set_offsets(struct admin_call *call, const char *group,
                        const rd_kafka_topic_partition_list_t *places, struct error *err)
{
    rd_kafka_AlterConsumerGroupOffsets_t *request =
        rd_kafka_AlterConsumerGroupOffsets_new(group, places);
    const rd_kafka_group_result_t *result;

    rd_kafka_AlterConsumerGroupOffsets(call->client->handle, &request, 1, call->options,
                                       call->queue);
    rd_kafka_AlterConsumerGroupOffsets_destroy(request);
    return await_result(call, change_action, group,
                        rd_kafka_AlterConsumerGroupOffsets_result_groups, &result, err);
}

static bool clear_offsets(struct admin_call *call, const char *group,
                          const rd_kafka_topic_partition_list_t *places, struct error *err)
{
    rd_kafka_DeleteConsumerGroupOffsets_t *request =
        rd_kafka_DeleteConsumerGroupOffsets_new(group, places);
    const rd_kafka_group_result_t *result;

    rd_kafka_DeleteConsumerGroupOffsets(call->client->handle, &request, 1, call->options,
                                        call->queue);
    rd_kafka_DeleteConsumerGroupOffsets_destroy(request);
    return await_result(call, change_action, group,
                        rd_kafka_DeleteConsumerGroupOffsets_result_groups, &result, err);
}

static bool alter_offsets(struct log *log, const char *group, json_t *overrides,
                          const struct group_offset *offsets, size_t count, struct error *err)
{
    struct admin_call call;

    if (!begin_call(log, overrides, &call, err)) {
        return false;
    }
    rd_kafka_topic_partition_list_t *set = rd_kafka_topic_partition_list_new((int)count);
    rd_kafka_topic_partition_list_t *cleared = rd_kafka_topic_partition_list_new((int)count);

    for (size_t i = 0; i < count; i++) {
        client_add_offset(offsets[i].offset == GROUP_NO_OFFSET ? cleared : set, &offsets[i]);
    }
    bool is_altered = (set->cnt == 0 || set_offsets(&call, group, set, err)) &&
                      (cleared->cnt == 0 || clear_offsets(&call, group, cleared, err));

    rd_kafka_topic_partition_list_destroy(set);
    rd_kafka_topic_partition_list_destroy(cleared);
    admin_end(&call);
    return is_altered;
}

static bool remove_group(struct log *log, const char *group, json_t *overrides, struct error *err)
{
    const rd_kafka_group_result_t *result;
    struct admin_call call;

    if (!begin_call(log, overrides, &call, err)) {
        return false;
    }
    rd_kafka_DeleteGroup_t *request = rd_kafka_DeleteGroup_new(group);

    rd_kafka_DeleteGroups(call.client->handle, &request, 1, call.options, call.queue);
    rd_kafka_DeleteGroup_destroy(request);
    bool is_removed = await_result(&call, "delete consumer group", group,
                                   rd_kafka_DeleteGroups_result_groups, &result, err);

    admin_end(&call);
    return is_removed;
}

const struct groups_backend kafka_groups = {
    .read_offsets = read_offsets,
    .alter_offsets = alter_offsets,
    .remove = remove_group,
};
