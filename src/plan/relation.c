#include "plan/relation.h"

enum {
    MOST_MEGABYTES = 128
};

void planner_fail(struct planner *planner, struct sql_position position, enum error_code code,
                  const char *format, ...)
{
    struct buffer message = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    error_set(planner->err, code, "%s", buffer_text(&message));
    sql_locate(planner->err, position);
    buffer_free(&message);
    planner->failed = true;
}

void planner_fail_limit(struct planner *planner, const char *what, size_t limit)
{
    if (!planner->failed) {
        planner_fail(planner, planner->position, ERROR_UNSUPPORTED, "the query is too complex");
        error_cause(planner->err, "It needs more than %zu %s.", limit, what);
        error_hint(planner->err, "Make a view of a part of it, and select from that view.");
    }
}

const struct expr *planner_column(struct planner *planner, const struct type *type)
{
    if (planner->column_count == MOST_COLUMNS) {
        planner_fail_limit(planner, "columns in all", MOST_COLUMNS);
        return expr_column(planner->arena, MOST_COLUMNS - 1, type);
    }
    planner->types = arena_extend(planner->scratch, planner->types, planner->column_count,
                                  sizeof *planner->types);
    planner->types[planner->column_count] = type;
    return expr_column(planner->arena, planner->column_count++, type);
}

const struct expr *planner_column_at(struct planner *planner, size_t id)
{
    return expr_column(planner->arena, id, planner->types[id]);
}

size_t planner_find_table(struct planner *planner, const struct sql_path *name)
{
    struct plan_table table = {0};

    if (!planner->resolver->resolve(planner->resolver->context, name, &table, planner->err)) {
        return NO_INDEX;
    }
    for (size_t i = 0; i < planner->table_count; i++) {
        if (planner->tables[i].id == table.id) {
            return i;
        }
    }
    planner->tables =
        arena_extend(planner->arena, planner->tables, planner->table_count, sizeof table);
    planner->tables[planner->table_count] = table;
    return planner->table_count++;
}

static const struct expr *map_one(const struct expr *expr, struct mapping mapping)
{
    return expr ? mapping.map(mapping.context, expr) : NULL;
}

static const struct expr **map_array(const struct expr *const *items, size_t count,
                                     struct mapping mapping)
{
    struct exprs list = {0};

    for (size_t i = 0; i < count; i++) {
        exprs_add(&list, map_one(items[i], mapping), mapping.arena);
    }
    return list.items;
}

struct exprs exprs_mapped(struct exprs list, struct mapping mapping)
{
    return (struct exprs){map_array(list.items, list.count, mapping), list.count};
}

struct ordering ordering_mapped(struct ordering order, struct mapping mapping)
{
    struct order_key *keys = arena_alloc(mapping.arena, order.count, sizeof *keys);

    for (size_t i = 0; i < order.count; i++) {
        keys[i] = order.keys[i];
        keys[i].expr = map_one(keys[i].expr, mapping);
    }
    return (struct ordering){keys, order.count};
}

struct aggregate_call aggregate_mapped(struct aggregate_call call, struct mapping mapping)
{
    call.filter = map_one(call.filter, mapping);
    call.argument = map_one(call.argument, mapping);
    call.more_arguments = map_array(call.more_arguments, call.more_count, mapping);
    call.order = ordering_mapped(call.order, mapping);
    return call;
}

struct window_call window_mapped(struct window_call call, struct mapping mapping)
{
    call.value = map_one(call.value, mapping);
    call.fallback = map_one(call.fallback, mapping);
    call.aggregate = aggregate_mapped(call.aggregate, mapping);
    call.start.value = map_one(call.start.value, mapping);
    call.end.value = map_one(call.end.value, mapping);
    return call;
}

struct relation relation_mapped(const struct relation *relation, struct mapping mapping)
{
    struct relation draft = *relation;
    size_t count = relation->results.count;

    draft.conditions = exprs_mapped(draft.conditions, mapping);
    draft.exprs = exprs_mapped(draft.exprs, mapping);
    draft.right_exprs = exprs_mapped(draft.right_exprs, mapping);
    draft.bound = map_one(draft.bound, mapping);
    draft.order = ordering_mapped(draft.order, mapping);
    if (relation->kind == RELATION_GROUP) {
        struct aggregate_call *calls = arena_alloc(mapping.arena, count, sizeof *calls);

        for (size_t i = 0; i < count; i++) {
            calls[i] = aggregate_mapped(relation->calls[i], mapping);
        }
        draft.calls = calls;
    } else if (relation->kind == RELATION_WINDOW) {
        struct window_call *calls = arena_alloc(mapping.arena, count, sizeof *calls);

        for (size_t i = 0; i < count; i++) {
            calls[i] = window_mapped(relation->windows[i], mapping);
        }
        draft.windows = calls;
    }
    return draft;
}

struct substituter {
    const struct substitution *substitution;
    struct arena *arena;
};

static const struct expr *substitute(void *context, const struct expr *expr)
{
    const struct substituter *substituter = context;

    return expr_substitute(expr, substituter->substitution, substituter->arena);
}

struct mapping mapping_of_substitution(struct planner *planner,
                                       const struct substitution *substitution)
{
    struct substituter *substituter = arena_alloc(planner->scratch, 1, sizeof *substituter);

    *substituter = (struct substituter){substitution, planner->arena};
    return (struct mapping){substitute, substituter, planner->scratch};
}

struct lister {
    struct exprs *list;
    struct arena *arena;
};

static const struct expr *list_expr(void *context, const struct expr *expr)
{
    const struct lister *lister = context;

    exprs_add(lister->list, expr, lister->arena);
    return expr;
}

struct mapping mapping_into_list(struct planner *planner, struct exprs *list)
{
    struct lister *lister = arena_alloc(planner->scratch, 1, sizeof *lister);

    *lister = (struct lister){list, planner->scratch};
    return (struct mapping){list_expr, lister, planner->scratch};
}

static bool shows_input(const struct relation *relation, size_t side)
{
    if (relation->kind == RELATION_JOIN) {
        return side == 0 || relation->join_kind <= PLAN_FULL_JOIN;
    }
    return relation->kind != RELATION_GROUP && relation->kind != RELATION_UNION &&
           !relation->hides_input;
}

static bool pads_input(const struct relation *relation, size_t side)
{
    return relation->kind == RELATION_JOIN && (relation->join_kind == PLAN_FULL_JOIN ||
                                               (relation->join_kind == PLAN_LEFT_JOIN && side));
}

static bool result_is_never_null(const struct planner *planner, const struct relation *relation,
                                 size_t index)
{
    switch (relation->kind) {
    case RELATION_SCAN:
        return planner->tables[relation->table].schema->columns[index].not_null;
    case RELATION_GROUP:
        return relation->calls[index].function->kind == AGGREGATE_COUNT;
    case RELATION_WINDOW:
        return relation->windows[index].function <= WINDOW_DENSE_RANK;
    default:
        return !relation->bound;
    }
}

static void derive_columns(struct planner *planner, struct relation *relation)
{
    struct arena *scratch = planner->scratch;

    for (size_t side = 0; side < 2 && relation->inputs[side]; side++) {
        const struct relation *input = relation->inputs[side];

        if (shows_input(relation, side)) {
            relation->columns = ids_union(relation->columns, input->columns, scratch);
        }
        if (shows_input(relation, side) && !pads_input(relation, side)) {
            relation->not_null = ids_union(relation->not_null, input->not_null, scratch);
        }
    }
    for (size_t i = relation->results.count; i-- > 0;) {
        ids_add(&relation->columns, relation->results.items[i]->column, scratch);
        if (result_is_never_null(planner, relation, i)) {
            ids_add(&relation->not_null, relation->results.items[i]->column, scratch);
        }
    }
    for (size_t i = relation->defined.count; relation->inputs[0] && i-- > 0;) {
        ids_add(&relation->columns, relation->defined.items[i]->column, scratch);
        if (relation->kind != RELATION_UNNEST &&
            expr_is_never_null(relation->exprs.items[i], relation->inputs[0]->not_null) &&
            (!relation->inputs[1] ||
             expr_is_never_null(relation->right_exprs.items[i], relation->inputs[1]->not_null))) {
            ids_add(&relation->not_null, relation->defined.items[i]->column, scratch);
        }
    }
}

static void add_parameters(struct planner *planner, const struct expr *expr, struct ids *set)
{
    if (expr->kind == EXPR_COLUMN && ids_has(planner->parameters, expr->column)) {
        ids_add(set, expr->column, planner->scratch);
    }
    for (size_t i = 0; i < expr->argument_count; i++) {
        add_parameters(planner, expr->arguments[i], set);
    }
}

static void derive_from_inputs(struct planner *planner, struct relation *relation)
{
    for (size_t side = 0; side < 2 && relation->inputs[side]; side++) {
        const struct relation *input = relation->inputs[side];

        relation->parameters = ids_union(relation->parameters, input->parameters, planner->scratch);
        relation->is_risky = relation->is_risky || input->is_risky;
        relation->size += relation->kind == RELATION_SHARED ? 0 : input->size;
        if (relation->depth <= input->depth) {
            relation->depth = input->depth + 1;
        }
    }
}

static void check_limits(struct planner *planner, const struct relation *relation)
{
    if (relation->size > MOST_OPERATORS) {
        planner_fail_limit(planner, "operators", MOST_OPERATORS);
    } else if (relation->depth > MOST_OPERATOR_DEPTH) {
        planner_fail_limit(planner, "operators one above another", MOST_OPERATOR_DEPTH);
    } else if (planner->scratch->size + planner->arena->size - planner->arena_size >
               (size_t)MOST_MEGABYTES * 1024 * 1024) {
        planner_fail_limit(planner, "megabytes to be planned", MOST_MEGABYTES);
    }
}

const struct relation *relation_make(struct planner *planner, struct relation draft)
{
    static const struct relation placeholder = {.kind = RELATION_UNIT};
    struct exprs all = {0};

    if (planner->failed) {
        return &placeholder;
    }
    struct relation *relation = arena_alloc(planner->scratch, 1, sizeof *relation);

    *relation = draft;
    relation->serial = ++planner->relation_count;
    relation->columns = relation->not_null = relation->parameters = (struct ids){0};
    relation->size = relation->depth = 1;
    relation->is_risky = false;
    derive_from_inputs(planner, relation);
    derive_columns(planner, relation);
    relation_mapped(relation, mapping_into_list(planner, &all));
    for (size_t i = 0; i < all.count && !planner->failed; i++) {
        if (expr_size(all.items[i], MOST_EXPRESSION_NODES) >= MOST_EXPRESSION_NODES) {
            planner_fail_limit(planner, "parts in one expression", MOST_EXPRESSION_NODES);
        } else {
            add_parameters(planner, all.items[i], &relation->parameters);
            relation->is_risky = relation->is_risky || expr_is_risky(all.items[i]);
        }
    }
    check_limits(planner, relation);
    return planner->failed ? &placeholder : relation;
}

const struct relation *relation_over(struct planner *planner, const struct relation *relation,
                                     const struct relation *left, const struct relation *right)
{
    struct relation draft = *relation;

    draft.inputs[0] = left;
    draft.inputs[1] = right;
    return relation_make(planner, draft);
}

const struct relation *relation_scan(struct planner *planner, size_t table)
{
    const struct table_schema *schema = planner->tables[table].schema;
    struct relation draft = {RELATION_SCAN, .table = table};

    for (size_t i = 0; i < schema->column_count; i++) {
        const struct type *type =
            typing_with_equality(schema->columns[i].type, schema->collation, planner->arena);

        exprs_add(&draft.results, planner_column(planner, type), planner->scratch);
    }
    return relation_make(planner, draft);
}

const struct relation *relation_unit(struct planner *planner)
{
    return relation_make(planner, (struct relation){.kind = RELATION_UNIT});
}

const struct relation *relation_filter(struct planner *planner, const struct relation *input,
                                       struct exprs conditions)
{
    if (conditions.count == 0) {
        return input;
    }
    if (input->kind == RELATION_FILTER) {
        conditions = exprs_joined(input->conditions, conditions, planner->scratch);
        input = input->inputs[0];
    }
    return relation_make(planner,
                         (struct relation){RELATION_FILTER, {input}, .conditions = conditions});
}

const struct relation *relation_where(struct planner *planner, const struct relation *input,
                                      const struct expr *condition)
{
    struct exprs conditions = {0};

    exprs_add_conjuncts(&conditions, condition, planner->arena);
    return relation_filter(planner, input, conditions);
}

const struct expr *relation_extend(struct planner *planner, const struct relation **relation,
                                   const struct expr *expr)
{
    const struct relation *input = *relation;
    const struct expr *column = planner_column(planner, expr->type);
    struct relation draft = {RELATION_MAP, .inputs = {input}};

    if (input->kind == RELATION_MAP && !input->hides_input &&
        expr_reads_only(expr, input->inputs[0]->columns)) {
        draft = *input;
    }
    draft.exprs = exprs_joined(draft.exprs, (struct exprs){&expr, 1}, planner->scratch);
    draft.defined = exprs_joined(draft.defined, (struct exprs){&column, 1}, planner->scratch);
    *relation = relation_make(planner, draft);
    return column;
}

bool relation_is_total(const struct relation *relation)
{
    return relation->kind == RELATION_GROUP && relation->exprs.count == 0;
}

const struct relation *relation_join(struct planner *planner, enum plan_join_kind kind,
                                     const struct relation *left, const struct relation *right,
                                     struct exprs conditions)
{
    if (kind == PLAN_INNER_JOIN && (left->kind == RELATION_UNIT || right->kind == RELATION_UNIT)) {
        return relation_filter(planner, left->kind == RELATION_UNIT ? right : left, conditions);
    }
    return relation_make(
        planner, (struct relation){
                     RELATION_JOIN, {left, right}, .conditions = conditions, .join_kind = kind});
}

const struct relation *relation_lookup(struct planner *planner, const struct relation *left,
                                       const struct relation *right, struct exprs conditions)
{
    if (left->kind == RELATION_UNIT && conditions.count == 0 && relation_is_total(right)) {
        return right;
    }
    return relation_make(planner, (struct relation){RELATION_JOIN,
                                                    {left, right},
                                                    .conditions = conditions,
                                                    .join_kind = PLAN_LEFT_JOIN,
                                                    .is_lookup = true});
}

const struct relation *relation_shared(struct planner *planner, const struct relation *input)
{
    if (input->kind == RELATION_SHARED || input->kind == RELATION_UNIT) {
        return input;
    }
    return relation_make(planner, (struct relation){RELATION_SHARED, .inputs = {input}});
}

const struct relation *relation_renamed(struct planner *planner, const struct relation *input,
                                        struct substitution *renaming)
{
    return relation_renamed_part(planner, input, input->columns, renaming);
}

const struct relation *relation_renamed_part(struct planner *planner, const struct relation *input,
                                             struct ids kept, struct substitution *renaming)
{
    struct relation draft = {RELATION_MAP, {input}, .hides_input = true};

    for (size_t id = 0; (id = ids_next(input->columns, id)) != NO_INDEX; id++) {
        if (!ids_has(kept, id)) {
            continue;
        }
        const struct expr *from = planner_column_at(planner, id);
        const struct expr *to = planner_column(planner, from->type);

        exprs_add(&draft.exprs, from, planner->scratch);
        exprs_add(&draft.defined, to, planner->scratch);
        substitution_add(renaming, from, to, planner->scratch);
    }
    return relation_make(planner, draft);
}

const struct expr *relation_pad(struct planner *planner, const struct relation **relation,
                                const struct expr *expr)
{
    if (expr_is_strict(expr, (*relation)->columns) && !expr_can_fail(expr)) {
        return expr;
    }
    size_t id = ids_next((*relation)->not_null, 0);
    const struct expr *witness =
        id == NO_INDEX ? relation_extend(planner, relation, expr_boolean(true, planner->arena))
                       : planner_column_at(planner, id);

    return expr_if(expr_test("is not null", witness, planner->arena), expr, NULL, planner->arena);
}

struct grouping grouping_start(const struct relation *input)
{
    return (struct grouping){.draft = {RELATION_GROUP, .inputs = {input}}};
}

static void append_call(struct planner *planner, struct grouping *grouping,
                        const struct aggregate_call *call, const struct expr *result)
{
    size_t count = grouping->draft.results.count;

    grouping->calls = arena_extend(planner->scratch, grouping->calls, count, sizeof *call);
    grouping->calls[count] = *call;
    grouping->draft.calls = grouping->calls;
    exprs_add(&grouping->draft.results, result, planner->scratch);
}

struct grouping grouping_resume(struct planner *planner, const struct relation *group,
                                const struct relation *input)
{
    struct grouping grouping = grouping_start(input);

    grouping.draft.carried = group->carried;
    exprs_add_all(&grouping.draft.exprs, &group->exprs, planner->scratch);
    exprs_add_all(&grouping.draft.defined, &group->defined, planner->scratch);
    for (size_t i = 0; i < group->results.count; i++) {
        append_call(planner, &grouping, &group->calls[i], group->results.items[i]);
    }
    return grouping;
}

const struct expr *grouping_add_key(struct planner *planner, struct grouping *grouping,
                                    const struct expr *key)
{
    struct relation *draft = &grouping->draft;

    for (size_t i = 0; i < draft->exprs.count; i++) {
        if (expr_equal(draft->exprs.items[i], key) &&
            !ids_has(draft->carried, draft->defined.items[i]->column)) {
            return draft->defined.items[i];
        }
    }
    const struct expr *column = planner_column(planner, key->type);

    exprs_add(&draft->exprs, key, planner->scratch);
    exprs_add(&draft->defined, column, planner->scratch);
    return column;
}

static bool equal_or_absent(const struct expr *left, const struct expr *right)
{
    return left && right ? expr_equal(left, right) : left == right;
}

static bool calls_equal(const struct aggregate_call *left, const struct aggregate_call *right)
{
    bool are_equal = left->function == right->function && left->distinct == right->distinct &&
                     type_identical(left->type, right->type) &&
                     equal_or_absent(left->argument, right->argument) &&
                     equal_or_absent(left->filter, right->filter) &&
                     left->more_count == right->more_count &&
                     ordering_equal(&left->order, &right->order);

    for (size_t i = 0; are_equal && i < left->more_count; i++) {
        are_equal = expr_equal(left->more_arguments[i], right->more_arguments[i]);
    }
    return are_equal;
}

static bool edges_equal(const struct frame_edge *left, const struct frame_edge *right)
{
    return left->is_unbounded == right->is_unbounded && left->distance == right->distance &&
           equal_or_absent(left->value, right->value);
}

bool window_calls_equal(const struct window_call *left, const struct window_call *right)
{
    return left->function == right->function && left->number == right->number &&
           equal_or_absent(left->value, right->value) &&
           equal_or_absent(left->fallback, right->fallback) && left->unit == right->unit &&
           edges_equal(&left->start, &right->start) && edges_equal(&left->end, &right->end) &&
           (left->function != WINDOW_AGGREGATE || calls_equal(&left->aggregate, &right->aggregate));
}

struct ordering ordering_joined(struct ordering first, struct ordering second, struct arena *arena)
{
    struct order_key *keys = arena_alloc(arena, first.count + second.count, sizeof *keys);

    for (size_t i = 0; i < first.count + second.count; i++) {
        keys[i] = i < first.count ? first.keys[i] : second.keys[i - first.count];
    }
    return (struct ordering){keys, first.count + second.count};
}

const struct expr *grouping_add_call(struct planner *planner, struct grouping *grouping,
                                     const struct aggregate_call *call)
{
    for (size_t i = 0; i < grouping->draft.results.count; i++) {
        if (calls_equal(&grouping->calls[i], call)) {
            return grouping->draft.results.items[i];
        }
    }
    const struct expr *result = planner_column(planner, call->type);

    append_call(planner, grouping, call, result);
    return result;
}

const struct expr *grouping_add_count(struct planner *planner, struct grouping *grouping)
{
    struct aggregate_call call = {&aggregate_count, .type = type_simple(TYPE_BIGINT)};

    return grouping_add_call(planner, grouping, &call);
}

const struct expr *grouping_add_choice(struct planner *planner, struct grouping *grouping,
                                       const struct aggregate_function *function,
                                       const struct expr *argument)
{
    struct aggregate_call call = {function, .type = argument->type, .argument = argument};

    return grouping_add_call(planner, grouping, &call);
}

const struct expr *aggregate_or_empty(const struct aggregate_call *call, const struct expr *result,
                                      struct arena *arena)
{
    if (call->function->kind != AGGREGATE_COUNT) {
        return result;
    }
    return expr_logical(EXPR_COALESCE, result, expr_constant(arena, value_integer(0), call->type),
                        arena);
}
