#include "plan/exprs.h"

void exprs_add(struct exprs *list, const struct expr *expr, struct arena *arena)
{
    list->items = arena_extend(arena, list->items, list->count, sizeof *list->items);
    list->items[list->count++] = expr;
}

void exprs_add_all(struct exprs *list, const struct exprs *more, struct arena *arena)
{
    for (size_t i = 0; i < more->count; i++) {
        exprs_add(list, more->items[i], arena);
    }
}

void exprs_add_conjuncts(struct exprs *list, const struct expr *condition, struct arena *arena)
{
    if (condition->kind == EXPR_AND) {
        for (size_t i = 0; i < condition->argument_count; i++) {
            exprs_add_conjuncts(list, condition->arguments[i], arena);
        }
    } else if (condition->kind != EXPR_CONSTANT || !value_is_true(&condition->constant)) {
        exprs_add(list, condition, arena);
    }
}

size_t exprs_find(const struct exprs *list, const struct expr *expr)
{
    for (size_t i = 0; i < list->count; i++) {
        if (expr_equal(list->items[i], expr)) {
            return i;
        }
    }
    return NO_INDEX;
}

bool exprs_can_fail(const struct exprs *list)
{
    for (size_t i = 0; i < list->count; i++) {
        if (expr_can_fail(list->items[i])) {
            return true;
        }
    }
    return false;
}

const struct expr *exprs_conjunction(const struct exprs *list, struct arena *arena)
{
    if (list->count < 2) {
        return list->count ? list->items[0] : NULL;
    }
    const struct type *boolean = type_simple(TYPE_BOOLEAN);
    const struct expr *no = expr_constant(arena, value_integer(0), boolean);
    const struct expr **parts = arena_alloc(arena, list->count, sizeof *parts);
    bool is_guard = false;

    for (size_t i = list->count; i-- > 0;) {
        const struct expr *null_as_false[] = {list->items[i], no};

        /* AND goes on after a NULL, where PostgreSQL's list of conditions stops. */
        parts[i] = is_guard ? expr_compound(arena, EXPR_COALESCE, boolean, null_as_false, 2)
                            : list->items[i];
        is_guard = is_guard || expr_can_fail(list->items[i]);
    }
    return expr_compound(arena, EXPR_AND, boolean, parts, list->count);
}

void expr_mark_columns(const struct expr *expr, bool *used)
{
    if (expr->kind == EXPR_COLUMN) {
        used[expr->column] = true;
    }
    for (size_t i = 0; i < expr->argument_count; i++) {
        expr_mark_columns(expr->arguments[i], used);
    }
}

void exprs_mark_columns(const struct exprs *list, bool *used)
{
    for (size_t i = 0; i < list->count; i++) {
        expr_mark_columns(list->items[i], used);
    }
}

const struct expr *expr_rewrite(const struct expr *expr, expr_replacer *replace, void *context,
                                struct arena *arena)
{
    const struct expr *replacement = replace(context, expr);

    if (replacement || expr->argument_count == 0) {
        return replacement ? replacement : expr;
    }
    struct expr *copy = arena_alloc(arena, 1, sizeof *copy);
    const struct expr **arguments = arena_alloc(arena, expr->argument_count, sizeof *arguments);

    for (size_t i = 0; i < expr->argument_count; i++) {
        arguments[i] = expr_rewrite(expr->arguments[i], replace, context, arena);
    }
    *copy = *expr;
    copy->arguments = arguments;
    return copy;
}
