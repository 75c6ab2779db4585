#include "log/embedded/embedded.h"

#include "log/embedded/broker.h"
#include "log/embedded/cleaner.h"
#include "log/identity.h"

static bool commit(struct log *log, const struct outbox_entry *records, struct store_batch *state,
                   struct error *err)
{
    return records ? broker_commit_records(broker_of(log), records, state, err)
                   : store_write(log->store, state, err);
}

static bool sync_store(struct log *log, struct error *err)
{
    return store_sync(log->store, err);
}

static void close_broker(struct log *log)
{
    struct broker *broker = broker_of(log);

    if (broker->outbox_producer) {
        producer_close(broker->outbox_producer);
    }
    if (broker->cleaner) {
        cleaner_stop(broker->cleaner);
    }
    broker_unload(broker);
    json_decref(broker->config.topic_defaults);
}

static const struct log_backend embedded_backend = {
    .close = close_broker,
    .commit = commit,
    .sync = sync_store,
    .check_setting = embedded_check_setting,
    .topics = &embedded_topics,
    .producer = &embedded_producer,
    .consumer = &embedded_consumer,
    .groups = &embedded_groups,
    .follower = &embedded_follower,
};

struct log *embedded_open(struct store *store, json_t *settings, struct error *err)
{
    struct broker *broker = memory_alloc(1, sizeof *broker);

    log_init(&broker->log, &embedded_backend, store, settings);
    pthread_mutex_init(&broker->lock, NULL);
    pthread_mutex_init(&broker->sync_lock, NULL);
    if (broker_config_read(settings, &broker->config, err)) {
        broker->log.cluster_id = identity_claim_embedded(store, err);
    }
    /* Whatever recovery found is taken as safe from here on, so make it so. */
    if (!broker->log.cluster_id || !store_sync(store, err) || !broker_load(broker, err)) {
        log_close(&broker->log);
        return NULL;
    }
    broker->synced_sequence = broker->next_sequence;
    broker->cleaner = cleaner_start(broker);
    return &broker->log;
}
