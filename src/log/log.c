#include "log/backend.h"

bool log_takes_setting(const char *name)
{
    (void)name;
    return false;
}

struct log *log_open(struct store *store, json_t *settings, bool (*is_stopping)(void),
                     struct error *err)
{
    (void)settings;
    (void)is_stopping;
    return log_open_embedded(store, err);
}

void log_close(struct log *log)
{
    log->backend->close(log);
}

struct topic *log_topic(struct log *log, const char *name, uint32_t partitions, struct error *err)
{
    return log->backend->topic(log, name, partitions, err);
}

bool log_drop_topic(struct log *log, struct topic *topic, struct error *err)
{
    return log->backend->drop_topic(log, topic, err);
}

bool log_commit(struct log *log, const struct log_append *appends, size_t count,
                struct store_batch *state, struct error *err)
{
    return log->backend->commit(log, appends, count, state, err);
}

bool log_sync(struct log *log, struct error *err)
{
    return log->backend->sync(log, err);
}

enum store_result topic_read(struct topic *topic, uint32_t partition, uint64_t offset,
                             struct buffer *storage, struct record *out, struct error *err)
{
    return topic->log->backend->read(topic, partition, offset, storage, out, err);
}

uint64_t topic_end(struct topic *topic, uint32_t partition)
{
    return topic->log->backend->end(topic, partition);
}

uint64_t topic_start(struct topic *topic, uint32_t partition)
{
    return topic->log->backend->start(topic, partition);
}

void topic_trim(struct topic *topic, uint32_t partition, uint64_t offset, struct store_batch *state)
{
    topic->log->backend->trim(topic, partition, offset, state);
}

void topic_watch(struct topic *topic, void (*appended)(void *context), void *context)
{
    pthread_mutex_lock(&topic->log->watch_lock);
    topic->appended = appended;
    topic->watch_context = context;
    pthread_mutex_unlock(&topic->log->watch_lock);
}

void topic_announce(struct topic *topic)
{
    pthread_mutex_lock(&topic->log->watch_lock);
    if (topic->appended) {
        topic->appended(topic->watch_context);
    }
    pthread_mutex_unlock(&topic->log->watch_lock);
}
