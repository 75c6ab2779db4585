#include "plan/decorrelate.h"

#include "data/row.h"

static bool pack(const struct call *call, struct value *out)
{
    struct buffer bytes = {0};

    value_encode(&call->arguments[0], &bytes);
    return call_return_buffer(call, &bytes, out);
}

static bool unpack(const struct call *call, struct value *out)
{
    return row_decode(call_slice(call, 0), out, 1) || call_fail(call, "a packed value is damaged");
}

static const struct function function_pack = {
    .name = "pack", .eval = pack, .accepts_null = true, .never_fails = true};
static const struct function function_unpack = {
    .name = "unpack", .eval = unpack, .never_fails = true};

const struct expr *expr_packed(const struct expr *expr, struct arena *arena)
{
    return expr_call(arena, &function_pack, type_simple(TYPE_BYTEA), &expr, 1);
}

static bool is_correlated(const struct relation *relation)
{
    return ids_next(relation->parameters, 0) != NO_INDEX;
}

struct lifter {
    struct planner *planner;
    const struct relation *top; /* A group that may be given keys though it has none. */
};

static bool lift(const struct lifter *lifter, const struct relation *relation, bool with_risky,
                 struct link *out);

static bool reads_parameters(struct planner *planner, const struct relation *relation)
{
    struct exprs all = {0};

    relation_mapped(relation, mapping_into_list(planner, &all));
    for (size_t i = 0; i < all.count; i++) {
        if (expr_reads_any(all.items[i], planner->parameters)) {
            return true;
        }
    }
    return false;
}

/* Of a filter or an inner join. A risky condition is lifted to meet only rows that have a partner.
 */
static bool lift_conditions(const struct lifter *lifter, const struct relation *relation,
                            bool with_risky, struct link *out)
{
    struct planner *planner = lifter->planner;
    struct link sides[2] = {0};
    struct exprs kept = {0};

    for (size_t side = 0; side < 2 && relation->inputs[side]; side++) {
        if (!lift(lifter, relation->inputs[side], with_risky, &sides[side])) {
            return false;
        }
    }
    out->conditions = exprs_joined(sides[0].conditions, sides[1].conditions, planner->scratch);
    for (size_t i = 0; i < relation->conditions.count; i++) {
        const struct expr *condition = relation->conditions.items[i];
        bool is_lifted =
            expr_reads_any(condition, planner->parameters) ||
            (with_risky && expr_is_risky(condition) && !expr_is_key_equality(condition));

        exprs_add(is_lifted ? &out->conditions : &kept, condition, planner->scratch);
    }
    out->right = sides[1].right
                     ? relation_join(planner, PLAN_INNER_JOIN, sides[0].right, sides[1].right, kept)
                     : relation_filter(planner, sides[0].right, kept);
    return true;
}

/* The condition as `inner = outer`, or NULL if it is no such equality. */
static const struct expr *as_correlation(struct planner *planner, const struct expr *condition,
                                         struct ids inner)
{
    for (size_t side = 0; side < 2 && expr_is_match(condition); side++) {
        if (expr_reads_only(condition->arguments[side], inner) &&
            !expr_reads_any(condition->arguments[!side], inner)) {
            return side ? expr_mirrored(condition, planner->arena) : condition;
        }
    }
    return NULL;
}

/* An equality passes a group, a top or a window by becoming one of its keys. */
static bool lift_through_keys(const struct lifter *lifter, const struct relation *relation,
                              struct link *out)
{
    struct planner *planner = lifter->planner;
    struct link input = {0};

    if ((relation_is_total(relation) && relation != lifter->top) ||
        !lift(lifter, relation->inputs[0], false, &input)) {
        return false;
    }
    bool is_group = relation->kind == RELATION_GROUP;
    struct grouping grouping = {.draft = *relation};

    if (is_group) {
        grouping = grouping_resume(planner, relation, input.right);
    } else {
        grouping.draft.inputs[0] = input.right;
        grouping.draft.exprs = exprs_joined(relation->exprs, (struct exprs){0}, planner->scratch);
    }
    for (size_t i = 0; i < input.conditions.count; i++) {
        const struct expr *condition = input.conditions.items[i];

        if (expr_reads_any(condition, input.right->columns)) {
            condition = as_correlation(planner, condition, input.right->columns);
            if (!condition) {
                return false;
            }
            const struct expr *key = condition->arguments[0];

            if (is_group) {
                condition = expr_compare(condition->function->name,
                                         grouping_add_key(planner, &grouping, key),
                                         condition->arguments[1], planner->arena);
            } else {
                exprs_add(&grouping.draft.exprs, key, planner->scratch);
            }
        }
        exprs_add(&out->conditions, condition, planner->scratch);
    }
    out->right = relation_make(planner, grouping.draft);
    return true;
}

static bool lift(const struct lifter *lifter, const struct relation *relation, bool with_risky,
                 struct link *out)
{
    bool is_join = relation->kind == RELATION_JOIN;

    *out = (struct link){.right = relation};
    if (!is_correlated(relation)) {
        return true;
    }
    if (relation->kind == RELATION_FILTER || (is_join && relation->join_kind == PLAN_INNER_JOIN)) {
        return lift_conditions(lifter, relation, with_risky, out);
    }
    if (relation->kind == RELATION_UNION || relation->kind == RELATION_SHARED ||
        relation->hides_input || reads_parameters(lifter->planner, relation) ||
        (is_join &&
         (relation->join_kind == PLAN_FULL_JOIN || is_correlated(relation->inputs[1])))) {
        return false;
    }
    if (relation->kind == RELATION_GROUP || relation->kind == RELATION_TOP ||
        relation->kind == RELATION_WINDOW) {
        return lift_through_keys(lifter, relation, out);
    }
    if (!lift(lifter, relation->inputs[0], with_risky, out)) {
        return false;
    }
    out->right = relation_over(lifter->planner, relation, out->right, relation->inputs[1]);
    return true;
}

/* A relation's rows for every value of the domain, and the columns that hold that value. */
struct spread {
    const struct relation *relation;
    struct exprs keys;
};

struct spreader {
    struct planner *planner;
    const struct relation *top;
    const struct relation *domain;
    struct exprs keys;       /* The domain's columns. */
    struct exprs parameters; /* What each of them stands for. With none, it only says "needed". */
    struct spread *shared;   /* By serial. */
};

static struct spread spread(struct spreader *spreader, const struct relation *relation);

static bool needs_domain(const struct spreader *spreader, const struct relation *relation)
{
    return spreader->parameters.count
               ? is_correlated(relation)
               : relation->is_risky && relation->kind != RELATION_SHARED && !relation->hides_input;
}

static struct spread copy_domain(struct spreader *spreader)
{
    struct substitution renaming = {0};
    const struct relation *copy = relation_renamed(spreader->planner, spreader->domain, &renaming);

    return (struct spread){copy,
                           exprs_substitute(spreader->keys, &renaming, spreader->planner->arena)};
}

/* A draft of the node that reads the domain's columns in the place of the parameters. */
static struct relation bind_keys(struct spreader *spreader, const struct relation *relation,
                                 struct exprs keys)
{
    struct planner *planner = spreader->planner;
    struct substitution values = {0};

    for (size_t i = 0; i < spreader->parameters.count; i++) {
        const struct expr *parameter = spreader->parameters.items[i];
        const struct expr *value = keys.items[i];

        if (value->type->id != parameter->type->id) {
            value = expr_call(planner->arena, &function_unpack, parameter->type, &value, 1);
        }
        substitution_add(&values, parameter, value, planner->scratch);
    }
    return relation_mapped(relation, mapping_of_substitution(planner, &values));
}

static void add_matches(struct planner *planner, struct exprs *conditions, struct exprs left,
                        struct exprs right)
{
    for (size_t i = 0; i < left.count; i++) {
        exprs_add(
            conditions,
            expr_compare("is not distinct from", left.items[i], right.items[i], planner->arena),
            planner->scratch);
    }
}

/* A group with no keys has a row even for a value of the domain that has no input. */
static struct spread fill_empty_groups(struct spreader *spreader, struct relation draft,
                                       struct exprs keys)
{
    struct planner *planner = spreader->planner;
    struct spread domain = copy_domain(spreader);
    struct relation map = {RELATION_MAP, .defined = draft.results};
    struct exprs conditions = {0};

    draft.results = (struct exprs){0};
    for (size_t i = 0; i < map.defined.count; i++) {
        const struct expr *result = planner_column(planner, map.defined.items[i]->type);

        exprs_add(&draft.results, result, planner->scratch);
        exprs_add(&map.exprs, aggregate_or_empty(&draft.calls[i], result, planner->arena),
                  planner->scratch);
    }
    add_matches(planner, &conditions, domain.keys, keys);
    map.inputs[0] =
        relation_lookup(planner, domain.relation, relation_make(planner, draft), conditions);
    return (struct spread){relation_make(planner, map), domain.keys};
}

static struct exprs define_keys(struct planner *planner, struct relation *draft, struct exprs keys)
{
    struct exprs columns = {0};

    for (size_t i = 0; i < keys.count; i++) {
        exprs_add(&columns, planner_column(planner, keys.items[i]->type), planner->scratch);
    }
    draft->exprs = exprs_joined(draft->exprs, keys, planner->scratch);
    draft->defined = exprs_joined(draft->defined, columns, planner->scratch);
    return columns;
}

static struct spread spread_above(struct spreader *spreader, const struct relation *relation)
{
    struct planner *planner = spreader->planner;
    struct spread input = spread(spreader, relation->inputs[0]);
    struct relation draft = bind_keys(spreader, relation, input.keys);

    draft.inputs[0] = input.relation;
    if (relation->kind == RELATION_GROUP || relation->hides_input) {
        input.keys = define_keys(planner, &draft, input.keys);
    } else if (relation->kind == RELATION_TOP || relation->kind == RELATION_WINDOW) {
        draft.exprs = exprs_joined(input.keys, draft.exprs, planner->scratch);
    }
    if (relation_is_total(relation) && relation != spreader->top) {
        return fill_empty_groups(spreader, draft, input.keys);
    }
    return (struct spread){relation_make(planner, draft), input.keys};
}

static struct spread spread_union(struct spreader *spreader, const struct relation *relation)
{
    struct planner *planner = spreader->planner;
    struct spread left = spread(spreader, relation->inputs[0]);
    struct spread right = spread(spreader, relation->inputs[1]);
    struct relation draft = bind_keys(spreader, relation, left.keys);
    struct exprs keys = define_keys(planner, &draft, left.keys);

    draft.inputs[0] = left.relation;
    draft.inputs[1] = right.relation;
    draft.right_exprs = exprs_joined(bind_keys(spreader, relation, right.keys).right_exprs,
                                     right.keys, planner->scratch);
    return (struct spread){relation_make(planner, draft), keys};
}

static struct spread spread_full_join(struct spreader *spreader, const struct relation *join)
{
    struct planner *planner = spreader->planner;
    struct spread left = spread(spreader, join->inputs[0]);
    struct spread right = spread(spreader, join->inputs[1]);
    struct relation draft = bind_keys(spreader, join, left.keys);
    struct spread both = {0};

    draft.inputs[0] = left.relation;
    draft.inputs[1] = right.relation;
    add_matches(planner, &draft.conditions, left.keys, right.keys);
    both.relation = relation_make(planner, draft);
    for (size_t i = 0; i < left.keys.count; i++) {
        const struct expr *either =
            expr_logical(EXPR_COALESCE, left.keys.items[i], right.keys.items[i], planner->arena);

        exprs_add(&both.keys, relation_extend(planner, &both.relation, either), planner->scratch);
    }
    return both;
}

static struct spread spread_join(struct spreader *spreader, const struct relation *join)
{
    struct spread sides[2] = {{.relation = join->inputs[0]}, {.relation = join->inputs[1]}};
    bool on_right = needs_domain(spreader, join->inputs[1]);
    bool on_left =
        !on_right || join->join_kind != PLAN_INNER_JOIN || needs_domain(spreader, join->inputs[0]);

    if (join->join_kind == PLAN_FULL_JOIN) {
        return spread_full_join(spreader, join);
    }
    if (on_left) {
        sides[0] = spread(spreader, join->inputs[0]);
    }
    if (on_right) {
        sides[1] = spread(spreader, join->inputs[1]);
    }
    struct exprs keys = sides[!on_left].keys;
    struct relation draft = bind_keys(spreader, join, keys);

    draft.inputs[0] = sides[0].relation;
    draft.inputs[1] = sides[1].relation;
    if (on_left && on_right) {
        add_matches(spreader->planner, &draft.conditions, sides[0].keys, sides[1].keys);
    }
    return (struct spread){relation_make(spreader->planner, draft), keys};
}

static struct spread spread(struct spreader *spreader, const struct relation *relation)
{
    struct planner *planner = spreader->planner;

    if (planner->failed) {
        return (struct spread){relation, spreader->keys};
    }
    if (!needs_domain(spreader, relation)) {
        struct spread domain = copy_domain(spreader);

        domain.relation =
            relation_join(planner, PLAN_INNER_JOIN, domain.relation, relation, (struct exprs){0});
        return domain;
    }
    if (relation->kind == RELATION_SHARED) {
        if (!spreader->shared[relation->serial].relation) {
            spreader->shared[relation->serial] = spread_above(spreader, relation);
        }
        return spreader->shared[relation->serial];
    }
    return relation->kind == RELATION_JOIN    ? spread_join(spreader, relation)
           : relation->kind == RELATION_UNION ? spread_union(spreader, relation)
                                              : spread_above(spreader, relation);
}

static struct link link_by_domain(struct planner *planner, const struct relation *relation,
                                  struct correlation *correlation)
{
    const struct substitution *arguments = &correlation->arguments;
    struct arena memory = {0};
    struct spreader spreader = {planner, .top = correlation->may_be_empty ? relation : NULL};
    struct exprs values = {0};
    struct link link = {0};

    correlation->outer = relation_shared(planner, correlation->outer);
    struct grouping distinct = grouping_start(
        correlation->guard ? relation_where(planner, correlation->outer, correlation->guard)
                           : correlation->outer);

    for (size_t i = 0; i < arguments->from.count; i++) {
        const struct expr *value = arguments->to.items[i];
        bool is_plain = type_has_equality(value->type) && type_equal_means_identical(value->type);

        if (ids_has(relation->parameters, arguments->from.items[i]->column)) {
            exprs_add(&spreader.parameters, arguments->from.items[i], planner->scratch);
            exprs_add(&values, is_plain ? value : expr_packed(value, planner->arena),
                      planner->scratch);
        }
    }
    if (values.count == 0) {
        exprs_add(&values, expr_boolean(true, planner->arena), planner->scratch);
    }
    for (size_t i = 0; i < values.count; i++) {
        exprs_add(&spreader.keys, grouping_add_key(planner, &distinct, values.items[i]),
                  planner->scratch);
    }
    spreader.domain = relation_shared(planner, relation_make(planner, distinct.draft));
    spreader.shared = arena_alloc(&memory, relation->serial + 1, sizeof *spreader.shared);
    struct spread result = spread(&spreader, relation);

    arena_free(&memory);
    link.right = result.relation;
    add_matches(planner, &link.conditions, values, result.keys);
    return link;
}

struct link decorrelate(struct planner *planner, const struct relation *relation,
                        struct correlation *correlation)
{
    struct lifter lifter = {planner, correlation->may_be_empty ? relation : NULL};
    struct link link = {.right = relation};

    if (!is_correlated(relation) && !(correlation->guard && relation->is_risky)) {
        return link;
    }
    if ((correlation->guard && relation->is_risky) || !lift(&lifter, relation, true, &link) ||
        link.right->is_risky) {
        return link_by_domain(planner, relation, correlation);
    }
    link.conditions = exprs_substitute(link.conditions, &correlation->arguments, planner->arena);
    return link;
}

const struct relation *decorrelate_by_graft(struct planner *planner,
                                            const struct relation *relation,
                                            const struct correlation *correlation)
{
    if (relation->kind == RELATION_UNIT) {
        return correlation->outer;
    }
    if (relation->hides_input ||
        (relation->kind != RELATION_FILTER && relation->kind != RELATION_MAP &&
         relation->kind != RELATION_UNNEST)) {
        return NULL;
    }
    struct relation draft =
        relation_mapped(relation, mapping_of_substitution(planner, &correlation->arguments));

    draft.inputs[0] = decorrelate_by_graft(planner, relation->inputs[0], correlation);
    return draft.inputs[0] ? relation_make(planner, draft) : NULL;
}
