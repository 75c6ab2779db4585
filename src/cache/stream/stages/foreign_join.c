/*
 * The join of two tables by a value of the left's rows and the right's key.
 *
 * A right row may have any number of left ones, so it goes through them as a backlog. Until it is
 * done, nothing else reaches this stage: the right side is a source, which gives one event for a
 * record, and backlogs are worked from the last stage to the first.
 *
 *     LEFT      key               the row, after its time
 *     RIGHT     key               the same
 *     NAMED_BY  right key: a bag  each left key, with its window and values
 *     FAN_OUT                     the right key under way, its time, the next left key, its old row
 */
#include "cache/stream/stage.h"
#include "data/key.h"
#include "data/row.h"

enum part {
    LEFT,
    RIGHT,
    NAMED_BY,
    FAN_OUT
};

enum {
    FANS_OUT = 0, /* The clock that says whether FAN_OUT is there. */
    ROWS_IN_A_STEP = 64
};

struct fan_out {
    struct slice right_id;
    int64_t time_ms;
    struct slice next_left_id;
    struct slice old_row; /* As RIGHT held it, or empty. */
};

/* Empty if the row is NULL, or names nothing. */
static struct slice foreign_id(struct stage *stage, const struct value *row)
{
    struct value key =
        row ? stage_evaluate(stage, stage->node->join.foreign_key, row) : (struct value){0};

    buffer_reset(&stage->value);
    if (!value_is_null(&key)) {
        key_encode(stage->node->inputs[1]->key_types[0], &key, &stage->value);
    }
    return arena_copy(stage->arena, buffer_slice(&stage->value));
}

static struct slice key_of(struct stage *stage, enum part part, struct slice id)
{
    buffer_append_slice(stage_start_key(stage, (uint8_t)part), id);
    return buffer_slice(&stage->key);
}

static struct slice id_of(struct stage *stage, int side, const struct event *event)
{
    buffer_reset(&stage->value);
    event_append_key(event, stage->node->inputs[side], &stage->value);
    return arena_copy(stage->arena, buffer_slice(&stage->value));
}

static struct kept_row get_row(struct stage *stage, enum part side, struct slice id)
{
    size_t count = stage->node->inputs[side]->column_count;

    return id.length ? stage_get_row(stage, key_of(stage, side, id), count) : (struct kept_row){0};
}

static const struct value *join_rows(struct stage *stage, const struct event *event,
                                     const struct value *left, const struct value *right)
{
    bool has_row = left && (right || join_keeps_side(&stage->node->join, 0));

    return has_row ? stage_join_rows(stage, event, left, right) : NULL;
}

static void index_row(struct stage *stage, struct slice right_id, const struct event *event,
                      struct bag_member member)
{
    if (right_id.length) {
        buffer_reset(&stage->value);
        buffer_append_signed(&stage->value, event->window_start_ms);
        buffer_append_signed(&stage->value, event->window_end_ms);
        row_encode(event->key, stage->node->key_count, &stage->value);
        member.payload = buffer_slice(&stage->value);
        bags_add(&stage->epoch->bags, key_of(stage, NAMED_BY, right_id), &member, true);
    }
}

/* As in Kafka Streams, a row that stops naming a key gives a deletion even if it had no partner. */
static void take_left(struct stage *stage, const struct event *event)
{
    struct slice id = id_of(stage, LEFT, event);
    const struct value *old_row = get_row(stage, LEFT, id).row;
    struct slice old_id = foreign_id(stage, old_row);
    struct slice new_id = foreign_id(stage, event->row);
    struct kept_row old_right = get_row(stage, RIGHT, old_id);
    struct kept_row right = get_row(stage, RIGHT, new_id);
    struct event joined = *event;

    stage_keep_row(stage, key_of(stage, LEFT, id), event, stage->node->inputs[0]->column_count);
    if (!slice_equal(old_id, new_id)) {
        index_row(stage, old_id, event, (struct bag_member){.id = id, .weight = -1});
        index_row(stage, new_id, event, (struct bag_member){.id = id, .weight = 1});
    }
    bool is_dropped = !new_id.length && !join_keeps_side(&stage->node->join, 0);

    joined.time_ms = time_later(event->time_ms, (is_dropped ? old_right : right).time_ms);
    joined.old_row = join_rows(stage, &joined, old_row, old_right.row);
    joined.row = join_rows(stage, &joined, event->row, right.row);
    if (joined.row || joined.old_row || (old_id.length && !slice_equal(old_id, new_id))) {
        stage_emit(stage, &joined);
    }
}

static void put_fan_out(struct stage *stage, const struct fan_out *fan_out)
{
    buffer_reset(&stage->value);
    buffer_append_sized(&stage->value, fan_out->right_id);
    buffer_append_signed(&stage->value, fan_out->time_ms);
    buffer_append_sized(&stage->value, fan_out->next_left_id);
    buffer_append_slice(&stage->value, fan_out->old_row);
    stage_put(stage, buffer_slice(stage_start_key(stage, FAN_OUT)));
}

static void emit_for_left(struct stage *stage, const struct fan_out *fan_out,
                          const struct bag_member *member, const struct value *const rights[2])
{
    const struct value *left = get_row(stage, LEFT, member->id).row;
    struct decoder stored = {.rest = member->payload};
    struct event joined = {.time_ms = fan_out->time_ms};

    joined.window_start_ms = decode_signed(&stored);
    joined.window_end_ms = decode_signed(&stored);
    joined.key = stage_decode_row(stage, &stored, stage->node->key_count);
    joined.old_row = stage->gives_old_rows ? join_rows(stage, &joined, left, rights[0]) : NULL;
    joined.row = join_rows(stage, &joined, left, rights[1]);
    stage_emit(stage, &joined);
}

/* Returns whether more left rows remain. */
static bool fan_out_some(struct stage *stage, struct fan_out *fan_out)
{
    struct bags *bags = &stage->epoch->bags;
    struct bag_member members[ROWS_IN_A_STEP + 1];
    struct decoder old = {.rest = fan_out->old_row};
    const struct value *rights[2] = {NULL, get_row(stage, RIGHT, fan_out->right_id).row};
    size_t count = 0;

    if (old.rest.length) {
        decode_signed(&old);
        rights[0] = stage_decode_row(stage, &old, stage->node->inputs[1]->column_count);
    }
    bags_open(bags, key_of(stage, NAMED_BY, fan_out->right_id), fan_out->next_left_id);
    for (; count <= ROWS_IN_A_STEP && bags_next(bags, &members[count]); count++) {
        members[count].id = arena_copy(stage->arena, members[count].id);
        members[count].payload = arena_copy(stage->arena, members[count].payload);
    }
    for (size_t i = 0; i < count && i < ROWS_IN_A_STEP; i++) {
        emit_for_left(stage, fan_out, &members[i], rights);
    }
    if (count > ROWS_IN_A_STEP) {
        fan_out->next_left_id = members[ROWS_IN_A_STEP].id;
        put_fan_out(stage, fan_out);
    }
    stage->clocks[FANS_OUT] = count > ROWS_IN_A_STEP;
    return stage->clocks[FANS_OUT];
}

static void take_right(struct stage *stage, const struct event *event)
{
    struct fan_out fan_out = {.right_id = id_of(stage, RIGHT, event), .time_ms = event->time_ms};
    struct slice key = key_of(stage, RIGHT, fan_out.right_id);
    struct decoder old = {0};

    stage_get(stage, key, &old);
    fan_out.old_row = old.rest;
    stage_keep_row(stage, key, event, stage->node->inputs[1]->column_count);
    stage->query->has_backlog |= fan_out_some(stage, &fan_out);
}

static bool work(struct stage *stage)
{
    struct decoder stored;
    struct fan_out fan_out;

    if (!stage->clocks[FANS_OUT] ||
        !stage_get(stage, buffer_slice(stage_start_key(stage, FAN_OUT)), &stored)) {
        return false;
    }
    fan_out.right_id = decode_sized(&stored);
    fan_out.time_ms = decode_signed(&stored);
    fan_out.next_left_id = decode_sized(&stored);
    fan_out.old_row = stored.rest;
    if (!fan_out_some(stage, &fan_out)) {
        stage_delete(stage, buffer_slice(stage_start_key(stage, FAN_OUT)));
    }
    return true;
}

static void take(struct stage *stage, int side, const struct event *event)
{
    /* Only a topic that is both sides gets here in the middle of a fan-out. */
    for (bool is_busy = true; is_busy;) {
        is_busy = work(stage);
    }
    if (event_has_key(event, stage->node->inputs[side])) {
        (side == LEFT ? take_left : take_right)(stage, event);
    }
}

const struct stage_class foreign_join_stage = {
    .size = sizeof(struct stage),
    .is_stateful = true,
    .needs_old_rows = stage_needs_no_old_rows,
    .take = take,
    .work = work,
};
