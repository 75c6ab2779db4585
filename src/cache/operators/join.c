/*
 * Inner and left joins.
 *
 * Each side keeps its rows in a bag for each join key. A change pairs up with the
 * other side's bag and then enters its own, so each pair is found exactly once,
 * by whichever of its rows came later.
 *
 * A left join pads a left row while it has no partner. If the keys alone decide,
 * one count for each key tells when that begins and ends. With a further condition
 * it takes a count for each left row.
 *
 *     LEFT, RIGHT   join key, row id    a bag of rows
 *     LEFT, RIGHT   join key            the row, on a side that never has two
 *     PARTNERS      join key            right rows under the key
 *     PARTNERS      join key, row id    copies of the left row, and its partners
 */
#include "cache/operators/operator.h"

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
    int64_t sizes[2]; /* Rows indexed on each side. An empty side needs no probe. */

    /* Set while the change at the head of `side` has been paired with only part of a bag. */
    bool is_midway;
    enum part side;
    struct buffer resume_at;
    int64_t partners; /* Found for it so far. */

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

static bool is_outer(const struct join *join)
{
    return plan_of(join)->kind == PLAN_LEFT_JOIN;
}

static struct slice key_in(struct join *join, enum part part)
{
    step_start_key(&join->step, part, &join->key);
    buffer_append_slice(&join->key, buffer_slice(&join->join_key));
    return buffer_slice(&join->key);
}

/* Adds to the tally of the join key, or of one left row under it. Returns what it was before. */
static struct tally add_to_tally(struct join *join, struct slice row_id, struct tally added)
{
    struct epoch *epoch = join->step.epoch;
    struct decoder stored = {0};
    struct tally before = {0};

    key_in(join, PARTNERS);
    buffer_append_slice(&join->key, row_id);
    struct slice key = buffer_slice(&join->key);

    if (state_get(&epoch->state, STORE_STATE, key, &stored.rest)) {
        before.rows = decode_signed(&stored);
        before.partners = decode_signed(&stored);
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

static void emit_padded(struct join *join, const struct value *left_row, int64_t weight)
{
    struct value *row = step_new_row(&join->step);

    memcpy(row, left_row, join->step.inputs[LEFT].width * sizeof *row);
    queue_push(join->step.output, row, weight);
}

/* False if the change can have no partner. One whose key raised an error has no output at all. */
static bool encode_join_key(struct join *join, struct change change)
{
    const struct expr *const *exprs = plan_of(join)->keys[join->side];

    join->join_key.length = 0;
    for (size_t i = 0; i < plan_of(join)->key_count; i++) {
        struct value value;

        if (!step_eval(&join->step, exprs[i], change, &value)) {
            return false;
        }
        if (value_is_null(&value)) {
            if (is_outer(join) && join->side == LEFT) {
                emit_padded(join, change.row, change.weight);
            }
            return false;
        }
        key_encode(exprs[i]->type, &value, &join->join_key);
    }
    return true;
}

static struct change joined(struct join *join, struct change change, const struct bag_member *other)
{
    struct step *step = &join->step;
    size_t widths[2] = {step->inputs[LEFT].width, step->inputs[RIGHT].width};
    struct value *row = step_new_row(step);
    struct value *halves[2] = {row, row + widths[LEFT]};
    struct slice other_row = arena_copy(&step->arena, row_id_resolve(other->id, other->payload));

    memcpy(halves[join->side], change.row, widths[join->side] * sizeof *row);
    if (!row_decode(other_row, halves[!join->side], widths[!join->side])) {
        state_damaged(&step->epoch->state, "a join's row");
    }
    return (struct change){row, change.weight * other->weight};
}

/* Emits a pair that a change on the right made or unmade, and the padding that it ends or begins.
 */
static void emit_outer_pair(struct join *join, struct change pair, const struct bag_member *left,
                            int64_t right_weight)
{
    int64_t before = join->partners;

    if (plan_of(join)->condition) {
        before = add_to_tally(join, left->id, (struct tally){.partners = right_weight}).partners;
    }
    if (before == 0) {
        emit_padded(join, pair.row, -left->weight);
    }
    queue_push(join->step.output, pair.row, pair.weight);
    if (before + right_weight == 0) {
        emit_padded(join, pair.row, left->weight);
    }
}

static void pair_up(struct join *join, struct change change, const struct bag_member *other)
{
    struct change pair = joined(join, change, other);

    if (!step_test(&join->step, plan_of(join)->condition, pair)) {
        return;
    }
    if (is_outer(join) && join->side == RIGHT) {
        emit_outer_pair(join, pair, other, change.weight);
        return;
    }
    join->partners += other->weight;
    queue_push(join->step.output, pair.row, pair.weight);
}

static struct bag_member member_for(struct slice row, int64_t weight, struct buffer *id)
{
    id->length = 0;
    struct slice payload = row_id_append(row, id);

    return (struct bag_member){buffer_slice(id), payload, weight};
}

static void probe_unique(struct join *join, struct change change)
{
    struct slice row;

    if (state_get(&join->step.epoch->state, STORE_STATE, key_in(join, !join->side), &row)) {
        struct bag_member other = member_for(row, 1, &join->id);

        pair_up(join, change, &other);
    }
}

/* False if the output filled first. */
static bool probe(struct join *join, struct change change)
{
    struct bags *bags = &join->step.epoch->bags;
    struct bag_member other;

    if (join->sizes[!join->side] == 0) {
        return true;
    }
    if (plan_of(join)->is_unique[!join->side]) {
        probe_unique(join, change);
        return true;
    }
    bags_open(bags, key_in(join, !join->side), buffer_slice(&join->resume_at));
    while (bags_next(bags, &other)) {
        if (step_is_full(&join->step)) {
            buffer_set(&join->resume_at, other.id);
            return false;
        }
        pair_up(join, change, &other);
    }
    return true;
}

/* On the right of a left join by keys alone, `partners` is what every left row had before. */
static void begin_change(struct join *join, struct change change)
{
    join->partners = 0;
    if (is_outer(join) && join->side == RIGHT && !plan_of(join)->condition) {
        join->partners =
            add_to_tally(join, (struct slice){0}, (struct tally){.rows = change.weight}).rows;
    }
}

/* `member` stands for the row that is encoded in `join->row`. */
static void index_row(struct join *join, const struct bag_member *member)
{
    struct epoch *epoch = join->step.epoch;
    struct slice key = key_in(join, join->side);

    if (!plan_of(join)->is_unique[join->side]) {
        bags_add(&epoch->bags, key, member, join->step.plan->inputs[join->side]->is_set);
    } else if (member->weight > 0) {
        state_put(&epoch->state, STORE_STATE, key, buffer_slice(&join->row));
    } else {
        state_delete(&epoch->state, STORE_STATE, key);
    }
}

static void finish_change(struct join *join, struct change change)
{
    buffer_reset(&join->row);
    row_encode(change.row, join->step.inputs[join->side].width, &join->row);
    struct bag_member member = member_for(buffer_slice(&join->row), change.weight, &join->id);

    index_row(join, &member);
    join->sizes[join->side] += change.weight;
    if (!is_outer(join) || join->side == RIGHT) {
        return;
    }
    if (join->partners == 0) {
        emit_padded(join, change.row, change.weight);
    }
    if (plan_of(join)->condition &&
        add_to_tally(join, member.id, (struct tally){.rows = change.weight}).rows == 0) {
        add_to_tally(join, member.id, (struct tally){.partners = join->partners});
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

static void join_run(struct step *step)
{
    struct join *join = (struct join *)step;

    while (!step_is_full(step)) {
        if (!join->is_midway) {
            join->side = queue_is_empty(&step->inputs[RIGHT]) ? LEFT : RIGHT;
        }
        struct queue *input = &step->inputs[join->side];

        if (queue_is_empty(input) || !apply(join, queue_peek(input))) {
            return;
        }
        queue_pop(input);
    }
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
}

static void join_destroy(struct step *step)
{
    struct join *join = (struct join *)step;

    buffer_free(&join->resume_at);
    buffer_free(&join->join_key);
    buffer_free(&join->key);
    buffer_free(&join->row);
    buffer_free(&join->id);
}

const struct operator_class join_operator = {
    .size = sizeof(struct join),
    .run = join_run,
    .save = join_save,
    .restore = join_restore,
    .destroy = join_destroy,
};
