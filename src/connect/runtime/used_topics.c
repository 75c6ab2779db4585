#include "connect/runtime/used_topics.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/memory.h"

struct used_topics {
    struct store *store;
    struct log *log;
    uint32_t connector_id;
    atomic_int holders;
    _Atomic uint64_t resets;

    pthread_mutex_t write_lock; /* Orders changes, and is held while they wait for the log. */
    pthread_mutex_t names_lock;
    json_t *names; /* An object with a key for each. Changing it takes both locks. */
};

static struct slice key_of(const struct used_topics *topics, const char *name, struct buffer *key)
{
    buffer_set(key, slice_of("used-topic/"));
    buffer_append_big_endian(key, topics->connector_id, sizeof topics->connector_id);
    buffer_append_text(key, name);
    return buffer_slice(key);
}

static bool load(struct used_topics *topics, struct error *err)
{
    struct store_iterator *records = store_iterator_create(topics->store, NULL, STORE_META, true);
    struct buffer prefix = {0};
    enum store_result result;
    struct slice key;
    struct slice unused;

    key_of(topics, "", &prefix);
    store_iterator_seek_prefix(records, buffer_slice(&prefix), buffer_slice(&prefix));
    while ((result = store_iterator_next(records, &key, &unused, err)) == STORE_FOUND) {
        key = slice_from(key, prefix.length);
        json_object_setn_new(topics->names, key.data, key.length, json_true());
    }
    store_iterator_destroy(records);
    buffer_free(&prefix);
    return result == STORE_MISSING;
}

struct used_topics *used_topics_open(struct store *store, struct log *log, uint32_t connector_id,
                                     struct error *err)
{
    struct used_topics *topics = memory_alloc(1, sizeof *topics);

    topics->store = store;
    topics->log = log;
    topics->connector_id = connector_id;
    topics->holders = 1;
    topics->names = json_object();
    pthread_mutex_init(&topics->write_lock, NULL);
    pthread_mutex_init(&topics->names_lock, NULL);
    if (!load(topics, err)) {
        used_topics_release(topics);
        return NULL;
    }
    return topics;
}

struct used_topics *used_topics_retain(struct used_topics *topics)
{
    topics->holders++;
    return topics;
}

void used_topics_release(struct used_topics *topics)
{
    if (--topics->holders == 0) {
        json_decref(topics->names);
        free(topics);
    }
}

static bool commit(struct used_topics *topics, struct store_batch *batch, struct buffer *key,
                   struct error *err)
{
    bool committed = log_commit(topics->log, NULL, 0, batch, err);

    store_batch_destroy(batch);
    buffer_free(key);
    return committed;
}

static bool add_new(struct used_topics *topics, const char *name, struct error *err)
{
    struct store_batch *batch = store_batch_create(topics->store);
    struct buffer key = {0};

    pthread_mutex_lock(&topics->names_lock);
    json_object_set_new(topics->names, name, json_true());
    pthread_mutex_unlock(&topics->names_lock);
    store_batch_put(batch, STORE_META, key_of(topics, name, &key), slice_of(""));
    return commit(topics, batch, &key, err);
}

bool used_topics_add(struct used_topics *topics, const char *name, struct error *err)
{
    pthread_mutex_lock(&topics->write_lock);
    bool added = json_object_get(topics->names, name) || add_new(topics, name, err);

    pthread_mutex_unlock(&topics->write_lock);
    return added;
}

static bool remove_all(struct used_topics *topics, struct error *err)
{
    struct store_batch *batch = store_batch_create(topics->store);
    struct buffer key = {0};
    const char *name;
    json_t *unused;

    pthread_mutex_lock(&topics->names_lock);
    json_object_foreach (topics->names, name, unused) {
        store_batch_delete(batch, STORE_META, key_of(topics, name, &key));
    }
    json_object_clear(topics->names);
    topics->resets++;
    pthread_mutex_unlock(&topics->names_lock);
    return commit(topics, batch, &key, err) && log_sync(topics->log, err);
}

bool used_topics_reset(struct used_topics *topics, struct error *err)
{
    pthread_mutex_lock(&topics->write_lock);
    bool removed = json_object_size(topics->names) == 0 || remove_all(topics, err);

    pthread_mutex_unlock(&topics->write_lock);
    return removed;
}

uint64_t used_topics_resets(const struct used_topics *topics)
{
    return topics->resets;
}

json_t *used_topics_list(struct used_topics *topics)
{
    json_t *list = json_array();
    const char *name;
    json_t *unused;

    pthread_mutex_lock(&topics->names_lock);
    json_object_foreach (topics->names, name, unused) {
        json_array_append_new(list, json_string(name));
    }
    pthread_mutex_unlock(&topics->names_lock);
    return list;
}
