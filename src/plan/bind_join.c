/* The joins of FROM, with ON, USING and LATERAL. */
#include "plan/binder.h"

static bool merge_ranges(struct binder *binder, const struct sql_from *from,
                         const struct scope sides[2], struct scope *scope)
{
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < sides[side].range_count; i++) {
            const struct range *range = &sides[side].ranges[i];

            for (size_t j = 0; j < scope->range_count; j++) {
                const struct range *other = &scope->ranges[j];
                bool schemas_differ =
                    range->schema && other->schema && range->schema != other->schema;

                if (strcmp(range->name, other->name) == 0 && !schemas_differ) {
                    binder_fail(binder, from->join.sides[1]->position, ERROR_INVALID,
                                "table name \"%s\" is given more than once", range->name);
                    error_hint(binder->err, "Give each mention an alias of its own.");
                    return false;
                }
            }
            scope_add_range(scope, *range, binder->planner->scratch);
        }
    }
    return true;
}

static bool fields_hold(const struct fields *fields, const struct field *field)
{
    for (size_t i = 0; i < fields->count; i++) {
        if (fields->items[i] == field) {
            return true;
        }
    }
    return false;
}

static struct sql_names common_names(struct binder *binder, const struct sql_from *from,
                                     const struct scope sides[2])
{
    struct sql_names names = {0};

    for (size_t i = 0; i < sides[0].fields.count; i++) {
        struct sql_name name = {sides[0].fields.items[i]->name, true, from->position};

        if (fields_search(&sides[1].fields, &name, binder->arena).count) {
            names.items = arena_extend(binder->arena, names.items, names.count, sizeof name);
            names.items[names.count++] = name;
        }
    }
    return names;
}

/* What a join gathers from its ON or USING. */
struct join_terms {
    struct exprs conditions;
    struct fields merged;   /* One for each USING column. */
    struct fields replaced; /* The two that each of those stands for. */
};

static bool bind_using(struct binder *binder, const struct sql_name *name,
                       const struct scope sides[2], struct join_terms *terms)
{
    struct field *fields[2] = {0};
    const struct expr *values[2] = {0};

    for (size_t side = 0; side < 2; side++) {
        fields[side] = binder_find_field(binder, &sides[side].fields, name);
        if (!fields[side] ||
            !binder_use_field(binder, &sides[side], fields[side], name->position)) {
            error_context(binder->err, "on the %s of the join", side ? "right" : "left");
            return false;
        }
        if (fields_hold(&terms->replaced, fields[side])) {
            binder_fail(binder, name->position, ERROR_INVALID,
                        "column \"%s\" appears more than once in USING", fields[side]->name);
            error_hint(binder->err, "Name it once.");
            return false;
        }
        fields_add(&terms->replaced, fields[side], binder->arena);
        values[side] = fields[side]->expr;
    }
    const struct expr *equality = binder_call(binder, "=", values, 2, name->position);

    if (!equality) {
        return false;
    }
    struct field *merged = arena_alloc(binder->arena, 1, sizeof *merged);

    *merged = (struct field){.name = fields[0]->name};
    fields_add(&terms->merged, merged, binder->arena);
    exprs_add(&terms->conditions, equality, binder->arena);
    return true;
}

/* Each expression that a source shows to the rest of the query. */
static void source_map(struct source *source, struct mapping mapping)
{
    struct scope *scope = &source->scope;

    for (size_t i = 0; i <= scope->range_count; i++) {
        struct range *range = i < scope->range_count ? &scope->ranges[i] : NULL;
        const struct fields *fields = range ? &range->fields : &scope->fields;

        for (size_t j = 0; j < fields->count; j++) {
            struct field *field = fields->items[j];

            /* Those of the scope are its ranges' too, but for the ones that USING merged. */
            if (range || !field->table) {
                field->expr = mapping.map(mapping.context, field->expr);
            }
        }
        if (range && range->presence) {
            range->presence = mapping.map(mapping.context, range->presence);
        }
    }
    source->order = ordering_mapped(source->order, mapping);
}

struct padder {
    struct planner *planner;
    const struct relation **relation;
};

static const struct expr *pad(void *context, const struct expr *expr)
{
    const struct padder *padder = context;

    return relation_pad(padder->planner, padder->relation, expr);
}

/* Makes the source's expressions NULL where an outer join pads `*relation`. */
static void pad_source(struct binder *binder, struct source *source,
                       const struct relation **relation)
{
    struct padder padder = {binder->planner, relation};

    for (size_t i = 0; i < source->scope.range_count; i++) {
        if (!source->scope.ranges[i].presence) {
            source->scope.ranges[i].presence = expr_boolean(true, binder->arena);
        }
    }
    source_map(source, (struct mapping){pad, &padder, binder->arena});
}

static bool may_look_left(const struct sql_from *from)
{
    if (from->kind == SQL_FROM_JOIN) {
        return may_look_left(from->join.sides[0]) || may_look_left(from->join.sides[1]);
    }
    return from->is_lateral || from->kind == SQL_FROM_FUNCTIONS;
}

/* A join on its way. */
struct joint {
    const struct sql_from *from;
    struct source sides[2];
    struct exprs conditions;
    bool is_joined; /* The left relation has the right's columns, and ON is only a filter. */
};

static bool has_no_condition(const struct sql_join *join)
{
    return join->condition && join->condition->kind == SQL_BOOLEAN && join->condition->boolean;
}

static void link_lateral(struct binder *binder, struct joint *joint, struct substitution arguments)
{
    struct planner *planner = binder->planner;
    const struct sql_join *join = &joint->from->join;
    struct source *right = &joint->sides[1];
    struct stage left = {planner, .relation = joint->sides[0].relation};
    bool is_inner = join->kind == SQL_INNER_JOIN;

    arguments.to = exprs_mapped(arguments.to, finishing_mapping(&left));
    struct correlation correlation = {left.relation, arguments,
                                      .may_be_empty = relation_is_total(right->relation) &&
                                                      (is_inner || has_no_condition(join))};
    const struct relation *grafted =
        is_inner ? decorrelate_by_graft(planner, right->relation, &correlation) : NULL;

    source_map(right, mapping_of_substitution(planner, &arguments));
    joint->is_joined = grafted || correlation.may_be_empty;
    if (grafted) {
        joint->sides[0].relation = grafted;
        return;
    }
    struct link link = decorrelate(planner, right->relation, &correlation);
    struct substitution defaults = {0};

    if (!correlation.may_be_empty) {
        joint->sides[0].relation = correlation.outer;
        right->relation = link.right;
        exprs_add_all(&joint->conditions, &link.conditions, binder->arena);
        return;
    }
    for (size_t i = 0; i < right->relation->results.count; i++) {
        const struct expr *result = right->relation->results.items[i];

        substitution_add(&defaults, result,
                         aggregate_or_empty(&right->relation->calls[i], result, binder->arena),
                         planner->scratch);
    }
    source_map(right, mapping_of_substitution(planner, &defaults));
    joint->sides[0].relation =
        relation_lookup(planner, correlation.outer, link.right, link.conditions);
}

static bool bind_right_side(struct binder *binder, struct joint *joint)
{
    const struct sql_join *join = &joint->from->join;
    struct scope left = joint->sides[0].scope;
    struct boundary boundary;

    if (join->kind > SQL_LEFT_JOIN || !may_look_left(join->sides[1])) {
        return bind_from(binder, join->sides[1], &joint->sides[1]);
    }
    left.outer = binder->at.lateral;
    left.boundary = binder->at.boundary;
    boundary_enter(binder, &boundary);
    binder->at.lateral = &left;
    bool is_bound = bind_from(binder, join->sides[1], &joint->sides[1]);

    boundary_leave(binder, &boundary);
    if (is_bound && boundary.arguments.from.count) {
        link_lateral(binder, joint, boundary.arguments);
    }
    return is_bound && !binder->planner->failed;
}

struct passer {
    struct binder *binder;
    struct boundary *boundary;
    struct ids left;
};

static const struct expr *pass_left_column(void *context, const struct expr *expr)
{
    const struct passer *passer = context;

    return expr->kind == EXPR_COLUMN && ids_has(passer->left, expr->column)
               ? boundary_pass(passer->binder, passer->boundary, expr)
               : NULL;
}

/* A subquery in ON that reads both sides makes the right side lateral. */
static void link_straddling(struct binder *binder, const struct relation *sides[2],
                            struct exprs *conditions)
{
    struct planner *planner = binder->planner;
    struct boundary boundary = {0};
    struct passer passer = {binder, &boundary, sides[0]->columns};
    struct stage right = {planner, .relation = sides[1]};
    struct exprs inside = {0};

    for (size_t i = 0; i < conditions->count; i++) {
        exprs_add(&inside,
                  expr_rewrite(conditions->items[i], pass_left_column, &passer, binder->arena),
                  planner->scratch);
    }
    stage_filter(&right, inside);
    for (size_t id = 0; (id = ids_next(right.relation->parameters, id)) != NO_INDEX; id++) {
        const struct expr *parameter = planner_column_at(planner, id);

        if (exprs_find(&boundary.arguments.from, parameter) == NO_INDEX) {
            substitution_add(&boundary.arguments, parameter, parameter, planner->scratch);
        }
    }
    struct correlation correlation = {sides[0], .arguments = boundary.arguments};
    struct link link = decorrelate(planner, right.relation, &correlation);

    sides[0] = correlation.outer;
    sides[1] = link.right;
    *conditions = link.conditions;
}

/* Expands the conditions of an outer join, whose padded side is the second. */
static bool expand_outer_conditions(struct binder *binder, struct joint *joint,
                                    const struct relation *sides[2])
{
    struct planner *planner = binder->planner;
    bool is_full = joint->from->join.kind == SQL_FULL_JOIN;
    struct stage right = {planner, .relation = sides[1]};
    struct stage left = {planner, sides[0], .other = &right};
    struct exprs on_right = {0};
    struct exprs rest = {0};

    for (size_t i = 0; i < joint->conditions.count; i++) {
        const struct expr *condition = joint->conditions.items[i];
        bool filters_right = !is_full && expr_needs_expansion(condition) &&
                             !expr_reads_any(condition, sides[0]->columns);

        exprs_add(filters_right ? &on_right : &rest, condition, planner->scratch);
    }
    stage_filter(&right, on_right);
    sides[1] = right.relation;
    joint->conditions = exprs_mapped(rest, stage_mapping(&left));
    if (!left.straddles) {
        sides[0] = left.relation;
        sides[1] = right.relation;
    } else if (is_full) {
        binder_fail(binder, joint->from->position, ERROR_UNSUPPORTED,
                    "a subquery that reads both sides of a FULL JOIN is not supported");
        error_hint(binder->err, "Write the UNION ALL of a left join and the unmatched right rows.");
    } else {
        joint->conditions = rest;
        link_straddling(binder, sides, &joint->conditions);
    }
    return !planner->failed;
}

static const struct relation *join_outer(struct binder *binder, struct joint *joint)
{
    enum sql_join_kind kind = joint->from->join.kind;
    bool is_swapped = kind == SQL_RIGHT_JOIN;
    struct relation join = {RELATION_JOIN,
                            {joint->sides[is_swapped].relation, joint->sides[!is_swapped].relation},
                            .join_kind = kind == SQL_FULL_JOIN ? PLAN_FULL_JOIN : PLAN_LEFT_JOIN,
                            .is_swapped = is_swapped};

    if (!expand_outer_conditions(binder, joint, join.inputs)) {
        return NULL;
    }
    pad_source(binder, &joint->sides[!is_swapped], &join.inputs[1]);
    if (kind == SQL_FULL_JOIN) {
        pad_source(binder, &joint->sides[0], &join.inputs[0]);
    }
    join.conditions = joint->conditions;
    return relation_make(binder->planner, join);
}

static const struct relation *join_sides(struct binder *binder, struct joint *joint)
{
    struct stage stage = {binder->planner, .relation = joint->sides[0].relation};

    if (joint->from->join.kind != SQL_INNER_JOIN && !joint->is_joined) {
        return join_outer(binder, joint);
    }
    if (!joint->is_joined) {
        stage.relation = relation_join(binder->planner, PLAN_INNER_JOIN, stage.relation,
                                       joint->sides[1].relation, (struct exprs){0});
    }
    stage_filter(&stage, joint->conditions);
    return stage.relation;
}

/* What a USING column shows, once its two fields have been padded. */
static const struct expr *merged_value(struct binder *binder, enum sql_join_kind kind,
                                       struct field *const fields[2])
{
    const struct expr *values[] = {fields[0]->expr, fields[1]->expr};

    if (!typing_unify(binder->typing, values, 2, "JOIN/USING", binder->err)) {
        return NULL;
    }
    if (kind == SQL_FULL_JOIN) {
        return expr_logical(EXPR_COALESCE, values[0], values[1], binder->arena);
    }
    /* An inner join may show either side, and prefers one that needs no cast. */
    return values[kind == SQL_RIGHT_JOIN ||
                  (kind == SQL_INNER_JOIN && values[0]->type->id != fields[0]->expr->type->id &&
                   values[1]->type->id == fields[1]->expr->type->id)];
}

static bool bind_on(struct binder *binder, struct joint *joint, const struct scope *scope)
{
    const struct scope *outside = binder->at.scope;

    binder->at.scope = scope;
    const struct expr *condition = bind_condition(binder, joint->from->join.condition, "JOIN/ON");

    binder->at.scope = outside;
    if (condition) {
        exprs_add_conjuncts(&joint->conditions, condition, binder->arena);
    }
    return condition != NULL;
}

bool bind_join(struct binder *binder, const struct sql_from *from, struct source *out)
{
    const struct sql_join *join = &from->join;
    struct joint joint = {.from = from};
    struct join_terms terms = {0};

    if (!bind_from(binder, join->sides[0], &joint.sides[0]) || !bind_right_side(binder, &joint)) {
        return false;
    }
    struct scope scopes[] = {joint.sides[0].scope, joint.sides[1].scope};
    struct sql_names shared =
        join->natural ? common_names(binder, from, scopes) : join->using_columns;
    struct scope scope = {.outer = binder->at.scope, .boundary = binder->at.boundary};

    scopes[0].boundary = scopes[1].boundary = scope.boundary;
    for (size_t i = 0; i < shared.count; i++) {
        if (!bind_using(binder, &shared.items[i], scopes, &terms)) {
            return false;
        }
    }
    scope.fields = terms.merged;
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < scopes[side].fields.count; i++) {
            if (!fields_hold(&terms.replaced, scopes[side].fields.items[i])) {
                fields_add(&scope.fields, scopes[side].fields.items[i], binder->planner->scratch);
            }
        }
    }
    exprs_add_all(&joint.conditions, &terms.conditions, binder->arena);
    if (!merge_ranges(binder, from, scopes, &scope) ||
        (join->condition && !bind_on(binder, &joint, &scope))) {
        return false;
    }
    out->relation = join_sides(binder, &joint);
    for (size_t i = 0; out->relation && i < shared.count; i++) {
        terms.merged.items[i]->expr =
            binder_located(binder, merged_value(binder, join->kind, &terms.replaced.items[2 * i]),
                           shared.items[i].position);
        if (!terms.merged.items[i]->expr) {
            return false;
        }
    }
    for (size_t i = 0; i < scope.range_count; i++) {
        bool is_right = i >= scopes[0].range_count;

        scope.ranges[i] = scopes[is_right].ranges[i - is_right * scopes[0].range_count];
    }
    out->scope = scope;
    out->order =
        ordering_joined(joint.sides[0].order, joint.sides[1].order, binder->planner->scratch);
    return out->relation && !binder->planner->failed;
}
