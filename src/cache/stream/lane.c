#include "cache/stream/lane.h"

#include <stdlib.h>

#include "log/topics.h"

enum {
    RECORDS_IN_A_TURN = 256,
    BYTES_IN_A_TURN = 256 * 1024,
    STEPS_FOR_A_RECORD = 32, /* Of a backlog, before the lane gives way. */
};

static struct epoch *desk_of(const struct query *query)
{
    return query->epoch->whole ? query->epoch : NULL;
}

static const char *signature_of(const struct query *query, struct buffer *text)
{
    buffer_printf(text, "%u of %u\n", query->shard, query->placement.shard_count);
    buffer_printf(text, "at %p\n", (void *)desk_of(query));
    for (size_t i = 0; i < query->topic_source_count; i++) {
        const struct ksql_source *source = query->sources[i].codec.source;

        buffer_printf(text, "%s %d %s\n", source->topic,
                      query->topics[query->sources[i].topic].partition_count,
                      source->time.expr ? source->name : "");
    }
    return buffer_text(text);
}

/* A lane that is at its end may be short of a query, but no other, or the query would wait for it.
 */
static bool can_carry(const struct lane *lane, const struct followed_topic *topics)
{
    bool may_be_short = follower_is_at_end(lane->follower);

    for (size_t i = 0; i < lane->topic_count; i++) {
        for (int32_t partition = 0; partition < topics[i].partition_count; partition++) {
            int64_t ahead = topics[i].positions[partition] - lane->topics[i].positions[partition];

            if (ahead < 0 || (ahead > 0 && !may_be_short)) {
                return false;
            }
        }
    }
    return true;
}

static void wake_site(void *context)
{
    turnstile_wake(&((struct lane *)context)->site->turnstile);
}

static int64_t time_of(void *context, size_t topic, const struct topic_record *record)
{
    const struct lane *lane = context;

    return query_time_of(lane->queries[0], topic, record);
}

static void close_lane(struct lane *lane)
{
    if (lane->follower) {
        follower_close(lane->follower);
    }
    free(lane->queries);
    arena_free(&lane->arena);
    free(lane);
}

static struct lane *open_lane(const struct query *query, const char *signature, struct error *err)
{
    struct lane *lane = memory_alloc(1, sizeof *lane);
    struct follower_spec spec = {
        .topic_count = query->topic_count, .wake = wake_site, .context = lane};

    lane->site = query->site;
    lane->desk = desk_of(query);
    lane->signature = arena_string(&lane->arena, signature);
    lane->topic_count = query->topic_count;
    spec.topics = lane->topics = arena_alloc(&lane->arena, lane->topic_count, sizeof *lane->topics);
    for (size_t i = 0; i < lane->topic_count; i++) {
        const struct followed_topic *topic = &query->topics[i];
        size_t size = (size_t)topic->partition_count * sizeof *topic->positions;

        lane->topics[i] = (struct followed_topic){
            .name = arena_string(&lane->arena, topic->name),
            .partition_count = topic->partition_count,
            .positions = memcpy(arena_alloc(&lane->arena, 1, size), topic->positions, size)};
    }
    for (size_t i = 0; i < query->topic_source_count; i++) {
        spec.time_of = query->sources[i].codec.source->time.expr ? time_of : spec.time_of;
    }
    lane->follower = follower_open(lane->site->log, &spec, err);
    if (!lane->follower) {
        close_lane(lane);
        return NULL;
    }
    lane->next = lane->site->lanes;
    lane->site->lanes = lane;
    return lane;
}

static void add_query(struct lane *lane, struct query *query)
{
    lane->queries = memory_resize(lane->queries, lane->query_count + 1, sizeof *lane->queries);
    lane->queries[lane->query_count++] = query;
    query->lane = lane;
}

void lane_join(struct query *query)
{
    struct lane *lane = query->site->lanes;
    struct buffer text = {0};
    struct error err;

    if (!query_check_topics(query, &err)) {
        query_stall(query, &err);
        return;
    }
    const char *signature = signature_of(query, &text);

    while (lane && !(lane->query_count && strcmp(lane->signature, signature) == 0 &&
                     can_carry(lane, query->topics))) {
        lane = lane->next;
    }
    lane = lane ? lane : open_lane(query, signature, &err);
    if (lane) {
        add_query(lane, query);
    } else {
        query_stall(query, &err);
    }
    buffer_free(&text);
}

void lane_leave(struct query *query)
{
    struct lane *lane = query->lane;

    for (size_t i = 0; lane && i < lane->query_count; i++) {
        if (lane->queries[i] == query) {
            lane->query_count--;
            memmove(&lane->queries[i], &lane->queries[i + 1],
                    (lane->query_count - i) * sizeof query);
            break;
        }
    }
    query->lane = NULL;
    query_forget_previews(query);
}

/* Checking now notices a topic that has gone, before another can take its name. */
static void fail_lane(struct lane *lane, const struct error *err)
{
    struct error other;

    while (lane->query_count) {
        struct query *query = lane->queries[lane->query_count - 1];

        lane_leave(query);
        query_stall(query, err->code == ERROR_UNAVAILABLE || query_check_topics(query, &other)
                               ? err
                               : &other);
    }
}

static bool wants(const struct query *query, size_t topic, const struct topic_record *record)
{
    int64_t offset = (int64_t)record->record.offset;

    return offset >= query->topics[topic].positions[record->partition] &&
           !(query->plan->ends_at_present && offset >= query->ends[topic][record->partition]);
}

/* Returns whether a backlog or a commit must come next. A query that cannot go on leaves. */
static bool deliver(struct lane *lane, size_t topic, const struct topic_record *record)
{
    bool must_pause = false;

    for (size_t i = 0; i < lane->query_count;) {
        struct query *query = lane->queries[i];

        if (wants(query, topic, record) && (query->has_begun || query_begin(query))) {
            query_take(query, topic, record);
            query_work(query, STEPS_FOR_A_RECORD);
        }
        if (query_can_run(query)) {
            must_pause |= query->has_backlog || epoch_is_full(query->epoch);
            i++;
        } else {
            lane_leave(query);
        }
    }
    return must_pause;
}

/* A query that waits for its client keeps a lane that is its own, and leaves one that is not. */
static bool is_ready(struct lane *lane)
{
    bool has_backlog = false;

    for (size_t i = 0; i < lane->query_count;) {
        struct query *query = lane->queries[i];
        bool awaits_client = query_can_run(query) && query_awaits_client(query);

        if (awaits_client && lane->query_count == 1) {
            return false;
        }
        if (awaits_client || !query_can_run(query)) {
            lane_leave(query);
        } else {
            has_backlog |= query->has_backlog;
            i++;
        }
    }
    return lane->query_count && !has_backlog;
}

/* A lane also moves past what is no record, such as the marker of a transaction. */
static void carry_query(const struct lane *lane, struct query *query)
{
    bool is_at_present = query->plan->ends_at_present;

    for (size_t i = 0; i < lane->topic_count; i++) {
        int64_t *positions = query->topics[i].positions;

        for (int32_t partition = 0; partition < lane->topics[i].partition_count; partition++) {
            int64_t position = lane->topics[i].positions[partition];

            if (position > positions[partition]) {
                positions[partition] = position;
                query->is_woken |= query->has_exchange; /* Other shards must hear of it. */
            }
            is_at_present = is_at_present && positions[partition] >= query->ends[i][partition];
        }
    }
    if (is_at_present) {
        query_end(query, PUSH_COMPLETED, NULL);
    }
    if (query->has_exchange && query->read_ms != query->last_ms &&
        follower_is_at_end(lane->follower)) {
        query->read_ms = query->last_ms; /* So one wild time does not put off all that follows. */
        query->is_woken = true;
    }
    query->is_live |= follower_is_at_end(lane->follower) && !query->plan->ends_at_present;
}

bool lane_run(struct lane *lane)
{
    enum store_result result = STORE_FOUND;
    struct topic_record record;
    struct error err;
    size_t count = 0;
    size_t topic;

    lane->awaits_log = false;
    if (!is_ready(lane)) {
        return false;
    }
    for (size_t bytes = 0;
         count < RECORDS_IN_A_TURN && bytes < BYTES_IN_A_TURN && lane->query_count;) {
        result = follower_next(lane->follower, &topic, &record, &err);
        if (result != STORE_FOUND) {
            break;
        }
        count++;
        bytes += record.record.value.length;
        if (deliver(lane, topic, &record)) {
            break;
        }
    }
    if (result == STORE_FAILED) {
        fail_lane(lane, &err);
    }
    for (size_t i = 0; i < lane->query_count; i++) {
        carry_query(lane, lane->queries[i]);
    }
    lane->awaits_log = result == STORE_MISSING && !follower_is_at_end(lane->follower);
    return count > 0;
}

/* Both are at their ends. The one that goes has no goals left to reach. */
static void merge_away(struct lane *lane)
{
    for (struct lane *other = lane->site->lanes; other && lane->query_count; other = other->next) {
        if (other == lane || !other->query_count || !follower_is_at_end(other->follower) ||
            strcmp(other->signature, lane->signature) != 0 || !can_carry(other, lane->topics)) {
            continue;
        }
        for (size_t i = 0; i < lane->query_count; i++) {
            query_forget_previews(lane->queries[i]);
            add_query(other, lane->queries[i]);
        }
        lane->query_count = 0;
    }
}

void lanes_tidy(struct site *site)
{
    for (struct lane **link = &site->lanes; *link;) {
        struct lane *lane = *link;

        if (follower_is_at_end(lane->follower) && lane_has_reached_goals(lane)) {
            merge_away(lane);
        }
        if (lane->query_count) {
            link = &lane->next;
        } else {
            *link = lane->next;
            close_lane(lane);
        }
    }
}

void lane_check_partitions(struct lane *lane)
{
    struct error err;
    int32_t count;

    for (size_t i = 0; i < lane->topic_count; i++) {
        const struct followed_topic *topic = &lane->topics[i];
        bool has_changed = topics_count_partitions(lane->site->log, topic->name, &count, &err)
                               ? count != topic->partition_count
                               : err.code == ERROR_NOT_FOUND;

        while (has_changed && lane->query_count) {
            lane_leave(lane->queries[0]);
        }
    }
}

bool lane_set_goals(struct lane *lane, struct error *err)
{
    if (!lane->goals) {
        lane->goals = arena_alloc(&lane->arena, lane->topic_count, sizeof *lane->goals);
        for (size_t i = 0; i < lane->topic_count; i++) {
            lane->goals[i] = arena_alloc(&lane->arena, (size_t)lane->topics[i].partition_count,
                                         sizeof **lane->goals);
        }
    }
    for (size_t i = 0; i < lane->topic_count; i++) {
        const struct followed_topic *topic = &lane->topics[i];

        if (!topics_read_ranges(lane->site->log, topic->name, lane->goals[i],
                                topic->partition_count, err)) {
            return false;
        }
    }
    return true;
}

bool lane_has_reached_goals(const struct lane *lane)
{
    if (lane->query_count == 0 ||
        (lane->query_count == 1 && query_awaits_client(lane->queries[0]))) {
        return true;
    }
    for (size_t i = 0; lane->goals && i < lane->topic_count; i++) {
        for (int32_t partition = 0; partition < lane->topics[i].partition_count; partition++) {
            if (lane->topics[i].positions[partition] < lane->goals[i][partition].end) {
                return false;
            }
        }
    }
    return true;
}

bool lane_reads_topic(const struct lane *lane, const char *name)
{
    for (size_t i = 0; i < lane->topic_count; i++) {
        if (strcmp(lane->topics[i].name, name) == 0) {
            return true;
        }
    }
    return false;
}
