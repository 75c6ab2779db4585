/*
 * The join of two streams within a time of each other.
 *
 * As in Kafka Streams, a side keeps an event until its own time has moved on by the window and the
 * grace, and an outer result waits on the later time of the two sides.
 *
 *     EVENTS + side   key: a bag          time and sequence, with the row
 *     EXPIRY + side   a schedule          by its time, each event's key and id
 *     ALONE           side, key, id       an event with no partner yet: window, key's values, row
 *     CLOSING         a schedule          by when their windows close, the same events
 */
#include "cache/stream/schedule.h"
#include "data/row.h"

enum part {
    EVENTS = 0,
    EXPIRY = 2,
    ALONE = 4,
    CLOSING = 5
};

enum {
    SEQUENCE = 2, /* The clocks before it are each side's time. */
    ID_BYTES = 16,
    PARTNER_BYTES_AT_ONCE = 1024 * 1024,
    /* Before the event that closes them. The rest come after it. */
    MOST_CLOSED_AT_ONCE = 10000,
    MOST_CLOSED_BYTES_AT_ONCE = 64 * 1024 * 1024
};

struct stream_join_stage {
    struct stage stage;
    struct schedule expiry[2];
    struct schedule closing;
    struct arena partners;
    struct buffer next_id; /* Of the partners that are still to be found. */
};

static struct stream_join_stage *self(struct stage *stage)
{
    return (struct stream_join_stage *)stage;
}

/* How far past an event's time its partners may be. */
static int64_t reach_ms(const struct stream_join *plan, int side)
{
    return side == 0 ? plan->after_ms : plan->before_ms;
}

/* A side's events at or before it have expired. */
static int64_t horizon(struct stage *stage, int side)
{
    const struct stream_join *plan = &stage->node->join;
    int64_t retention_ms = time_add(time_add(plan->before_ms, plan->after_ms), plan->grace_ms);

    return stage->clocks[side] - time_later(retention_ms, 1);
}

static int64_t last_closed(const struct stage *stage)
{
    return time_later(stage->clocks[0], stage->clocks[1]) - stage->node->join.grace_ms - 1;
}

static void emit_pair(struct stage *stage, int side, struct event event, const struct value *other)
{
    event.row = side == 0 ? stage_join_rows(stage, &event, event.row, other)
                          : stage_join_rows(stage, &event, other, event.row);
    stage_emit(stage, &event);
}

/* The right side's sort first, as in Kafka Streams. */
static struct slice alone_key(struct stage *stage, int side, const struct event *event,
                              struct slice id)
{
    buffer_append_byte(stage_start_key(stage, ALONE), side == 0);
    event_append_key(event, stage->node->inputs[side], &stage->key);
    buffer_append_slice(&stage->key, id);
    return buffer_slice(&stage->key);
}

static bool emit_closed(struct stage *stage)
{
    struct decoder id;
    struct decoder stored;

    if (!schedule_take(&self(stage)->closing, last_closed(stage), &id)) {
        return false;
    }
    buffer_append_slice(stage_start_key(stage, ALONE), id.rest);
    if (!stage_get(stage, buffer_slice(&stage->key), &stored)) {
        return true;
    }
    stage_delete(stage, buffer_slice(&stage->key));
    int side = !id.rest.data[0];
    struct event event;

    id.rest = slice_from(id.rest, id.rest.length - ID_BYTES);
    event = (struct event){.time_ms = time_decode(&id)};
    event.window_start_ms = decode_signed(&stored);
    event.window_end_ms = decode_signed(&stored);
    event.key = stage_decode_row(stage, &stored, stage->node->key_count);
    event.row = stage_decode_row(stage, &stored, stage->node->inputs[side]->column_count);
    emit_pair(stage, side, event, NULL);
    return true;
}

/* Each came from an earlier record, so it has an allowance of its own. */
static void emit_many_closed(struct stage *stage)
{
    struct allowance own = stage->query->allowance;
    size_t most_bytes = stage_bytes_in_use(stage) + MOST_CLOSED_BYTES_AT_ONCE;
    size_t count = 0;

    do {
        stage->query->allowance = (struct allowance){0};
    } while (emit_closed(stage) && ++count < MOST_CLOSED_AT_ONCE &&
             stage_bytes_in_use(stage) < most_bytes);
    stage->query->allowance = own;
}

static void leave_alone(struct stage *stage, int side, const struct event *event, struct slice id)
{
    const struct stream_join *plan = &stage->node->join;
    int64_t closes_ms = time_add(event->time_ms, reach_ms(plan, side));

    /* As in Kafka Streams, an event that comes after its window's end gets no grace. */
    if (!plan->has_grace || closes_ms < time_later(stage->clocks[0], stage->clocks[1])) {
        emit_pair(stage, side, *event, NULL);
        return;
    }
    struct slice key = alone_key(stage, side, event, id);

    buffer_reset(&stage->value);
    buffer_append_signed(&stage->value, event->window_start_ms);
    buffer_append_signed(&stage->value, event->window_end_ms);
    row_encode(event->key, stage->node->key_count, &stage->value);
    row_encode(event->row, stage->node->inputs[side]->column_count, &stage->value);
    stage_put(stage, key);
    schedule_add(&self(stage)->closing, closes_ms,
                 slice_from(key, self(stage)->closing.prefix.length));
}

/* Returns the event's id. */
static struct slice keep_event(struct stage *stage, int side, const struct event *event)
{
    const struct stream_node *input = stage->node->inputs[side];
    size_t key_length = stage_event_key(stage, (uint8_t)(EVENTS + side), event, input).length;

    time_append(event->time_ms, &stage->key);
    time_append(++stage->clocks[SEQUENCE], &stage->key);
    struct slice whole = arena_copy(stage->arena, buffer_slice(&stage->key));
    struct bag_member member = {.id = slice_from(whole, key_length), .weight = 1};
    struct schedule *expiry = &self(stage)->expiry[side];

    if (event->time_ms > horizon(stage, side)) {
        buffer_reset(&stage->value);
        row_encode(event->row, input->column_count, &stage->value);
        member.payload = buffer_slice(&stage->value);
        bags_add(&stage->epoch->bags, (struct slice){whole.data, key_length}, &member, true);
        schedule_add(expiry, event->time_ms, slice_from(whole, expiry->prefix.length));
    }
    return member.id;
}

/*
 * Some of the event's partners, from `next_id`, which it moves on or empties. They are copied,
 * because a later stage may move the bags' one cursor.
 */
static struct bag_member *find_partners(struct stage *stage, int side, const struct event *event,
                                        size_t *count)
{
    int64_t to_ms = time_add(event->time_ms, reach_ms(&stage->node->join, side));
    struct slice key =
        stage_event_key(stage, (uint8_t)(EVENTS + !side), event, stage->node->inputs[side]);
    struct buffer *next_id = &self(stage)->next_id;
    struct arena *arena = &self(stage)->partners;
    struct bag_member *partners = NULL;
    struct bag_member member;

    arena_reset(arena);
    bags_open(&stage->epoch->bags, key, arena_copy(arena, buffer_slice(next_id)));
    next_id->length = 0;
    *count = 0;
    while (bags_next(&stage->epoch->bags, &member) &&
           time_decode(&(struct decoder){.rest = member.id}) <= to_ms) {
        if (*count && arena->size >= PARTNER_BYTES_AT_ONCE) {
            buffer_set(next_id, member.id);
            break;
        }
        partners = arena_extend(arena, partners, *count, sizeof *partners);
        partners[(*count)++] = (struct bag_member){.id = arena_copy(arena, member.id),
                                                   .payload = arena_copy(arena, member.payload)};
    }
    return partners;
}

/* A partner is no longer alone, even if there is no room for the result. */
static void pair_with(struct stage *stage, int side, struct event event,
                      const struct bag_member *partner)
{
    const struct stream_join *plan = &stage->node->join;
    struct decoder stored = {.rest = partner->payload};

    if (plan->has_grace && join_keeps_side(plan, !side)) {
        stage_delete(stage, alone_key(stage, !side, &event, partner->id));
    }
    if (!stage_has_room(stage)) {
        return;
    }
    event.time_ms = time_later(event.time_ms, time_decode(&(struct decoder){.rest = partner->id}));
    emit_pair(stage, side, event,
              stage_decode_row(stage, &stored, stage->node->inputs[!side]->column_count));
}

/* Returns whether it has any. */
static bool pair_with_partners(struct stage *stage, int side, const struct event *event)
{
    int64_t from_ms = event->time_ms - reach_ms(&stage->node->join, !side);
    struct buffer *next_id = &self(stage)->next_id;
    size_t count = 0;

    time_append(time_later(from_ms, horizon(stage, !side) + 1), next_id);
    while (next_id->length) {
        const struct bag_member *partners = find_partners(stage, side, event, &count);

        for (size_t i = 0; i < count; i++) {
            pair_with(stage, side, *event, &partners[i]);
        }
    }
    return count > 0;
}

static bool is_wanted(struct stage *stage, int side, const struct event *event)
{
    const struct expr *condition = stage->node->join.keeps[side];

    if (!condition) {
        return true;
    }
    const struct value *row =
        stage_join_rows(stage, event, side == 0 ? event->row : NULL, side == 0 ? NULL : event->row);
    struct value verdict = stage_evaluate(stage, condition, row);

    return value_is_true(&verdict);
}

static void keep_and_pair(struct stage *stage, int side, const struct event *event)
{
    struct slice id = keep_event(stage, side, event);

    if (!pair_with_partners(stage, side, event) && join_keeps_side(&stage->node->join, side)) {
        leave_alone(stage, side, event, id);
    }
}

static void take(struct stage *stage, int side, const struct event *event)
{
    if (!event->row || !event_has_key(event, stage->node->inputs[side])) {
        if (event->row && join_keeps_side(&stage->node->join, side)) {
            emit_pair(stage, side, *event, NULL);
        }
        return;
    }
    stage->clocks[side] = time_later(stage->clocks[side], event->time_ms);
    emit_many_closed(stage);
    if (is_wanted(stage, side, event)) {
        keep_and_pair(stage, side, event);
    }
    schedule_check(&self(stage)->closing, last_closed(stage));
    schedule_check(&self(stage)->expiry[side], horizon(stage, side));
}

static bool expire(struct stage *stage, int side)
{
    struct decoder id;

    if (!schedule_take(&self(stage)->expiry[side], horizon(stage, side), &id)) {
        return false;
    }
    buffer_append_slice(stage_start_key(stage, (uint8_t)(EVENTS + side)),
                        decode_bytes(&id, id.rest.length - ID_BYTES));
    bags_add(&stage->epoch->bags, buffer_slice(&stage->key),
             &(struct bag_member){.id = id.rest, .weight = -1}, true);
    return true;
}

static bool work(struct stage *stage)
{
    return emit_closed(stage) || expire(stage, 0) || expire(stage, 1);
}

static void open_join(struct stage *stage)
{
    schedule_open(&self(stage)->expiry[0], stage, EXPIRY);
    schedule_open(&self(stage)->expiry[1], stage, EXPIRY + 1);
    schedule_open(&self(stage)->closing, stage, CLOSING);
}

static void flush(struct stage *stage)
{
    schedule_flush(&self(stage)->expiry[0]);
    schedule_flush(&self(stage)->expiry[1]);
    schedule_flush(&self(stage)->closing);
    arena_free(&self(stage)->partners);
}

static void close_join(struct stage *stage)
{
    schedule_close(&self(stage)->expiry[0]);
    schedule_close(&self(stage)->expiry[1]);
    schedule_close(&self(stage)->closing);
    arena_free(&self(stage)->partners);
    buffer_free(&self(stage)->next_id);
}

const struct stage_class stream_join_stage = {
    .size = sizeof(struct stream_join_stage),
    .is_stateful = true,
    .needs_old_rows = stage_needs_no_old_rows,
    .open = open_join,
    .take = take,
    .work = work,
    .flush = flush,
    .close = close_join,
};
