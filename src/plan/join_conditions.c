/* Which members of a block each condition reads, and so where it can be placed or be a key. */
#include "plan/dependencies.h"
#include "plan/join_block.h"

member_set block_members_of(const struct block *block, const struct expr *expr)
{
    member_set members = 0;

    for (size_t i = 0; expr->kind == EXPR_COLUMN && i < block->count; i++) {
        if (ids_has(block->members[i].columns, expr->column)) {
            return bit(i);
        }
    }
    for (size_t i = 0; i < expr->argument_count; i++) {
        members |= block_members_of(block, expr->arguments[i]);
    }
    return members;
}

static struct condition analyse(const struct block *block, const struct expr *expr)
{
    struct condition condition = {expr, block_members_of(block, expr),
                                  .can_fail = expr_can_fail(expr)};

    for (size_t side = 0; side < 2 && expr_is_match(expr); side++) {
        condition.sides[side] = block_members_of(block, expr->arguments[side]);
    }
    return condition;
}

/* PostgreSQL tests a condition on one table before any that spans several. */
static int evaluation_stage(const struct condition *condition)
{
    return !condition->can_fail ? 0 : __builtin_popcountll(condition->members) <= 1 ? 1 : 2;
}

struct conditions block_analyse(const struct block *block, struct exprs list)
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
        return block_members_of(block, condition) == member && !expr_can_fail(condition) ? condition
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

void block_imply_conditions(struct block *block)
{
    for (size_t i = block->written.count; i-- > 0;) {
        const struct expr *condition = block->written.items[i];
        member_set members = condition->kind == EXPR_OR ? block_members_of(block, condition) : 0;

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

struct exprs block_take(const struct block *block, struct conditions *conditions,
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

/* Which side of the equality reads the left input, or NO_INDEX if it is no key for this join. */
static size_t condition_left_side(const struct condition *condition, member_set left,
                                  member_set right)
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

enum link conditions_best_link(const struct conditions *conditions, member_set left,
                               member_set right)
{
    enum link best = LINK_CROSS;

    for (size_t i = 0; i < conditions->count; i++) {
        const struct condition *condition = &conditions->items[i];

        if (condition_left_side(condition, left, right) != NO_INDEX) {
            return condition->can_fail ? LINK_FAILING_KEY : LINK_KEY; /* The safe ones are first. */
        }
        if ((condition->members & left) && (condition->members & right) &&
            within(condition->members, left | right)) {
            best = LINK_CONDITION;
        }
    }
    return best;
}

struct exprs block_take_keys(const struct block *block, struct conditions *conditions,
                             member_set left, member_set right)
{
    struct exprs keys = {0};

    for (size_t i = 0; i < conditions->count; i++) {
        struct condition *condition = &conditions->items[i];
        size_t side = condition_left_side(condition, left, right);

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

bool block_looks_up(const struct block *block, const struct member *from, const struct member *to)
{
    bool is_found = to->is_keyed && to->key.count;

    for (size_t i = 0; is_found && i < to->key.count; i++) {
        is_found = false;
        for (size_t j = 0; !is_found && j < block->conditions.count; j++) {
            const struct condition *condition = &block->conditions.items[j];
            size_t side = condition_left_side(condition, from->members, to->members);

            is_found =
                side != NO_INDEX && !condition->can_fail &&
                expr_plain_column(condition->expr->arguments[!side]) == to->key.items[i]->column;
        }
    }
    return is_found;
}
