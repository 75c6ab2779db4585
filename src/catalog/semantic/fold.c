#include "catalog/semantic/fold.h"

#include <stdlib.h>

#include "catalog/own/formula.h"
#include "catalog/semantic/probe.h"
#include "data/key.h"
#include "expr/aggregates/aggregates.h"
#include "expr/running.h"
#include "plan/typing.h"

struct ordered_value {
    struct slice order;
    struct value value;
    int64_t copies;
};

/* Binding */

bool fold_find_column(const struct plan *plan, const char *name, size_t *out, struct error *err)
{
    for (*out = 0; *out < plan->column_count; ++*out) {
        if (strcmp(plan->columns[*out].name, name) == 0) {
            return true;
        }
    }
    error_set(err, ERROR_CONFLICT, "the running query has no column \"%s\"", name);
    return false;
}

static bool bind_merger(struct fold *fold, struct arena *arena, struct error *err)
{
    struct typing typing = {.arena = arena};
    const struct expr *partial = expr_column(arena, fold->column, fold->type);

    if (!typing_aggregate(&typing, fold->ingredient->function, &partial, 1, false, &fold->call,
                          err)) {
        return false;
    }
    if (fold->call.type->id == fold->type->id) {
        return true;
    }
    fold->narrowing = typing_cast(&typing, expr_column(arena, 0, fold->call.type), fold->type, err);
    return fold->narrowing != NULL;
}

static bool bind_call(struct fold *fold, const struct plan *plan, struct arena *arena,
                      struct error *err)
{
    const struct ingredient *ingredient = fold->ingredient;
    const struct plan *own =
        probe_plan_over(plan->columns, plan->column_count,
                        arena_printf(arena, "SELECT %s FROM t", ingredient->function), arena, err);
    bool is_bound =
        own && (!ingredient->rows_column ||
                fold_find_column(plan, ingredient->rows_column, &fold->rows_column, err));

    fold->identity = arena_alloc(arena, ingredient->identity_count, sizeof *fold->identity);
    for (size_t i = 0; is_bound && i < ingredient->identity_count; i++) {
        is_bound = fold_find_column(plan, ingredient->identity[i], &fold->identity[i], err);
    }
    if (!is_bound) {
        return false;
    }
    const struct plan_node *node = own->root;

    while (node->kind != PLAN_AGGREGATE) {
        node = node->inputs[0];
    }
    fold->call = node->aggregate.calls[0];
    fold->call.function = ingredient->is_sketch ? &aggregate_sketch : fold->call.function;
    fold->input = node->inputs[0];
    fold->type = own->columns[0].type;
    return true;
}

bool fold_bind(const struct ingredient *ingredient, const struct plan *plan, struct arena *arena,
               struct fold *out, struct error *err)
{
    *out = (struct fold){.ingredient = ingredient};
    if (ingredient->method == METHOD_COMPUTE) {
        return bind_call(out, plan, arena, err);
    }
    if (!fold_find_column(plan, ingredient->column, &out->column, err)) {
        return false;
    }
    out->type = plan->columns[out->column].type;
    return ingredient->method == METHOD_TAKE || bind_merger(out, arena, err);
}

/* Adding */

static void start_key(const struct folding *folding, struct fold_memory *memory)
{
    memory->key.length = 0;
    buffer_append_varint(&memory->key, (uintptr_t)folding);
}

static bool is_new_key(struct fold_memory *memory)
{
    struct slice key = buffer_slice(&memory->key);
    uint64_t hash = map_hash(key);

    if (map_find(&memory->seen, key, hash)) {
        return false;
    }
    struct map_item *item = arena_alloc(&memory->arena, 1, sizeof *item);

    item->key = arena_copy(&memory->arena, key);
    map_insert(&memory->seen, item, hash);
    return true;
}

static bool is_ordered(const struct aggregate_call *call)
{
    return call->function->kind >= AGGREGATE_COLLECTED;
}

static bool add_in_order(const struct fold *fold, const struct value *row,
                         struct ordered_value added, struct folding *folding,
                         struct fold_memory *memory, struct arena *scratch, struct error *err)
{
    memory->key.length = 0;
    if (!ordering_encode(&fold->call.order, row, scratch, &memory->key, err)) {
        return false;
    }
    key_encode(fold->call.argument->type, &added.value, &memory->key);
    added.order = arena_copy(&memory->arena, buffer_slice(&memory->key));
    added.value = value_copy(&added.value, &memory->arena);
    folding->values =
        arena_extend(&memory->arena, folding->values, folding->value_count, sizeof added);
    folding->values[folding->value_count++] = added;
    return true;
}

static bool add_to_call(const struct fold *fold, const struct value *row, int64_t copies,
                        struct folding *folding, struct fold_memory *memory, struct arena *scratch,
                        struct error *err)
{
    const struct aggregate_call *call = &fold->call;
    struct value value = {0};

    if ((call->distinct || is_ordered(call)) &&
        !expr_eval(call->argument, row, scratch, &value, err)) {
        return false;
    }
    if (call->distinct) {
        start_key(folding, memory);
        key_encode(call->argument->type, &value, &memory->key);
        if (!is_new_key(memory)) {
            return true;
        }
    }
    if (is_ordered(call)) {
        return value_is_null(&value) ||
               add_in_order(fold, row, (struct ordered_value){.value = value, .copies = copies},
                            folding, memory, scratch, err);
    }
    if (!folding->running) {
        folding->running = running_start(call, &memory->arena);
    }
    return running_add(folding->running, row, copies, err);
}

bool fold_add(const struct fold *fold, const struct plan *plan, const struct value *row,
              struct folding *folding, struct fold_memory *memory, struct arena *scratch,
              struct error *err)
{
    const struct ingredient *ingredient = fold->ingredient;

    if (ingredient->method == METHOD_TAKE) {
        folding->value = value_copy(&row[fold->column], &memory->arena);
        return true;
    }
    if (ingredient->identity) {
        start_key(folding, memory);
        for (size_t i = 0; i < ingredient->identity_count; i++) {
            key_encode(plan->columns[fold->identity[i]].type, &row[fold->identity[i]],
                       &memory->key);
        }
        if (!is_new_key(memory)) {
            return true;
        }
    }
    const struct value *input =
        fold->input ? formula_run_node(fold->input, row, scratch, err) : row;

    return input &&
           add_to_call(fold, input, ingredient->rows_column ? row[fold->rows_column].integer : 1,
                       folding, memory, scratch, err);
}

/* Results */

static int compare_orders(const void *left, const void *right)
{
    return slice_compare(((const struct ordered_value *)left)->order,
                         ((const struct ordered_value *)right)->order);
}

static struct value find_commonest(const struct folding *folding)
{
    struct value best = {0};
    int64_t most = 0;
    int64_t run = 0;

    for (size_t i = 0; i < folding->value_count; i++) {
        const struct ordered_value *next = &folding->values[i];

        run = next->copies + (i && compare_orders(next - 1, next) == 0 ? run : 0);
        if (run > most) {
            most = run;
            best = next->value;
        }
    }
    return best;
}

static struct value find_at_rank(const struct folding *folding, int64_t rank)
{
    size_t place = 0;

    while (place + 1 < folding->value_count && rank >= folding->values[place].copies) {
        rank -= folding->values[place++].copies;
    }
    return folding->values[place].value;
}

static bool finish_in_order(const struct aggregate_call *call, struct folding *folding,
                            struct arena *scratch, struct value *out, struct error *err)
{
    int64_t count = 0;

    qsort(folding->values, folding->value_count, sizeof *folding->values, compare_orders);
    for (size_t i = 0; i < folding->value_count; i++) {
        count += folding->values[i].copies;
    }
    if (call->function->kind == AGGREGATE_COMMONEST) {
        *out = find_commonest(folding);
        return true;
    }
    if (call->function->kind == AGGREGATE_RANKED) {
        struct value *marked = arena_alloc(scratch, call->mark_count, sizeof *marked);

        for (size_t i = 0; i < call->mark_count; i++) {
            marked[i] = find_at_rank(folding, call->function->rank(call, i, count));
        }
        return call->function->pick(call, marked, count, scratch, out, err);
    }
    if (count > AGGREGATE_MOST_COLLECTED) {
        return aggregate_fail_too_many(call, err);
    }
    struct value *values = arena_alloc(scratch, (size_t)count, sizeof *values);

    for (size_t i = 0, filled = 0; i < folding->value_count; i++) {
        for (int64_t copy = 0; copy < folding->values[i].copies; copy++) {
            values[filled++] = folding->values[i].value;
        }
    }
    return call->function->collect(call, values, (size_t)count, scratch, out, err);
}

bool fold_result(const struct fold *fold, struct folding *folding, struct arena *scratch,
                 struct value *out, struct error *err)
{
    struct value result = folding->value;

    if ((folding->running && !running_result(folding->running, &result, err)) ||
        (folding->values && !finish_in_order(&fold->call, folding, scratch, &result, err))) {
        return false;
    }
    *out = value_is_null(&result) && fold->ingredient->is_count ? value_integer(0) : result;
    return value_is_null(&result) || !fold->narrowing ||
           expr_eval(fold->narrowing, &result, scratch, out, err);
}
