/*
 * The embedded consumer, and how a group's members share partitions.
 *
 * A member joins at its first poll. Whenever the members or their topics change, all become
 * stale. Each gives up its partitions at its next poll, and once none that is stale holds any,
 * each takes its new share. So no partition ever has two readers, unless a member stays away
 * from polling for so long that it is put out of the group.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/clock.h"
#include "base/logger.h"
#include "base/text.h"
#include "log/embedded/groups.h"
#include "log/embedded/reader.h"

/* All but the reader's rounds is guarded by the broker's lock. */
struct member {
    struct consumer consumer;
    struct broker *broker;
    struct member *next;
    bool has_joined;
    int64_t longest_absence_ms;
    const char *reset_policy;

    uint64_t topics_version;
    struct topic **topics; /* Those that it subscribes to: held, in order of id. */
    size_t topic_count;
    uint64_t notified_sequence;

    bool is_stale;
    int64_t stale_since_ms;
    bool is_assigned;
    bool is_expelled; /* It is assigned, but the others no longer wait for it. */
    struct reader reader;
};

static struct member *self(struct consumer *consumer)
{
    return (struct member *)consumer;
}

static bool is_in_group(const struct member *member, const char *group)
{
    return strcmp(member->consumer.spec.group, group) == 0;
}

/* The next member of the same group after `other`, or the first if that is NULL. */
static struct member *next_peer(const struct member *member, const struct member *other)
{
    struct member *next = other ? other->next : member->broker->members;

    while (next && (next->is_expelled || !is_in_group(next, member->consumer.spec.group))) {
        next = next->next;
    }
    return next;
}

bool members_exist(const struct broker *broker, const char *group)
{
    for (const struct member *member = broker->members; member; member = member->next) {
        if (is_in_group(member, group)) {
            return true;
        }
    }
    return false;
}

void members_notify(struct broker *broker)
{
    followers_notify(broker);
    for (struct member *member = broker->members; member; member = member->next) {
        bool has_news = member->topics_version != broker->topics_version;

        for (size_t i = 0; !has_news && i < member->topic_count; i++) {
            has_news = member->topics[i]->last_sequence > member->notified_sequence;
        }
        member->notified_sequence = broker->next_sequence;
        if (has_news) {
            consumer_notify(&member->consumer);
        }
    }
}

static void start_rebalance(struct member *member)
{
    for (struct member *peer = next_peer(member, NULL); peer; peer = next_peer(member, peer)) {
        if (!peer->is_stale) {
            peer->is_stale = true;
            peer->stale_since_ms = clock_steady_ms();
        }
        consumer_notify(&peer->consumer);
    }
}

static void release_topics(struct topic **topics, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        topic_release(topics[i]);
    }
    free(topics);
}

static int compare_ids(const void *left, const void *right)
{
    uint32_t left_id = (*(struct topic *const *)left)->id;
    uint32_t right_id = (*(struct topic *const *)right)->id;

    return (left_id > right_id) - (left_id < right_id);
}

/* A pattern may be slow, so names are matched without the lock. */
static void match_topics(struct member *member)
{
    struct broker *broker = member->broker;
    size_t count = 0;
    size_t wanted = 0;

    pthread_mutex_lock(&broker->lock);
    struct topic **topics = memory_alloc(broker->topics.count + 1, sizeof *topics);

    member->topics_version = broker->topics_version;
    for (size_t index = 0; (topics[count] = broker_next(broker, &index));) {
        topic_hold(topics[count++]);
    }
    pthread_mutex_unlock(&broker->lock);
    for (size_t i = 0; i < count; i++) {
        struct topic *topic = topics[i];

        if (consumer_wants(&member->consumer, topic->name)) {
            topics[i] = topics[wanted];
            topics[wanted++] = topic;
        }
    }
    qsort(topics, wanted, sizeof *topics, compare_ids);
    pthread_mutex_lock(&broker->lock);
    for (size_t i = wanted; i < count; i++) {
        topic_release(topics[i]);
    }
    bool has_changed = !member->has_joined || wanted != member->topic_count ||
                       memcmp(topics, member->topics, wanted * sizeof *topics) != 0;

    release_topics(member->topics, member->topic_count);
    member->topics = topics;
    member->topic_count = wanted;
    if (!member->has_joined) {
        member->has_joined = true;
        member->next = broker->members;
        broker->members = member;
    }
    if (has_changed) {
        start_rebalance(member);
    }
    pthread_mutex_unlock(&broker->lock);
}

static void give_up_partitions(struct member *member)
{
    struct consumer *consumer = &member->consumer;

    if (consumer->spec.on_revoked && member->reader.count) {
        consumer->spec.on_revoked(consumer->spec.context);
    }
    pthread_mutex_lock(&member->broker->lock);
    reader_clear(&member->reader);
    member->is_assigned = false;
    member->is_expelled = false;
    start_rebalance(member);
    pthread_mutex_unlock(&member->broker->lock);
}

/* Whether every peer has let go of what it had before this rebalance. */
static bool may_assign(struct member *member)
{
    for (struct member *peer = next_peer(member, NULL); peer; peer = next_peer(member, peer)) {
        if (!peer->is_stale || !peer->is_assigned) {
            continue;
        }
        member->consumer.next_take_ms = peer->stale_since_ms + peer->longest_absence_ms;
        if (clock_steady_ms() < member->consumer.next_take_ms) {
            return false;
        }
        logger_write(LOGGER_WARNING,
                     "a member of group \"%s\" did not poll within max.poll.interval.ms, and "
                     "loses its partitions",
                     member->consumer.spec.group);
        peer->is_expelled = true;
    }
    member->consumer.next_take_ms = INT64_MAX;
    return true;
}

static bool subscribes(const struct member *member, struct topic *topic)
{
    return bsearch(&topic, member->topics, member->topic_count, sizeof topic, compare_ids) != NULL;
}

/* A topic's partitions go round its subscribers, from one that its id picks. */
static void take_share(struct member *member, struct topic *topic)
{
    uint32_t subscribers = 1;
    uint32_t rank = 0;

    for (struct member *peer = next_peer(member, NULL); peer; peer = next_peer(member, peer)) {
        if (peer == member) {
            rank = subscribers - 1;
        } else {
            subscribers += subscribes(peer, topic);
        }
    }
    for (int32_t i = 0; i < topic->partition_count; i++) {
        if ((topic->id + (uint32_t)i) % subscribers == rank) {
            reader_add(&member->reader, topic, i);
        }
    }
}

/* It needs the lock. The offsets are in the order of the cursors. NULL on failure. */
static struct group_offset *assign(struct member *member, struct error *err)
{
    struct consumer *consumer = &member->consumer;
    struct reader *reader = &member->reader;

    for (size_t i = 0; i < member->topic_count; i++) {
        take_share(member, member->topics[i]);
    }
    member->is_stale = false;
    member->is_assigned = true;
    struct group_offset *offsets =
        arena_alloc(&consumer->poll_arena, reader->count + 1, sizeof *offsets);

    for (size_t i = 0; i < reader->count; i++) {
        offsets[i].topic = reader->cursors[i].topic->name;
        offsets[i].partition = reader->cursors[i].partition;
        if (!groups_get(member->broker, consumer->spec.group, reader->cursors[i].topic,
                        &consumer->poll_arena, &offsets[i], err)) {
            return NULL;
        }
    }
    return offsets;
}

/* It needs the lock. An offset before the start is left for the reader, which logs the loss. */
static bool place_cursor(struct member *member, struct cursor *cursor, int64_t offset,
                         struct error *err)
{
    const struct partition *partition = &cursor->topic->partitions[cursor->partition];
    const char *group = member->consumer.spec.group;

    cursor->position = offset;
    if (offset >= 0 && offset <= partition->end) {
        return true;
    }
    if (strcmp(member->reset_policy, "none") == 0) {
        error_set(err, ERROR_CONFIG,
                  "group \"%s\" has no valid offset in topic \"%s\", partition %" PRId32, group,
                  cursor->topic->name, cursor->partition);
        error_cause(err, "Its auto.offset.reset is none.");
        return false;
    }
    if (offset >= 0) {
        logger_write(LOGGER_WARNING,
                     "group \"%s\" has offset %" PRId64 " past the end of topic \"%s\", partition "
                     "%" PRId32 ", and starts at the %s",
                     group, offset, cursor->topic->name, cursor->partition, member->reset_policy);
    }
    bool is_latest = strcmp(member->reset_policy, "latest") == 0;

    cursor->position = is_latest ? partition->end : partition->start;
    return true;
}

static bool take_partitions(struct member *member, struct error *err)
{
    struct consumer *consumer = &member->consumer;
    struct reader *reader = &member->reader;

    pthread_mutex_lock(&member->broker->lock);
    bool must_wait = !may_assign(member);
    struct group_offset *offsets = must_wait ? NULL : assign(member, err);

    pthread_mutex_unlock(&member->broker->lock);
    if (!offsets) {
        return must_wait;
    }
    if (consumer->spec.on_assigned && reader->count) {
        consumer->spec.on_assigned(consumer->spec.context, offsets, reader->count);
    }
    bool is_placed = true;

    pthread_mutex_lock(&member->broker->lock);
    for (size_t i = 0; is_placed && i < reader->count; i++) {
        is_placed = place_cursor(member, &reader->cursors[i], offsets[i].offset, err);
    }
    pthread_mutex_unlock(&member->broker->lock);
    return is_placed;
}

static bool follow_group(struct member *member, struct error *err)
{
    if (!member->has_joined || member->topics_version != member->broker->topics_version) {
        match_topics(member);
    }
    pthread_mutex_lock(&member->broker->lock);
    bool is_stale = member->is_stale;

    pthread_mutex_unlock(&member->broker->lock);
    if (is_stale && member->is_assigned) {
        give_up_partitions(member);
    }
    return !is_stale || take_partitions(member, err);
}

static bool read_records(struct member *member, struct error *err)
{
    struct consumer *consumer = &member->consumer;
    enum store_result result = STORE_FOUND;
    size_t bytes = 0;

    if (member->reader.heap_count == 0 && !reader_start_round(&member->reader, err)) {
        return false;
    }
    while (result == STORE_FOUND && consumer->record_count < consumer->most_records &&
           bytes < CONSUMER_POLL_BYTES) {
        struct topic_record *record = &consumer->records[consumer->record_count];

        result = reader_next(&member->reader, &consumer->poll_arena, record, err);
        if (result == STORE_FOUND) {
            consumer->record_count++;
            bytes += record_size(&record->record);
        }
    }
    return result != STORE_FAILED;
}

static bool take(struct consumer *consumer, struct error *err)
{
    struct member *member = self(consumer);
    bool is_well = follow_group(member, err) && (consumer->is_paused || read_records(member, err));

    reader_rest(&member->reader);
    return is_well;
}

/* Offsets in a topic that has been deleted are left out. It needs the lock. */
static bool store_offsets(struct member *member, const struct group_offset *offsets, size_t count,
                          struct error *err)
{
    struct group_offset *live = memory_alloc(count, sizeof *live);
    size_t live_count = 0;

    for (size_t i = 0; i < count; i++) {
        struct topic *topic = broker_find(member->broker, offsets[i].topic);

        if (topic && offsets[i].offset >= 0 && reader_has(&member->reader, topic)) {
            live[live_count++] = offsets[i];
        }
    }
    bool is_stored = groups_put(member->broker, member->consumer.spec.group, live, live_count, err);

    free(live);
    return is_stored;
}

static bool commit(struct consumer *consumer, const struct group_offset *offsets, size_t count,
                   struct error *err)
{
    struct member *member = self(consumer);

    pthread_mutex_lock(&member->broker->lock);
    bool is_stored = member->is_assigned && !member->is_expelled
                         ? store_offsets(member, offsets, count, err)
                         : consumer_refuse_lost(consumer, err);

    pthread_mutex_unlock(&member->broker->lock);
    return is_stored;
}

static const char *read_reset_policy(json_t *settings)
{
    const char *given = client_settings_text(settings, "auto.offset.reset");
    struct slice text = text_trim(slice_of(given ? given : "earliest"));

    if (strncasecmp(text.data, "none", text.length) == 0) {
        return "none";
    }
    return strncasecmp(text.data, "latest", text.length) == 0 ? "latest" : "earliest";
}

static struct consumer *open_member(struct log *log, const struct consumer_spec *spec,
                                    struct error *err)
{
    struct member *member = memory_alloc(1, sizeof *member);
    struct consumer *consumer = &member->consumer;

    if (!embedded_accept_overrides(CLIENT_CONSUMER, spec->overrides, err) ||
        !consumer_init(consumer, log, spec, err)) {
        free(member);
        return NULL;
    }
    member->broker = broker_of(log);
    member->reader = (struct reader){.broker = member->broker, .group = consumer->spec.group};
    member->reset_policy = read_reset_policy(consumer->settings);
    member->longest_absence_ms = 300 * 1000;
    if (!client_settings_number(consumer->settings, "max.poll.interval.ms",
                                &member->longest_absence_ms, err)) {
        consumer_close(consumer);
        return NULL;
    }
    return consumer;
}

static void close_member(struct consumer *consumer)
{
    struct member *member = self(consumer);
    struct broker *broker = member->broker;
    struct member **link = &broker->members;

    pthread_mutex_lock(&broker->lock);
    if (member->has_joined) {
        while (*link != member) {
            link = &(*link)->next;
        }
        *link = member->next;
        start_rebalance(member);
    }
    reader_clear(&member->reader);
    release_topics(member->topics, member->topic_count);
    pthread_mutex_unlock(&broker->lock);
    consumer_release(consumer);
    free(member);
}

const struct consumer_backend embedded_consumer = {
    .open = open_member,
    .take = take,
    .commit = commit,
    .close = close_member,
};
