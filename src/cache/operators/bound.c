/*
 * A comparison with a value that moves, such as the time or a scalar subquery.
 *
 * The left rows are ordered so that those which pass come first, up to a cut. A
 * visit moves the cut to the right input's value.
 *
 *     ORDERED_HEADS   key           the cut, unless it is before every row
 *     BOUNDS          key, place    a bag, since a key may have two midway through a transaction
 */
#include "cache/operators/cut.h"

enum {
    BOUNDS = ORDERED_FIRST_OWN_PART
};

enum side {
    LEFT,
    RIGHT
};

/* Makes the change's key the partition at hand, and its value the id. False for any NULL. */
static bool locate(struct ordered *bound, enum side side, struct change change)
{
    struct step *step = &bound->step;
    const struct plan_bound *plan = &step->plan->bound;
    struct value value;

    bound->partition.length = 0;
    bound->id.length = 0;
    for (size_t i = 0; i < plan->key_count; i++) {
        if (!step_eval(step, plan->keys[side][i], change, &value) || value_is_null(&value)) {
            return false;
        }
        order_key_encode(&(struct order_key){.expr = plan->keys[side][i]}, &value,
                         &bound->partition);
    }
    if (!step_eval(step, plan->values[side], change, &value) || value_is_null(&value)) {
        return false;
    }
    order_key_encode(&(struct order_key){.expr = plan->values[side], .descending = plan->is_above},
                     &value, &bound->id);
    return true;
}

static struct cut load_cut(struct ordered *bound)
{
    struct decoder stored;

    return ordered_get_head(bound, &stored) ? cut_decode(&stored) : (struct cut){0};
}

static void store_cut(struct ordered *bound, const struct cut *cut)
{
    buffer_reset(&bound->stored);
    if (cut->id.length) {
        cut_encode(cut, &bound->stored);
    }
    ordered_put_head(bound);
}

static void take_row(struct ordered *bound, struct change change)
{
    struct cut cut = load_cut(bound);
    struct bag_member member = ordered_member(bound, change);
    int64_t share = cut_take(&cut, &member);

    bags_add(&bound->step.epoch->bags, ordered_key(bound, ORDERED_ROWS), &member,
             bound->step.plan->inputs[LEFT]->is_set);
    if (share != 0) {
        store_cut(bound, &cut);
        queue_push(bound->step.output, change.row, share);
    }
}

static void take_bound(struct ordered *bound, struct change change)
{
    if (bound->step.plan->bound.or_equal) {
        buffer_append_slice(&bound->id, ORDERED_END);
    }
    bags_add(&bound->step.epoch->bags, ordered_key(bound, BOUNDS),
             &(struct bag_member){.id = buffer_slice(&bound->id), .weight = change.weight}, false);
    ordered_touch(bound, (struct slice){0}, 0);
}

static bool pay_visit(struct ordered *bound)
{
    struct bags *bags = &bound->step.epoch->bags;
    struct bag_member first;

    ordered_visit(bound);
    bags_open(bags, ordered_key(bound, BOUNDS), (struct slice){0});
    struct slice place =
        bags_next(bags, &first) ? arena_copy(&bound->step.arena, first.id) : (struct slice){0};
    struct cut cut = load_cut(bound);
    bool is_done = cut_move_to_id(bound, &cut, place, 1);

    store_cut(bound, &cut);
    if (is_done) {
        ordered_end_visit(bound);
    }
    return is_done;
}

static void bound_run(struct step *step)
{
    struct ordered *bound = (struct ordered *)step;

    while (step->has_backlog) {
        if (!pay_visit(bound) || step_is_full(step)) {
            return;
        }
    }
    for (enum side side = LEFT; side <= RIGHT; side++) {
        while (!queue_is_empty(&step->inputs[side]) && !step_is_full(step)) {
            struct change change = queue_pop(&step->inputs[side]);

            if (locate(bound, side, change)) {
                (side == LEFT ? take_row : take_bound)(bound, change);
            }
        }
    }
}

const struct operator_class bound_operator = {
    .size = sizeof(struct ordered),
    .run = bound_run,
    .flush = ordered_flush,
    .save = ordered_save,
    .restore = ordered_restore,
    .destroy = ordered_destroy,
};
