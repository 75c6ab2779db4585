#include "connect/runtime/used_topics.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/memory.h"

struct used_topics {
    struct store *store;
    struct log *log;
    const struct cluster_link *link; /* If it is set, the rest serves only to count holders. */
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

struct used_topics *used_topics_open_shared(const struct cluster_link *link, uint32_t connector_id)
{
    struct used_topics *topics = memory_alloc(1, sizeof *topics);

    topics->link = link;
    topics->connector_id = connector_id;
    topics->holders = 1;
    topics->names = json_object();
    pthread_mutex_init(&topics->write_lock, NULL);
    pthread_mutex_init(&topics->names_lock, NULL);
    return topics;
}

struct used_topics *used_topics_open(struct store *store, struct log *log, uint32_t connector_id,
                                     struct error *err)
{
    struct used_topics *topics = used_topics_open_shared(NULL, connector_id);

    topics->store = store;
    topics->log = log;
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

/* In the bulletin */

static const char *shared_key(const struct used_topics *topics, const char *name,
                              struct buffer *key)
{
    key->length = 0;
    buffer_printf(key, BULLETIN_USED_TOPICS "%u/%s", topics->connector_id, name);
    return buffer_text(key);
}

/* A new object, by what follows the prefix in each name. */
static json_t *list_shared(const struct used_topics *topics, const char *prefix)
{
    struct buffer key = {0};
    json_t *names = topics->link->list(topics->link->context, shared_key(topics, prefix, &key));

    buffer_free(&key);
    return names;
}

static bool add_shared(const struct used_topics *topics, const char *name, struct error *err)
{
    json_t *matches = list_shared(topics, name);
    struct buffer key = {0};
    bool is_added =
        json_object_get(matches, "") ||
        link_append(topics->link, json_pack("{s{}}", shared_key(topics, name, &key)), err);

    buffer_free(&key);
    json_decref(matches);
    return is_added;
}

static bool remove_shared(const struct used_topics *topics, struct error *err)
{
    json_t *names = list_shared(topics, "");
    json_t *removals = json_object();
    struct buffer key = {0};
    const char *name;
    json_t *unused;

    json_object_foreach (names, name, unused) {
        json_object_set_new(removals, shared_key(topics, name, &key), json_null());
    }
    buffer_free(&key);
    json_decref(names);
    return link_commit(topics->link, removals, err);
}

/* In the store */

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
    if (topics->link) {
        return add_shared(topics, name, err);
    }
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
    if (topics->link) {
        return remove_shared(topics, err);
    }
    pthread_mutex_lock(&topics->write_lock);
    bool removed = json_object_size(topics->names) == 0 || remove_all(topics, err);

    pthread_mutex_unlock(&topics->write_lock);
    return removed;
}

uint64_t used_topics_resets(const struct used_topics *topics)
{
    return topics->link ? *topics->link->removal_count : topics->resets;
}

json_t *used_topics_list(struct used_topics *topics)
{
    json_t *list = json_array();
    const char *name;
    json_t *unused;

    pthread_mutex_lock(&topics->names_lock);
    json_t *names = topics->link ? list_shared(topics, "") : json_incref(topics->names);

    json_object_foreach (names, name, unused) {
        json_array_append_new(list, json_string(name));
    }
    pthread_mutex_unlock(&topics->names_lock);
    json_decref(names);
    return list;
}
