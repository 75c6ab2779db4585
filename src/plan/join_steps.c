/* Which two parts of a block are joined next. */
#include "plan/join_block.h"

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

struct step block_choose_step(const struct block *block)
{
    const struct member *parts = block->members;
    struct step best = {.link = LINK_IMPOSSIBLE};
    member_set neighbours[MOST_MEMBERS] = {0};
    member_set lookups[MOST_MEMBERS] = {0};

    find_neighbours(block, neighbours);
    for (size_t i = 0; i < block->count; i++) {
        for (size_t j = 0; j < block->count; j++) {
            lookups[i] |= (neighbours[i] & bit(j)) && block_looks_up(block, &parts[i], &parts[j])
                              ? bit(j)
                              : 0;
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
                               ? conditions_best_link(&block->conditions, parts[i].members,
                                                      parts[j].members)
                               : LINK_CROSS,
                           i, j);
            }
        }
    }
    return best;
}
