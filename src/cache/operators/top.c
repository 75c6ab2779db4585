/*
 * OFFSET and LIMIT, for each partition.
 *
 * The output is the rows between two cuts. A change between them passes at once,
 * and a visit moves the cuts back to where they belong. So a change costs the same
 * whatever the limit, and a backfill gives out nothing until it has seen every row.
 *
 *     ORDERED_HEADS   partition key    its rows, and the cuts
 */
#include "cache/operators/cut.h"

struct head {
    int64_t rows;
    struct cut start;
    struct cut end;
    struct cut limit; /* With ties: where the end would be without them. */
};

static const struct plan_top *plan_of(const struct ordered *top)
{
    return &top->step.plan->top;
}

static struct head load_head(struct ordered *top)
{
    struct head head = {0};
    struct decoder stored;

    if (!ordered_get_head(top, &stored)) {
        head.end.id = plan_of(top)->limit == PLAN_NO_LIMIT ? ORDERED_END : head.end.id;
        return head;
    }
    head.rows = decode_signed(&stored);
    head.start = cut_decode(&stored);
    head.end = cut_decode(&stored);
    head.limit = cut_decode(&stored);
    return head;
}

static void store_head(struct ordered *top, const struct head *head)
{
    buffer_reset(&top->stored);
    if (head->rows) {
        buffer_append_signed(&top->stored, head->rows);
        cut_encode(&head->start, &top->stored);
        cut_encode(&head->end, &top->stored);
        cut_encode(&head->limit, &top->stored);
    }
    ordered_put_head(top);
}

static int64_t rows_to_skip(const struct plan_top *plan, const struct head *head)
{
    return plan->offset < head->rows ? plan->offset : head->rows;
}

static int64_t rows_to_end(const struct plan_top *plan, const struct head *head)
{
    int64_t skipped = rows_to_skip(plan, head);

    return plan->limit < head->rows - skipped ? skipped + plan->limit : head->rows;
}

static void apply(struct ordered *top, struct change change)
{
    const struct plan_top *plan = plan_of(top);

    if (plan->limit == 0 ||
        !ordered_locate(top, plan->partition, plan->partition_count, &plan->order, change)) {
        return;
    }
    struct head head = load_head(top);
    struct bag_member member = ordered_member(top, change);
    int64_t share = cut_take(&head.end, &member) - cut_take(&head.start, &member);

    cut_take(&head.limit, &member);
    head.rows += change.weight;
    bags_add(&top->step.epoch->bags, ordered_key(top, ORDERED_ROWS), &member,
             top->step.plan->inputs[0]->is_set);
    store_head(top, &head);
    if (share != 0) {
        queue_push(top->step.output, change.row, share);
    }
    if (plan->with_ties || head.start.count != rows_to_skip(plan, &head) ||
        head.end.count != rows_to_end(plan, &head)) {
        ordered_touch(top, (struct slice){0}, 0);
    }
}

/* The place after the peers of the last row within the limit. */
static struct slice end_of_ties(struct ordered *top, const struct head *head)
{
    struct bag_member last;

    if (!cut_last_row(top, &head->limit, &last)) {
        return (struct slice){0};
    }
    buffer_set(&top->id, ordered_order_key(&last));
    buffer_append_slice(&top->id, ORDERED_END);
    return arena_copy(&top->step.arena, buffer_slice(&top->id));
}

static bool move_end(struct ordered *top, struct head *head)
{
    const struct plan_top *plan = plan_of(top);

    if (plan->limit == PLAN_NO_LIMIT) {
        return true;
    }
    if (!plan->with_ties) {
        return cut_move_to_count(top, &head->end, rows_to_end(plan, head), 1);
    }
    return cut_move_to_count(top, &head->limit, rows_to_end(plan, head), 0) &&
           cut_move_to_id(top, &head->end, end_of_ties(top, head), 1);
}

/* The cuts must never cross, so the start moves first if it goes back, and otherwise last. */
static bool move_cuts(struct ordered *top, struct head *head)
{
    int64_t skipped = rows_to_skip(plan_of(top), head);

    ordered_remember(top, head->rows);
    if ((head->start.count > skipped && !cut_move_to_count(top, &head->start, skipped, -1)) ||
        !move_end(top, head) || !cut_move_to_count(top, &head->start, skipped, -1)) {
        return false;
    }
    if (head->start.count == head->end.count && plan_of(top)->limit != PLAN_NO_LIMIT) {
        head->start = head->end;
    }
    return true;
}

static bool pay_visit(struct ordered *top)
{
    ordered_visit(top);
    struct head head = load_head(top);
    bool is_done = head.rows == 0 || move_cuts(top, &head);

    store_head(top, &head);
    if (is_done) {
        ordered_end_visit(top);
    }
    return is_done;
}

static void top_run(struct step *step)
{
    struct ordered *top = (struct ordered *)step;

    while (step->has_backlog) {
        if (!pay_visit(top) || step_is_full(step)) {
            return;
        }
    }
    while (!queue_is_empty(&step->inputs[0]) && !step_is_full(step)) {
        apply(top, queue_pop(&step->inputs[0]));
    }
}

const struct operator_class top_operator = {
    .size = sizeof(struct ordered),
    .run = top_run,
    .flush = ordered_flush,
    .save = ordered_save,
    .restore = ordered_restore,
    .destroy = ordered_destroy,
};
