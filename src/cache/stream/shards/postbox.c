#include "cache/stream/shards/postbox.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/logger.h"
#include "cache/stream/shards/exchange.h"
#include "cache/stream/shards/survey.h"
#include "log/own_topics.h"
#include "log/topics.h"

enum {
    PARCELS_IN_A_TURN = 16,
    RETRY_MS = 1000,
    PURGE_MS = 30000,
};

static const char record_kind[] = "postbox";

struct postbox {
    struct site *site;
    struct arena arena;
    struct outlet outlet;
    struct followed_topic topic;
    struct follower *follower;
    int64_t retry_ms;

    struct topic_record next; /* If it is held, its query has yet to come to this bay. */
    bool is_held;
    struct parcel parcel;

    int64_t position; /* After the last parcel delivered. */
    int64_t saved;
    int64_t purged;
    int64_t purge_ms;
    bool must_save;
};

struct postbox *postbox_open(struct site *site, uint32_t slot_count, struct error *err)
{
    struct postbox *postbox = memory_alloc(1, sizeof *postbox);
    struct epoch *epoch = &site->durable;
    int32_t count = (int32_t)site->bay;

    postbox->site = site;
    if (!own_topics_open_repartition(site->log, 2 * (int32_t)slot_count, &postbox->arena,
                                     &postbox->outlet, err)) {
        postbox_close(postbox);
        return NULL;
    }
    if (epoch_get_record(epoch, record_kind, 0, &epoch->value)) {
        postbox->saved = decode_signed(&(struct decoder){.rest = buffer_slice(&epoch->value)});
    }
    postbox->position = postbox->saved;
    postbox->purge_ms = clock_steady_ms() + PURGE_MS;
    postbox->topic = (struct followed_topic){
        postbox->outlet.topic, count, arena_alloc(&postbox->arena, site->bay, sizeof(int64_t))};
    for (int32_t i = 0; i < count; i++) {
        postbox->topic.positions[i] = FOLLOWER_UNREAD;
    }
    return postbox;
}

void postbox_close(struct postbox *postbox)
{
    if (!postbox) {
        return;
    }
    if (postbox->follower) {
        follower_close(postbox->follower);
    }
    parcel_free(&postbox->parcel);
    arena_free(&postbox->arena);
    free(postbox);
}

void postbox_send(struct postbox *postbox, uint32_t bay, struct slice parcel)
{
    struct epoch *epoch = &postbox->site->durable;
    struct record record = {.value = parcel, .timestamp_ms = clock_wall_ms()};

    epoch->state.failed =
        epoch->state.failed || !outbox_add(&epoch->outbox, &postbox->outlet, (int32_t)bay - 1,
                                           &record, &epoch->state.error);
}

static void wake_site(void *site)
{
    turnstile_wake(&((struct site *)site)->turnstile);
}

static void pause_reading(struct postbox *postbox, struct error *err)
{
    error_context(err, "reading what other shards have sent");
    logger_report(err->code == ERROR_UNAVAILABLE ? LOGGER_DEBUG : LOGGER_ERROR, err);
    if (postbox->follower) {
        follower_close(postbox->follower);
    }
    postbox->follower = NULL;
    postbox->retry_ms = clock_steady_ms() + RETRY_MS;
}

static bool find_next(struct postbox *postbox)
{
    struct site *site = postbox->site;
    struct follower_spec spec = {&postbox->topic, 1, wake_site, .context = site};
    size_t topic;

    if (!postbox->follower && clock_steady_ms() < postbox->retry_ms) {
        return false;
    }
    if (!postbox->follower) {
        postbox->topic.positions[site->bay - 1] = postbox->position;
        postbox->follower = follower_open(site->log, &spec, &site->error);
    }
    enum store_result result =
        postbox->follower ? follower_next(postbox->follower, &topic, &postbox->next, &site->error)
                          : STORE_FAILED;

    if (result == STORE_FAILED) {
        pause_reading(postbox, &site->error);
    }
    return result == STORE_FOUND;
}

static bool deliver(struct postbox *postbox)
{
    struct site *site = postbox->site;
    const struct record *record = &postbox->next.record;

    if (!parcel_decode(record->value, &postbox->parcel)) {
        state_damaged(&site->durable.state, "a record of the repartition topic");
        return false;
    }
    struct query *query = site_find_query(site, postbox->parcel.query);

    if (!query && !survey_is_dropped(site->survey, postbox->parcel.query)) {
        return false;
    }
    if (query) {
        exchange_deliver(query, &postbox->parcel, record->value, (int64_t)record->offset);
    }
    if (query && query_can_run(query)) {
        query_begin(query);
    }
    postbox->position = (int64_t)record->offset + 1;
    postbox->must_save |= postbox->parcel.events.length > 0;
    return true;
}

bool postbox_run(struct postbox *postbox)
{
    size_t count = 0;

    while (postbox && count < PARCELS_IN_A_TURN && (postbox->is_held || find_next(postbox))) {
        postbox->is_held = !deliver(postbox);
        if (postbox->is_held || postbox->parcel.events.length) {
            return count > 0 || !postbox->is_held;
        }
        count++;
    }
    return count > 0;
}

void postbox_save(struct postbox *postbox)
{
    if (!postbox || postbox->position == postbox->saved ||
        !(postbox->must_save || clock_steady_ms() >= postbox->purge_ms)) {
        return;
    }
    struct site *site = postbox->site;
    struct buffer *record = &site->durable.value;

    for (size_t i = 0; i < site->query_count; i++) {
        if (site->queries[i]->has_unsaved_mail) {
            query_save(site->queries[i]);
        }
    }
    buffer_reset(record);
    buffer_append_signed(record, postbox->position);
    epoch_put_record(&site->durable, record_kind, 0, buffer_slice(record));
    postbox->saved = postbox->position;
    postbox->must_save = false;
}

int64_t postbox_tidy(struct postbox *postbox)
{
    if (!postbox) {
        return INT64_MAX;
    }
    struct site *site = postbox->site;

    if (clock_steady_ms() >= postbox->purge_ms) {
        if (postbox->saved > postbox->purged &&
            own_topics_purge(site->log, postbox->topic.name, (int32_t)site->bay - 1, postbox->saved,
                             &site->error)) {
            postbox->purged = postbox->saved;
        }
        postbox->purge_ms = clock_steady_ms() + PURGE_MS;
    }
    return postbox->follower ? postbox->purge_ms : postbox->retry_ms;
}
