/* The embedded side of log/topics.h. */
#include "log/embedded/reader.h"

/* Takes the lock, and keeps it only if there is such a topic. */
static struct topic *lock_topic(struct log *log, const char *name, struct error *err)
{
    pthread_mutex_lock(&broker_of(log)->lock);
    struct topic *topic = broker_find(broker_of(log), name);

    if (!topic) {
        pthread_mutex_unlock(&broker_of(log)->lock);
        topics_refuse_missing(name, err);
    }
    return topic;
}

static void unlock(struct log *log)
{
    pthread_mutex_unlock(&broker_of(log)->lock);
}

/* A replication factor is met as well as one machine can. */
static bool create(struct log *log, const struct topic_spec *spec, struct error *err)
{
    struct broker *broker = broker_of(log);

    if (!embedded_accept_overrides(CLIENT_ADMIN, spec->admin_overrides, err)) {
        return false;
    }
    pthread_mutex_lock(&broker->lock);
    bool existed = broker_find(broker, spec->name);
    bool is_created = !existed && broker_create(broker, spec, err);

    unlock(log);
    return existed || (is_created && log_sync(log, err));
}

static bool configure(struct log *log, const char *name, json_t *config, struct error *err)
{
    struct topic *topic = lock_topic(log, name, err);

    if (!topic) {
        return false;
    }
    bool is_changed = broker_configure(broker_of(log), topic, config, err);

    unlock(log);
    return is_changed && log_sync(log, err);
}

static bool remove_topic(struct log *log, const char *name, struct error *err)
{
    struct topic *topic = lock_topic(log, name, err);

    if (!topic) {
        return false;
    }
    bool is_deleted = broker_delete(broker_of(log), topic, err);

    unlock(log);
    return is_deleted && log_sync(log, err);
}

static bool list(struct log *log, json_t *names, struct error *err)
{
    struct topic *topic;

    (void)err;
    pthread_mutex_lock(&broker_of(log)->lock);
    for (size_t index = 0; (topic = broker_next(broker_of(log), &index));) {
        json_array_append_new(names, json_string(topic->name));
    }
    unlock(log);
    return true;
}

static bool count_partitions(struct log *log, const char *name, int32_t *count, struct error *err)
{
    struct topic *topic = lock_topic(log, name, err);

    if (!topic) {
        return false;
    }
    *count = topic->partition_count;
    unlock(log);
    return true;
}

static bool read_config(struct log *log, const char *name, json_t *config, struct error *err)
{
    struct topic *topic = lock_topic(log, name, err);

    if (!topic) {
        return false;
    }
    json_object_update_new(config, json_deep_copy(broker_of(log)->config.topic_defaults));
    json_object_update_new(config, json_deep_copy(topic->own_settings));
    unlock(log);
    return true;
}

static bool read_ranges(struct log *log, const char *name, struct offset_range *ranges,
                        int32_t count, struct error *err)
{
    struct topic *topic = lock_topic(log, name, err);

    if (!topic) {
        return false;
    }
    for (int32_t i = 0; i < count && i < topic->partition_count; i++) {
        ranges[i] = (struct offset_range){topic->partitions[i].start, topic->partitions[i].end};
    }
    unlock(log);
    return true;
}

static bool visit_round(struct reader *reader, topic_visitor *visit, void *context,
                        struct error *err)
{
    struct arena arena = {0};
    struct topic_record record;
    enum store_result result;

    do {
        arena_reset(&arena);
        result = reader_next(reader, &arena, &record, err);
    } while (result == STORE_FOUND && visit(context, &record));
    arena_free(&arena);
    return result != STORE_FAILED;
}

static bool scan(struct log *log, const char *name, int64_t *positions, int32_t count,
                 topic_visitor *visit, void *context, struct error *err)
{
    struct reader reader = {.broker = broker_of(log)};
    struct topic *topic = lock_topic(log, name, err);

    if (!topic) {
        return false;
    }
    for (int32_t i = 0; i < count && i < topic->partition_count; i++) {
        /* A position past the end is from an earlier topic of this name. */
        bool is_stale = positions[i] > topic->partitions[i].end;

        reader_add(&reader, topic, i)->position = is_stale ? 0 : positions[i];
    }
    unlock(log);
    bool is_read = reader_start_round(&reader, err) && visit_round(&reader, visit, context, err);

    for (size_t i = 0; i < reader.count; i++) {
        positions[i] = reader.cursors[i].position;
    }
    pthread_mutex_lock(&broker_of(log)->lock);
    reader_clear(&reader);
    unlock(log);
    return is_read;
}

const struct topics_backend embedded_topics = {
    .create = create,
    .configure = configure,
    .remove = remove_topic,
    .list = list,
    .count_partitions = count_partitions,
    .read_config = read_config,
    .read_ranges = read_ranges,
    .scan = scan,
};
