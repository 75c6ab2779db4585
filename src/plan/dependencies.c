#include "plan/dependencies.h"

/* Later equalities are not considered, which bounds the time that finding a key takes. */
enum {
    MAX_DEPENDENCIES = 256
};

/* Rows that agree on `from`, and whose `guards` are identical, agree on the slot `to`. */
struct dependency {
    size_t to;
    const struct expr *from;
    size_t from_slot; /* Or NO_INDEX, if `from` is more than a column. */
    struct column_list guards;
    bool is_constant;
};

static bool is_integer(const struct type *type)
{
    return type->id == TYPE_SMALLINT || type->id == TYPE_INTEGER || type->id == TYPE_BIGINT;
}

static bool keeps_values_apart(const struct type *from, const struct type *to)
{
    if (to->has_modifier) {
        return false;
    }
    if (is_integer(from)) {
        return is_integer(to) || to->id == TYPE_NUMERIC;
    }
    return (from->id == TYPE_VARCHAR || from->id == TYPE_TEXT) &&
           (to->id == TYPE_VARCHAR || to->id == TYPE_TEXT);
}

size_t query_slot_of(const struct query *query, const struct expr *expr)
{
    if (expr->kind == EXPR_COLUMN) {
        return expr->column < query->slot_count ? expr->column : NO_INDEX;
    }
    if (expr->kind != EXPR_CALL || expr->argument_count != 1 ||
        expr->arguments[0]->kind != EXPR_COLUMN ||
        !keeps_values_apart(expr->arguments[0]->type, expr->type)) {
        return NO_INDEX;
    }
    struct error ignored;
    const struct expr *cast = typing_cast(&query->typing, expr->arguments[0], expr->type, &ignored);

    return cast && expr_equal(cast, expr) ? query_slot_of(query, expr->arguments[0]) : NO_INDEX;
}

static void merge_classes(struct dependencies *dependencies, size_t left, size_t right)
{
    size_t kept = dependencies->classes[left];
    size_t dropped = dependencies->classes[right];

    for (size_t i = 0; i < dependencies->query->slot_count; i++) {
        if (dependencies->classes[i] == dropped) {
            dependencies->classes[i] = kept;
        }
    }
}

/* Each equality gives the columns of `targets` in it from their other side. */
static void add_equalities(struct dependencies *dependencies, const struct exprs *conditions,
                           source_set targets, struct column_list guards)
{
    const struct query *query = dependencies->query;

    for (size_t i = 0; i < conditions->count; i++) {
        const struct expr *equality = conditions->items[i];

        for (size_t side = 0; side < 2 && expr_is_key_equality(equality); side++) {
            const struct expr *from = equality->arguments[!side];
            size_t to = query_slot_of(query, equality->arguments[side]);

            if (to == NO_INDEX || !(targets & source_bit(query->slots[to].source)) ||
                dependencies->count == MAX_DEPENDENCIES) {
                continue;
            }
            size_t from_slot = query_slot_of(query, from);

            dependencies->items[dependencies->count++] = (struct dependency){
                to, from, from_slot, guards,
                .is_constant = guards.count == 0 && !query_sources_of(query, from)};
            if (targets == query->from.sources && from_slot != NO_INDEX) {
                merge_classes(dependencies, to, from_slot);
            }
        }
    }
}

/*
 * On the right of a left join an equality holds only where there was a match.
 * Two rows both have one, or both have none, if what ON reads from the left is
 * identical in them: those columns are the guards.
 */
static struct column_list add_guards(const struct query *query, const struct member *member,
                                     struct column_list outer, struct arena *arena)
{
    bool *used = arena_alloc(arena, query->slot_count, sizeof *used);
    size_t *slots = NULL;
    size_t count = 0;

    exprs_mark_columns(&member->on, used);
    for (size_t i = 0; i < outer.count; i++) {
        used[outer.columns[i]] = true;
    }
    for (size_t i = 0; i < query->slot_count; i++) {
        if (used[i] && !(member->sources & source_bit(query->slots[i].source))) {
            slots = arena_extend(arena, slots, count, sizeof *slots);
            slots[count++] = i;
        }
    }
    return (struct column_list){slots, count};
}

static void add_block(struct dependencies *dependencies, const struct block *block,
                      struct column_list guards, struct arena *arena)
{
    add_equalities(dependencies, &block->conditions, block->sources, guards);
    for (size_t i = 0; i < block->member_count; i++) {
        const struct member *member = &block->members[i];

        if (member->optional) {
            struct column_list inner = add_guards(dependencies->query, member, guards, arena);

            add_equalities(dependencies, &member->on, member->sources, inner);
            add_block(dependencies, member->optional, inner, arena);
        }
    }
}

struct dependencies dependencies_find(const struct query *query, struct arena *arena)
{
    struct dependencies dependencies = {
        .query = query,
        .items = arena_alloc(arena, MAX_DEPENDENCIES, sizeof *dependencies.items),
        .classes = arena_alloc(arena, query->slot_count, sizeof *dependencies.classes),
    };

    for (size_t i = 0; i < query->slot_count; i++) {
        dependencies.classes[i] = i;
    }
    add_block(&dependencies, &query->from, (struct column_list){0}, arena);
    return dependencies;
}

static bool share_row(const struct query *query, const struct agreement *agreement, size_t slot)
{
    return (agreement->rows & source_bit(query->slots[slot].source)) != 0;
}

static bool are_equal(const struct query *query, const struct agreement *agreement, size_t slot)
{
    return agreement->slots[slot] || share_row(query, agreement, slot);
}

static bool are_identical(const struct query *query, const struct agreement *agreement, size_t slot)
{
    return share_row(query, agreement, slot) ||
           (agreement->slots[slot] && type_equal_means_identical(query->slots[slot].column->type));
}

/* A function may tell 1.0 from 1.00, so equal arguments are not enough. */
static bool inputs_are_identical(const struct query *query, const struct agreement *agreement,
                                 const struct expr *expr)
{
    for (size_t i = 0; i < expr->argument_count; i++) {
        if (!inputs_are_identical(query, agreement, expr->arguments[i])) {
            return false;
        }
    }
    return expr->kind != EXPR_COLUMN || are_identical(query, agreement, expr->column);
}

bool agreement_covers(const struct query *query, const struct agreement *agreement,
                      const struct expr *expr)
{
    return expr->kind == EXPR_COLUMN ? are_equal(query, agreement, expr->column)
                                     : inputs_are_identical(query, agreement, expr);
}

static bool applies(const struct query *query, const struct dependency *dependency,
                    const struct agreement *agreement)
{
    for (size_t i = 0; i < dependency->guards.count; i++) {
        if (!are_identical(query, agreement, dependency->guards.columns[i])) {
            return false;
        }
    }
    return dependency->from_slot == NO_INDEX
               ? inputs_are_identical(query, agreement, dependency->from)
               : are_equal(query, agreement, dependency->from_slot);
}

static bool agree_on_key(const struct source *source, struct column_list key,
                         const struct agreement *agreement)
{
    for (size_t i = 0; i < key.count; i++) {
        if (!agreement->slots[source->first_slot + key.columns[i]]) {
            return false;
        }
    }
    return key.count > 0;
}

void dependencies_close(const struct dependencies *dependencies, bool with_constants,
                        struct agreement *agreement)
{
    const struct query *query = dependencies->query;

    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (size_t i = 0; i < query->source_count; i++) {
            const struct source *source = &query->sources[i];

            if (agree_on_key(source, source->primary_key, agreement) ||
                agree_on_key(source, source->identity, agreement)) {
                agreement->rows |= source_bit(i);
            }
        }
        for (size_t i = 0; i < dependencies->count; i++) {
            const struct dependency *dependency = &dependencies->items[i];

            if (!agreement->slots[dependency->to] && (with_constants || !dependency->is_constant) &&
                applies(query, dependency, agreement)) {
                agreement->slots[dependency->to] = true;
                has_grown = true;
            }
        }
    }
}
