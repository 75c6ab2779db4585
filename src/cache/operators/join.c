/*
 * Joins of every kind.
 *
 * A change pairs up with the other side's rows under its key and then joins its
 * own, so each pair is found exactly once, by whichever of its rows came later. A
 * side that is a table reads what is shared (shared_side.h). Any other keeps its own.
 *
 * A side is *watched* if the output depends on whether its rows have partners. If
 * the keys alone decide, one count for each key tells when that begins and ends.
 * With a further condition it takes a count for each row.
 *
 *     LEFT, RIGHT        join key, row id    a bag of rows
 *     LEFT, RIGHT        join key            the row, on a side that never has two
 *     PARTNERS + side    join key            the other side's rows under the key
 *     PARTNERS + side    join key, row id    copies of the row, and its partners
 */
#include "cache/operators/shared_side.h"

#include "cache/space.h"
#include "data/key.h"
#include "data/row.h"

enum part {
    LEFT,
    RIGHT,
    PARTNERS
};

struct join {
    struct step step;
    int64_t sizes[2]; /* Rows with a key on each side. An empty side needs no probe. */
    struct shared_side *shared[2];

    /* Set while the change at the head of `side` has been paired with only some of its partners. */
    bool is_midway;
    enum part side;
    struct buffer resume_at;
    int64_t partners; /* Found for it so far. */
    int64_t peers;    /* Rows that its side had under its key, if the other is watched by key. */

    struct value *keys;
    struct buffer join_key;
    struct buffer key;
    struct buffer row;
    struct buffer id;
};

struct tally {
    int64_t rows;
    int64_t partners;
};

static const struct plan_join *plan_of(const struct join *join)
{
    return &join->step.plan->join;
}

static bool gives_pairs(const struct join *join)
{
    enum plan_join_kind kind = plan_of(join)->kind;

    return kind == PLAN_INNER_JOIN || kind == PLAN_LEFT_JOIN || kind == PLAN_FULL_JOIN;
}

static bool is_watched(const struct join *join, enum part side)
{
    enum plan_join_kind kind = plan_of(join)->kind;

    return side == LEFT ? kind != PLAN_INNER_JOIN : kind == PLAN_FULL_JOIN;
}

/* Whether all that matters of the right side is how many rows each key has. */
static bool counts_suffice(const struct join *join)
{
    return !gives_pairs(join) && !plan_of(join)->condition;
}

static struct slice key_in(struct join *join, unsigned part)
{
    step_start_key(&join->step, (uint8_t)part, &join->key);
    buffer_append_slice(&join->key, buffer_slice(&join->join_key));
    return buffer_slice(&join->key);
}

/* The member lasts until the next call. `join->row` has the row's bytes. */
static struct bag_member member_for(struct join *join, enum part side, struct change change)
{
    buffer_reset(&join->row);
    row_encode(change.row, join->step.inputs[side].width, &join->row);
    join->id.length = 0;
    struct slice payload = row_id_append(buffer_slice(&join->row), &join->id);

    return (struct bag_member){buffer_slice(&join->id), payload, change.weight};
}

/* Adds to a watched side's tally of the key, or of a row under it. Returns what it was before. */
static struct tally add_to_tally(struct join *join, enum part side, struct slice row_id,
                                 struct tally added)
{
    struct epoch *epoch = join->step.epoch;
    struct decoder stored = {0};
    struct tally before = {0};

    key_in(join, PARTNERS + side);
    buffer_append_slice(&join->key, row_id);
    struct slice key = buffer_slice(&join->key);

    if (state_get(&epoch->state, STORE_STATE, key, &stored.rest)) {
        before.rows = decode_signed(&stored);
        before.partners = decode_signed(&stored);
    }
    if (added.rows == 0 && added.partners == 0) {
        return before;
    }
    if (before.rows + added.rows == 0) {
        state_delete(&epoch->state, STORE_STATE, key);
        return before;
    }
    epoch->value.length = 0;
    buffer_append_signed(&epoch->value, before.rows + added.rows);
    buffer_append_signed(&epoch->value, before.partners + added.partners);
    state_put(&epoch->state, STORE_STATE, key, buffer_slice(&epoch->value));
    return before;
}

/* A row with room for both sides, or for a mark, that has one side filled in. */
static struct value *widen(struct join *join, enum part side, const struct value *half)
{
    size_t widths[2] = {join->step.inputs[LEFT].width, join->step.inputs[RIGHT].width};
    struct value *row = arena_alloc(&join->step.arena,
                                    widths[LEFT] + widths[RIGHT] + !gives_pairs(join), sizeof *row);

    memcpy(side == LEFT ? row : row + widths[LEFT], half, widths[side] * sizeof *row);
    return row;
}

/* Gives what a watched row stands for by itself, with a partner or without. */
static void emit_alone(struct join *join, enum part side, struct change change, bool has_partner)
{
    enum plan_join_kind kind = plan_of(join)->kind;

    if (kind != PLAN_MARK_JOIN && has_partner != (kind == PLAN_SEMI_JOIN)) {
        return;
    }
    struct value *row = widen(join, side, change.row);

    if (kind == PLAN_MARK_JOIN) {
        row[join->step.inputs[LEFT].width] = value_integer(has_partner);
    }
    queue_push(join->step.output, row, change.weight);
}

/* False if the change can have no partner. One whose key raised an error has no output at all. */
static bool encode_join_key(struct join *join, struct change change)
{
    const struct plan_join *plan = plan_of(join);
    const struct expr *const *exprs = plan->keys[join->side];

    join->join_key.length = 0;
    for (size_t i = 0; i < plan->key_count; i++) {
        if (!step_eval(&join->step, exprs[i], change, &join->keys[i])) {
            return false;
        }
        if (value_is_null(&join->keys[i]) && !(plan->nulls_match && plan->nulls_match[i])) {
            if (is_watched(join, join->side)) {
                emit_alone(join, join->side, change, false);
            }
            return false;
        }
        key_encode(exprs[i]->type, &join->keys[i], &join->join_key);
    }
    return true;
}

/* Counts a change among the partners of a watched row. Returns how many it had. */
static int64_t add_partners(struct join *join, struct change other, int64_t weight)
{
    if (!plan_of(join)->condition) {
        return join->peers;
    }
    struct slice id = member_for(join, !join->side, other).id;

    return add_to_tally(join, !join->side, id, (struct tally){.partners = weight}).partners;
}

static void pair_up(struct join *join, struct change change, struct change other)
{
    struct step *step = &join->step;
    enum part other_side = !join->side;
    struct value *row = widen(join, join->side, change.row);
    struct change pair = {row, change.weight * other.weight};

    memcpy(other_side == LEFT ? row : row + step->inputs[LEFT].width, other.row,
           step->inputs[other_side].width * sizeof *row);
    if (!step_test(step, plan_of(join)->condition, pair)) {
        return;
    }
    bool watched = is_watched(join, other_side);
    int64_t before = watched ? add_partners(join, other, change.weight) : 0;
    bool flips = watched && (before == 0 || before + change.weight == 0);

    if (flips) {
        emit_alone(join, other_side, (struct change){other.row, -other.weight}, before != 0);
    }
    if (gives_pairs(join)) {
        queue_push(step->output, pair.row, pair.weight);
    }
    if (flips) {
        emit_alone(join, other_side, other, before == 0);
    }
    join->partners += other.weight;
}

static struct change decode_other(struct join *join, struct slice row, int64_t weight)
{
    return (struct change){step_decode_row(&join->step, row, join->step.inputs[!join->side].width),
                           weight};
}

static bool probe_unique(struct join *join, struct change change)
{
    struct slice row;

    if (state_get(&join->step.epoch->state, STORE_STATE, key_in(join, !join->side), &row)) {
        pair_up(join, change, decode_other(join, row, 1));
    }
    return true;
}

static bool probe_bag(struct join *join, struct change change)
{
    struct bags *bags = &join->step.epoch->bags;
    struct bag_member other;

    bags_open(bags, key_in(join, !join->side), buffer_slice(&join->resume_at));
    for (bool is_first = true; bags_next(bags, &other); is_first = false) {
        if (!is_first && step_is_full(&join->step)) {
            buffer_set(&join->resume_at, other.id);
            return false;
        }
        pair_up(join, change,
                decode_other(join, row_id_resolve(other.id, other.payload), other.weight));
    }
    return true;
}

static bool probe_shared(struct join *join, struct change change)
{
    struct shared_side *shared = join->shared[!join->side];
    const struct value *row;
    struct slice id;

    shared_side_open(shared, join->keys, buffer_slice(&join->resume_at));
    for (bool is_first = true; shared_side_next(shared, &row, &id); is_first = false) {
        if (!is_first && step_is_full(&join->step)) {
            buffer_set(&join->resume_at, id);
            return false;
        }
        if (row) {
            pair_up(join, change, (struct change){row, 1});
        }
    }
    return true;
}

/* False if the output filled first. */
static bool probe(struct join *join, struct change change)
{
    if (join->sizes[!join->side] == 0) {
        return true;
    }
    if (counts_suffice(join) && join->side == LEFT) {
        join->partners = add_to_tally(join, LEFT, (struct slice){0}, (struct tally){0}).rows;
        return true;
    }
    if (counts_suffice(join) && join->peers != 0 && join->peers + change.weight != 0) {
        return true;
    }
    if (join->shared[!join->side]) {
        return probe_shared(join, change);
    }
    return plan_of(join)->is_unique[!join->side] ? probe_unique(join, change)
                                                 : probe_bag(join, change);
}

static void begin_change(struct join *join, struct change change)
{
    join->partners = 0;
    if (is_watched(join, !join->side) && !plan_of(join)->condition) {
        join->peers = add_to_tally(join, !join->side, (struct slice){0},
                                   (struct tally){.rows = change.weight})
                          .rows;
    }
}

static void keep_row(struct join *join, struct change change)
{
    struct epoch *epoch = join->step.epoch;
    struct bag_member member = member_for(join, join->side, change);
    struct slice key = key_in(join, join->side);

    if (!plan_of(join)->is_unique[join->side]) {
        bags_add(&epoch->bags, key, &member, join->step.plan->inputs[join->side]->is_set);
    } else if (change.weight > 0) {
        state_put(&epoch->state, STORE_STATE, key, buffer_slice(&join->row));
    } else {
        state_delete(&epoch->state, STORE_STATE, key);
    }
}

static void finish_change(struct join *join, struct change change)
{
    enum part side = join->side;

    if (!join->shared[side] && !(counts_suffice(join) && side == RIGHT)) {
        keep_row(join, change);
    }
    join->sizes[side] += change.weight;
    if (!is_watched(join, side)) {
        return;
    }
    emit_alone(join, side, change, join->partners != 0);
    if (!plan_of(join)->condition) {
        return;
    }
    struct slice id = member_for(join, side, change).id;

    if (add_to_tally(join, side, id, (struct tally){.rows = change.weight}).rows == 0) {
        add_to_tally(join, side, id, (struct tally){.partners = join->partners});
    }
}

/* False if the change is not finished. */
static bool apply(struct join *join, struct change change)
{
    if (!encode_join_key(join, change)) {
        return true;
    }
    if (!join->is_midway) {
        begin_change(join, change);
    }
    join->is_midway = !probe(join, change);
    if (join->is_midway) {
        return false;
    }
    join->resume_at.length = 0;
    finish_change(join, change);
    return true;
}

static void invalidate(struct join *join, enum part side)
{
    if (join->shared[side]) {
        shared_side_invalidate(join->shared[side]);
    }
}

static void join_run(struct step *step)
{
    struct join *join = (struct join *)step;

    join->keys = arena_alloc(&step->arena, plan_of(join)->key_count, sizeof *join->keys);
    invalidate(join, LEFT);
    invalidate(join, RIGHT);
    do {
        if (!join->is_midway) {
            join->side = queue_is_empty(&step->inputs[RIGHT]) ? LEFT : RIGHT;
        }
        struct queue *input = &step->inputs[join->side];

        if (queue_is_empty(input) || !apply(join, queue_peek(input))) {
            return;
        }
        queue_pop(input);
        invalidate(join, join->side);
    } while (!step_is_full(step));
}

static void join_connect(struct step *step)
{
    struct join *join = (struct join *)step;

    join->shared[LEFT] = shared_side_create(step, LEFT);
    join->shared[RIGHT] = counts_suffice(join) ? NULL : shared_side_create(step, RIGHT);
}

static void join_save(const struct step *step, struct buffer *out)
{
    const struct join *join = (const struct join *)step;

    buffer_append_signed(out, join->sizes[LEFT]);
    buffer_append_signed(out, join->sizes[RIGHT]);
    buffer_append_byte(out, join->is_midway);
    buffer_append_byte(out, (uint8_t)join->side);
    buffer_append_sized(out, buffer_slice(&join->resume_at));
    buffer_append_signed(out, join->partners);
    buffer_append_signed(out, join->peers);
}

static void join_restore(struct step *step, struct decoder *saved)
{
    struct join *join = (struct join *)step;

    join->sizes[LEFT] = decode_signed(saved);
    join->sizes[RIGHT] = decode_signed(saved);
    join->is_midway = decode_byte(saved);
    join->side = decode_byte(saved) ? RIGHT : LEFT;
    buffer_set(&join->resume_at, decode_sized(saved));
    join->partners = decode_signed(saved);
    join->peers = decode_signed(saved);
}

static void join_destroy(struct step *step)
{
    struct join *join = (struct join *)step;

    shared_side_destroy(join->shared[LEFT]);
    shared_side_destroy(join->shared[RIGHT]);
    buffer_free(&join->resume_at);
    buffer_free(&join->join_key);
    buffer_free(&join->key);
    buffer_free(&join->row);
    buffer_free(&join->id);
}

const struct operator_class join_operator = {
    .size = sizeof(struct join),
    .connect = join_connect,
    .run = join_run,
    .save = join_save,
    .restore = join_restore,
    .destroy = join_destroy,
};
