#include "cluster/bulletin.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/logger.h"
#include "base/memory.h"
#include "connect/spread/link.h"
#include "log/follower.h"
#include "log/own_topics.h"
#include "log/topics.h"

struct bulletin {
    struct log *log;
    struct arena arena;
    struct outlet outlet;
    struct followed_topic topic;
    struct follower_spec reading;
    struct follower *follower;
    int64_t position;
    int64_t shown_position;
    json_t *changes; /* Since then. */

    pthread_mutex_t lock;
    json_t *entries;
    _Atomic uint64_t removal_count;
};

struct bulletin *bulletin_open(struct log *log, void (*wake)(void *context), void *context,
                               struct error *err)
{
    struct bulletin *bulletin = memory_alloc(1, sizeof *bulletin);

    bulletin->log = log;
    bulletin->shown_position = -1;
    bulletin->changes = json_object();
    bulletin->entries = json_object();
    pthread_mutex_init(&bulletin->lock, NULL);
    if (!own_topics_open_bulletin(log, &bulletin->arena, &bulletin->outlet, err)) {
        bulletin_close(bulletin);
        return NULL;
    }
    bulletin->topic = (struct followed_topic){bulletin->outlet.topic, 1, &bulletin->position};
    bulletin->reading = (struct follower_spec){&bulletin->topic, 1, wake, .context = context};
    return bulletin;
}

static void stop_reading(struct bulletin *bulletin)
{
    if (bulletin->follower) {
        follower_close(bulletin->follower);
        bulletin->follower = NULL;
    }
}

void bulletin_close(struct bulletin *bulletin)
{
    stop_reading(bulletin);
    json_decref(bulletin->changes);
    json_decref(bulletin->entries);
    arena_free(&bulletin->arena);
    free(bulletin);
}

const struct outlet *bulletin_outlet(const struct bulletin *bulletin)
{
    return &bulletin->outlet;
}

const _Atomic uint64_t *bulletin_removal_count(const struct bulletin *bulletin)
{
    return &bulletin->removal_count;
}

static bool read_changes(struct bulletin *bulletin, struct error *err)
{
    enum store_result result = STORE_FAILED;
    struct topic_record found;
    size_t topic;

    if (!bulletin->follower) {
        bulletin->follower = follower_open(bulletin->log, &bulletin->reading, err);
    }
    while (bulletin->follower &&
           (result = follower_next(bulletin->follower, &topic, &found, err)) == STORE_FOUND) {
        struct slice key = found.record.key;
        struct slice text = found.record.value;
        json_t *value =
            text.data ? json_loadb(text.data, text.length, JSON_DECODE_ANY, NULL) : NULL;

        json_object_setn_new(bulletin->changes, key.data, key.length, value ? value : json_null());
    }
    return result != STORE_FAILED;
}

/* Returns whether the catalog's objects have changed. */
static bool show_changes(struct bulletin *bulletin)
{
    bool has_new_objects = bulletin->shown_position < 0;
    const char *key;
    json_t *value;

    pthread_mutex_lock(&bulletin->lock);
    json_object_foreach (bulletin->changes, key, value) {
        has_new_objects |= slice_starts_with(slice_of(key), slice_of(BULLETIN_OBJECTS));
        if (json_is_null(value)) {
            json_object_del(bulletin->entries, key);
            bulletin->removal_count++;
        } else {
            json_object_set(bulletin->entries, key, value);
        }
    }
    pthread_mutex_unlock(&bulletin->lock);
    json_object_clear(bulletin->changes);
    bulletin->shown_position = bulletin->position;
    return has_new_objects;
}

struct bulletin_news bulletin_read(struct bulletin *bulletin)
{
    struct error err;
    struct bulletin_news news = {.has_failed = !read_changes(bulletin, &err)};

    if (news.has_failed) {
        error_context(&err, "reading the cluster's catalog");
        logger_report(err.code == ERROR_UNAVAILABLE ? LOGGER_DEBUG : LOGGER_ERROR, &err);
        stop_reading(bulletin);
    } else if (follower_is_at_end(bulletin->follower)) {
        news.has_new_objects = show_changes(bulletin);
    }
    news.position = bulletin->shown_position;
    return news;
}

json_t *bulletin_list(struct bulletin *bulletin, const char *prefix)
{
    json_t *matches = json_object();
    const char *key;
    json_t *value;

    pthread_mutex_lock(&bulletin->lock);
    json_object_foreach (bulletin->entries, key, value) {
        if (slice_starts_with(slice_of(key), slice_of(prefix))) {
            json_object_set(matches, key + strlen(prefix), value);
        }
    }
    pthread_mutex_unlock(&bulletin->lock);
    return matches;
}

bool bulletin_find_end(struct bulletin *bulletin, int64_t *end, struct error *err)
{
    struct offset_range range = {0};
    bool is_found = topics_read_ranges(bulletin->log, bulletin->outlet.topic, &range, 1, err);

    *end = range.end;
    return is_found;
}
