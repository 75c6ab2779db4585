/*
 * A key for joins such as `tag.id = ANY (post.tag_ids)` and `u.id IN (mail.sender, mail.reader)`.
 *
 * The condition lets a row of one side match only a few values of the other, its *candidates*. The
 * row is repeated for each different candidate, which then is its key. A pair of rows still meets
 * at most once, and the condition is tested on it as before.
 */
#include <stdlib.h>

#include "expr/functions/family.h"
#include "plan/optimize.h"

static int compare_candidates(const void *left, const void *right)
{
    const struct value *first = left;
    const struct value *second = right;

    return first->kind == VALUE_INTEGER
               ? (first->integer > second->integer) - (first->integer < second->integer)
               : slice_compare(value_slice(first), value_slice(second));
}

struct candidates {
    struct value *items;
    size_t count;
};

static void add_candidate(struct candidates *list, struct value value, struct arena *arena)
{
    if (!value_is_null(&value)) {
        list->items = arena_extend(arena, list->items, list->count, sizeof value);
        list->items[list->count++] = value;
    }
}

/* The different values among its arguments and their elements. */
static bool list_candidates(const struct call *call, struct value *out)
{
    struct array_builder distinct = array_builder_start();
    struct candidates all = {0};
    struct array_reader reader;
    struct value element;

    for (size_t i = 0; i < call_count(call); i++) {
        if (call_type(call, i)->id != TYPE_ARRAY || value_is_null(&call->arguments[i])) {
            add_candidate(&all, call->arguments[i], call->arena);
            continue;
        }
        for (array_open(&call->arguments[i], &reader); array_next(&reader, &element);) {
            add_candidate(&all, element, call->arena);
        }
    }
    if (all.count) {
        qsort(all.items, all.count, sizeof *all.items, compare_candidates);
    }
    for (size_t i = 0; i < all.count; i++) {
        if (i == 0 || !value_identical(&all.items[i - 1], &all.items[i])) {
            array_builder_add(&distinct, all.items[i]);
        }
    }
    return array_builder_finish(&distinct, call, out);
}

static const struct function function_candidates = {
    .name = "candidates", .eval = list_candidates, .accepts_null = true, .never_fails = true};

/* Whether its values are equal only if they are identical, whatever they are compared with. */
static bool is_plain(const struct type *type)
{
    type = type->id == TYPE_ARRAY ? type->element : type;
    return type_equal_means_identical(type) &&
           (type_is_integer(type) || type->id == TYPE_UUID || type->id == TYPE_TEXT ||
            type->id == TYPE_VARCHAR || type->id == TYPE_DATE);
}

static bool is_membership(const struct expr *condition)
{
    return condition->kind == EXPR_CALL && condition->function == &function_equals_any;
}

static bool reads_just(const struct expr *expr, struct ids columns)
{
    return expr_reads_columns(expr) && expr_reads_only(expr, columns) && is_plain(expr->type);
}

struct search {
    struct ids sought_side;
    struct ids listing_side;
    const struct expr *sought; /* The first equality that fits chooses it. */
    struct exprs candidates;
    struct arena *arena;
};

static bool take_equality(struct search *search, const struct expr *equality)
{
    for (size_t side = 0; side < (is_membership(equality) ? 1 : 2); side++) {
        const struct expr *sought = equality->arguments[side];
        const struct expr *listed = equality->arguments[!side];

        if (sought->type->id != TYPE_ARRAY && reads_just(sought, search->sought_side) &&
            reads_just(listed, search->listing_side) &&
            (!search->sought || expr_equal(search->sought, sought))) {
            search->sought = sought;
            exprs_add(&search->candidates, listed, search->arena);
            return true;
        }
    }
    return false;
}

/* Whether the condition is true only if the sought value is among the candidates that it adds. */
static bool take_candidates(struct search *search, const struct expr *condition)
{
    struct search before = *search;

    if (condition->kind != EXPR_AND && condition->kind != EXPR_OR) {
        return (is_membership(condition) || expr_is_key_equality(condition)) &&
               take_equality(search, condition);
    }
    for (size_t i = 0; i < condition->argument_count; i++) {
        bool is_taken = take_candidates(search, condition->arguments[i]);

        if (is_taken && condition->kind == EXPR_AND) {
            return true;
        }
        if (!is_taken && condition->kind == EXPR_OR) {
            *search = before;
            return false;
        }
    }
    return condition->kind == EXPR_OR;
}

const struct expr *key_by_candidates(struct planner *planner, struct exprs conditions,
                                     struct ids other, const struct relation **input)
{
    for (size_t i = 0; i < conditions.count; i++) {
        struct search search = {other, (*input)->columns, .arena = planner->scratch};

        if (expr_can_fail(conditions.items[i]) || !take_candidates(&search, conditions.items[i]) ||
            !search.sought) {
            continue;
        }
        const struct type *type =
            type_is_integer(search.sought->type) ? type_simple(TYPE_BIGINT) : search.sought->type;
        const struct expr *candidate = planner_column(planner, type);
        struct relation unnest = {RELATION_UNNEST, .inputs = {*input}};

        exprs_add(&unnest.defined, candidate, planner->scratch);
        exprs_add(&unnest.exprs,
                  expr_call(planner->arena, &function_candidates,
                            typing_array_of(&planner->typing, type), search.candidates.items,
                            search.candidates.count),
                  planner->scratch);
        *input = relation_make(planner, unnest);
        return expr_compare("=", search.sought, candidate, planner->arena);
    }
    return NULL;
}
