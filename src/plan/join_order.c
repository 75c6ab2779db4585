/*
 * The order of joins, from keys alone: nothing is known of the tables' sizes.
 *
 * Filters and joins that adjoin make a *block*. Its members start as separate *parts*, which are
 * joined two at a time. Joins that find at most one row come first, from the outermost lookup table
 * inwards, so that the widest table passes through few joins and meets their filters early.
 */
#include <stdlib.h>

#include "plan/dependencies.h"
#include "plan/optimize.h"

enum {
    MOST_MEMBERS = 64 /* A larger block is ordered in pieces. */
};

typedef uint64_t member_set;

struct condition {
    const struct expr *expr;
    member_set members;
    member_set sides[2]; /* Of an equality that could be a key. Otherwise empty. */
    bool can_fail;
    bool is_placed;
};

/* In the order in which they are evaluated, where several meet. */
struct conditions {
    struct condition *items;
    size_t count;
};

struct member {
    const struct relation *relation;
    const struct relation *join; /* The left, semi, anti or mark join whose right side it is. */
    struct ids columns;          /* Those that it adds. */
    member_set needs;
    bool can_fail;
    bool has_key;

    /* The part that has grown from it. No members if it has been joined to another. */
    member_set members;
    bool is_keyed;
    struct exprs key;
    bool is_filtered;
};

struct block {
    struct optimizer *optimizer;
    struct planner *planner;
    struct member members[MOST_MEMBERS];
    size_t count;
    struct exprs written;
    struct conditions conditions;
};

/* How two parts would join, best first. */
enum link {
    LINK_REDUCING,
    LINK_FILTERED_LOOKUP,
    LINK_LAST_LOOKUP, /* In a part that looks nothing up itself. */
    LINK_LOOKUP,
    LINK_KEY,
    LINK_OPTIONAL_KEY,
    LINK_FAILING_KEY,
    LINK_OPTIONAL,
    LINK_CONDITION,
    LINK_CROSS,
    LINK_IMPOSSIBLE,
};

static member_set bit(size_t member)
{
    return (member_set)1 << member;
}

static bool within(member_set some, member_set all)
{
    return (some & ~all) == 0;
}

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

static member_set members_of(const struct block *block, const struct expr *expr)
{
    member_set members = 0;

    for (size_t i = 0; expr->kind == EXPR_COLUMN && i < block->count; i++) {
        if (ids_has(block->members[i].columns, expr->column)) {
            return bit(i);
        }
    }
    for (size_t i = 0; i < expr->argument_count; i++) {
        members |= members_of(block, expr->arguments[i]);
    }
    return members;
}

static struct condition analyse(const struct block *block, const struct expr *expr)
{
    struct condition condition = {expr, members_of(block, expr), .can_fail = expr_can_fail(expr)};

    for (size_t side = 0; side < 2 && expr_is_match(expr); side++) {
        condition.sides[side] = members_of(block, expr->arguments[side]);
    }
    return condition;
}

/* PostgreSQL tests a condition on one table before any that spans several. */
static int evaluation_stage(const struct condition *condition)
{
    return !condition->can_fail ? 0 : __builtin_popcountll(condition->members) <= 1 ? 1 : 2;
}

static struct conditions analyse_all(const struct block *block, struct exprs list)
{
    struct arena *scratch = block->planner->scratch;
    struct condition *written = arena_alloc(scratch, list.count, sizeof *written);
    struct conditions all = {arena_alloc(scratch, list.count, sizeof *all.items), 0};

    for (size_t i = 0; i < list.count; i++) {
        written[i] = analyse(block, list.items[i]);
    }
    for (int stage = 0; stage <= 2; stage++) {
        for (size_t i = 0; i < list.count; i++) {
            if (evaluation_stage(&written[i]) == stage) {
                all.items[all.count++] = written[i];
            }
        }
    }
    return all;
}

/* What an OR asks of one member, if each of its branches asks something. Otherwise NULL. */
static const struct expr *implied_on(const struct block *block, const struct expr *condition,
                                     member_set member)
{
    struct arena *arena = block->planner->arena;
    struct exprs parts = {0};

    if (condition->kind != EXPR_AND && condition->kind != EXPR_OR) {
        return members_of(block, condition) == member && !expr_can_fail(condition) ? condition
                                                                                   : NULL;
    }
    for (size_t i = 0; i < condition->argument_count; i++) {
        const struct expr *part = implied_on(block, condition->arguments[i], member);

        if (part) {
            exprs_add(&parts, part, arena);
        } else if (condition->kind == EXPR_OR) {
            return NULL;
        }
    }
    if (parts.count < 2) {
        return parts.count ? parts.items[0] : NULL;
    }
    return expr_compound(arena, condition->kind, condition->type, parts.items, parts.count);
}

static void add_implied_conditions(struct block *block)
{
    for (size_t i = block->written.count; i-- > 0;) {
        const struct expr *condition = block->written.items[i];
        member_set members = condition->kind == EXPR_OR ? members_of(block, condition) : 0;

        for (size_t j = 0; j < block->count; j++) {
            const struct expr *implied =
                (members & bit(j)) && members != bit(j) && !block->members[j].join
                    ? implied_on(block, condition, bit(j))
                    : NULL;

            if (implied) {
                exprs_add(&block->written, implied, block->planner->scratch);
            }
        }
    }
}

/* Takes the conditions that read only `members`. */
static struct exprs take(const struct block *block, struct conditions *conditions,
                         member_set members, bool with_failing)
{
    struct exprs taken = {0};

    for (size_t i = 0; i < conditions->count; i++) {
        struct condition *condition = &conditions->items[i];

        if (!condition->is_placed && within(condition->members, members) &&
            (with_failing || !condition->can_fail)) {
            condition->is_placed = true;
            exprs_add(&taken, condition->expr, block->planner->scratch);
        }
    }
    return taken;
}

static void filter(struct block *block, struct member *part, bool with_failing)
{
    part->relation = relation_filter(block->planner, part->relation,
                                     take(block, &block->conditions, part->members, with_failing));
}

/* Which side of the equality reads the left input, or NO_INDEX if it is no key for this join. */
static size_t left_side_of(const struct condition *condition, member_set left, member_set right)
{
    if (condition->is_placed || !condition->sides[0] || !condition->sides[1]) {
        return NO_INDEX;
    }
    for (size_t side = 0; side < 2; side++) {
        if (within(condition->sides[side], left) && within(condition->sides[!side], right)) {
            return side;
        }
    }
    return NO_INDEX;
}

static enum link best_link(const struct conditions *conditions, member_set left, member_set right)
{
    enum link best = LINK_CROSS;

    for (size_t i = 0; i < conditions->count; i++) {
        const struct condition *condition = &conditions->items[i];

        if (left_side_of(condition, left, right) != NO_INDEX) {
            return condition->can_fail ? LINK_FAILING_KEY : LINK_KEY; /* The safe ones are first. */
        }
        if ((condition->members & left) && (condition->members & right) &&
            within(condition->members, left | right)) {
            best = LINK_CONDITION;
        }
    }
    return best;
}

/*
 * A key is computed for every row of its input, matched or not. So equalities
 * that can fail are keys only when the alternative is to compare all pairs, and
 * then only the first: it may be the guard of the others.
 */
static struct exprs take_keys(const struct block *block, struct conditions *conditions,
                              member_set left, member_set right)
{
    struct exprs keys = {0};

    for (size_t i = 0; i < conditions->count; i++) {
        struct condition *condition = &conditions->items[i];
        size_t side = left_side_of(condition, left, right);

        if (side != NO_INDEX && (!condition->can_fail || keys.count == 0)) {
            condition->is_placed = true;
            exprs_add(&keys,
                      side ? expr_mirrored(condition->expr, block->planner->arena)
                           : condition->expr,
                      block->planner->scratch);
        }
    }
    return keys;
}

/* Whether each row of `from` finds at most one of `to`. */
static bool looks_up(const struct block *block, const struct member *from, const struct member *to)
{
    bool is_found = to->is_keyed && to->key.count;

    for (size_t i = 0; is_found && i < to->key.count; i++) {
        is_found = false;
        for (size_t j = 0; !is_found && j < block->conditions.count; j++) {
            const struct condition *condition = &block->conditions.items[j];
            size_t side = left_side_of(condition, from->members, to->members);

            is_found =
                side != NO_INDEX && !condition->can_fail &&
                expr_plain_column(condition->expr->arguments[!side]) == to->key.items[i]->column;
        }
    }
    return is_found;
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
        best_link(&block->conditions, left->members, right->members) == LINK_FAILING_KEY;

    if (!looks_up(block, left, right)) {
        bool is_looked_up = looks_up(block, right, left);

        left->is_keyed = right->is_keyed && (is_looked_up || left->is_keyed);
        left->key =
            is_looked_up ? right->key : exprs_joined(left->key, right->key, planner->scratch);
    }
    filter(block, left, key_can_fail);
    filter(block, right, key_can_fail);
    struct exprs keys = take_keys(block, &block->conditions, left->members, right->members);

    left->members |= right->members;
    left->is_filtered = left->is_filtered || right->is_filtered;
    right->members = 0;
    struct exprs rest = take(block, &block->conditions, left->members, false);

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
    struct exprs guards = take(pair, on, bit(0), keys->count > 0);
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
    struct conditions on = analyse_all(pair, join->conditions);
    struct relation draft = *join;
    struct exprs on_right = {0};
    struct exprs rest = {0};
    bool lacks_key = false;

    if (join->bound) {
        draft.conditions = bound_keys(planner, join);
    } else {
        /* What the condition asks of the right side alone may filter it. */
        if (join->join_kind != PLAN_FULL_JOIN) {
            on_right = take(pair, &on, bit(1), best_link(&on, bit(0), bit(1)) != LINK_KEY);
        }
        draft.conditions = take_keys(pair, &on, bit(0), bit(1));
        lacks_key = draft.conditions.count == 0 && join->join_kind != PLAN_FULL_JOIN;
        guard_keys(pair, &on, &draft.conditions);
        rest = take(pair, &on, bit(0) | bit(1), true);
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

static enum link optional_link(const struct member *member)
{
    const struct relation *join = member->join;
    bool is_selective = join->bound ? join->conditions.count == 0 : member->has_key;

    if (member->can_fail) {
        return LINK_OPTIONAL;
    }
    if (join->join_kind == PLAN_SEMI_JOIN && is_selective) {
        return LINK_REDUCING;
    }
    return member->has_key ? LINK_OPTIONAL_KEY : LINK_OPTIONAL;
}

struct step {
    enum link link;
    size_t left;
    size_t right;
};

static void offer_step(struct step *best, enum link link, size_t left, size_t right)
{
    if (link < best->link) {
        *best = (struct step){link, left, right};
    }
}

/* For each part, those that it has a safe equality with. */
static void find_neighbours(const struct block *block, member_set *neighbours)
{
    for (size_t i = 0; i < block->conditions.count; i++) {
        const struct condition *condition = &block->conditions.items[i];
        member_set parts = 0;

        for (size_t j = 0; !condition->is_placed && j < block->count; j++) {
            parts |= block->members[j].members & condition->members ? bit(j) : 0;
        }
        for (size_t j = 0; parts && j < block->count; j++) {
            neighbours[j] |= parts & bit(j) ? parts & ~bit(j) : 0;
        }
    }
}

/* Greedy, and in the written order among equals. */
static struct step choose_step(const struct block *block)
{
    const struct member *parts = block->members;
    struct step best = {.link = LINK_IMPOSSIBLE};
    member_set neighbours[MOST_MEMBERS] = {0};
    member_set lookups[MOST_MEMBERS] = {0};

    find_neighbours(block, neighbours);
    for (size_t i = 0; i < block->count; i++) {
        for (size_t j = 0; j < block->count; j++) {
            lookups[i] |=
                (neighbours[i] & bit(j)) && looks_up(block, &parts[i], &parts[j]) ? bit(j) : 0;
        }
    }
    for (size_t i = 0; i < block->count; i++) {
        for (size_t j = 0; parts[i].members && j < block->count; j++) {
            if (parts[j].join && within(parts[j].needs, parts[i].members)) {
                offer_step(&best, optional_link(&parts[j]), i, j);
            } else if ((lookups[i] & bit(j)) && !within(lookups[j], bit(i))) {
                offer_step(&best, LINK_LOOKUP, i, j);
            } else if (lookups[i] & bit(j)) {
                offer_step(&best, parts[j].is_filtered ? LINK_FILTERED_LOOKUP : LINK_LAST_LOOKUP, i,
                           j);
            } else if (i < j && parts[j].members) {
                offer_step(&best,
                           neighbours[i] & bit(j)
                               ? best_link(&block->conditions, parts[i].members, parts[j].members)
                               : LINK_CROSS,
                           i, j);
            }
        }
    }
    return best;
}

static void start_optional(struct block *block, struct member *member)
{
    const struct relation *join = member->join;
    struct exprs read = {0};

    relation_mapped(join, mapping_into_list(block->planner, &read));
    member->has_key = join->conditions.count > 0;
    member->can_fail = exprs_can_fail(&read);
    for (size_t i = 0; i < read.count; i++) {
        member->needs |= members_of(block, read.items[i]);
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
        take(block, &block->conditions, bit(index), block->count == 1 || relation->is_risky);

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
    add_implied_conditions(block);
    block->conditions = analyse_all(block, block->written);
    for (size_t i = 0; i < block->count; i++) {
        if (block->members[i].join) {
            start_optional(block, &block->members[i]);
        } else {
            start_part(block, i);
        }
    }
    for (struct step step; (step = choose_step(block)).link != LINK_IMPOSSIBLE;) {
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
