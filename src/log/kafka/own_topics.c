#include "log/own_topics.h"

#include "log/kafka/admin.h"

/* It takes the config. */
static bool open_topic(struct log *log, const char *name, int32_t partitions, json_t *config,
                       struct outlet *out, struct error *err)
{
    struct topic_spec spec = {name, partitions, TOPIC_DEFAULT, .config = config};

    json_object_set_new(config, "max.message.bytes", json_string("1048588"));
    bool is_open = topics_create(log, &spec, err) && outlet_open(out, log, name, err);

    json_decref(config);
    return is_open;
}

static const char *name_of(struct log *log, const char *suffix, struct arena *arena)
{
    return arena_printf(arena, "%s%s", client_settings_text(log->settings, "group.id"), suffix);
}

/* Its readers purge it, so nothing may expire. */
bool own_topics_open_repartition(struct log *log, int32_t partitions, struct arena *arena,
                                 struct outlet *out, struct error *err)
{
    json_t *config = json_pack("{ss ss ss ss}", "cleanup.policy", "delete", "retention.ms", "-1",
                               "retention.bytes", "-1", "segment.bytes", "67108864");

    return open_topic(log, name_of(log, REPARTITION_SUFFIX, arena), partitions, config, out, err);
}

/* A node that has been frozen for a week still learns what was dropped meanwhile. */
bool own_topics_open_bulletin(struct log *log, struct arena *arena, struct outlet *out,
                              struct error *err)
{
    json_t *config = json_pack("{ss ss ss}", "cleanup.policy", "compact", "segment.bytes",
                               "8388608", "delete.retention.ms", "604800000");

    return open_topic(log, name_of(log, BULLETIN_SUFFIX, arena), 1, config, out, err);
}

bool own_topics_purge(struct log *log, const char *topic, int32_t partition, int64_t offset,
                      struct error *err)
{
    rd_kafka_topic_partition_list_t *places = rd_kafka_topic_partition_list_new(1);

    rd_kafka_topic_partition_list_add(places, topic, partition)->offset = offset;
    rd_kafka_DeleteRecords_t *request = rd_kafka_DeleteRecords_new(places);
    struct admin_call call = admin_begin(cluster_of(log)->admin);

    rd_kafka_DeleteRecords(call.client->handle, &request, 1, call.options, call.queue);
    bool is_purged = admin_await(&call, "purge topic", topic, err);

    admin_end(&call);
    rd_kafka_DeleteRecords_destroy(request);
    rd_kafka_topic_partition_list_destroy(places);
    return is_purged;
}
