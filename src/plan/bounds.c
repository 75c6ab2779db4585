/* Comparisons with a value that moves: a scalar subquery, or the clock. */
#include "plan/expand.h"

bool comparison_is_ordered(const struct expr *comparison)
{
    const char *name = comparison->function->name;

    return (name[0] == '<' || name[0] == '>') && name[1] != '>' &&
           type_has_order(comparison->arguments[0]->type) &&
           type_has_order(comparison->arguments[1]->type);
}

const struct expr *comparison_across(const struct expr *condition, struct ids right,
                                     struct arena *arena)
{
    for (size_t side = 0; side < 2 && expr_is_comparison(condition); side++) {
        const struct expr *own = condition->arguments[side];

        if (expr_reads_columns(own) && expr_reads_only(own, right) &&
            !expr_reads_any(condition->arguments[!side], right)) {
            return side ? condition : expr_mirrored(condition, arena);
        }
    }
    return NULL;
}

const struct expr *stage_join_bound(struct stage *stage, enum plan_join_kind kind, struct link link,
                                    const struct expr *bound, bool has_every_bound)
{
    struct planner *planner = stage->planner;
    const struct expr *mark = NULL;
    struct relation join = {RELATION_JOIN,
                            {stage->relation, link.right},
                            .conditions = link.conditions,
                            .join_kind = kind,
                            .bound = bound,
                            .has_every_bound = has_every_bound};

    if (kind == PLAN_MARK_JOIN) {
        mark = planner_column(planner, type_simple(TYPE_BOOLEAN));
        exprs_add(&join.results, mark, planner->scratch);
    }
    stage->relation = relation_make(planner, join);
    return mark;
}

static bool reads_row(const struct expr *expr)
{
    uint64_t clock = (uint64_t)1 << CLOCK_COLUMN;

    return !expr_reads_only(expr, (struct ids){&clock, 1});
}

/* Keeps the right rows whose keys a left row has, so that no other can raise an error. */
static const struct relation *keep_wanted(struct stage *stage, struct link link)
{
    struct planner *planner = stage->planner;
    struct substitution renaming = {0};
    struct exprs conditions = {0};

    stage->relation = relation_shared(planner, stage->relation);
    struct grouping wanted = grouping_start(stage->relation);

    grouping_add_key(planner, &wanted, expr_boolean(true, planner->arena));
    for (size_t i = 0; i < link.conditions.count; i++) {
        const struct expr *key = link.conditions.items[i];

        exprs_add(&conditions,
                  expr_compare("=", key->arguments[1],
                               grouping_add_key(planner, &wanted, key->arguments[0]),
                               planner->arena),
                  planner->scratch);
    }
    const struct relation *keys =
        relation_renamed(planner, relation_make(planner, wanted.draft), &renaming);

    return relation_join(planner, PLAN_SEMI_JOIN, link.right, keys,
                         exprs_substitute(conditions, &renaming, planner->arena));
}

struct moving {
    struct link link; /* Its conditions are equalities, as left = right. */
    const struct expr *value;
    bool is_never_null;
};

static void link_independent(struct planner *planner, const struct expr *side, struct moving *out)
{
    struct stage alone = {planner, .relation = relation_unit(planner)};

    out->value = stage_expand(&alone, side);
    out->link = (struct link){.right = alone.relation};
    out->is_never_null = expr_is_of_clock(side) && clock_is_never_null(side);
}

static void find_subqueries(const struct expr *expr, struct exprs *calls, struct arena *arena)
{
    if (subquery_of(expr)) {
        exprs_add(calls, expr, arena);
    }
    for (size_t i = 0; i < expr->argument_count; i++) {
        find_subqueries(expr->arguments[i], calls, arena);
    }
}

static const struct expr *replace_call(void *context, const struct expr *expr)
{
    const struct expr *const *pair = context;

    return expr == pair[0] ? pair[1] : NULL;
}

/* For a function of one scalar subquery that is correlated by equalities. */
static bool link_correlated(struct stage *stage, const struct expr *side, struct moving *out)
{
    struct planner *planner = stage->planner;
    struct exprs calls = {0};
    struct stage trial = *stage;
    struct link link;

    find_subqueries(side, &calls, planner->scratch);
    if (calls.count != 1 || subquery_of(calls.items[0])->kind != SUBQUERY_SCALAR ||
        expr_reads_clock(side) || subquery_of(calls.items[0])->relation->is_risky) {
        return false;
    }
    size_t *uses = subquery_of(calls.items[0])->uses;
    size_t uses_before = *uses;
    const struct expr *pair[] = {calls.items[0],
                                 subquery_link_scalar(&trial, calls.items[0], NULL, &link)};

    out->value = expr_rewrite(side, replace_call, pair, planner->arena);
    out->link = (struct link){.right = link.right};
    bool fits = expr_reads_only(out->value, link.right->columns) &&
                expr_is_strict(out->value, link.right->columns);

    for (size_t i = 0; fits && i < link.conditions.count; i++) {
        const struct expr *key =
            comparison_across(link.conditions.items[i], link.right->columns, planner->arena);

        fits = key && expr_is_key_equality(key);
        exprs_add(&out->link.conditions, key, planner->scratch);
    }
    *uses = uses_before + fits;
    if (fits) {
        stage->relation = trial.relation;
    }
    return fits;
}

static const struct expr *join_moving(struct stage *stage, const char *name,
                                      const struct expr *value, struct moving moving,
                                      enum plan_join_kind kind)
{
    struct planner *planner = stage->planner;
    struct arena *arena = planner->arena;
    const struct expr *comparison = expr_compare(name, value, moving.value, arena);
    const struct expr *mark = NULL;

    if (expr_is_risky(moving.value)) {
        moving.link.right = keep_wanted(stage, moving.link);
    }
    if (comparison_is_ordered(comparison)) {
        mark = stage_join_bound(stage, kind, moving.link, comparison, moving.is_never_null);
        return mark ? mark : expr_boolean(true, arena);
    }
    exprs_add(&moving.link.conditions, expr_compare("=", value, moving.value, arena),
              planner->scratch);
    mark = stage_join_bound(stage, kind, moving.link, NULL, false);
    if (!mark) {
        return expr_boolean(true, arena);
    }
    return expr_if(expr_test("is not null", value, arena),
                   name[0] == '=' ? mark : expr_test("not", mark, arena), NULL, arena);
}

/* Whether `own against moving` is one for join_moving. */
static bool has_join(const struct expr *comparison, enum plan_join_kind kind)
{
    const struct expr *moving = comparison->arguments[1];

    if (comparison_is_ordered(comparison)) {
        return true;
    }
    if (kind == PLAN_SEMI_JOIN) {
        return expr_is_key_equality(comparison);
    }
    return (expr_is_key_equality(comparison) || expr_is_call(comparison, "<>", 2)) &&
           expr_is_of_clock(moving) && clock_is_never_null(moving);
}

/* The comparison with its moving side on the right, or NULL if it has none. */
static const struct expr *orient(struct planner *planner, const struct expr *comparison)
{
    for (int pass = 0; pass < 2; pass++) {
        for (size_t side = 2; side-- > 0;) {
            const struct expr *moving = comparison->arguments[side];
            bool qualifies = pass ? expr_has_subquery(moving)
                                  : expr_needs_expansion(moving) && !reads_row(moving);

            if (qualifies && reads_row(comparison->arguments[!side])) {
                return side ? comparison : expr_mirrored(comparison, planner->arena);
            }
        }
    }
    return NULL;
}

const struct expr *stage_compare(struct stage *stage, const struct expr *comparison,
                                 enum plan_join_kind kind, const struct guard *guard)
{
    struct planner *planner = stage->planner;
    const struct expr *separated = clock_separate(planner, comparison);
    struct moving moving = {0};

    comparison = orient(planner, separated ? separated : comparison);
    if (!comparison || !has_join(comparison, kind)) {
        return NULL;
    }
    const struct expr *side = comparison->arguments[1];
    bool is_timed = expr_reads_clock(side);

    if (kind == PLAN_MARK_JOIN && (reads_row(side) || (guard && !is_timed))) {
        return NULL;
    }
    if (!reads_row(side)) {
        link_independent(planner, side, &moving);
    } else if (!link_correlated(stage, side, &moving)) {
        return NULL;
    }
    bool keeps_clock = stage->keeps_clock;

    stage->keeps_clock = false;
    const struct expr *value = stage_expand_under(stage, comparison->arguments[0], guard);

    stage->keeps_clock = keeps_clock;
    for (; guard && expr_is_risky(value); guard = guard->outer) {
        value = expr_if(guard->condition, value, NULL, planner->arena);
    }
    return join_moving(stage, comparison->function->name, value, moving, kind);
}
