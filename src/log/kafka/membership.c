#include "log/membership.h"

#include <stdlib.h>

#include "log/kafka/admin.h"
#include "log/kafka/wait.h"

enum {
    LEAVING_MS = 500,
    LEAVING_STEP_MS = 10
};

struct membership {
    struct log *log;
    struct arena arena;
    const char *group;
    struct followed_topic topic;
    int64_t position;
    struct follower *follower;
    struct client *producer;
    rd_kafka_topic_t *produced;

    struct client *member;
    rd_kafka_queue_t *events;
    bool is_assigned;
    bool is_leader;
    json_t *members; /* NULL until the leader has asked, after each rebalance. */
};

static const struct native_setting producer_natives[] = {
    {"linger.ms", "0"},
    {"message.timeout.ms", "3000"},
    {"enable.idempotence", "false"},
    {"max.in.flight.requests.per.connection", "1"},
    {0},
};

/* The shortest session that a broker allows by default. */
static const struct native_setting member_defaults[] = {
    {"session.timeout.ms", "6000"},
    {"heartbeat.interval.ms", "1000"},
    {0},
};

void membership_wake(struct membership *membership)
{
    rd_kafka_queue_yield(membership->events);
}

static void on_command(void *membership)
{
    membership_wake(membership);
}

/* The group only elects. Every node reads the topic by itself, so none takes its assignment. */
static void on_rebalance(rd_kafka_t *handle, rd_kafka_resp_err_t code,
                         rd_kafka_topic_partition_list_t *partitions, void *opaque)
{
    struct membership *membership = ((struct client *)opaque)->owner;
    bool is_assigned = code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    rd_kafka_topic_partition_list_t *none = rd_kafka_topic_partition_list_new(0);

    rd_kafka_assign(handle, is_assigned ? none : NULL);
    rd_kafka_topic_partition_list_destroy(none);
    if (membership) {
        membership->is_assigned = is_assigned;
        membership->is_leader = is_assigned && partitions->cnt > 0;
        json_decref(membership->members);
        membership->members = NULL;
        membership_wake(membership);
    }
}

static void configure_member(rd_kafka_conf_t *conf, void *owner)
{
    (void)owner;
    rd_kafka_conf_set_rebalance_cb(conf, on_rebalance);
}

static bool open_clients(struct membership *membership, const char *address, struct error *err)
{
    const struct native_setting member_natives[] = {
        {"group.id", membership->group},
        {"group.instance.id", address},
        {"partition.assignment.strategy", "range"},
        {"enable.auto.commit", "false"},
        {0},
    };
    json_t *settings = cluster_own_settings(membership->log);
    struct client_spec member = {.role = CLIENT_CONSUMER,
                                 .settings = settings,
                                 .client_id = "weir-member",
                                 .defaults = member_defaults,
                                 .fixed = member_natives,
                                 .configure = configure_member,
                                 .owner = membership};
    struct client_spec producer = {.role = CLIENT_PRODUCER,
                                   .settings = settings,
                                   .client_id = "weir-commands",
                                   .fixed = producer_natives};

    membership->member = client_open(membership->log, &member, err);
    if (membership->member) {
        rd_kafka_poll_set_consumer(membership->member->handle);
        membership->events = rd_kafka_queue_get_consumer(membership->member->handle);
        membership->producer = client_open(membership->log, &producer, err);
    }
    json_decref(settings);
    return membership->producer != NULL;
}

static bool open_topic(struct membership *membership, struct error *err)
{
    /* Nodes write to it all the time, and compaction leaves the newest segment alone. */
    struct topic_spec spec = {
        .name = membership->topic.name,
        .partitions = 1,
        .replicas = TOPIC_DEFAULT,
        .config = json_pack("{ssssss}", "cleanup.policy", "compact", "segment.ms", "600000",
                            "delete.retention.ms", "3600000"),
    };
    struct follower_spec reading = {
        .topics = &membership->topic, .topic_count = 1, .wake = on_command, .context = membership};

    if (topics_create(membership->log, &spec, err)) {
        membership->follower = follower_open(membership->log, &reading, err);
    }
    json_decref(spec.config);
    return membership->follower != NULL;
}

struct membership *membership_open(struct log *log, const char *address, bool (*is_stopping)(void),
                                   struct error *err)
{
    struct membership *membership = memory_alloc(1, sizeof *membership);
    const char *group = client_settings_text(log->settings, "group.id");
    struct wait wait = wait_begin(log, is_stopping);

    membership->log = log;
    membership->group = arena_printf(&membership->arena, "%s-weir-nodes", group);
    membership->topic = (struct followed_topic){
        arena_printf(&membership->arena, "%s" COMMANDS_SUFFIX, group), 1, &membership->position};
    bool is_open = open_clients(membership, address, err);

    while (is_open && !open_topic(membership, err)) {
        is_open = wait_goes_on(&wait, err);
    }
    if (!is_open) {
        membership_close(membership);
        return NULL;
    }
    membership->produced =
        rd_kafka_topic_new(membership->producer->handle, membership->topic.name, NULL);
    return membership;
}

/* A static member that only closes keeps its place. */
static void leave(struct membership *membership)
{
    struct error ignored;

    rd_kafka_flush(membership->producer->handle, LEAVING_MS);
    rd_kafka_unsubscribe(membership->member->handle);
    for (int i = 0; membership->is_assigned && i < LEAVING_MS / LEAVING_STEP_MS; i++) {
        (void)!membership_wait(membership, LEAVING_STEP_MS, &ignored);
    }
}

void membership_close(struct membership *membership)
{
    if (membership->follower) {
        follower_close(membership->follower);
    }
    if (membership->produced) {
        leave(membership);
        rd_kafka_topic_destroy(membership->produced);
    }
    if (membership->producer) {
        client_close(membership->producer);
    }
    if (membership->member) {
        rd_kafka_queue_destroy(membership->events);
        client_close(membership->member);
    }
    json_decref(membership->members);
    arena_free(&membership->arena);
    free(membership);
}

enum store_result membership_next_command(struct membership *membership, struct record *out,
                                          struct error *err)
{
    struct topic_record found = {0};
    size_t topic;
    enum store_result result = follower_next(membership->follower, &topic, &found, err);

    *out = found.record;
    return result;
}

void membership_send(struct membership *membership, const char *key, struct slice value)
{
    struct topic_record command = {.record = {.key = slice_of(key), .value = value}};

    client_produce(membership->producer, membership->produced, &command);
    rd_kafka_poll(membership->producer->handle, 0);
}

bool membership_join(struct membership *membership, struct error *err)
{
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(1);

    rd_kafka_topic_partition_list_add(topics, membership->topic.name, RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code = rd_kafka_subscribe(membership->member->handle, topics);

    rd_kafka_topic_partition_list_destroy(topics);
    return !code || client_refuse(membership->member, code, NULL, err,
                                  "could not join group \"%s\"", membership->group);
}

static bool is_lasting(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT ||
           code == RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL;
}

bool membership_wait(struct membership *membership, int timeout_ms, struct error *err)
{
    rd_kafka_t *handle = membership->member->handle;
    rd_kafka_message_t *message = rd_kafka_consumer_poll(handle, timeout_ms);
    rd_kafka_resp_err_t code = rd_kafka_fatal_error(handle, NULL, 0);

    if (message) {
        code = is_lasting(message->err) ? message->err : code;
        rd_kafka_message_destroy(message);
    }
    if (!code) {
        return true;
    }
    client_refuse(membership->member, code, NULL, err, "could not stay in group \"%s\"",
                  membership->group);
    if (code == RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID) {
        error_cause(err, "Another node has joined with this one's address.");
        error_hint(err, "Give each node an application.server of its own.");
    }
    return false;
}

/* NULL while the group is changing. */
static json_t *addresses_in(const rd_kafka_ConsumerGroupDescription_t *group)
{
    if (rd_kafka_ConsumerGroupDescription_state(group) != RD_KAFKA_CONSUMER_GROUP_STATE_STABLE) {
        return NULL;
    }
    json_t *addresses = json_array();

    for (size_t i = 0; i < rd_kafka_ConsumerGroupDescription_member_count(group); i++) {
        json_array_append_new(addresses, json_string(rd_kafka_MemberDescription_group_instance_id(
                                             rd_kafka_ConsumerGroupDescription_member(group, i))));
    }
    return addresses;
}

json_t *membership_led(struct membership *membership)
{
    if (!membership->is_leader || membership->members) {
        return membership->members;
    }
    struct admin_call call = admin_begin(cluster_of(membership->log)->admin);
    struct error ignored;
    size_t count;

    rd_kafka_DescribeConsumerGroups(call.client->handle, &membership->group, 1, call.options,
                                    call.queue);
    if (admin_await(&call, "describe group", membership->group, &ignored)) {
        membership->members = addresses_in(rd_kafka_DescribeConsumerGroups_result_groups(
            rd_kafka_event_DescribeConsumerGroups_result(call.event), &count)[0]);
    }
    admin_end(&call);
    return membership->members;
}
