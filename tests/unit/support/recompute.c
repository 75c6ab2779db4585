#include "recompute.h"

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

static const struct value *side_by_side(struct evaluation *evaluation, const struct plan_node *node,
                                        const struct value *left, const struct value *right)
{
    size_t left_width = node->inputs[0]->column_count;
    struct value *row = new_row(evaluation, node->column_count);

    for (size_t i = 0; i < (right ? node->column_count : left_width); i++) {
        row[i] = i < left_width ? left[i] : right[i - left_width];
    }
    return row;
}

static struct relation join(struct evaluation *evaluation, const struct plan_node *node)
{
    const struct plan_join *plan = &node->join;
    struct relation left = evaluate(evaluation, node->inputs[0]);
    struct relation right = evaluate(evaluation, node->inputs[1]);
    struct relation left_keys = keys_of(evaluation, left, plan->keys[0], plan->key_count);
    struct relation right_keys = keys_of(evaluation, right, plan->keys[1], plan->key_count);
    struct relation out = {0};

    for (size_t i = 0; i < left.count && i < left_keys.count; i++) {
        size_t before = out.count;

        for (size_t j = 0; j < right.count && j < right_keys.count; j++) {
            if (!are_equal(plan->keys[0], plan->key_count, left_keys.rows[i], right_keys.rows[j],
                           false)) {
                continue;
            }
            const struct value *row = side_by_side(evaluation, node, left.rows[i], right.rows[j]);

            if (holds(evaluation, plan->condition, row)) {
                relation_add(&out, row, evaluation->arena);
            }
        }
        if (out.count == before && plan->kind == PLAN_LEFT_JOIN) {
            relation_add(&out, side_by_side(evaluation, node, left.rows[i], NULL),
                         evaluation->arena);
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

static struct relation evaluate(struct evaluation *evaluation, const struct plan_node *node)
{
    switch (node->kind) {
    case PLAN_SCAN:
        return scan(evaluation, node);
    case PLAN_JOIN:
        return join(evaluation, node);
    case PLAN_AGGREGATE:
        return aggregate(evaluation, node);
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
