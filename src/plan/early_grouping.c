/* Groups one side of a join before the join. */
#include "plan/dependencies.h"
#include "plan/optimize.h"

struct attempt {
    struct planner *planner;
    const struct relation *owner;
    const struct relation *members;
    bool is_padded;
    struct grouping grouping; /* Of the members. */
    struct relation map;      /* Gives the columns of the original group. */
    struct exprs owner_keys;
};

/* A member with no owner is never part of the answer, so it must not raise an error either. */
static bool is_safe_on_members(const struct attempt *attempt, const struct expr *expr)
{
    return expr_reads_only(expr, attempt->members->columns) && !expr_can_fail(expr);
}

static bool split_key(struct attempt *attempt, const struct expr *key, bool is_carried)
{
    struct planner *planner = attempt->planner;

    if (expr_reads_only(key, attempt->owner->columns)) {
        exprs_add(&attempt->owner_keys, key, planner->scratch);
    } else if (attempt->is_padded || !is_safe_on_members(attempt, key)) {
        return false;
    } else {
        key = is_carried
                  ? grouping_add_choice(planner, &attempt->grouping, &aggregate_any_value, key)
                  : grouping_add_key(planner, &attempt->grouping, key);
    }
    exprs_add(&attempt->map.exprs, key, planner->scratch);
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

static bool split_call(struct attempt *attempt, const struct aggregate_call *call)
{
    struct planner *planner = attempt->planner;
    struct exprs read = {0};

    aggregate_mapped(*call, mapping_into_list(planner, &read));
    for (size_t i = 0; i < read.count; i++) {
        if (!is_safe_on_members(attempt, read.items[i])) {
            return false;
        }
    }
    if (can_overflow(call) || (attempt->is_padded && !is_known_when_padded(call))) {
        return false;
    }
    const struct expr *result = grouping_add_call(planner, &attempt->grouping, call);

    /* count(*) counts the padded row, and count(column) does not. */
    if (attempt->is_padded && call->argument) {
        result = aggregate_or_empty(call, result, planner->arena);
    } else if (attempt->is_padded) {
        result = expr_logical(EXPR_COALESCE, result,
                              expr_constant(planner->arena, value_integer(1), call->type),
                              planner->arena);
    }
    exprs_add(&attempt->map.exprs, result, planner->scratch);
    return true;
}

static const struct relation *try_owner(struct planner *planner, const struct relation *group,
                                        size_t side)
{
    const struct relation *join = group->inputs[0];
    struct attempt attempt = {planner, join->inputs[side], join->inputs[!side],
                              .is_padded = join->join_kind == PLAN_LEFT_JOIN,
                              .grouping = grouping_start(join->inputs[!side])};
    struct relation early = {RELATION_JOIN, .join_kind = join->join_kind,
                             .key_count = join->key_count};
    bool is_possible = true;

    for (size_t i = 0; i < join->key_count; i++) {
        const struct expr *key = join->conditions.items[i];

        exprs_add(&early.conditions,
                  expr_compare(key->function->name, key->arguments[side],
                               grouping_add_key(planner, &attempt.grouping, key->arguments[!side]),
                               planner->arena),
                  planner->scratch);
    }
    for (size_t i = 0; is_possible && i < group->exprs.count; i++) {
        is_possible = split_key(&attempt, group->exprs.items[i],
                                ids_has(group->carried, group->defined.items[i]->column));
    }
    for (size_t i = 0; is_possible && i < group->results.count; i++) {
        is_possible = split_call(&attempt, &group->calls[i]);
    }
    if (!is_possible || !relation_is_unique(planner, attempt.owner, attempt.owner_keys)) {
        return NULL;
    }
    early.inputs[0] = attempt.owner;
    early.inputs[1] = relation_make(planner, attempt.grouping.draft);
    attempt.map.kind = RELATION_MAP;
    attempt.map.hides_input = true;
    attempt.map.inputs[0] = relation_make(planner, early);
    attempt.map.defined = exprs_joined(group->defined, group->results, planner->scratch);
    return relation_make(planner, attempt.map);
}

const struct relation *group_early(struct planner *planner, const struct relation *group)
{
    const struct relation *join = group->inputs[0];

    if (relation_is_total(group) || join->kind != RELATION_JOIN ||
        join->join_kind > PLAN_LEFT_JOIN || join->key_count == 0 ||
        join->key_count != join->conditions.count) {
        return group;
    }
    const struct relation *early = try_owner(planner, group, 0);

    if (!early && join->join_kind == PLAN_INNER_JOIN) {
        early = try_owner(planner, group, 1);
    }
    return early ? early : group;
}
