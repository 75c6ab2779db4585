#include "cache/stream/query.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/logger.h"
#include "cache/space.h"
#include "cache/stream/stage.h"
#include "log/topics.h"

enum {
    RETRY_MS = 250
};

const char query_record_kind[] = "query";

/* Positions */

static void set_partition_count(struct query *query, struct followed_topic *topic, int32_t count)
{
    if (count > topic->partition_count) {
        int64_t *positions = arena_alloc(&query->arena, (size_t)count, sizeof *positions);

        for (int32_t i = 0; i < count; i++) {
            bool is_own = (uint32_t)i % query->placement.shard_count == query->shard;

            positions[i] = i < topic->partition_count ? topic->positions[i]
                           : is_own                   ? 0
                                                      : FOLLOWER_UNREAD;
        }
        topic->positions = positions;
    }
    topic->partition_count = count;
}

/* The result is to be freed. */
static struct offset_range *read_ranges(struct query *query, struct followed_topic *topic,
                                        struct error *err)
{
    struct log *log = query->site->log;
    int32_t count = 0;

    if (!topics_count_partitions(log, topic->name, &count, err)) {
        /* Any topic that takes the name is read from its start. */
        topic->partition_count = err->code == ERROR_NOT_FOUND ? 0 : topic->partition_count;
        return NULL;
    }
    struct offset_range *ranges = memory_alloc((size_t)count, sizeof *ranges);

    if (!topics_read_ranges(log, topic->name, ranges, count, err)) {
        free(ranges);
        return NULL;
    }
    set_partition_count(query, topic, count);
    for (int32_t i = 0; i < count; i++) {
        int64_t position = topic->positions[i];

        if (position != FOLLOWER_UNREAD &&
            (position < ranges[i].start || position > ranges[i].end)) {
            topic->positions[i] = ranges[i].start;
        }
    }
    return ranges;
}

static bool starts_at_end(const struct query *query, size_t topic)
{
    const struct query_source *first = query->sources;

    while (first->topic != topic) {
        first++;
    }
    bool is_table = first->stage->node->is_table;

    return !query->plan->ends_at_present && query->plan->starts_at_end[is_table] &&
           !(is_table && query->source_count > 1);
}

bool query_find_start(struct query *query, struct error *err)
{
    query->ends = arena_alloc(&query->arena, query->topic_count, sizeof *query->ends);
    for (size_t i = 0; i < query->topic_count; i++) {
        struct followed_topic *topic = &query->topics[i];
        struct offset_range *ranges = read_ranges(query, topic, err);

        if (!ranges) {
            return false;
        }
        query->ends[i] =
            arena_alloc(&query->arena, (size_t)topic->partition_count, sizeof(int64_t));
        for (int32_t partition = 0; partition < topic->partition_count; partition++) {
            query->ends[i][partition] = ranges[partition].end;
            topic->positions[partition] =
                starts_at_end(query, i) ? ranges[partition].end : ranges[partition].start;
        }
        free(ranges);
    }
    query->knows_topics = true;
    return true;
}

/* A partition that it takes for one of these, and that does not exist, is dropped when it checks.
 */
void query_start_at(struct query *query, const struct progress *start)
{
    size_t count = query->topic_count;

    for (size_t i = 0; i < count; i++) {
        struct followed_topic *topic = &query->topics[i];

        set_partition_count(query, topic, (int32_t)((start->count + count - 1) / count));
        for (int32_t partition = 0; partition < topic->partition_count; partition++) {
            if (topic->positions[partition] != FOLLOWER_UNREAD) {
                topic->positions[partition] = progress_get(start, (size_t)partition * count + i);
            }
        }
    }
}

const struct progress *query_known_ends(struct query *query)
{
    struct error err;

    if (query->ends_epoch != query->epoch->number &&
        !progress_read_ends(&query->known_ends, query->site->log, query->topics, query->topic_count,
                            &err)) {
        logger_report(LOGGER_DEBUG, &err);
    }
    query->ends_epoch = query->epoch->number;
    return &query->known_ends;
}

/* One that ends at the present keeps to the partitions that it found. */
bool query_check_topics(struct query *query, struct error *err)
{
    for (size_t i = 0; i < query->topic_count && !query->knows_topics; i++) {
        int32_t count = query->topics[i].partition_count;
        struct offset_range *ranges = read_ranges(query, &query->topics[i], err);

        if (!ranges) {
            return false;
        }
        if (query->plan->ends_at_present && count < query->topics[i].partition_count) {
            query->topics[i].partition_count = count;
        }
        free(ranges);
    }
    query->knows_topics = false;
    return true;
}

static void restore_topic(struct query *query, struct decoder *record)
{
    struct slice name = decode_sized(record);
    struct followed_topic unknown = {0};
    struct followed_topic *topic = &unknown;

    for (size_t i = 0; i < query->topic_count; i++) {
        topic = slice_equal(name, slice_of(query->topics[i].name)) ? &query->topics[i] : topic;
    }
    set_partition_count(query, topic, (int32_t)decode_varint(record));
    for (int32_t i = 0; i < topic->partition_count; i++) {
        topic->positions[i] = decode_signed(record);
    }
}

bool query_restore(struct query *query)
{
    struct epoch *epoch = query->epoch;

    if (!epoch_get_record(epoch, query_record_kind, query->id, &epoch->value)) {
        return false;
    }
    struct decoder record = {.rest = buffer_slice(&epoch->value)};

    for (uint64_t count = decode_varint(&record); count > 0 && !record.failed; count--) {
        restore_topic(query, &record);
    }
    for (size_t i = 0; i < query->stage_count; i++) {
        for (size_t clock = 0; query->stages[i]->class->is_stateful && clock < STAGE_CLOCKS;
             clock++) {
            query->stages[i]->clocks[clock] = decode_signed(&record);
        }
        if (query->stages[i]->class->restore) {
            query->stages[i]->class->restore(query->stages[i], &record);
        }
    }
    if (record.failed || record.rest.length) {
        state_damaged(&epoch->state, "a query's position");
    }
    return true;
}

void query_save(struct query *query)
{
    struct buffer *record = &query->epoch->value;

    buffer_reset(record);
    buffer_append_varint(record, query->topic_count);
    for (size_t i = 0; i < query->topic_count; i++) {
        const struct followed_topic *topic = &query->topics[i];

        buffer_append_sized(record, slice_of(topic->name));
        buffer_append_varint(record, (uint64_t)topic->partition_count);
        for (int32_t partition = 0; partition < topic->partition_count; partition++) {
            buffer_append_signed(record, topic->positions[partition]);
        }
    }
    for (size_t i = 0; i < query->stage_count; i++) {
        for (size_t clock = 0; query->stages[i]->class->is_stateful && clock < STAGE_CLOCKS;
             clock++) {
            buffer_append_signed(record, query->stages[i]->clocks[clock]);
        }
        if (query->stages[i]->class->save) {
            query->stages[i]->class->save(query->stages[i], record);
        }
    }
    query->has_unsaved_mail = false;
    epoch_put_record(query->epoch, query_record_kind, query->id, buffer_slice(record));
}

void query_measure(struct query *query)
{
    struct epoch *epoch = query->epoch;

    space_start_key(&epoch->key, query->space);
    query->status.state_bytes =
        store_prefix_size(epoch->state.store, STORE_STATE, buffer_slice(&epoch->key));
}

/* Running */

bool query_begin(struct query *query)
{
    struct error *err = &query->epoch->error;

    if (query->has_begun) {
        return true;
    }
    query->has_begun = true;
    for (size_t i = 0; i < query->stage_count; i++) {
        struct stage *stage = query->stages[i];

        if (stage->class->begin && !stage->class->begin(stage, err)) {
            query_stall(query, err);
            return false;
        }
    }
    return true;
}

static bool read_event(struct epoch *epoch, struct query_source *source,
                       const struct topic_record *record)
{
    struct preview *preview = source->previews ? &source->previews[record->partition] : NULL;

    if (!preview || !preview->is_set) {
        return codec_read(&source->codec, record, &epoch->scratch, &source->event, &epoch->error);
    }
    preview->is_set = false;
    source->event = preview->event;
    return true;
}

/* Every source of the topic reads the record before any takes it, since reading may have to wait.
 */
static bool read_record(struct query *query, size_t topic, const struct topic_record *record)
{
    struct epoch *epoch = query->epoch;

    for (size_t i = 0; i < query->topic_source_count; i++) {
        struct query_source *source = &query->sources[i];

        source->has_event = source->topic == topic && read_event(epoch, source, record);
        if (source->has_event || source->topic != topic) {
            continue;
        }
        if (epoch->error.code == ERROR_UNAVAILABLE) {
            query_stall(query, &epoch->error);
            return false;
        }
        report_unread_record(query, &source->codec, &epoch->error);
    }
    return true;
}

static void end_step(struct query *query)
{
    query->allowance = (struct allowance){0};
    arena_reset(&query->epoch->scratch);
}

void query_take(struct query *query, size_t topic, const struct topic_record *record)
{
    query->record = record;
    if (read_record(query, topic, record)) {
        query->topics[topic].positions[record->partition] = (int64_t)record->record.offset + 1;
        query->status.records_read++;
        query->has_worked = true;
        for (size_t i = 0; i < query->topic_source_count; i++) {
            struct query_source *source = &query->sources[i];

            if (source->has_event) {
                query->last_ms = source->event.time_ms;
                query->read_ms = time_later(query->read_ms, query->last_ms);
                source->stage->class->take(source->stage, 0, &source->event);
            }
        }
    }
    query->record = NULL;
    end_step(query);
}

int64_t query_time_of(struct query *query, size_t topic, const struct topic_record *record)
{
    struct query_source *source = query->sources;

    while (source->topic != topic) {
        source++;
    }
    if (!source->codec.source->time.expr) {
        return record->record.timestamp_ms;
    }
    if (!source->previews) {
        source->preview_count = query->topics[topic].partition_count;
        source->previews = memory_alloc((size_t)source->preview_count, sizeof *source->previews);
    }
    struct preview *preview = &source->previews[record->partition];

    arena_reset(&preview->arena);
    preview->is_set =
        codec_read(&source->codec, record, &preview->arena, &preview->event, &query->epoch->error);
    return preview->is_set ? preview->event.time_ms : record->record.timestamp_ms;
}

void query_forget_previews(struct query *query)
{
    for (size_t i = 0; i < query->topic_source_count; i++) {
        struct query_source *source = &query->sources[i];

        while (source->preview_count) {
            arena_free(&source->previews[--source->preview_count].arena);
        }
        free(source->previews);
        source->previews = NULL;
    }
}

static bool work_step(struct query *query)
{
    for (size_t i = query->stage_count; i-- > 0;) {
        struct stage *stage = query->stages[i];

        if (stage->class->work && stage->class->work(stage)) {
            return true;
        }
    }
    return false;
}

void query_work(struct query *query, size_t most_steps)
{
    for (size_t i = 0; i < most_steps && query->has_backlog && !query->has_ended; i++) {
        query->has_backlog = work_step(query);
        query->has_worked |= query->has_backlog;
        end_step(query);
        if (epoch_is_full(query->epoch)) {
            break;
        }
    }
}

void query_reveal_table(struct query *query, size_t most_steps)
{
    struct stage *target = query->stages[query->stage_count - 1];

    for (size_t i = 0; i < most_steps && query->hides_table; i++) {
        target->class->work(target);
        arena_reset(&query->epoch->scratch);
    }
}

void query_flush_stages(struct query *query)
{
    for (size_t i = 0; query->has_begun && !query->has_flushed && i < query->stage_count; i++) {
        if (query->stages[i]->class->flush) {
            query->stages[i]->class->flush(query->stages[i]);
        }
    }
    query->has_flushed = query->has_begun;
}

void query_flush(struct query *query)
{
    if (!query->has_begun) {
        return;
    }
    query_flush_stages(query);
    query->has_flushed = false;
    if (query->has_worked) {
        query->status.last_record_ms = clock_wall_ms();
    }
    if (query->has_worked && query->plan->target) {
        query_save(query);
    }
    query->has_worked = false;
    query->has_begun = false;
}

bool query_awaits_client(const struct query *query)
{
    return !query->is_live && query->client.is_full && query->client.is_full(query->client.context);
}

void query_stall(struct query *query, const struct error *err)
{
    if (!query->plan->target && err->code != ERROR_UNAVAILABLE) {
        query_end(query, PUSH_FAILED, err);
        return;
    }
    if (query->plan->target && strcmp(query->status.trouble.message, err->message) != 0) {
        logger_write(LOGGER_WARNING, "query %s waits: %s. %s", query->name, err->message,
                     err->cause);
    }
    query->status.is_stalled = true;
    query->status.trouble = *err;
    query->retry_ms = clock_steady_ms() + RETRY_MS;
}

void query_flush_client(struct query *query)
{
    if (query->has_unflushed_rows) {
        query->has_unflushed_rows = false;
        query->client.on_flush(query->client.context);
    }
}

void query_end(struct query *query, enum push_end end, const struct error *err)
{
    if (!query->has_ended) {
        query->has_ended = true;
        query_flush_client(query);
        query->client.on_end(query->client.context, end, err);
    }
}

void query_wake(struct query *query)
{
    query->is_woken = true;
    turnstile_wake(&query->site->turnstile);
}
