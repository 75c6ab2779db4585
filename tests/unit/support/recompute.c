#include "recompute.h"

#include <stdlib.h>

#include "data/array.h"

struct evaluation {
    const struct plan *plan;
    const struct relation *tables;
    struct arena *arena;
    bool failed;
};

static struct relation evaluate(struct evaluation *evaluation, const struct plan_node *node);

void relation_add(struct relation *relation, const struct value *row, struct arena *arena)
{
    relation->rows = arena_extend(arena, relation->rows, relation->count, sizeof *relation->rows);
    relation->rows[relation->count++] = row;
}

static struct value *new_row(struct evaluation *evaluation, size_t width)
{
    return arena_alloc(evaluation->arena, width, sizeof(struct value));
}

static struct value compute(struct evaluation *evaluation, const struct expr *expr,
                            const struct value *row)
{
    struct value value;
    struct error err;

    if (!expr_eval(expr, row, evaluation->arena, &value, &err)) {
        evaluation->failed = true;
        return (struct value){0};
    }
    return value;
}

static struct value *compute_all(struct evaluation *evaluation, const struct expr *const *exprs,
                                 size_t count, const struct value *row)
{
    struct value *values = new_row(evaluation, count);

    for (size_t i = 0; i < count; i++) {
        values[i] = compute(evaluation, exprs[i], row);
    }
    return values;
}

static bool holds(struct evaluation *evaluation, const struct expr *condition,
                  const struct value *row)
{
    struct value verdict = condition ? compute(evaluation, condition, row) : value_integer(1);

    return value_is_true(&verdict);
}

static bool are_equal(const struct expr *const *exprs, size_t count, const struct value *left,
                      const struct value *right, bool nulls_match)
{
    for (size_t i = 0; i < count; i++) {
        if (value_is_null(&left[i]) || value_is_null(&right[i])) {
            if (!nulls_match || value_is_null(&left[i]) != value_is_null(&right[i])) {
                return false;
            }
        } else if (value_compare(exprs[i]->type, &left[i], &right[i]) != 0) {
            return false;
        }
    }
    return true;
}

static struct relation scan(struct evaluation *evaluation, const struct plan_node *node)
{
    struct relation table = evaluation->tables[evaluation->plan->tables[node->scan.table].id];
    struct relation out = {0};

    for (size_t i = 0; i < table.count; i++) {
        struct value *row = new_row(evaluation, node->column_count);

        for (size_t column = 0; column < node->column_count; column++) {
            row[column] = table.rows[i][node->scan.columns.columns[column]];
        }
        relation_add(&out, row, evaluation->arena);
    }
    return out;
}

static struct relation map_rows(struct evaluation *evaluation, const struct plan_node *node)
{
    struct relation input = evaluate(evaluation, node->inputs[0]);
    struct relation out = {0};

    for (size_t i = 0; i < input.count; i++) {
        const struct value *row = input.rows[i];

        if (node->kind == PLAN_PROJECT) {
            relation_add(&out,
                         compute_all(evaluation, node->project.exprs, node->column_count, row),
                         evaluation->arena);
        } else if (holds(evaluation, node->filter.condition, row)) {
            relation_add(&out, row, evaluation->arena);
        }
    }
    return out;
}

static struct relation keys_of(struct evaluation *evaluation, struct relation input,
                               const struct expr *const *exprs, size_t count)
{
    struct relation keys = {0};

    for (size_t i = 0; i < input.count; i++) {
        relation_add(&keys, compute_all(evaluation, exprs, count, input.rows[i]),
                     evaluation->arena);
    }
    return keys;
}

/* A half that is NULL is padded. There is room for a mark. */
static struct value *side_by_side(struct evaluation *evaluation, const struct plan_node *node,
                                  const struct value *left, const struct value *right)
{
    size_t left_width = node->inputs[0]->column_count;
    size_t right_width = node->inputs[1]->column_count;
    struct value *row = new_row(evaluation, left_width + right_width + 1);

    for (size_t i = 0; left && i < left_width; i++) {
        row[i] = left[i];
    }
    for (size_t i = 0; right && i < right_width; i++) {
        row[left_width + i] = right[i];
    }
    return row;
}

static bool keys_match(const struct plan_join *plan, const struct value *left,
                       const struct value *right)
{
    for (size_t i = 0; i < plan->key_count; i++) {
        if (!are_equal(&plan->keys[0][i], 1, &left[i], &right[i],
                       plan->nulls_match && plan->nulls_match[i])) {
            return false;
        }
    }
    return true;
}

static void add_left_row(struct evaluation *evaluation, const struct plan_node *node,
                         const struct value *left, bool has_partner, struct relation *out)
{
    enum plan_join_kind kind = node->join.kind;
    struct value *row = side_by_side(evaluation, node, left, NULL);

    if (kind == PLAN_MARK_JOIN) {
        row[node->column_count - 1] = value_integer(has_partner);
        relation_add(out, row, evaluation->arena);
    } else if (kind != PLAN_INNER_JOIN && has_partner == (kind == PLAN_SEMI_JOIN)) {
        relation_add(out, row, evaluation->arena);
    }
}

static struct relation join(struct evaluation *evaluation, const struct plan_node *node)
{
    const struct plan_join *plan = &node->join;
    struct relation left = evaluate(evaluation, node->inputs[0]);
    struct relation right = evaluate(evaluation, node->inputs[1]);
    struct relation left_keys = keys_of(evaluation, left, plan->keys[0], plan->key_count);
    struct relation right_keys = keys_of(evaluation, right, plan->keys[1], plan->key_count);
    bool *is_paired = arena_alloc(evaluation->arena, right.count, sizeof *is_paired);
    struct relation out = {0};

    for (size_t i = 0; i < left.count && i < left_keys.count; i++) {
        bool has_partner = false;

        for (size_t j = 0; j < right.count && j < right_keys.count; j++) {
            if (!keys_match(plan, left_keys.rows[i], right_keys.rows[j])) {
                continue;
            }
            const struct value *row = side_by_side(evaluation, node, left.rows[i], right.rows[j]);
            bool is_pair = holds(evaluation, plan->condition, row);

            has_partner |= is_pair;
            is_paired[j] |= is_pair;
            if (is_pair && plan->kind <= PLAN_FULL_JOIN) {
                relation_add(&out, row, evaluation->arena);
            }
        }
        add_left_row(evaluation, node, left.rows[i], has_partner, &out);
    }
    for (size_t j = 0; plan->kind == PLAN_FULL_JOIN && j < right.count; j++) {
        if (!is_paired[j]) {
            relation_add(&out, side_by_side(evaluation, node, NULL, right.rows[j]),
                         evaluation->arena);
        }
    }
    return out;
}

static struct relation unite(struct evaluation *evaluation, const struct plan_node *node)
{
    struct relation out = {0};

    for (size_t side = 0; side < node->input_count; side++) {
        struct relation input = evaluate(evaluation, node->inputs[side]);

        for (size_t i = 0; i < input.count; i++) {
            relation_add(&out, input.rows[i], evaluation->arena);
        }
    }
    if (node->kind == PLAN_UNIT) {
        relation_add(&out, new_row(evaluation, 1), evaluation->arena);
    }
    return out;
}

static struct value *widened(struct evaluation *evaluation, const struct plan_node *node,
                             const struct value *input)
{
    return memcpy(new_row(evaluation, node->column_count), input,
                  node->inputs[0]->column_count * sizeof *input);
}

/* Of one array. */
static struct relation unnest(struct evaluation *evaluation, const struct plan_node *node)
{
    struct relation input = evaluate(evaluation, node->inputs[0]);
    struct relation out = {0};

    for (size_t i = 0; i < input.count; i++) {
        struct value array = compute(evaluation, node->unnest.arrays[0], input.rows[i]);
        struct array_reader reader = {0};

        if (!value_is_null(&array)) {
            array_open(&array, &reader);
        }
        for (int64_t number = 1; reader.remaining; number++) {
            struct value *row = widened(evaluation, node, input.rows[i]);

            row[node->column_count - 1] = value_integer(number);
            array_next(&reader, &row[node->inputs[0]->column_count]);
            relation_add(&out, row, evaluation->arena);
        }
    }
    return out;
}

static bool is_within(const struct plan_bound *plan, struct value value, struct value bound)
{
    if (value_is_null(&value) || value_is_null(&bound)) {
        return false;
    }
    int order = value_compare(plan->values[0]->type, &value, &bound);

    return order == 0 ? plan->or_equal : (order > 0) == plan->is_above;
}

static struct relation bound(struct evaluation *evaluation, const struct plan_node *node)
{
    const struct plan_bound *plan = &node->bound;
    struct relation left = evaluate(evaluation, node->inputs[0]);
    struct relation right = evaluate(evaluation, node->inputs[1]);
    struct relation left_keys = keys_of(evaluation, left, plan->keys[0], plan->key_count);
    struct relation right_keys = keys_of(evaluation, right, plan->keys[1], plan->key_count);
    struct relation out = {0};

    for (size_t i = 0; i < left.count && i < left_keys.count; i++) {
        for (size_t j = 0; j < right.count && j < right_keys.count; j++) {
            if (are_equal(plan->keys[0], plan->key_count, left_keys.rows[i], right_keys.rows[j],
                          false) &&
                is_within(plan, compute(evaluation, plan->values[0], left.rows[i]),
                          compute(evaluation, plan->values[1], right.rows[j]))) {
                relation_add(&out, left.rows[i], evaluation->arena);
            }
        }
    }
    return out;
}

static struct relation arguments_of(struct evaluation *evaluation,
                                    const struct aggregate_call *call, struct relation group)
{
    struct relation values = {0};

    for (size_t i = 0; i < group.count; i++) {
        if (!holds(evaluation, call->filter, group.rows[i])) {
            continue;
        }
        struct value *value = new_row(evaluation, 1);

        *value =
            call->argument ? compute(evaluation, call->argument, group.rows[i]) : value_integer(1);
        bool is_skipped = value_is_null(value);

        for (size_t j = 0; call->distinct && !is_skipped && j < values.count; j++) {
            is_skipped = are_equal(&call->argument, 1, value, values.rows[j], false);
        }
        if (!is_skipped) {
            relation_add(&values, value, evaluation->arena);
        }
    }
    return values;
}

static struct value aggregate_of(struct evaluation *evaluation, const struct aggregate_call *call,
                                 struct relation group)
{
    const struct aggregate_function *function = call->function;
    struct relation values = arguments_of(evaluation, call, group);
    void *state = arena_alloc(evaluation->arena, 1, function->state_size);
    int wanted_order = function->kind == AGGREGATE_LEAST ? -1 : 1;
    struct value result = {0};
    struct error err;

    if (function->kind == AGGREGATE_COUNT) {
        return value_integer((int64_t)values.count);
    }
    for (size_t i = 0; i < values.count; i++) {
        if (function->kind == AGGREGATE_ACCUMULATED) {
            function->add(state, values.rows[i], 1, evaluation->arena);
        } else if (i == 0 ||
                   value_compare(call->argument->type, values.rows[i], &result) * wanted_order >
                       0) {
            result = *values.rows[i];
        }
    }
    if (function->kind == AGGREGATE_ACCUMULATED && values.count) {
        evaluation->failed |=
            !function->result(state, (int64_t)values.count, evaluation->arena, &result, &err);
    }
    return result;
}

static const struct value *summarize(struct evaluation *evaluation, const struct plan_node *node,
                                     const struct value *key, struct relation group)
{
    const struct plan_aggregate *plan = &node->aggregate;
    struct value *row = new_row(evaluation, node->column_count);

    for (size_t i = 0; i < node->column_count; i++) {
        row[i] = i < plan->key_count
                     ? key[i]
                     : aggregate_of(evaluation, &plan->calls[i - plan->key_count], group);
    }
    return row;
}

static struct relation aggregate(struct evaluation *evaluation, const struct plan_node *node)
{
    const struct plan_aggregate *plan = &node->aggregate;
    struct relation input = evaluate(evaluation, node->inputs[0]);
    struct relation keys = keys_of(evaluation, input, plan->keys, plan->key_count);
    bool *is_taken = arena_alloc(evaluation->arena, input.count, sizeof *is_taken);
    struct relation out = {0};

    if (plan->key_count == 0) {
        relation_add(&out, summarize(evaluation, node, new_row(evaluation, 1), input),
                     evaluation->arena);
        return out;
    }
    for (size_t i = 0; i < keys.count; i++) {
        struct relation group = {0};

        if (is_taken[i]) {
            continue;
        }
        for (size_t j = i; j < keys.count; j++) {
            if (are_equal(plan->keys, plan->key_count, keys.rows[i], keys.rows[j], true)) {
                is_taken[j] = true;
                relation_add(&group, input.rows[j], evaluation->arena);
            }
        }
        relation_add(&out, summarize(evaluation, node, keys.rows[i], group), evaluation->arena);
    }
    return out;
}

/* Ordered rows. The queries that are tested leave no ties that matter. */

struct sorting {
    struct evaluation *evaluation;
    const struct ordering *order;
};

static int compare_rows(const void *left_row, const void *right_row, void *context)
{
    const struct sorting *sorting = context;

    for (size_t i = 0; i < sorting->order->count; i++) {
        const struct order_key *key = &sorting->order->keys[i];
        struct value left = compute(sorting->evaluation, key->expr, *(struct value **)left_row);
        struct value right = compute(sorting->evaluation, key->expr, *(struct value **)right_row);
        int order = (value_is_null(&left) - value_is_null(&right)) * (key->nulls_first ? -1 : 1);

        if (!value_is_null(&left) && !value_is_null(&right)) {
            order = value_compare(key->expr->type, &left, &right) * (key->descending ? -1 : 1);
        }
        if (order != 0) {
            return order;
        }
    }
    return 0;
}

struct partition {
    struct relation rows;
    int64_t *groups; /* For each row, the number of its peers' group, from 1. */
};

/* The partition of row `first`, in order. It is empty if an earlier row is in it. */
static struct partition take_partition(struct sorting sorting, struct relation input,
                                       const struct expr *const *exprs, size_t count,
                                       struct relation keys, size_t first)
{
    struct arena *arena = sorting.evaluation->arena;
    struct relation rows = {0};

    for (size_t i = 0; i < input.count && i < keys.count; i++) {
        if (!are_equal(exprs, count, keys.rows[first], keys.rows[i], true)) {
            continue;
        }
        if (i < first) {
            return (struct partition){0};
        }
        relation_add(&rows, input.rows[i], arena);
    }
    int64_t *groups = arena_alloc(arena, rows.count, sizeof *groups);

    if (rows.count) {
        qsort_r(rows.rows, rows.count, sizeof *rows.rows, compare_rows, &sorting);
    }
    for (size_t i = 0; i < rows.count; i++) {
        groups[i] =
            i ? groups[i - 1] + (compare_rows(&rows.rows[i - 1], &rows.rows[i], &sorting) != 0) : 1;
    }
    return (struct partition){rows, groups};
}

static bool is_on_top(const struct plan_top *plan, struct partition partition, int64_t index)
{
    return index >= plan->offset &&
           (index - plan->offset < plan->limit ||
            (plan->with_ties && plan->limit &&
             partition.groups[index] == partition.groups[plan->offset + plan->limit - 1]));
}

/* Of ROWS or GROUPS. */
static struct relation frame_of(struct evaluation *evaluation, const struct window_call *call,
                                struct partition partition, int64_t index)
{
    struct relation frame = {0};

    for (int64_t i = 0; i < (int64_t)partition.rows.count; i++) {
        int64_t distance =
            call->unit == FRAME_ROWS ? i - index : partition.groups[i] - partition.groups[index];

        if ((call->start.is_unbounded || distance >= call->start.distance) &&
            (call->end.is_unbounded || distance <= call->end.distance)) {
            relation_add(&frame, partition.rows.rows[i], evaluation->arena);
        }
    }
    return frame;
}

static struct value value_at(struct evaluation *evaluation, const struct expr *expr,
                             struct relation rows, int64_t index)
{
    return index >= 0 && index < (int64_t)rows.count ? compute(evaluation, expr, rows.rows[index])
                                                     : (struct value){0};
}

static struct value window_value(struct evaluation *evaluation, const struct window_call *call,
                                 struct partition partition, int64_t index)
{
    struct relation frame = {0};
    int64_t first_peer = index;

    switch (call->function) {
    case WINDOW_ROW_NUMBER:
        return value_integer(index + 1);
    case WINDOW_DENSE_RANK:
        return value_integer(partition.groups[index]);
    case WINDOW_RANK:
        while (first_peer && partition.groups[first_peer - 1] == partition.groups[index]) {
            first_peer--;
        }
        return value_integer(first_peer + 1);
    case WINDOW_SHIFT:
        return value_at(evaluation, call->value, partition.rows, index + call->number);
    case WINDOW_NTH:
        frame = frame_of(evaluation, call, partition, index);
        return value_at(evaluation, call->value, frame,
                        (call->number < 0 ? (int64_t)frame.count : call->number) - 1);
    default:
        return aggregate_of(evaluation, &call->aggregate,
                            frame_of(evaluation, call, partition, index));
    }
}

static const struct value *with_window(struct evaluation *evaluation, const struct plan_node *node,
                                       struct partition partition, int64_t index)
{
    struct value *row = widened(evaluation, node, partition.rows.rows[index]);

    for (size_t i = 0; i < node->window.call_count; i++) {
        row[node->inputs[0]->column_count + i] =
            window_value(evaluation, &node->window.calls[i], partition, index);
    }
    return row;
}

static struct relation in_order(struct evaluation *evaluation, const struct plan_node *node,
                                const struct expr *const *exprs, size_t count,
                                const struct ordering *order)
{
    struct relation input = evaluate(evaluation, node->inputs[0]);
    struct relation keys = keys_of(evaluation, input, exprs, count);
    struct relation out = {0};

    for (size_t first = 0; first < keys.count; first++) {
        struct partition partition =
            take_partition((struct sorting){evaluation, order}, input, exprs, count, keys, first);

        for (int64_t i = 0; i < (int64_t)partition.rows.count; i++) {
            if (node->kind == PLAN_WINDOW) {
                relation_add(&out, with_window(evaluation, node, partition, i), evaluation->arena);
            } else if (is_on_top(&node->top, partition, i)) {
                relation_add(&out, partition.rows.rows[i], evaluation->arena);
            }
        }
    }
    return out;
}

static struct relation evaluate(struct evaluation *evaluation, const struct plan_node *node)
{
    switch (node->kind) {
    case PLAN_SCAN:
        return scan(evaluation, node);
    case PLAN_JOIN:
        return join(evaluation, node);
    case PLAN_AGGREGATE:
        return aggregate(evaluation, node);
    case PLAN_UNIT:
    case PLAN_UNION:
        return unite(evaluation, node);
    case PLAN_UNNEST:
        return unnest(evaluation, node);
    case PLAN_BOUND:
        return bound(evaluation, node);
    case PLAN_TOP:
        return in_order(evaluation, node, node->top.partition, node->top.partition_count,
                        &node->top.order);
    case PLAN_WINDOW:
        return in_order(evaluation, node, node->window.partition, node->window.partition_count,
                        &node->window.order);
    default:
        return map_rows(evaluation, node);
    }
}

bool recompute(const struct plan *plan, const struct relation *tables, struct arena *arena,
               struct relation *out)
{
    struct evaluation evaluation = {plan, tables, arena, false};

    *out = evaluate(&evaluation, plan->root);
    return !evaluation.failed;
}
