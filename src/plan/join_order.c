/*
 * The order of joins, from keys alone: nothing is known of the tables' sizes.
 *
 * Filters and joins that adjoin make a *block*. Its members start as separate *parts*, which are
 * joined two at a time. Joins that find at most one row come first, from the outermost lookup table
 * inwards, so that the widest table passes through few joins and meets their filters early.
 */
#include <stdlib.h>

#include "plan/dependencies.h"
#include "plan/join_block.h"

static bool any_rejects_nulls(struct exprs conditions, const struct relation *side)
{
    for (size_t i = 0; i < conditions.count; i++) {
        if (expr_rejects_nulls(conditions.items[i], side->columns)) {
            return true;
        }
    }
    return false;
}

/* An outer join pads no side whose NULLs a condition above it rejects. */
static const struct relation *narrow_join(struct planner *planner, const struct relation *join,
                                          struct exprs above)
{
    enum plan_join_kind kind = join->join_kind;

    if (kind != PLAN_LEFT_JOIN && kind != PLAN_FULL_JOIN) {
        return join;
    }
    bool pads_left = kind == PLAN_FULL_JOIN && !any_rejects_nulls(above, join->inputs[0]);
    bool pads_right = !any_rejects_nulls(above, join->inputs[1]);
    struct relation draft = *join;

    if ((pads_right && pads_left == (kind == PLAN_FULL_JOIN)) ||
        (join->is_lookup && exprs_can_fail(&join->conditions))) {
        return join;
    }
    draft.join_kind = pads_left || pads_right ? PLAN_LEFT_JOIN : PLAN_INNER_JOIN;
    draft.inputs[0] = join->inputs[pads_left];
    draft.inputs[1] = join->inputs[!pads_left];
    return relation_make(planner, draft);
}

/* Adds the relation's members, while leaving room for `reserved` more. */
static void gather(struct block *block, const struct relation *relation, struct exprs above,
                   size_t reserved)
{
    struct planner *planner = block->planner;

    relation = optimizer_see(block->optimizer, relation);
    if (relation->kind == RELATION_FILTER) {
        gather(block, relation->inputs[0],
               exprs_joined(above, relation->conditions, planner->scratch), reserved);
        exprs_add_all(&block->written, &relation->conditions, planner->scratch);
        return;
    }
    if (relation->kind == RELATION_JOIN) {
        relation = narrow_join(planner, relation, above);
    }
    if (relation->kind != RELATION_JOIN || relation->join_kind == PLAN_FULL_JOIN ||
        block->count + reserved + 2 > MOST_MEMBERS) {
        block->members[block->count++] =
            (struct member){.relation = relation, .columns = relation->columns};
    } else if (relation->join_kind == PLAN_INNER_JOIN) {
        above = exprs_joined(above, relation->conditions, planner->scratch);
        gather(block, relation->inputs[0], above, reserved + 1);
        gather(block, relation->inputs[1], above, reserved);
        exprs_add_all(&block->written, &relation->conditions, planner->scratch);
    } else {
        struct member member = {relation->inputs[1], .join = relation};

        if (relation->join_kind == PLAN_LEFT_JOIN) {
            member.columns = member.relation->columns;
        } else if (relation->results.count) {
            ids_add(&member.columns, relation->results.items[0]->column, planner->scratch);
        }
        gather(block, relation->inputs[0], above, reserved + 1);
        block->members[block->count++] = member;
    }
}

static void filter(struct block *block, struct member *part, bool with_failing)
{
    part->relation =
        relation_filter(block->planner, part->relation,
                        block_take(block, &block->conditions, part->members, with_failing));
}

static void add_candidate_key(struct planner *planner, struct exprs conditions, struct member *left,
                              struct member *right, struct exprs *keys)
{
    const struct expr *key =
        key_by_candidates(planner, conditions, left->relation->columns, &right->relation);

    if (!key) {
        key = key_by_candidates(planner, conditions, right->relation->columns, &left->relation);
        key = key ? expr_mirrored(key, planner->arena) : NULL;
    }
    if (key) {
        exprs_add(keys, key, planner->scratch);
    }
}

static void join_inner(struct block *block, struct member *left, struct member *right)
{
    struct planner *planner = block->planner;
    bool key_can_fail =
        conditions_best_link(&block->conditions, left->members, right->members) == LINK_FAILING_KEY;

    if (!block_looks_up(block, left, right)) {
        bool is_looked_up = block_looks_up(block, right, left);

        left->is_keyed = right->is_keyed && (is_looked_up || left->is_keyed);
        left->key =
            is_looked_up ? right->key : exprs_joined(left->key, right->key, planner->scratch);
    }
    filter(block, left, key_can_fail);
    filter(block, right, key_can_fail);
    struct exprs keys = block_take_keys(block, &block->conditions, left->members, right->members);

    left->members |= right->members;
    left->is_filtered = left->is_filtered || right->is_filtered;
    right->members = 0;
    struct exprs rest = block_take(block, &block->conditions, left->members, false);

    if (keys.count == 0) {
        add_candidate_key(planner, rest, left, right, &keys);
    }
    left->relation = relation_make(
        planner, (struct relation){RELATION_JOIN,
                                   {left->relation, right->relation},
                                   .conditions = exprs_joined(keys, rest, planner->scratch),
                                   .key_count = keys.count});
}

/* A block of a join's two inputs, in which to read its conditions. */
static struct block *pair_block(const struct block *outer, struct ids left, struct ids right)
{
    struct block *pair = memory_alloc(1, sizeof *pair);

    *pair = (struct block){outer->optimizer, outer->planner,
                           .members = {{.columns = left}, {.columns = right}}, .count = 2};
    return pair;
}

/* Every condition of a bound is a key. */
static struct exprs bound_keys(struct planner *planner, const struct relation *join)
{
    struct exprs keys = {0};

    for (size_t i = 0; i < join->conditions.count; i++) {
        const struct expr *key = join->conditions.items[i];

        exprs_add(&keys,
                  expr_reads_any(key->arguments[0], join->inputs[1]->columns)
                      ? expr_mirrored(key, planner->arena)
                      : key,
                  planner->scratch);
    }
    return keys;
}

/* Left rows that the conditions on them alone reject get a NULL key, which matches nothing. */
static void guard_keys(struct block *pair, struct conditions *on, struct exprs *keys)
{
    struct arena *arena = pair->planner->arena;
    const struct expr *yes = expr_boolean(true, arena);

    if (keys->count && (!expr_is_key_equality(keys->items[0]) || !expr_can_fail(keys->items[0]))) {
        return;
    }
    struct exprs guards = block_take(pair, on, bit(0), keys->count > 0);
    const struct expr *guard = exprs_conjunction(&guards, arena);

    if (guard && keys->count) {
        const struct expr *const *sides = keys->items[0]->arguments;

        keys->items[0] = expr_compare("=", expr_if(guard, sides[0], NULL, arena), sides[1], arena);
    } else if (guard) {
        exprs_add(keys, expr_compare("=", guard, yes, arena), pair->planner->scratch);
    }
}

/* Any join but an inner one, to a left input that is finished. */
static const struct relation *join_to(struct block *block, const struct relation *left,
                                      const struct relation *join)
{
    struct planner *planner = block->planner;
    struct block *pair = pair_block(block, left->columns, join->inputs[1]->columns);
    struct conditions on = block_analyse(pair, join->conditions);
    struct relation draft = *join;
    struct exprs on_right = {0};
    struct exprs rest = {0};
    bool lacks_key = false;

    if (join->bound) {
        draft.conditions = bound_keys(planner, join);
    } else {
        /* What the condition asks of the right side alone may filter it. */
        if (join->join_kind != PLAN_FULL_JOIN) {
            on_right = block_take(pair, &on, bit(1),
                                  conditions_best_link(&on, bit(0), bit(1)) != LINK_KEY);
        }
        draft.conditions = block_take_keys(pair, &on, bit(0), bit(1));
        lacks_key = draft.conditions.count == 0 && join->join_kind != PLAN_FULL_JOIN;
        guard_keys(pair, &on, &draft.conditions);
        rest = block_take(pair, &on, bit(0) | bit(1), true);
    }
    free(pair);
    draft.inputs[0] = left;
    draft.inputs[1] = optimize_under(block->optimizer, join->inputs[1], on_right);
    const struct expr *key =
        lacks_key ? key_by_candidates(planner, rest, left->columns, &draft.inputs[1]) : NULL;

    if (key) {
        exprs_add(&draft.conditions, key, planner->scratch);
    }
    draft.key_count = draft.conditions.count;
    exprs_add_all(&draft.conditions, &rest, planner->scratch);
    return relation_make(planner, draft);
}

static void join_optional(struct block *block, struct member *part, size_t index)
{
    struct member *member = &block->members[index];

    filter(block, part, member->can_fail);
    part->relation = join_to(block, part->relation, member->join);
    part->members |= bit(index);
    part->is_filtered = part->is_filtered || member->join->join_kind == PLAN_SEMI_JOIN;
    member->join = NULL;
}

static void start_optional(struct block *block, struct member *member)
{
    const struct relation *join = member->join;
    struct exprs read = {0};

    relation_mapped(join, mapping_into_list(block->planner, &read));
    member->has_key = join->conditions.count > 0;
    member->can_fail = exprs_can_fail(&read);
    for (size_t i = 0; i < read.count; i++) {
        member->needs |= block_members_of(block, read.items[i]);
    }
    member->needs &= ~bit((size_t)(member - block->members));
    for (size_t i = 0; i < join->conditions.count; i++) {
        member->has_key = member->has_key && (join->join_kind == PLAN_LEFT_JOIN ||
                                              expr_is_match(join->conditions.items[i]));
    }
}

static void start_part(struct block *block, size_t index)
{
    struct member *part = &block->members[index];
    const struct relation *relation = part->relation;
    struct exprs own =
        block_take(block, &block->conditions, bit(index), block->count == 1 || relation->is_risky);

    part->members = bit(index);
    part->is_filtered = own.count > 0;
    if (relation->kind == RELATION_JOIN && relation->join_kind == PLAN_FULL_JOIN) {
        relation =
            join_to(block, optimize_under(block->optimizer, relation->inputs[0], (struct exprs){0}),
                    relation);
        part->relation = relation_filter(block->planner, relation, own);
    } else {
        part->relation = optimize_under(block->optimizer, relation, own);
    }
    part->is_keyed =
        block->count > 2 && relation_key_columns(block->planner, part->relation, &part->key);
}

const struct relation *order_joins(struct optimizer *optimizer, const struct relation *relation,
                                   struct exprs conditions)
{
    struct block *block = memory_alloc(1, sizeof *block);

    *block = (struct block){optimizer, .planner = optimizer->planner};
    gather(block, relation, conditions, 0);
    exprs_add_all(&block->written, &conditions, block->planner->scratch);
    block_imply_conditions(block);
    block->conditions = block_analyse(block, block->written);
    for (size_t i = 0; i < block->count; i++) {
        if (block->members[i].join) {
            start_optional(block, &block->members[i]);
        } else {
            start_part(block, i);
        }
    }
    for (struct step step; (step = block_choose_step(block)).link != LINK_IMPOSSIBLE;) {
        size_t first = step.left < step.right ? step.left : step.right;

        if (block->members[step.right].join) {
            join_optional(block, &block->members[step.left], step.right);
        } else {
            join_inner(block, &block->members[first],
                       &block->members[step.left + step.right - first]);
        }
    }
    filter(block, &block->members[0], true);
    relation = block->members[0].relation;
    free(block);
    return relation;
}
