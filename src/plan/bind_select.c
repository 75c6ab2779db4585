/* One SELECT, in the order in which its clauses take effect. */
#include <assert.h>

#include "base/text.h"
#include "plan/binder.h"
#include "plan/dependencies.h"

static const char *first_column_name(const struct sql_query *query, struct arena *arena)
{
    while (query->sides[0]) {
        query = query->sides[0];
    }
    return query->select.item_count ? output_name(query->select.items, arena) : "column1";
}

/* The name that an expression gives its column whatever casts surround it, or NULL. */
static const char *firm_name(const struct sql_expr *syntax, struct arena *arena)
{
    const struct sql_exprs *arguments = &syntax->arguments;

    switch (syntax->kind) {
    case SQL_COLUMN:
        return fold_name(&syntax->column->name, arena);
    case SQL_FUNCTION:
        return fold_name(&syntax->function->name.parts[syntax->function->name.count - 1], arena);
    case SQL_FIELD:
        return syntax->field->text ? fold_name(syntax->field, arena) : NULL;
    case SQL_ARRAY:
    case SQL_ARRAY_QUERY:
        return "array";
    case SQL_ROW:
        return "row";
    case SQL_EXISTS:
        return "exists";
    case SQL_SUBQUERY:
        return first_column_name(syntax->query, arena);
    case SQL_CAST:
    case SQL_COLLATE:
    case SQL_SUBSCRIPT:
    case SQL_SLICE:
        return firm_name(arguments->items[0], arena);
    case SQL_CASE:
    case SQL_SIMPLE_CASE:
        return firm_name(arguments->items[arguments->count - 1], arena);
    default:
        return NULL;
    }
}

static const char *fallback_name(const struct sql_expr *syntax, struct arena *arena)
{
    switch (syntax->kind) {
    case SQL_CAST:
    case SQL_LITERAL:
        return cast_column_name(syntax->type, arena);
    case SQL_COLLATE:
    case SQL_SUBSCRIPT:
    case SQL_SLICE:
        return fallback_name(syntax->arguments.items[0], arena);
    case SQL_CASE:
    case SQL_SIMPLE_CASE:
        return "case";
    default:
        return "?column?";
    }
}

const char *output_name(const struct sql_item *item, struct arena *arena)
{
    const char *name =
        item->alias.text ? fold_name(&item->alias, arena) : firm_name(item->expr, arena);

    return name ? name : fallback_name(item->expr, arena);
}

/* (record).* */
static bool bind_fields(struct binder *binder, const struct sql_expr *syntax,
                        struct bound_query *out)
{
    const struct expr *record = bind_expr(binder, syntax->arguments.items[0]);

    if (record && !type_is_record(record->type)) {
        binder_fail(binder, syntax->position, ERROR_INVALID,
                    "type %s has no fields that Weir can read",
                    type_name(record->type, binder->arena));
        error_hint(binder->err, "Only ROW(...) and a table's whole row have them.");
        return false;
    }
    for (size_t i = 0; record && i < record->type->field_count; i++) {
        bound_query_add(out, record->type->fields[i].name,
                        typing_field_at(binder->typing, record, i), binder->arena);
    }
    return record != NULL;
}

static bool bind_item(struct binder *binder, const struct sql_item *item, struct bound_query *out)
{
    if (item->expr->kind == SQL_STAR) {
        if (!bind_star(binder, item->expr, out)) {
            return false;
        }
    } else if (item->expr->kind == SQL_FIELD && !item->expr->field->text) {
        if (!bind_fields(binder, item->expr, out)) {
            return false;
        }
    } else {
        const struct expr *expr = bind_expr(binder, item->expr);

        if (!expr) {
            return false;
        }
        bound_query_add(out, output_name(item, binder->arena), expr, binder->arena);
    }
    if (out->outputs.count > SQL_MAX_COLUMNS) {
        binder_fail(binder, item->position, ERROR_UNSUPPORTED, "too many columns");
        error_hint(binder->err, "The limit is %d.", SQL_MAX_COLUMNS);
        return false;
    }
    for (size_t i = 0; binder->at.level->select->distinct && i < out->outputs.count; i++) {
        out->outputs.items[i] = typing_settle(binder->typing, out->outputs.items[i]);
        if (!binder_require_equality(binder, out->outputs.items[i], item->position)) {
            return false;
        }
    }
    return true;
}

/* The output that a bare name means. In GROUP BY a table's column of that name comes first. */
static bool find_named_output(struct binder *binder, const struct sql_name *name,
                              const struct bound_query *query, const char *clause, size_t *found)
{
    struct name_search input = fields_search(&binder->at.scope->fields, name, binder->arena);
    struct name_search output = name_search_start(name, binder->arena);

    for (size_t i = 0; i < query->outputs.count; i++) {
        if (!output.count ||
            !expr_equal(query->outputs.items[i], query->outputs.items[output.found]) ||
            !output.is_exact) {
            name_search_offer(&output, query->names[i], i);
        }
    }
    bool prefers_input = strcmp(clause, "GROUP BY") == 0;

    if (!output.count || (input.count && !output.is_exact) || (input.is_exact && prefers_input)) {
        return true;
    }
    *found = output.found;
    if (output.count > 1) {
        binder_fail(binder, name->position, ERROR_INVALID, "%s \"%s\" is ambiguous", clause,
                    output.wanted);
        error_hint(binder->err, "Give the column's position, or say which table it belongs to.");
    }
    return output.count == 1;
}

const struct expr *bind_key(struct binder *binder, const struct sql_expr *syntax,
                            const struct bound_query *query, const char *clause)
{
    size_t output = NO_INDEX;
    int64_t ordinal = 0;

    if (syntax->kind == SQL_COLUMN && !syntax->column->table.count &&
        !find_named_output(binder, &syntax->column->name, query, clause, &output)) {
        return NULL;
    }
    if (syntax->kind <= SQL_STRING) {
        if (syntax->kind != SQL_NUMBER || !text_to_integer(slice_of(syntax->text), &ordinal) ||
            ordinal < 1 || (size_t)ordinal > query->outputs.count) {
            binder_fail(binder, syntax->position, ERROR_INVALID,
                        "the constant in %s is not a position in the select list", clause);
            error_hint(binder->err, "Name a column, or give a number from 1 to %zu.",
                       query->outputs.count);
            return NULL;
        }
        output = (size_t)ordinal - 1;
    }
    if (output != NO_INDEX) {
        assert(query->outputs.items);
        query->outputs.items[output] = typing_settle(binder->typing, query->outputs.items[output]);
        return query->outputs.items[output];
    }
    const struct expr *key = bind_expr(binder, syntax);

    return key ? typing_settle(binder->typing, key) : NULL;
}

bool bind_sorts(struct binder *binder, struct sql_sorts sorts, const struct bound_query *query,
                struct ordering *out)
{
    struct order_key *keys = arena_alloc(binder->arena, sorts.count, sizeof *keys);

    for (size_t i = 0; i < sorts.count; i++) {
        const struct sql_sort *sort = &sorts.items[i];
        const struct expr *key =
            query ? bind_key(binder, sort->expr, query, "ORDER BY") : bind_expr(binder, sort->expr);

        if (!key || !binder_located(binder, typing_sortable(binder->typing, key, binder->err),
                                    sort->expr->position)) {
            return false;
        }
        keys[i] = (struct order_key){typing_settle(binder->typing, key), sort->descending,
                                     sort->nulls_first};
    }
    *out = (struct ordering){keys, sorts.count};
    return true;
}

/* The clauses of a SELECT, bound. */
struct clauses {
    struct bound_query query;
    struct exprs where;
    struct exprs having;
    struct exprs distinct_on;
    struct group_reader groups;
};

static bool bind_conjuncts(struct binder *binder, const struct sql_expr *syntax, const char *clause,
                           struct exprs *out)
{
    struct level *level = binder->at.level;

    level->no_windows_in = level->no_sets_in = clause;
    const struct expr *condition = syntax ? bind_condition(binder, syntax, clause) : NULL;

    if (condition) {
        exprs_add_conjuncts(out, condition, binder->arena);
    }
    return !syntax || condition;
}

static bool check_distinct_order(struct binder *binder, const struct sql_query *syntax,
                                 const struct clauses *clauses)
{
    const struct ordering *order = &clauses->query.order;
    struct exprs sorted = {0};

    for (size_t i = 0; i < order->count; i++) {
        const struct expr *key = order->keys[i].expr;
        bool fits =
            !syntax->select.distinct || exprs_find(&clauses->query.outputs, key) != NO_INDEX;

        for (size_t j = 0; j < clauses->distinct_on.count; j++) {
            fits = fits && (exprs_find(&clauses->distinct_on, key) != NO_INDEX ||
                            exprs_find(&sorted, clauses->distinct_on.items[j]) != NO_INDEX);
        }
        if (!fits) {
            binder_fail(binder, syntax->order.items[i].expr->position, ERROR_INVALID,
                        "ORDER BY does not match DISTINCT");
            error_hint(binder->err, syntax->select.distinct
                                        ? "Order only by columns of the select list."
                                        : "Start ORDER BY with the expressions of DISTINCT ON.");
            return false;
        }
        exprs_add(&sorted, key, binder->planner->scratch);
    }
    return true;
}

static bool bind_clauses(struct binder *binder, const struct sql_query *syntax, struct clauses *out)
{
    const struct sql_select *select = &syntax->select;
    struct level *level = binder->at.level;

    level->no_aggregates_in = level->no_windows_in = level->no_sets_in = NULL;
    for (size_t i = 0; i < select->item_count; i++) {
        if (!bind_item(binder, &select->items[i], &out->query)) {
            return false;
        }
    }
    for (size_t i = 0; i < select->distinct_on.count; i++) {
        const struct sql_expr *item = select->distinct_on.items[i];
        const struct expr *key = bind_key(binder, item, &out->query, "DISTINCT ON");

        if (!key || !binder_require_equality(binder, key, item->position)) {
            return false;
        }
        exprs_add(&out->distinct_on, key, binder->arena);
    }
    if (!bind_sorts(binder, syntax->order, &out->query, &out->query.order) ||
        !check_distinct_order(binder, syntax, out) ||
        !bind_conjuncts(binder, select->having, "HAVING", &out->having)) {
        return false;
    }
    level->no_aggregates_in = "WHERE";
    return bind_conjuncts(binder, select->where, "WHERE", &out->where) &&
           bind_group_by(binder, &out->query, &out->groups);
}

static void map_results(struct level *level, struct clauses *clauses, struct mapping mapping)
{
    clauses->query.outputs = exprs_mapped(clauses->query.outputs, mapping);
    clauses->query.order = ordering_mapped(clauses->query.order, mapping);
    clauses->distinct_on = exprs_mapped(clauses->distinct_on, mapping);
    for (size_t i = 0; i < level->window_count; i++) {
        window_map(&level->windows[i], mapping);
    }
}

/* As in PostgreSQL, a condition with no aggregate removes rows before any call can fail on them. */
static void build_groups(struct binder *binder, struct clauses *clauses, struct stage *stage)
{
    struct planner *planner = binder->planner;
    struct mapping mapping = group_reader_mapping(&clauses->groups, stage->relation);
    struct exprs having = {0};

    map_results(binder->at.level, clauses, mapping);
    for (size_t i = 0; i < clauses->having.count; i++) {
        const struct expr *condition = clauses->having.items[i];
        const struct expr *grouped = mapping.map(mapping.context, condition);

        if (clauses->groups.set_count == 1 && clauses->groups.keys.count &&
            !binder->at.level->has_grouping_call && !expr_has_subquery(condition) &&
            expr_reads_only(condition, stage->relation->columns)) {
            stage->relation = relation_where(planner, stage->relation, condition);
        } else {
            exprs_add(&having, grouped, planner->scratch);
        }
    }
    if (!planner->failed) {
        group_reader_build(&clauses->groups, stage);
        stage_filter(stage, having);
    }
}

/* Sets are unnested together, wherever they stand among the outputs and the keys. */
static void build_sets(struct clauses *clauses, struct stage *stage, struct ordering *implied)
{
    struct planner *planner = stage->planner;
    struct bound_query *query = &clauses->query;
    struct exprs all = exprs_joined(query->outputs, clauses->distinct_on, planner->scratch);
    struct order_key *keys = arena_alloc(planner->arena, query->order.count, sizeof *keys);
    size_t next = 0;

    ordering_mapped(query->order, mapping_into_list(planner, &all));
    stage_unnest(stage, &all, implied);
    for (size_t i = 0; i < query->outputs.count; i++) {
        query->outputs.items[i] = all.items[next++];
    }
    for (size_t i = 0; i < clauses->distinct_on.count; i++) {
        clauses->distinct_on.items[i] = all.items[next++];
    }
    for (size_t i = 0; i < query->order.count; i++) {
        keys[i] = query->order.keys[i];
        keys[i].expr = all.items[next++];
    }
    query->order.keys = keys;
}

struct distinct_reader {
    struct exprs before;
    struct exprs after;
};

static const struct expr *read_distinct(void *context, const struct expr *expr)
{
    const struct distinct_reader *reader = context;
    size_t output = exprs_find(&reader->before, expr);

    return output < reader->after.count ? reader->after.items[output] : expr;
}

static void build_distinct(struct bound_query *query, struct stage *stage, bool is_grouped)
{
    struct planner *planner = stage->planner;
    struct distinct_reader reader = {.before = query->outputs};
    struct exprs expanded = exprs_mapped(query->outputs, stage_mapping(stage));
    struct grouping grouping = grouping_start(stage->relation);

    if (is_grouped && relation_is_unique(planner, stage->relation, expanded)) {
        return;
    }
    for (size_t i = 0; i < expanded.count; i++) {
        exprs_add(&reader.after, grouping_add_key(planner, &grouping, expanded.items[i]),
                  planner->scratch);
    }
    query->outputs = reader.after;
    query->order =
        ordering_mapped(query->order, (struct mapping){read_distinct, &reader, planner->scratch});
    stage->relation = relation_make(planner, grouping.draft);
}

static void build_distinct_on(struct binder *binder, struct clauses *clauses, struct stage *stage,
                              struct ordering implied)
{
    struct ordering order = clauses->query.order.count ? clauses->query.order : implied;
    struct relation top = {RELATION_TOP, .limit = 1};

    while (order.count && exprs_find(&clauses->distinct_on, order.keys->expr) != NO_INDEX) {
        order = (struct ordering){order.keys + 1, order.count - 1};
    }
    top.exprs = exprs_mapped(clauses->distinct_on, stage_mapping(stage));
    top.order = binder_sortable(binder, ordering_mapped(order, stage_mapping(stage)));
    top.inputs[0] = stage->relation;
    stage->relation = relation_make(binder->planner, top);
}

static bool build_select(struct binder *binder, const struct sql_select *select,
                         struct clauses *clauses, const struct source *source)
{
    struct planner *planner = binder->planner;
    struct level *level = binder->at.level;
    struct stage stage = {planner, .relation = source->relation};
    bool is_grouped = select->having || select->group_by.count ||
                      level->grouping.draft.results.count || level->has_grouping_call;
    struct ordering implied = is_grouped ? (struct ordering){0} : source->order;

    stage_filter(&stage, clauses->where);
    if (is_grouped && !planner->failed) {
        build_groups(binder, clauses, &stage);
    }
    for (size_t i = 0; i < level->window_count && !planner->failed; i++) {
        window_build(binder, &level->windows[i], &stage);
    }
    if (planner->failed) {
        return false;
    }
    build_sets(clauses, &stage, &implied);
    if (select->distinct) {
        build_distinct(&clauses->query, &stage, is_grouped);
    } else if (clauses->distinct_on.count) {
        build_distinct_on(binder, clauses, &stage, implied);
    }
    if (!clauses->query.order.count && !select->distinct) {
        clauses->query.order = implied;
    }
    clauses->query.relation = stage.relation;
    return !planner->failed;
}

bool bind_select(struct binder *binder, const struct sql_query *syntax, struct bound_query *out)
{
    struct context outside = binder->at;
    struct level level = {&syntax->select, "FROM", "FROM", .no_sets_in = "FROM"};
    struct source source = {.relation = relation_unit(binder->planner)};
    struct clauses clauses = {0};

    level.grouping = grouping_start(NULL);
    binder->at.level = &level;
    binder->at.lateral = outside.scope;
    bool is_bound = !syntax->select.from || bind_from(binder, syntax->select.from, &source);

    source.scope.outer = outside.scope;
    source.scope.boundary = outside.boundary;
    level.input_order = source.order;
    level.is_past_from = true;
    binder->at.scope = &source.scope;
    is_bound = is_bound && bind_clauses(binder, syntax, &clauses) && !binder->planner->failed &&
               build_select(binder, &syntax->select, &clauses, &source);
    binder->at = outside;
    *out = clauses.query;
    return is_bound;
}
