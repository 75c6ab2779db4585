#include "log/embedded/cleaner.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/logger.h"
#include "base/thread.h"
#include "log/embedded/cleaning.h"

enum {
    WRITE_BYTES = 256 * 1024,
    RECLAIM_BYTES = 4 * 1024 * 1024
};

struct cleaner {
    struct broker *broker;
    pthread_t thread;
    pthread_cond_t stopped; /* With the broker's lock. */
    _Atomic bool is_stopping;
};

void cleaning_seek(struct cleaning *cleaning, int64_t start, int64_t end)
{
    if (cleaning->iterator) {
        store_iterator_destroy(cleaning->iterator);
    }
    cleaning->iterator = store_iterator_create(cleaning->broker->log.store, NULL, STORE_LOG, true);
    topic_seek(cleaning->iterator, cleaning->topic, cleaning->partition, start, end);
}

bool cleaning_is_whole(const struct cleaning *cleaning)
{
    return !cleaning->failed && !*cleaning->is_stopping && !cleaning->topic->is_deleted;
}

bool cleaning_next(struct cleaning *cleaning, struct stored_batch *out)
{
    struct slice value;

    if (!cleaning_is_whole(cleaning)) {
        return false;
    }
    enum store_result result =
        store_iterator_next(cleaning->iterator, &out->key, &value, &cleaning->error);

    cleaning->failed = result == STORE_FAILED;
    if (result == STORE_FOUND) {
        out->batch = batch_open(value);
        out->end = topic_batch_end(out->key);
    }
    return result == STORE_FOUND;
}

void cleaning_write(struct cleaning *cleaning, bool is_last)
{
    struct broker *broker = cleaning->broker;
    struct partition *live = &cleaning->topic->partitions[cleaning->partition];

    if (cleaning->failed || (!is_last && store_batch_size(cleaning->writes) < WRITE_BYTES)) {
        return;
    }
    pthread_mutex_lock(&broker->lock);
    /* Producers change only these two. */
    cleaning->state.end = live->end;
    cleaning->state.bytes = live->bytes - cleaning->freed_bytes;
    if (!cleaning->topic->is_deleted) {
        topic_put_partition(cleaning->topic, cleaning->partition, &cleaning->state,
                            cleaning->writes);
        cleaning->failed = !store_write(broker->log.store, cleaning->writes, &cleaning->error);
    }
    if (!cleaning->failed) {
        *live = cleaning->state;
    }
    pthread_mutex_unlock(&broker->lock);
    cleaning->all_freed_bytes += cleaning->freed_bytes;
    cleaning->freed_bytes = 0;
}

static bool is_expired(const struct cleaning *cleaning, const struct batch *batch)
{
    const struct topic_config *config = &cleaning->config;
    int64_t bytes_after =
        cleaning->state.bytes - cleaning->freed_bytes - (int64_t)batch->records.rest.length;

    return (config->retention_ms >= 0 &&
            cleaning->now_ms - batch->written_ms > config->retention_ms) ||
           (config->retention_bytes >= 0 && bytes_after >= config->retention_bytes);
}

void retention_apply(struct cleaning *cleaning)
{
    struct partition *state = &cleaning->state;
    int64_t old_start = state->start;
    struct stored_batch stored;

    cleaning_seek(cleaning, state->start, state->end);
    while (cleaning_next(cleaning, &stored) && is_expired(cleaning, &stored.batch)) {
        int64_t bytes = (int64_t)stored.batch.records.rest.length;

        store_batch_delete(cleaning->writes, STORE_LOG, stored.key);
        cleaning->freed_bytes += bytes;
        state->start = stored.end;
        state->clean_bytes = stored.end < state->clean_end ? state->clean_bytes - bytes : 0;
        cleaning_write(cleaning, false);
    }
    if (state->start != old_start) {
        cleaning_write(cleaning, true);
    }
}

/* Deleted keys leave the disk only when RocksDB rewrites their files. */
static void reclaim(struct cleaning *cleaning)
{
    struct buffer start = {0};
    struct buffer end = {0};
    int64_t end_offset = cleaning->config.compacts ? cleaning->state.end : cleaning->state.start;

    store_reclaim(cleaning->broker->log.store, STORE_LOG,
                  topic_batch_key(&start, cleaning->topic, cleaning->partition, 0),
                  topic_batch_key(&end, cleaning->topic, cleaning->partition, end_offset));
    buffer_free(&start);
    buffer_free(&end);
}

static void clean(struct cleaning *cleaning)
{
    cleaning->writes = store_batch_create(cleaning->broker->log.store);
    if (cleaning->config.deletes) {
        retention_apply(cleaning);
    }
    if (cleaning->config.compacts) {
        compaction_apply(cleaning);
    }
    if (cleaning->iterator) {
        store_iterator_destroy(cleaning->iterator);
    }
    store_batch_destroy(cleaning->writes);
    if (cleaning->failed) {
        error_context(&cleaning->error, "cleaning topic \"%s\"", cleaning->topic->name);
        logger_report(LOGGER_ERROR, &cleaning->error);
    } else if (cleaning->all_freed_bytes >= RECLAIM_BYTES) {
        reclaim(cleaning);
    }
}

/* It is called with the lock, and lets go of it while it works. */
static void clean_topic(struct cleaner *cleaner, struct topic *topic)
{
    for (int32_t i = 0; i < topic->partition_count && !cleaner->is_stopping; i++) {
        if (topic->partitions[i].bytes == 0) {
            continue;
        }
        struct cleaning cleaning = {.broker = cleaner->broker,
                                    .is_stopping = &cleaner->is_stopping,
                                    .topic = topic,
                                    .partition = i,
                                    .config = topic->config,
                                    .now_ms = clock_wall_ms(),
                                    .state = topic->partitions[i]};

        pthread_mutex_unlock(&cleaner->broker->lock);
        clean(&cleaning);
        pthread_mutex_lock(&cleaner->broker->lock);
    }
}

/* A topic that moves in the table meanwhile may wait for the next round. */
static void *run(void *argument)
{
    struct cleaner *cleaner = argument;
    struct broker *broker = cleaner->broker;
    struct topic *topic;

    pthread_mutex_lock(&broker->lock);
    while (!cleaner->is_stopping) {
        clock_wait_until(&cleaner->stopped, &broker->lock,
                         clock_steady_ms() + broker->config.check_interval_ms);
        for (size_t index = 0; (topic = broker_next(broker, &index));) {
            clean_topic(cleaner, topic_hold(topic));
            topic_release(topic);
        }
    }
    pthread_mutex_unlock(&broker->lock);
    return NULL;
}

struct cleaner *cleaner_start(struct broker *broker)
{
    struct cleaner *cleaner = memory_alloc(1, sizeof *cleaner);

    cleaner->broker = broker;
    pthread_cond_init(&cleaner->stopped, NULL);
    thread_start(&cleaner->thread, "log-cleaner", run, cleaner);
    return cleaner;
}

void cleaner_stop(struct cleaner *cleaner)
{
    pthread_mutex_lock(&cleaner->broker->lock);
    cleaner->is_stopping = true;
    pthread_cond_signal(&cleaner->stopped);
    pthread_mutex_unlock(&cleaner->broker->lock);
    pthread_join(cleaner->thread, NULL);
    pthread_cond_destroy(&cleaner->stopped);
    free(cleaner);
}
