#include "log/kafka/admin.h"

struct client *admin_open(struct log *log, json_t *overrides, struct error *err)
{
    if (!client_check_overrides(CLIENT_ADMIN, overrides, err)) {
        return NULL;
    }
    struct client_spec spec = {
        .role = CLIENT_ADMIN,
        .settings = client_settings_merge(log->settings, CLIENT_ADMIN, overrides),
        .client_id = "weir-admin",
        .fixed =
            (const struct native_setting[]){
                /* So a partition's end lies past any open transaction. */
                {"isolation.level", "read_uncommitted"},
                /*
                 * It never joins. With no group, librdkafka crashes when a broker answers a
                 * request for a group's offsets with NOT_COORDINATOR.
                 */
                {"group.id", "weir-admin"},
                {0},
            },
    };
    struct client *client = client_open(log, &spec, err);

    json_decref(spec.settings);
    return client;
}

struct admin_call admin_begin(struct client *client)
{
    struct admin_call call = {
        .client = client,
        .queue = rd_kafka_queue_new(client->handle),
        .options = rd_kafka_AdminOptions_new(client->handle, RD_KAFKA_ADMIN_OP_ANY),
    };

    rd_kafka_AdminOptions_set_request_timeout(call.options, client_patience_ms(client), NULL, 0);
    return call;
}

bool admin_begin_with(struct log *log, json_t *overrides, struct admin_call *call,
                      struct error *err)
{
    bool has_overrides = json_object_size(overrides) > 0;
    struct client *client =
        has_overrides ? admin_open(log, overrides, err) : cluster_of(log)->admin;

    if (client) {
        *call = admin_begin(client);
        call->owns_client = has_overrides;
    }
    return client != NULL;
}

/* Other clients' owners do this, at times that suit their callbacks. */
static void collect_trouble(struct client *client)
{
    if (!client->owner) {
        rd_kafka_poll(client->handle, 0);
    }
}

bool admin_await(struct admin_call *call, const char *action, const char *name, struct error *err)
{
    rd_kafka_event_destroy(call->event);
    call->event = rd_kafka_queue_poll(call->queue, client_patience_ms(call->client) + 1000);
    rd_kafka_resp_err_t code =
        call->event ? rd_kafka_event_error(call->event) : RD_KAFKA_RESP_ERR__TIMED_OUT;

    collect_trouble(call->client);
    if (code) {
        return client_refuse(call->client, code,
                             call->event ? rd_kafka_event_error_string(call->event) : NULL, err,
                             "could not %s \"%s\"", action, name);
    }
    client_note_success(call->client);
    return true;
}

void admin_end(struct admin_call *call)
{
    rd_kafka_event_destroy(call->event);
    rd_kafka_AdminOptions_destroy(call->options);
    rd_kafka_queue_destroy(call->queue);
    if (call->owns_client) {
        client_close(call->client);
    }
}

static bool take_config(struct admin_call *call, const char *name, json_t *config,
                        struct error *err)
{
    size_t count;
    const rd_kafka_ConfigResource_t *resource = rd_kafka_DescribeConfigs_result_resources(
        rd_kafka_event_DescribeConfigs_result(call->event), &count)[0];
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(resource, &count);
    rd_kafka_resp_err_t code = rd_kafka_ConfigResource_error(resource);

    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
        return topics_refuse_missing(name, err);
    }
    if (code) {
        return client_refuse(call->client, code, rd_kafka_ConfigResource_error_string(resource),
                             err, "could not read the settings of topic \"%s\"", name);
    }
    for (size_t i = 0; i < count; i++) {
        const char *value = rd_kafka_ConfigEntry_value(entries[i]);

        if (value) {
            json_object_set_new(config, rd_kafka_ConfigEntry_name(entries[i]), json_string(value));
        }
    }
    return true;
}

bool admin_read_config(struct client *client, const char *name, json_t *config, struct error *err)
{
    rd_kafka_ConfigResource_t *resource =
        rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, name);
    struct admin_call call = admin_begin(client);

    rd_kafka_DescribeConfigs(client->handle, &resource, 1, call.options, call.queue);
    bool is_read = admin_await(&call, "reach Kafka about topic", name, err) &&
                   take_config(&call, name, config, err);

    admin_end(&call);
    rd_kafka_ConfigResource_destroy(resource);
    return is_read;
}

const rd_kafka_metadata_t *admin_read_metadata(struct client *client, const char *name,
                                               struct error *err)
{
    rd_kafka_topic_t *topic = name ? rd_kafka_topic_new(client->handle, name, NULL) : NULL;
    const rd_kafka_metadata_t *metadata = NULL;
    rd_kafka_resp_err_t code =
        rd_kafka_metadata(client->handle, !name, topic, &metadata, client_patience_ms(client));

    if (topic) {
        rd_kafka_topic_destroy(topic);
    }
    collect_trouble(client);
    if (code) {
        client_refuse(client, code, NULL, err, "could not reach Kafka");
        return NULL;
    }
    client_note_success(client);
    return metadata;
}
