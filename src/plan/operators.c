#include "plan/operators.h"

#include "plan/decorrelate.h"
#include "plan/notes.h"

static struct plan_node *new_node(struct builder *builder, enum plan_kind kind,
                                  const struct plan_node *left, const struct plan_node *right,
                                  size_t column_count)
{
    struct plan_node *node = arena_alloc(builder->planner->arena, 1, sizeof *node);

    if (++builder->node_count > MOST_OPERATORS) {
        planner_fail_limit(builder->planner, "operators", MOST_OPERATORS);
    }
    *node = (struct plan_node){.kind = kind,
                               .inputs = {left, right},
                               .input_count = (left != NULL) + (right != NULL),
                               .column_count = column_count};
    return node;
}

static struct mapping placing(struct builder *builder, const struct built *built)
{
    struct mapping mapping = mapping_of_substitution(builder->planner, &built->places);

    mapping.arena = builder->planner->arena;
    return mapping;
}

static const struct expr *place(struct builder *builder, const struct built *built,
                                const struct expr *expr)
{
    return expr ? expr_substitute(expr, &built->places, builder->planner->arena) : NULL;
}

static void set_place(struct builder *builder, struct built *built, const struct expr *column,
                      size_t position)
{
    struct planner *planner = builder->planner;

    substitution_add(&built->places, column, expr_column(planner->arena, position, column->type),
                     planner->scratch);
}

/* The node has the columns of `input`, and then `added`. */
static struct built extended(struct builder *builder, const struct plan_node *node,
                             const struct built *input, struct exprs added)
{
    struct built built = {.node = node};

    exprs_add_all(&built.places.from, &input->places.from, builder->planner->scratch);
    exprs_add_all(&built.places.to, &input->places.to, builder->planner->scratch);
    for (size_t i = 0; i < added.count; i++) {
        set_place(builder, &built, added.items[i], node->column_count - added.count + i);
    }
    return built;
}

static const struct plan_node *add_filter(struct builder *builder, const struct plan_node *input,
                                          const struct expr *condition)
{
    struct plan_node *node = new_node(builder, PLAN_FILTER, input, NULL, input->column_count);

    node->is_set = input->is_set;
    node->filter.condition = condition;
    return node;
}

static const struct plan_node *add_project(struct builder *builder, const struct plan_node *input,
                                           struct exprs exprs, bool is_set)
{
    bool is_identity = exprs.count == input->column_count;

    for (size_t i = 0; is_identity && i < exprs.count; i++) {
        is_identity = exprs.items[i]->kind == EXPR_COLUMN && exprs.items[i]->column == i;
    }
    if (is_identity) {
        return input;
    }
    struct plan_node *node = new_node(builder, PLAN_PROJECT, input, NULL, exprs.count);

    node->is_set = is_set;
    node->project.exprs = exprs.items;
    return node;
}

static bool shows_identity(const struct note *note, struct exprs columns)
{
    for (size_t i = 0; i < note->identity.count; i++) {
        if (exprs_find(&columns, note->identity.items[i]) == NO_INDEX) {
            return false;
        }
    }
    return note->has_identity;
}

/* Computes `columns` as `exprs`, which are over the relation that was built. */
static struct built project(struct builder *builder, const struct note *input,
                            const struct built *built, struct exprs columns, struct exprs exprs)
{
    const struct plan_node *node =
        add_project(builder, built->node, exprs_mapped(exprs, placing(builder, built)),
                    shows_identity(input, exprs));

    return extended(builder, node, &(struct built){0}, columns);
}

static struct exprs columns_among(struct builder *builder, const struct built *built,
                                  struct ids wanted)
{
    struct exprs columns = {0};

    for (size_t i = 0; i < built->places.from.count; i++) {
        if (ids_has(wanted, built->places.from.items[i]->column)) {
            exprs_add(&columns, built->places.from.items[i], builder->planner->scratch);
        }
    }
    return columns;
}

static struct built build(struct builder *builder, const struct relation *relation);

/* An input that is stored has what is needed and nothing else. */
static struct built build_stored(struct builder *builder, const struct note *note, size_t side)
{
    const struct relation *relation = note->relation;
    struct built built = build(builder, relation->inputs[side]);
    const struct plan_node *below = built.node->kind == PLAN_FILTER ? built.node->inputs[0] : NULL;
    /* The engine may keep one index of such an input for all the views that join it. */
    bool is_shareable = relation->kind == RELATION_JOIN && !relation->bound && below &&
                        below->kind == PLAN_SCAN && relation->key_count;

    for (size_t i = 0; is_shareable && i < relation->key_count; i++) {
        is_shareable = relation->conditions.items[i]->arguments[side]->kind == EXPR_COLUMN;
    }
    if (is_shareable) {
        return built;
    }
    struct exprs columns = columns_among(builder, &built, note_needed_from(builder, note, side));

    return project(builder, note_of(builder, relation->inputs[side]), &built, columns, columns);
}

static struct built build_scan(struct builder *builder, const struct note *note,
                               const struct relation *scan)
{
    struct plan_node *node = new_node(builder, PLAN_SCAN, NULL, NULL, scan->results.count);
    size_t *columns = arena_alloc(builder->planner->arena, node->column_count, sizeof *columns);

    for (size_t i = 0; i < node->column_count; i++) {
        columns[i] = scan->results.items[i]->column - note->relation->results.items[0]->column;
    }
    node->is_set = shows_identity(note, scan->results);
    node->scan = (struct plan_scan){scan->table, {columns, node->column_count}};
    return extended(builder, node, &(struct built){0}, scan->results);
}

static struct built build_map(struct builder *builder, const struct note *note,
                              const struct relation *map)
{
    struct arena *scratch = builder->planner->scratch;
    struct built input = build(builder, map->inputs[0]);
    struct exprs kept =
        map->hides_input ? (struct exprs){0} : columns_among(builder, &input, note->needed);
    struct exprs columns = exprs_joined(kept, map->defined, scratch);
    struct exprs exprs = exprs_joined(kept, map->exprs, scratch);

    for (size_t i = 0; i < map->exprs.count; i++) {
        if (map->exprs.items[i]->kind != EXPR_COLUMN) {
            return project(builder, note_of(builder, map->inputs[0]), &input, columns, exprs);
        }
    }
    /* New names need no operator. */
    return (struct built){input.node, {columns, exprs_mapped(exprs, placing(builder, &input))}};
}

/* A key that has several spellings, or no equality, is shown by a call. */
static struct built build_group(struct builder *builder, const struct relation *group)
{
    struct planner *planner = builder->planner;
    struct built input = build(builder, group->inputs[0]);
    struct relation placed = relation_mapped(group, placing(builder, &input));
    struct aggregate_call *calls =
        arena_alloc(planner->arena, group->results.count + group->exprs.count, sizeof *calls);
    struct exprs results = exprs_joined(group->results, (struct exprs){0}, planner->scratch);
    const struct note *note = note_of(builder, group);
    struct built keys = {0};
    struct exprs hashed = {0};

    memcpy(calls, placed.calls, results.count * sizeof *calls);
    for (size_t i = 0; i < group->exprs.count; i++) {
        const struct expr *column = group->defined.items[i];
        const struct expr *key = placed.exprs.items[i];
        bool is_exact = type_has_equality(key->type) && type_equal_means_identical(key->type);

        if (is_exact) {
            set_place(builder, &keys, column, hashed.count);
        } else if (note_needs_column(note, column)) {
            calls[results.count] =
                (struct aggregate_call){&aggregate_any_value, .type = key->type, .argument = key};
            exprs_add(&results, column, planner->scratch);
        }
        if (is_exact || !ids_has(group->carried, column->column)) {
            exprs_add(&hashed, key, planner->arena);
        }
    }
    struct plan_node *node =
        new_node(builder, PLAN_AGGREGATE, input.node, NULL, hashed.count + results.count);

    node->is_set = true;
    node->aggregate = (struct plan_aggregate){hashed.items, hashed.count, calls, results.count};
    return extended(builder, node, &keys, results);
}

static const struct plan_node *add_union(struct builder *builder, const struct plan_node *left,
                                         const struct plan_node *right)
{
    return left ? new_node(builder, PLAN_UNION, left, right, left->column_count) : right;
}

static struct built build_union(struct builder *builder, const struct relation *both)
{
    const struct plan_node *node = NULL;

    for (size_t side = 0; side < 2; side++) {
        struct built input = build(builder, both->inputs[side]);

        input = project(builder, note_of(builder, both->inputs[side]), &input, both->defined,
                        side ? both->right_exprs : both->exprs);
        node = add_union(builder, node, input.node);
    }
    return extended(builder, node, &(struct built){0}, both->defined);
}

static struct plan_join join_keys(struct builder *builder, const struct relation *join,
                                  const struct built inputs[2])
{
    struct planner *planner = builder->planner;
    struct plan_join keyed = {.kind = join->join_kind, .key_count = join->key_count};
    bool *nulls_match = arena_alloc(planner->arena, join->key_count, sizeof *nulls_match);

    for (size_t side = 0; side < 2; side++) {
        const struct note *input = note_of(builder, join->inputs[side]);
        struct exprs keys = {0};

        for (size_t i = 0; i < join->key_count; i++) {
            const struct expr *key = join->conditions.items[i]->arguments[side];

            nulls_match[i] = !expr_is_key_equality(join->conditions.items[i]);
            if (nulls_match[i] && join->bound) {
                key = expr_packed(key, planner->arena);
            } else if (nulls_match[i]) {
                keyed.nulls_match = nulls_match;
            }
            exprs_add(&keys, key, planner->scratch);
        }
        keyed.keys[side] = exprs_mapped(keys, placing(builder, &inputs[side])).items;
        keyed.is_unique[side] = input->is_direct && shows_identity(input, keys);
    }
    return keyed;
}

static const struct plan_node *add_bound(struct builder *builder, const struct built inputs[2],
                                         const struct plan_join *keyed, const struct expr *bound)
{
    const struct plan_node *left = inputs[0].node;
    struct plan_node *node =
        new_node(builder, PLAN_BOUND, left, inputs[1].node, left->column_count);
    const char *name = bound->function->name;

    node->bound = (struct plan_bound){
        .keys = {keyed->keys[0], keyed->keys[1]},
        .key_count = keyed->key_count,
        .values = {place(builder, &inputs[0], bound->arguments[0]),
                   place(builder, &inputs[1], bound->arguments[1])},
        .is_above = name[0] == '>',
        .or_equal = name[1] == '=',
    };
    return node;
}

/* The left rows for which a bound's comparison is NULL. NULL if there can be none. */
static const struct plan_node *add_unknown(struct builder *builder, const struct relation *join,
                                           const struct built inputs[2], struct plan_join keyed)
{
    struct arena *arena = builder->planner->arena;
    const struct plan_node *rows = inputs[0].node;
    const struct plan_node *unknown = NULL;
    const struct expr *value = place(builder, &inputs[0], join->bound->arguments[0]);
    const struct expr *limit = place(builder, &inputs[1], join->bound->arguments[1]);

    if (!expr_is_never_null(join->bound->arguments[0], join->inputs[0]->not_null)) {
        unknown = add_filter(builder, rows, expr_test("is null", value, arena));
    }
    if (join->has_every_bound) {
        return unknown;
    }
    struct plan_node *unbounded =
        new_node(builder, PLAN_JOIN,
                 unknown ? add_filter(builder, rows, expr_test("is not null", value, arena)) : rows,
                 add_filter(builder, inputs[1].node, expr_test("is not null", limit, arena)),
                 rows->column_count);

    unbounded->join = keyed;
    unbounded->join.kind = PLAN_ANTI_JOIN;
    return add_union(builder, unknown, unbounded);
}

/* The rows that pass the bound, those that pass its opposite and the rest make up the input. */
static struct built build_bound(struct builder *builder, const struct relation *join,
                                const struct built inputs[2], struct plan_join keyed)
{
    struct arena *arena = builder->planner->arena;
    const struct plan_node *parts[3] = {0};
    const struct expr *marks[] = {expr_boolean(true, arena), expr_boolean(false, arena),
                                  expr_null(type_simple(TYPE_BOOLEAN), arena)};
    const struct plan_node *all = NULL;

    if (join->join_kind != PLAN_ANTI_JOIN) {
        parts[0] = add_bound(builder, inputs, &keyed, join->bound);
    }
    if (join->join_kind != PLAN_SEMI_JOIN) {
        parts[1] = add_bound(builder, inputs, &keyed, expr_negated(join->bound, arena));
        parts[2] = add_unknown(builder, join, inputs, keyed);
    }
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i] && join->results.count) {
            struct exprs marked =
                exprs_joined(inputs[0].places.to, (struct exprs){&marks[i], 1}, arena);

            parts[i] = add_project(builder, parts[i], marked, false);
        }
        all = parts[i] ? add_union(builder, all, parts[i]) : all;
    }
    return extended(builder, all, &inputs[0], join->results);
}

static struct built build_join(struct builder *builder, const struct note *note)
{
    const struct relation *join = note->relation;
    struct built inputs[2] = {0};

    for (size_t side = 0; side < 2; side++) {
        inputs[side] = build_stored(builder, note, side);
    }
    struct plan_join keyed = join_keys(builder, join, inputs);

    if (join->bound) {
        return build_bound(builder, join, inputs, keyed);
    }
    bool shows_right = join->join_kind <= PLAN_FULL_JOIN;
    size_t width = inputs[0].node->column_count;
    struct plan_node *node =
        new_node(builder, PLAN_JOIN, inputs[0].node, inputs[1].node,
                 width + (shows_right ? inputs[1].node->column_count : join->results.count));
    struct built pair = extended(builder, node, &inputs[0], (struct exprs){0});
    struct exprs rest = {0};

    for (size_t i = 0; i < inputs[1].places.from.count; i++) {
        set_place(builder, &pair, inputs[1].places.from.items[i],
                  width + inputs[1].places.to.items[i]->column);
    }
    for (size_t i = join->key_count; i < join->conditions.count; i++) {
        exprs_add(&rest, join->conditions.items[i], builder->planner->scratch);
    }
    node->is_set = note->has_identity;
    node->join = keyed;
    node->join.condition = place(builder, &pair, exprs_conjunction(&rest, builder->planner->arena));
    return shows_right ? pair : extended(builder, node, &inputs[0], join->results);
}

/* An unnest, a top or a window. */
static struct built build_above(struct builder *builder, const struct note *note,
                                const struct relation *relation)
{
    struct built input = build_stored(builder, note, 0);
    struct relation own = relation_mapped(relation, placing(builder, &input));
    struct exprs added = exprs_joined(own.defined, own.results, builder->planner->scratch);
    struct plan_node *node =
        new_node(builder, PLAN_UNNEST, input.node, NULL, input.node->column_count + added.count);

    if (relation->kind == RELATION_UNNEST) {
        node->unnest =
            (struct plan_unnest){own.exprs.items, own.exprs.count, own.results.count > 0};
    } else if (relation->kind == RELATION_TOP) {
        node->kind = PLAN_TOP;
        node->top = (struct plan_top){own.exprs.items, own.exprs.count, own.order,
                                      own.offset,      own.limit,       own.with_ties};
    } else {
        node->kind = PLAN_WINDOW;
        node->window = (struct plan_window){own.exprs.items, own.exprs.count, own.order,
                                            own.windows, own.results.count};
    }
    return extended(builder, node, &input, added);
}

static struct built build_filter(struct builder *builder, const struct relation *filter)
{
    struct built built = build(builder, filter->inputs[0]);
    const struct expr *condition = exprs_conjunction(&filter->conditions, builder->planner->arena);

    built.node = add_filter(builder, built.node, place(builder, &built, condition));
    return built;
}

static struct built build_anew(struct builder *builder, const struct note *note)
{
    struct relation *kept = arena_alloc(builder->planner->scratch, 1, sizeof *kept);

    *kept = note_pruned(builder->planner, note);
    if (kept->kind == RELATION_SHARED || note_is_idle(note)) {
        return build(builder, kept->inputs[0]);
    }
    switch (kept->kind) {
    case RELATION_SCAN:
        return build_scan(builder, note, kept);
    case RELATION_UNIT:
        return (struct built){.node = new_node(builder, PLAN_UNIT, NULL, NULL, 0)};
    case RELATION_FILTER:
        return build_filter(builder, kept);
    case RELATION_MAP:
        return build_map(builder, note, kept);
    case RELATION_JOIN:
        return build_join(builder, note);
    case RELATION_GROUP:
        return build_group(builder, kept);
    case RELATION_UNION:
        return build_union(builder, kept);
    default:
        return build_above(builder, note, kept);
    }
}

/* The result has the columns that any reader needs, and may have more. */
static struct built build(struct builder *builder, const struct relation *relation)
{
    struct note *note = note_of(builder, relation);

    if (!note->built.node) {
        note->built = build_anew(builder, note);
    }
    return note->built;
}

const struct plan_node *build_operators(struct planner *planner, const struct relation *relation,
                                        struct exprs outputs)
{
    struct builder builder = notes_take(planner, relation, outputs);
    const struct note *root = note_of(&builder, relation);
    struct built built = build(&builder, relation);

    built = project(&builder, root, &built, (struct exprs){0}, outputs);
    return planner->failed ? NULL : built.node;
}
