#include "plan/early_grouping.h"

struct attempt {
    const struct query *query;
    struct arena *arena;
    struct early_grouping *early;
};

static bool reads_only(const struct attempt *attempt, const struct expr *expr,
                       const struct relation *relation)
{
    return !expr || sources_within(query_sources_of(attempt->query, expr), relation->sources);
}

/* A member with no owner is never part of the answer, so it must not raise an error either. */
static bool is_safe_on_members(const struct attempt *attempt, const struct expr *expr)
{
    return reads_only(attempt, expr, attempt->early->members) && !(expr && expr_can_fail(expr));
}

static bool has_one_owner(const struct attempt *attempt, const struct grouping *grouping)
{
    for (size_t i = 0; i < attempt->query->source_count; i++) {
        if ((attempt->early->owner->sources & source_bit(i)) &&
            !grouping_has_primary_key(grouping, &attempt->query->sources[i])) {
            return false;
        }
    }
    return true;
}

static void add_owner_result(const struct attempt *attempt, const struct expr *expr)
{
    exprs_add(&attempt->early->owner_exprs, expr, attempt->arena);
    exprs_add(&attempt->early->results, expr, attempt->arena);
}

/* Returns its place among the keys of the members' grouping. */
static size_t add_member_key(const struct attempt *attempt, const struct expr *key)
{
    grouping_add_key(&attempt->early->grouping, key, attempt->arena);
    return exprs_find(&attempt->early->grouping.keys, key);
}

static const struct expr *group_column(const struct attempt *attempt, size_t column,
                                       const struct type *type)
{
    return expr_column(attempt->arena, attempt->query->slot_count + column, type);
}

static bool split_key(const struct attempt *attempt, const struct expr *key)
{
    if (reads_only(attempt, key, attempt->early->owner)) {
        add_owner_result(attempt, key);
        return true;
    }
    if (attempt->early->join_kind == PLAN_LEFT_JOIN || !is_safe_on_members(attempt, key)) {
        return false;
    }
    exprs_add(&attempt->early->results,
              group_column(attempt, add_member_key(attempt, key), key->type), attempt->arena);
    return true;
}

static bool can_overflow(const struct aggregate_call *call)
{
    enum type_id type = call->type->id;

    return call->function->kind == AGGREGATE_ACCUMULATED &&
           (type == TYPE_REAL || type == TYPE_DOUBLE || type == TYPE_INTERVAL);
}

/* Whether it is plain what the call gives for a group of one padded row. */
static bool is_known_when_padded(const struct aggregate_call *call)
{
    return call->argument ? call->argument->kind == EXPR_COLUMN : !call->filter;
}

/* count(*) counts the padded row, and count(column) does not. Other calls give NULL. */
static const struct expr *with_padding(const struct attempt *attempt,
                                       const struct aggregate_call *call, const struct expr *result)
{
    if (call->function->kind != AGGREGATE_COUNT) {
        return result;
    }
    const struct expr *choices[] = {
        result, expr_constant(attempt->arena, value_integer(call->argument == NULL), call->type)};

    return expr_compound(attempt->arena, EXPR_COALESCE, call->type, choices, COUNT_OF(choices));
}

static bool split_call(const struct attempt *attempt, const struct aggregate_call *call)
{
    struct early_grouping *early = attempt->early;
    bool is_padded = early->join_kind == PLAN_LEFT_JOIN;

    if (call->function == &aggregate_any_value &&
        reads_only(attempt, call->argument, early->owner)) {
        add_owner_result(attempt, call->argument);
        return true;
    }
    if (!is_safe_on_members(attempt, call->argument) ||
        !is_safe_on_members(attempt, call->filter) || can_overflow(call) ||
        (is_padded && !is_known_when_padded(call))) {
        return false;
    }
    size_t column =
        early->grouping.keys.count + grouping_add_call(&early->grouping, call, attempt->arena);
    const struct expr *result = group_column(attempt, column, call->type);

    exprs_add(&early->results, is_padded ? with_padding(attempt, call, result) : result,
              attempt->arena);
    return true;
}

static bool try_owner(const struct attempt *attempt, const struct relation *join, size_t side,
                      const struct grouping *grouping)
{
    struct early_grouping *early = attempt->early;

    *early = (struct early_grouping){.owner = join->inputs[side],
                                     .members = join->inputs[!side],
                                     .join_kind = join->join_kind,
                                     .owner_keys = join->keys[side]};
    bool is_possible = has_one_owner(attempt, grouping);

    exprs_add_all(&early->owner_exprs, &early->owner_keys, attempt->arena);
    for (size_t i = 0; i < early->owner_keys.count; i++) {
        const struct expr *key = join->keys[!side].items[i];

        exprs_add(&early->group_keys,
                  expr_column(attempt->arena, add_member_key(attempt, key), key->type),
                  attempt->arena);
    }
    size_t join_key_count = early->grouping.keys.count;

    for (size_t i = 0; is_possible && i < grouping->keys.count; i++) {
        is_possible = split_key(attempt, grouping->keys.items[i]);
    }
    for (size_t i = 0; is_possible && i < grouping->call_count; i++) {
        is_possible = split_call(attempt, &grouping->calls[i]);
    }
    early->has_one_group_a_key = early->grouping.keys.count == join_key_count;
    return is_possible;
}

bool early_grouping_find(const struct query *query, const struct relation *relation,
                         const struct grouping *grouping, struct arena *arena,
                         struct early_grouping *out)
{
    const struct attempt attempt = {query, arena, out};

    if (relation->kind != PLAN_JOIN || relation->condition || relation->keys[0].count == 0) {
        return false;
    }
    return try_owner(&attempt, relation, 0, grouping) ||
           (relation->join_kind == PLAN_INNER_JOIN && try_owner(&attempt, relation, 1, grouping));
}
