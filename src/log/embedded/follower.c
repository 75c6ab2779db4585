/* The embedded follower: a reader whose rounds go on for as long as its topics grow. */
#include <stdlib.h>

#include "log/embedded/reader.h"

struct embedded_follower {
    struct follower follower;
    struct reader reader;
    struct topic **topics; /* The reader holds them. */
    struct arena arena;
    _Atomic bool has_news;

    /* The broker's lock guards these. */
    uint64_t notified_sequence;
    struct embedded_follower *next;
};

void followers_notify(struct broker *broker)
{
    for (struct embedded_follower *each = broker->followers; each; each = each->next) {
        const struct follower_spec *spec = &each->follower.spec;
        bool has_news = false;

        for (size_t i = 0; i < spec->topic_count; i++) {
            has_news |= each->topics[i]->is_deleted ||
                        each->topics[i]->last_sequence > each->notified_sequence;
        }
        each->notified_sequence = broker->next_sequence;
        if (has_news) {
            each->has_news = true;
            spec->wake(spec->context);
        }
    }
}

/* It needs the lock. */
static bool add_cursors(struct embedded_follower *follower, struct error *err)
{
    const struct follower_spec *spec = &follower->follower.spec;

    for (size_t i = 0; i < spec->topic_count; i++) {
        const struct followed_topic *wanted = &spec->topics[i];
        struct topic *topic = broker_find(follower->reader.broker, wanted->name);

        if (!topic || topic->partition_count != wanted->partition_count) {
            return topics_refuse_missing(wanted->name, err);
        }
        follower->topics[i] = topic;
        for (int32_t partition = 0; partition < topic->partition_count; partition++) {
            reader_add(&follower->reader, topic, partition)->position =
                wanted->positions[partition];
        }
    }
    return true;
}

static void close_follower(struct follower *base)
{
    struct embedded_follower *follower = (struct embedded_follower *)base;
    struct broker *broker = follower->reader.broker;
    struct embedded_follower **link = &broker->followers;

    pthread_mutex_lock(&broker->lock);
    while (*link && *link != follower) {
        link = &(*link)->next;
    }
    if (*link) {
        *link = follower->next;
    }
    reader_clear(&follower->reader);
    pthread_mutex_unlock(&broker->lock);
    arena_free(&follower->arena);
    free(follower->topics);
    free(follower);
}

static struct follower *open_follower(struct log *log, const struct follower_spec *spec,
                                      struct error *err)
{
    struct embedded_follower *follower = memory_alloc(1, sizeof *follower);
    struct broker *broker = broker_of(log);

    follower->follower = (struct follower){.log = log, .spec = *spec};
    follower->reader.broker = broker;
    follower->topics = memory_alloc(spec->topic_count, sizeof *follower->topics);
    follower->has_news = true;
    pthread_mutex_lock(&broker->lock);
    bool is_open = add_cursors(follower, err);

    if (is_open) {
        follower->next = broker->followers;
        broker->followers = follower;
    }
    pthread_mutex_unlock(&broker->lock);
    if (!is_open) {
        close_follower(&follower->follower);
        return NULL;
    }
    return &follower->follower;
}

static bool start_round(struct embedded_follower *follower, struct error *err)
{
    follower->has_news = false;
    for (size_t i = 0; i < follower->follower.spec.topic_count; i++) {
        if (follower->topics[i]->is_deleted) {
            return topics_refuse_missing(follower->topics[i]->name, err);
        }
    }
    return reader_start_round(&follower->reader, err);
}

/* Compaction and retention leave gaps that no record's offset would carry a position over. */
static void end_round(struct embedded_follower *follower)
{
    const struct follower_spec *spec = &follower->follower.spec;
    const struct cursor *cursor = follower->reader.cursors;

    for (size_t i = 0; i < spec->topic_count; i++) {
        for (int32_t partition = 0; partition < spec->topics[i].partition_count; partition++) {
            spec->topics[i].positions[partition] = cursor++->position;
        }
    }
    reader_rest(&follower->reader);
}

static enum store_result next(struct follower *base, size_t *topic, struct topic_record *out,
                              struct error *err)
{
    struct embedded_follower *follower = (struct embedded_follower *)base;

    if (base->is_at_end && !follower->has_news) {
        return STORE_MISSING;
    }
    arena_reset(&follower->arena);
    if (follower->reader.heap_count == 0 && follower->has_news && !start_round(follower, err)) {
        return STORE_FAILED;
    }
    enum store_result result = reader_next(&follower->reader, &follower->arena, out, err);

    base->is_at_end = result == STORE_MISSING;
    if (result == STORE_MISSING) {
        end_round(follower);
    } else if (result == STORE_FOUND) {
        for (*topic = 0; follower->topics[*topic]->name != out->topic;) {
            ++*topic;
        }
        base->spec.topics[*topic].positions[out->partition] = (int64_t)out->record.offset + 1;
    }
    return result;
}

const struct follower_backend embedded_follower = {
    .open = open_follower,
    .next = next,
    .close = close_follower,
};
