#include "base/options.h"
#include "connect/config/parts.h"
#include "log/consumer.h"
#include "log/producer.h"
#include "log/topics.h"

struct client {
    const char *name;
    bool (*check)(struct log *log, const char *name, const char *value, struct error *err);
    bool is_used;
    bool is_listed; /* Connect validates its overrides too. */
};

static bool policy_allows(const char *policy, const char *name)
{
    bool names_principal = strcmp(name, "sasl.jaas.config") == 0 ||
                           strcmp(name, "sasl.mechanism") == 0 ||
                           strcmp(name, "security.protocol") == 0;

    return strcmp(policy, "All") == 0 || (strcmp(policy, "Principal") == 0 && names_principal);
}

static void check_override(struct review *review, const struct client *client, const char *key,
                           const char *name, const char *value)
{
    const struct worker_config *worker = review->worker;
    struct error why;

    review_note(review, key, !client->is_listed);
    if (!policy_allows(worker->override_policy, name)) {
        review_refuse(review, key,
                      "The '%s' policy does not allow '%s' to be overridden in the connector "
                      "configuration.",
                      worker->override_policy, name);
    } else if (value && worker->log && !client->check(worker->log, name, value, &why)) {
        review_refuse_for(review, key, &why);
    }
}

static json_t *read_client(struct review *review, struct client client)
{
    const char *prefix = arena_printf(review->arena, "%s.override.", client.name);
    json_t *overrides = options_take(review->unread, prefix);
    const char *name;
    json_t *value;

    json_object_foreach (overrides, name, value) {
        const char *key = arena_printf(review->arena, "%s%s", prefix, name);

        if (client.is_used) {
            check_override(review, &client, key, name, json_string_value(value));
        } else {
            json_array_append_new(review->warnings,
                                  json_sprintf("\"%s\" has no effect, since this connector has no "
                                               "%s.",
                                               key, client.name));
        }
    }
    if (!client.is_used) {
        json_object_clear(overrides);
    }
    return overrides;
}

static void check_group(struct review *review, const struct connector_config *config)
{
    const char *own = review->worker->group_id;
    const char *group = json_string_value(json_object_get(config->consumer_overrides, "group.id"));

    if (group && strcmp(group, own) == 0) {
        review_refuse(review, "consumer.override.group.id",
                      "Consumer group %s conflicts with Connect worker group %s", group, own);
    } else if (!group && config->name &&
               strcmp(arena_printf(review->arena, "connect-%s", config->name), own) == 0) {
        review_refuse(review, "name",
                      "Consumer group for sink connector named %s conflicts with Connect worker "
                      "group %s",
                      config->name, own);
    }
}

void overrides_read(struct review *review, struct connector_config *config)
{
    bool is_sink = config->connector.plugin->kind == PLUGIN_SINK;
    bool has_dead_letters = config->errors.dead_letter_topic != NULL;
    bool reads_offsets = !is_sink && (review->worker->is_exactly_once || config->offsets_topic);
    bool creates_topics = has_dead_letters || reads_offsets || config->topic_group_count > 0;

    config->producer_overrides =
        read_client(review, (struct client){"producer", producer_check_setting,
                                            !is_sink || has_dead_letters, true});
    config->admin_overrides = read_client(
        review, (struct client){"admin", topics_check_admin_setting, true, creates_topics});
    config->consumer_overrides =
        read_client(review, (struct client){"consumer", consumer_check_setting,
                                            is_sink || reads_offsets, true});
    if (is_sink) {
        check_group(review, config);
    }
}
