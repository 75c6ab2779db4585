#include "cache/stream/shards/exchange.h"

#include "base/clock.h"
#include "cache/stream/shards/line.h"
#include "cache/stream/shards/postbox.h"

enum {
    PARCEL_BYTES = 64 * 1024, /* A receiver has one in memory for each sender. */
    LARGEST_EVENT_BYTES = 900 * 1000,
    LONG_WAIT_MS = 10000,
};

/* An epoch's events for one shard. */
struct sack {
    struct buffer events;
    struct buffer cuts; /* The lengths of its full parcels, as varints. */
    size_t cut_bytes;
};

struct exchange {
    struct stage stage;
    struct exchange_spec spec;
    uint32_t shard_count;
    struct sack *sacks;
    struct line *lines;
    uint64_t *unordered_ends; /* A line's parcels before this wait for nobody. */
    struct parcel sent;       /* The last, with no events. */
    int64_t passed_ms;        /* The turn of the last event that it, or its sibling, passed on. */
    int64_t waiting_ms;       /* Since when it has passed none on, or 0. */
};

static struct exchange *self(struct stage *stage)
{
    return (struct exchange *)stage;
}

void exchange_init(struct stage *stage, const struct exchange_spec *spec)
{
    struct exchange *exchange = self(stage);
    struct arena *arena = &stage->query->arena;
    uint32_t count = stage->query->placement.shard_count;

    exchange->spec = *spec;
    exchange->shard_count = count;
    exchange->sacks = arena_alloc(arena, count, sizeof *exchange->sacks);
    exchange->lines = arena_alloc(arena, count, sizeof *exchange->lines);
    exchange->unordered_ends = arena_alloc(arena, count, sizeof *exchange->unordered_ends);
    for (uint32_t i = 0; i < count; i++) {
        exchange->lines[i] = (struct line){.stage = stage, .sender = i};
    }
    stage->query->has_exchange = true;
}

/* Sending */

/* An event with no key stays, to be dropped or passed on as it would be anywhere. */
static uint32_t shard_for(struct exchange *exchange, const struct value *key)
{
    const struct exchange_spec *spec = &exchange->spec;
    const struct query *query = exchange->stage.query;

    if (!key || (spec->key_count == 1 && value_is_null(key))) {
        return query->shard;
    }
    return placement_shard_of(&query->placement, spec->key_types, key, spec->key_count,
                              &exchange->stage.key);
}

static void refuse_event(struct query *query, size_t size)
{
    struct error *err = &query->epoch->error;

    error_set(err, ERROR_DATA, "a row of %zu bytes is too large to repartition", size);
    error_cause(err, "The limit is %d bytes.", LARGEST_EVENT_BYTES);
    report_unwritten_row(query, NULL, err);
}

/* The turn of what the stage gives now. */
static int64_t turn_of(const struct stage *stage)
{
    if (stage->class == &exchange_stage) {
        return ((const struct exchange *)stage)->passed_ms;
    }
    return stage->inputs[0] ? turn_of(stage->inputs[0]) : stage->query->read_ms;
}

static void route(struct exchange *exchange, uint32_t shard, const struct event *event)
{
    struct stage *stage = &exchange->stage;
    struct sack *sack = &exchange->sacks[shard];
    size_t start = sack->events.length;

    if (shard == stage->query->shard && !exchange->spec.keeps_order) {
        stage_emit(stage, event);
        return;
    }
    int64_t turn_ms = exchange->spec.keeps_order ? turn_of(stage->inputs[0]) : 0;

    parcel_append_event(stage->query, stage->node, event, turn_ms, &sack->events);
    size_t size = sack->events.length - start;

    if (size > LARGEST_EVENT_BYTES && shard != stage->query->shard) {
        sack->events.length = start;
        refuse_event(stage->query, size);
        return;
    }
    stage->epoch->held_bytes += 2 * size; /* It is copied to be sent. */
    if (sack->events.length - sack->cut_bytes >= PARCEL_BYTES) {
        buffer_append_varint(&sack->cuts, sack->events.length - sack->cut_bytes);
        sack->cut_bytes = sack->events.length;
    }
}

static void take(struct stage *stage, int side, const struct event *event)
{
    struct exchange *exchange = self(stage);
    struct event part = *event;

    (void)side;
    if (!exchange->spec.has_key_in_row) {
        route(exchange, shard_for(exchange, event->key), event);
        return;
    }
    uint32_t shard = shard_for(exchange, event->row);
    uint32_t old_shard = event->old_row ? shard_for(exchange, event->old_row) : shard;

    if (old_shard != shard) {
        part.row = NULL;
        route(exchange, old_shard, &part);
        part.row = event->row;
        part.old_row = NULL;
    }
    if (part.row || part.old_row) {
        route(exchange, shard, &part);
    }
}

void stage_progress(const struct stage *stage, struct progress *out)
{
    if (stage->class == &exchange_stage) {
        const struct exchange *exchange = (const struct exchange *)stage;

        progress_copy(out, &exchange->lines[0].done);
        for (uint32_t i = 1; i < exchange->shard_count; i++) {
            progress_lower(out, &exchange->lines[i].done);
        }
    } else if (!stage->inputs[0]) {
        progress_of_topics(out, stage->query->topics, stage->query->topic_count);
    } else {
        struct progress other = {0};

        stage_progress(stage->inputs[0], out);
        if (stage->inputs[1]) {
            stage_progress(stage->inputs[1], &other);
            progress_lower(out, &other);
        }
        progress_free(&other);
    }
}

static void send_parcel(struct stage *stage, uint32_t shard, const struct parcel *parcel)
{
    struct query *query = stage->query;

    buffer_reset(&stage->value);
    parcel_encode(parcel, &stage->value);
    if (shard != query->shard) {
        postbox_send(query->site->postbox, query->placement.first_bay + shard,
                     buffer_slice(&stage->value));
        return;
    }
    line_add(&self(stage)->lines[shard], buffer_slice(&stage->value));
    query->has_unsaved_mail = true;
    query->is_woken |= self(stage)->spec.keeps_order;
}

/* Only the last parcel says what is done. */
static void send_sack(struct exchange *exchange, uint32_t shard, struct parcel last)
{
    struct sack *sack = &exchange->sacks[shard];
    struct decoder events = {.rest = buffer_slice(&sack->events)};
    struct parcel full = last;

    full.promise_ms = 0;
    full.done = exchange->sent.done;
    for (struct decoder cuts = {.rest = buffer_slice(&sack->cuts)}; cuts.rest.length;) {
        full.events = decode_bytes(&events, decode_varint(&cuts));
        send_parcel(&exchange->stage, shard, &full);
    }
    last.events = events.rest;
    send_parcel(&exchange->stage, shard, &last);
    buffer_free(&sack->events);
    buffer_free(&sack->cuts);
    sack->cut_bytes = 0;
}

/* Whether a stage before it, and after any other exchange, can leave work for later. */
static bool follows_backlog(const struct stage *stage)
{
    bool follows = false;

    for (size_t side = 0; side < COUNT_OF(stage->inputs); side++) {
        const struct stage *input = stage->inputs[side];

        follows |= input && input->class != &exchange_stage &&
                   (input->class->work || follows_backlog(input));
    }
    return follows;
}

/* What a backlog has yet to give may come of the records that have been read. */
static void find_done(const struct exchange *exchange, struct progress *out)
{
    const struct stage *stage = &exchange->stage;

    if (stage->query->has_backlog && follows_backlog(stage)) {
        progress_copy(out, &exchange->sent.done);
    } else {
        stage_progress(stage->inputs[0], out);
    }
}

static void flush(struct stage *stage)
{
    struct exchange *exchange = self(stage);
    struct query *query = stage->query;
    struct parcel parcel = {.query = query->id,
                            .exchange = stage->number,
                            .sender = query->shard,
                            .promise_ms =
                                exchange->spec.keeps_order ? turn_of(stage->inputs[0]) : 0};
    bool has_events = false;

    for (uint32_t i = 0; i < exchange->shard_count; i++) {
        has_events |= exchange->sacks[i].events.length > 0;
    }
    find_done(exchange, &parcel.done);
    if (has_events || parcel.promise_ms < exchange->sent.promise_ms ||
        !progress_equal(&parcel.done, &exchange->sent.done)) {
        parcel_set_widths(&parcel, stage->node);
        if (has_events && exchange->spec.keeps_order) {
            progress_copy(&parcel.due, query_known_ends(query));
        }
        for (uint32_t i = 0; i < exchange->shard_count; i++) {
            send_sack(exchange, i, parcel);
        }
        progress_copy(&exchange->sent.done, &parcel.done);
        exchange->sent.promise_ms = parcel.promise_ms;
    }
    parcel_free(&parcel);
}

/* Receiving */

void exchange_deliver(struct query *query, const struct parcel *parcel, struct slice bytes,
                      int64_t offset)
{
    for (size_t i = 0; i < query->stage_count; i++) {
        struct stage *stage = query->stages[i];

        if (stage->class == &exchange_stage && stage->number == parcel->exchange &&
            parcel->sender < self(stage)->shard_count &&
            offset >= self(stage)->lines[parcel->sender].received) {
            self(stage)->lines[parcel->sender].received = offset + 1;
            line_add(&self(stage)->lines[parcel->sender], bytes);
            query->has_unsaved_mail = true;
            query->has_backlog = true;
        }
    }
}

/* The exchanges whose events are merged: a join's two, with the right one first. */
static size_t list_merged(struct stage *stage, struct exchange *merged[2])
{
    struct stage *const *sides = stage->next->inputs;

    merged[0] = self(sides[1] && self(stage)->spec.keeps_order ? sides[1] : stage);
    merged[1] = self(sides[0]);
    return sides[1] && self(stage)->spec.keeps_order ? 2 : 1;
}

static bool may_yet_precede(const struct line *other, const struct line *line)
{
    return line_is_empty(other) && other->promise_ms <= line->next_ms &&
           !progress_covers(&other->done, &line->parcel.due);
}

static bool must_wait(struct exchange *const *merged, size_t count, const struct line *line)
{
    if (line->first < self(line->stage)->unordered_ends[line->sender]) {
        return false;
    }
    for (size_t side = 0; side < count; side++) {
        for (uint32_t i = 0; i < merged[side]->shard_count; i++) {
            if (may_yet_precede(&merged[side]->lines[i], line)) {
                return true;
            }
        }
    }
    return false;
}

/* At equal turns, a table goes before the stream that is joined with it. */
static struct line *find_earliest(struct exchange *const *merged, size_t count)
{
    struct line *earliest = NULL;

    for (size_t side = 0; side < count; side++) {
        for (uint32_t i = 0; i < merged[side]->shard_count; i++) {
            struct line *line = &merged[side]->lines[i];

            if (!line_is_empty(line) && (!earliest || line->next_ms < earliest->next_ms)) {
                earliest = line;
            }
        }
    }
    return earliest;
}

static bool work(struct stage *stage)
{
    struct exchange *merged[2];
    size_t count = list_merged(stage, merged);
    struct line *line = find_earliest(merged, count);

    if (!line) {
        return false;
    }
    if (must_wait(merged, count, line)) {
        self(stage)->waiting_ms =
            self(stage)->waiting_ms ? self(stage)->waiting_ms : clock_steady_ms();
        return false;
    }
    for (size_t side = 0; side < count; side++) {
        merged[side]->passed_ms = line->next_ms;
        merged[side]->waiting_ms = 0;
    }
    line_pass_on(line);
    return true;
}

/* A topic that has been made anew may never again reach the ends that a parcel waits for. */
static void forgive_lost_records(struct exchange *exchange)
{
    const struct progress *ends = query_known_ends(exchange->stage.query);

    for (uint32_t i = 0; ends->count && i < exchange->shard_count; i++) {
        const struct line *line = &exchange->lines[i];

        if (!line_is_empty(line) && !progress_covers(ends, &line->parcel.due)) {
            exchange->unordered_ends[i] = line->end;
        }
    }
    exchange->waiting_ms = 0;
}

static bool begin(struct stage *stage, struct error *err)
{
    struct exchange *exchange = self(stage);

    (void)err;
    if (exchange->waiting_ms && clock_steady_ms() > exchange->waiting_ms + LONG_WAIT_MS) {
        forgive_lost_records(exchange);
    }
    for (uint32_t i = 0; stage->query->may_take_backlog && i < exchange->shard_count; i++) {
        stage->query->has_backlog |= !line_is_empty(&exchange->lines[i]);
    }
    return true;
}

/* Keeping */

static void restore(struct stage *stage, struct decoder *record)
{
    stage->query->last_ms = decode_signed(record);
    stage->query->read_ms = decode_signed(record);
    self(stage)->passed_ms = decode_signed(record);
    for (uint32_t i = 0; i < self(stage)->shard_count; i++) {
        line_restore(&self(stage)->lines[i], record);
    }
}

static void open_exchange(struct stage *stage)
{
    for (uint32_t i = 0; i < self(stage)->shard_count; i++) {
        line_open(&self(stage)->lines[i]);
    }
}

static void save(struct stage *stage, struct buffer *record)
{
    buffer_append_signed(record, stage->query->last_ms);
    buffer_append_signed(record, stage->query->read_ms);
    buffer_append_signed(record, self(stage)->passed_ms);
    for (uint32_t i = 0; i < self(stage)->shard_count; i++) {
        line_save(&self(stage)->lines[i], record);
    }
}

static void close_exchange(struct stage *stage)
{
    struct exchange *exchange = self(stage);

    for (uint32_t i = 0; i < exchange->shard_count; i++) {
        line_close(&exchange->lines[i]);
        buffer_free(&exchange->sacks[i].events);
        buffer_free(&exchange->sacks[i].cuts);
    }
    parcel_free(&exchange->sent);
}

const struct stage_class exchange_stage = {
    .size = sizeof(struct exchange),
    .is_stateful = true,
    .take = take,
    .restore = restore,
    .open = open_exchange,
    .begin = begin,
    .work = work,
    .flush = flush,
    .save = save,
    .close = close_exchange,
};
