#include "plan/join_order.h"

struct condition {
    const struct expr *expr;
    source_set sources;
    bool can_fail;
    bool is_equality; /* One that could be a join key. Then `sides` are the sources of each side. */
    source_set sides[2];
    bool is_placed;
};

/* In the order in which they are evaluated, where several meet. */
struct conditions {
    struct condition *items;
    size_t count;
};

/* How a member would join those before it, best first. */
enum link {
    LINK_KEY,
    LINK_OPTIONAL_KEY,
    LINK_FAILING_KEY,
    LINK_OPTIONAL,
    LINK_CONDITION,
    LINK_CROSS,
    LINK_IMPOSSIBLE,
};

struct orderer {
    const struct query *query;
    struct arena *arena;
};

static const struct relation *order_block(const struct orderer *orderer, const struct block *block,
                                          const struct exprs *extra);

static struct condition analyse(const struct query *query, const struct expr *expr)
{
    struct condition condition = {.expr = expr,
                                  .sources = query_sources_of(query, expr),
                                  .can_fail = expr_can_fail(expr),
                                  .is_equality = expr_is_key_equality(expr)};

    for (size_t side = 0; condition.is_equality && side < 2; side++) {
        condition.sides[side] = query_sources_of(query, expr->arguments[side]);
    }
    return condition;
}

/* PostgreSQL tests a condition on one table before any that spans several. */
static int evaluation_stage(const struct condition *condition)
{
    if (!condition->can_fail) {
        return 0;
    }
    return __builtin_popcountll(condition->sources) <= 1 ? 1 : 2;
}

static struct conditions analyse_all(const struct orderer *orderer, const struct exprs *list)
{
    struct conditions all = {arena_alloc(orderer->arena, list->count, sizeof *all.items), 0};

    for (int stage = 0; stage <= 2; stage++) {
        for (size_t i = 0; i < list->count; i++) {
            struct condition condition = analyse(orderer->query, list->items[i]);

            if (evaluation_stage(&condition) == stage) {
                all.items[all.count++] = condition;
            }
        }
    }
    return all;
}

/* Takes the conditions that read only `sources`. */
static struct exprs take(const struct orderer *orderer, struct conditions *conditions,
                         source_set sources, bool with_failing)
{
    struct exprs taken = {0};

    for (size_t i = 0; i < conditions->count; i++) {
        struct condition *condition = &conditions->items[i];

        if (!condition->is_placed && sources_within(condition->sources, sources) &&
            (with_failing || !condition->can_fail)) {
            condition->is_placed = true;
            exprs_add(&taken, condition->expr, orderer->arena);
        }
    }
    return taken;
}

static struct relation *new_relation(const struct orderer *orderer, struct relation contents)
{
    struct relation *relation = arena_alloc(orderer->arena, 1, sizeof *relation);

    *relation = contents;
    return relation;
}

static const struct relation *filter(const struct orderer *orderer, const struct relation *input,
                                     struct conditions *conditions, bool with_failing)
{
    struct exprs taken = take(orderer, conditions, input->sources, with_failing);

    if (taken.count == 0) {
        return input;
    }
    return new_relation(orderer,
                        (struct relation){.kind = PLAN_FILTER,
                                          .sources = input->sources,
                                          .inputs = {input},
                                          .condition = exprs_conjunction(&taken, orderer->arena)});
}

static const struct relation *scan(const struct orderer *orderer, const struct member *member)
{
    return new_relation(
        orderer,
        (struct relation){.kind = PLAN_SCAN, .sources = member->sources, .source = member->source});
}

/* Which side of the equality reads the left input, or NO_INDEX if it is no key for this join. */
static size_t left_side_of(const struct condition *condition, source_set left, source_set right)
{
    if (condition->is_placed || !condition->is_equality || !condition->sides[0] ||
        !condition->sides[1]) {
        return NO_INDEX;
    }
    for (size_t side = 0; side < 2; side++) {
        if (sources_within(condition->sides[side], left) &&
            sources_within(condition->sides[!side], right)) {
            return side;
        }
    }
    return NO_INDEX;
}

static enum link best_link(const struct conditions *conditions, source_set left, source_set right)
{
    enum link best = LINK_CROSS;

    for (size_t i = 0; i < conditions->count; i++) {
        const struct condition *condition = &conditions->items[i];

        if (left_side_of(condition, left, right) != NO_INDEX) {
            return condition->can_fail ? LINK_FAILING_KEY : LINK_KEY; /* The safe ones are first. */
        }
        if ((condition->sources & left) && (condition->sources & right) &&
            sources_within(condition->sources, left | right)) {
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
static void take_keys(const struct orderer *orderer, struct conditions *conditions,
                      struct relation *join)
{
    for (size_t i = 0; i < conditions->count; i++) {
        struct condition *condition = &conditions->items[i];
        size_t side = left_side_of(condition, join->inputs[0]->sources, join->inputs[1]->sources);

        if (side != NO_INDEX && (!condition->can_fail || join->keys[0].count == 0)) {
            condition->is_placed = true;
            exprs_add(&join->keys[0], condition->expr->arguments[side], orderer->arena);
            exprs_add(&join->keys[1], condition->expr->arguments[!side], orderer->arena);
        }
    }
}

static struct relation *new_join(const struct orderer *orderer, enum plan_join_kind kind,
                                 const struct relation *left, const struct relation *right,
                                 struct conditions *conditions)
{
    struct relation *join = new_relation(orderer, (struct relation){
                                                      .kind = PLAN_JOIN,
                                                      .sources = left->sources | right->sources,
                                                      .inputs = {left, right},
                                                      .join_kind = kind,
                                                  });

    take_keys(orderer, conditions, join);
    return join;
}

static const struct relation *join_inner(const struct orderer *orderer, const struct relation *left,
                                         const struct member *member, struct conditions *conditions)
{
    bool key_can_fail = best_link(conditions, left->sources, member->sources) == LINK_FAILING_KEY;

    left = filter(orderer, left, conditions, key_can_fail);
    const struct relation *right = filter(orderer, scan(orderer, member), conditions, key_can_fail);
    struct relation *join = new_join(orderer, PLAN_INNER_JOIN, left, right, conditions);
    struct exprs rest = take(orderer, conditions, join->sources, false);

    join->condition = exprs_conjunction(&rest, orderer->arena);
    return join;
}

/* NULL, which matches nothing, for the rows that the guards reject. */
static const struct expr *guard_key(const struct expr *key, const struct exprs *guards,
                                    struct arena *arena)
{
    if (guards->count == 0) {
        return key;
    }
    const struct expr *branches[] = {exprs_conjunction(guards, arena), key,
                                     expr_constant(arena, (struct value){0}, key->type)};

    return expr_compound(arena, EXPR_CASE, key->type, branches, COUNT_OF(branches));
}

static const struct relation *join_optional(const struct orderer *orderer,
                                            const struct relation *left,
                                            const struct member *member, struct conditions *on,
                                            struct conditions *conditions)
{
    bool key_can_fail = best_link(on, left->sources, member->sources) == LINK_FAILING_KEY;
    /* What ON asks of the right side alone may filter it. The left side keeps its rows. */
    struct exprs on_right = take(orderer, on, member->sources, key_can_fail);
    const struct relation *right = order_block(orderer, member->optional, &on_right);

    left = filter(orderer, left, conditions, exprs_can_fail(&member->on));
    struct relation *join = new_join(orderer, PLAN_LEFT_JOIN, left, right, on);

    if (key_can_fail && join->keys[0].count) {
        struct exprs guards = take(orderer, on, left->sources, true);

        join->keys[0].items[0] = guard_key(join->keys[0].items[0], &guards, orderer->arena);
    }
    struct exprs rest = take(orderer, on, join->sources, true);

    join->condition = exprs_conjunction(&rest, orderer->arena);
    return join;
}

static enum link optional_link(const struct member *member, const struct conditions *on,
                               source_set joined)
{
    bool can_fail = false;

    for (size_t i = 0; i < on->count; i++) {
        if (!sources_within(on->items[i].sources, joined | member->sources)) {
            return LINK_IMPOSSIBLE;
        }
        can_fail = can_fail || on->items[i].can_fail;
    }
    return !can_fail && best_link(on, joined, member->sources) == LINK_KEY ? LINK_OPTIONAL_KEY
                                                                           : LINK_OPTIONAL;
}

/* Greedy, and in the written order among equals: nothing is known of the tables' sizes. */
static size_t choose_member(const struct block *block, const struct conditions *conditions,
                            const struct conditions *ons, source_set joined)
{
    enum link best = LINK_IMPOSSIBLE;
    size_t chosen = 0;

    for (size_t i = 0; i < block->member_count && best != LINK_KEY; i++) {
        const struct member *member = &block->members[i];

        if (member->sources & joined) {
            continue;
        }
        enum link link = member->optional ? optional_link(member, &ons[i], joined)
                                          : best_link(conditions, joined, member->sources);

        if (link < best) {
            best = link;
            chosen = i;
        }
    }
    return chosen;
}

static const struct relation *order_block(const struct orderer *orderer, const struct block *block,
                                          const struct exprs *extra)
{
    struct conditions *ons = arena_alloc(orderer->arena, block->member_count, sizeof *ons);
    const struct relation *joined = scan(orderer, &block->members[0]);
    struct exprs all = {0};

    exprs_add_all(&all, &block->conditions, orderer->arena);
    exprs_add_all(&all, extra, orderer->arena);
    struct conditions conditions = analyse_all(orderer, &all);

    for (size_t i = 0; i < block->member_count; i++) {
        ons[i] = analyse_all(orderer, &block->members[i].on);
    }
    while (joined->sources != block->sources) {
        size_t next = choose_member(block, &conditions, ons, joined->sources);
        const struct member *member = &block->members[next];

        joined = member->optional ? join_optional(orderer, joined, member, &ons[next], &conditions)
                                  : join_inner(orderer, joined, member, &conditions);
    }
    return filter(orderer, joined, &conditions, true);
}

const struct relation *order_joins(const struct query *query, struct arena *arena)
{
    return order_block(&(struct orderer){query, arena}, &query->from, &(struct exprs){0});
}
