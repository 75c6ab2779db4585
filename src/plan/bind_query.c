/* The select list, WHERE, GROUP BY, HAVING and DISTINCT. */
#include "base/text.h"
#include "plan/binder.h"

/* The name that an expression gives its column whatever casts surround it, or NULL. */
static const char *firm_name(const struct sql_expr *syntax, struct arena *arena)
{
    const struct sql_exprs *arguments = &syntax->arguments;

    switch (syntax->kind) {
    case SQL_COLUMN:
        return fold_name(&syntax->column->name, arena);
    case SQL_FUNCTION:
        return fold_name(&syntax->function->name.parts[syntax->function->name.count - 1], arena);
    case SQL_ARRAY:
        return "array";
    case SQL_CAST:
    case SQL_COLLATE:
    case SQL_SUBSCRIPT:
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
        return fallback_name(syntax->arguments.items[0], arena);
    case SQL_CASE:
    case SQL_SIMPLE_CASE:
        return "case";
    default:
        return "?column?";
    }
}

static const char *output_name(const struct sql_item *item, struct arena *arena)
{
    const char *name =
        item->alias.text ? fold_name(&item->alias, arena) : firm_name(item->expr, arena);

    return name ? name : fallback_name(item->expr, arena);
}

static bool is_never_null(const struct query *query, const struct expr *expr)
{
    if (expr->kind != EXPR_COLUMN || expr->column >= query->slot_count) {
        return false;
    }
    const struct slot *slot = &query->slots[expr->column];

    return slot->column->not_null && !(query->optional_sources & source_bit(slot->source));
}

static bool require_equality(struct binder *binder, const struct expr *expr,
                             struct sql_position position)
{
    if (!typing_require_equality(expr->type, binder->err)) {
        binder_locate(binder, position);
        return false;
    }
    return true;
}

static bool add_output(struct binder *binder, const char *name, const struct expr *expr,
                       struct sql_position position)
{
    struct query *query = binder->query;
    size_t count = query->outputs.count;

    if (!expr) {
        return false;
    }
    if (count == SQL_MAX_COLUMNS) {
        binder_fail(binder, position, ERROR_UNSUPPORTED, "too many columns");
        error_hint(binder->err, "The limit is %d.", SQL_MAX_COLUMNS);
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        if (strcmp(query->columns[i].name, name) == 0) {
            binder_fail(binder, position, ERROR_INVALID,
                        "the view would have two columns named \"%s\"", name);
            error_hint(binder->err, "Give one of them another name with AS, or leave it out.");
            return false;
        }
    }
    expr = typing_settle(binder->typing, expr);
    query->columns = arena_extend(binder->arena, query->columns, count, sizeof *query->columns);
    query->columns[count] =
        (struct column){.name = name, .type = expr->type, .not_null = is_never_null(query, expr)};
    exprs_add(&query->outputs, expr, binder->arena);
    return !query->distinct || require_equality(binder, expr, position);
}

static bool bind_item(struct binder *binder, const struct sql_item *item)
{
    if (item->expr->kind != SQL_STAR) {
        return add_output(binder, output_name(item, binder->arena), bind_expr(binder, item->expr),
                          item->position);
    }
    const struct fields *fields = binder_find_fields(binder, &item->expr->column->table);

    for (size_t i = 0; fields && i < fields->count; i++) {
        const struct field *field = fields->items[i];

        if (!add_output(binder, field->name, binder_use_field(binder, field, item->position),
                        item->position)) {
            return false;
        }
    }
    return fields != NULL;
}

static bool has_aggregate(const struct query *query, const struct expr *expr)
{
    for (size_t i = 0; i < expr->argument_count; i++) {
        if (has_aggregate(query, expr->arguments[i])) {
            return true;
        }
    }
    return expr->kind == EXPR_COLUMN && expr->column >= query->slot_count;
}

/* The output that a bare name in GROUP BY means. A table's column of that name comes first. */
static size_t find_grouped_alias(struct binder *binder, const struct sql_expr *syntax)
{
    const struct query *query = binder->query;

    if (syntax->kind != SQL_COLUMN || syntax->column->table.count) {
        return NO_INDEX;
    }
    const struct sql_name *name = &syntax->column->name;
    struct name_search input = fields_search(&binder->scope->fields, name, binder->arena);
    struct name_search output = name_search_start(name, binder->arena);

    for (size_t i = 0; i < query->outputs.count; i++) {
        name_search_offer(&output, query->columns[i].name, i);
    }
    bool means_input = input.is_exact || (input.count && !output.is_exact);

    return !means_input && output.count == 1 ? output.found : NO_INDEX;
}

static const struct expr *bind_group_key(struct binder *binder, const struct sql_expr *syntax)
{
    const struct query *query = binder->query;
    size_t output = find_grouped_alias(binder, syntax);
    int64_t ordinal = 0;

    if (syntax->kind == SQL_NUMBER || syntax->kind == SQL_STRING || syntax->kind == SQL_NULL ||
        syntax->kind == SQL_BOOLEAN) {
        if (syntax->kind != SQL_NUMBER || !text_to_integer(slice_of(syntax->text), &ordinal) ||
            ordinal < 1 || (size_t)ordinal > query->outputs.count) {
            binder_fail(binder, syntax->position, ERROR_INVALID,
                        "the constant in GROUP BY is not a position in the select list");
            error_hint(binder->err, "Name a column, or give a number from 1 to %zu.",
                       query->outputs.count);
            return NULL;
        }
        output = (size_t)ordinal - 1;
    }
    if (output == NO_INDEX) {
        const struct expr *key = bind_expr(binder, syntax);

        return key ? typing_settle(binder->typing, key) : NULL;
    }
    if (has_aggregate(query, query->outputs.items[output])) {
        binder_fail(binder, syntax->position, ERROR_INVALID,
                    "aggregate functions are not allowed in GROUP BY");
        error_hint(binder->err, "Column \"%s\" holds one. Group by the other columns.",
                   query->columns[output].name);
        return NULL;
    }
    return query->outputs.items[output];
}

static bool bind_group_by(struct binder *binder, const struct sql_exprs *group_by)
{
    struct query *query = binder->query;

    binder->no_aggregates_in = "GROUP BY";
    for (size_t i = 0; i < group_by->count; i++) {
        const struct expr *key = bind_group_key(binder, group_by->items[i]);

        if (!key || !require_equality(binder, key, group_by->items[i]->position)) {
            return false;
        }
        grouping_add_key(&query->grouping, key, binder->arena);
    }
    query->written_key_count = query->grouping.keys.count;
    return true;
}

static void report_ungrouped(struct binder *binder, const struct expr *column)
{
    const struct query *query = binder->query;
    bool *used = arena_alloc(binder->arena, query->slot_count, sizeof *used);

    for (size_t i = 0; i < binder->reference_count && !used[column->column]; i++) {
        const struct field *field = binder->references[i].field;

        expr_mark_columns(field->expr, used);
        binder_fail(binder, binder->references[i].position, ERROR_INVALID,
                    "column \"%s%s%s\" must appear in GROUP BY or be used in an aggregate function",
                    field->table ? field->table : "", field->table ? "." : "", field->name);
    }
    error_hint(binder->err, "Add it to GROUP BY, or wrap it in an aggregate such as max().");
}

/* Requires the expression to have one value for each group. */
static bool check_grouped(struct binder *binder, const struct expr *expr)
{
    struct query *query = binder->query;

    if (expr->kind == EXPR_CONSTANT || exprs_find(&query->grouping.keys, expr) != NO_INDEX) {
        return true;
    }
    for (size_t i = 0; i < expr->argument_count; i++) {
        if (!check_grouped(binder, expr->arguments[i])) {
            return false;
        }
    }
    if (expr->kind != EXPR_COLUMN || expr->column >= query->slot_count) {
        return true;
    }
    const struct source *source = &query->sources[query->slots[expr->column].source];

    if (!grouping_has_primary_key(&query->grouping, source)) {
        report_ungrouped(binder, expr);
        return false;
    }
    /* As one more key it splits no group, and costs less than an aggregate call. */
    if (type_has_equality(expr->type) && type_equal_means_identical(expr->type)) {
        grouping_add_key(&query->grouping, expr, binder->arena);
    }
    return true;
}

/* As in PostgreSQL, a condition with no aggregate removes rows before any call can fail on them. */
static void place_having(struct query *query, const struct expr *having, struct arena *arena)
{
    struct exprs conjuncts = {0};

    exprs_add_conjuncts(&conjuncts, having, arena);
    for (size_t i = 0; i < conjuncts.count; i++) {
        bool filters_rows = !has_aggregate(query, conjuncts.items[i]);

        if (filters_rows) {
            exprs_add(&query->from.conditions, conjuncts.items[i], arena);
        }
        if (!filters_rows || query->written_key_count == 0) {
            exprs_add(&query->having, conjuncts.items[i], arena);
        }
    }
}

static bool bind_grouping(struct binder *binder, const struct sql_select *select)
{
    struct query *query = binder->query;
    const struct expr *having = NULL;

    if (select->having) {
        having = bind_condition(binder, select->having, "HAVING");
        if (!having) {
            return false;
        }
    }
    if (!bind_group_by(binder, &select->group_by)) {
        return false;
    }
    query->is_grouped = having || query->written_key_count || query->grouping.call_count;
    for (size_t i = 0; query->is_grouped && i < query->outputs.count; i++) {
        if (!check_grouped(binder, query->outputs.items[i])) {
            return false;
        }
    }
    if (having) {
        if (!check_grouped(binder, having)) {
            return false;
        }
        place_having(query, having, binder->arena);
    }
    if (query->distinct && !query->is_grouped) {
        for (size_t i = 0; i < query->outputs.count; i++) {
            grouping_add_key(&query->grouping, query->outputs.items[i], binder->arena);
        }
        query->written_key_count = query->grouping.keys.count;
        query->is_grouped = true;
        query->distinct = false;
    }
    return true;
}

bool bind_query(const struct sql_query *syntax, const struct plan_resolver *resolver,
                struct arena *arena, struct query *out, struct error *err)
{
    const struct sql_select *select = &syntax->select;
    struct scope scope = {0};
    struct binder binder = {.query = out,
                            .typing = &out->typing,
                            .resolver = resolver,
                            .arena = arena,
                            .err = err,
                            .no_aggregates_in = "JOIN conditions"};

    *out = (struct query){.typing = {.arena = arena}, .distinct = select->distinct};
    if (syntax->kind != SQL_SELECT_QUERY || syntax->common_table_count || syntax->order.count ||
        syntax->limit || syntax->offset || select->distinct_on.count) {
        binder_fail(&binder, syntax->position, ERROR_UNSUPPORTED, "this query is not supported");
        error_hint(err, "Write one SELECT, with no ORDER BY or LIMIT.");
        return false;
    }
    if (!select->from) {
        binder_fail(&binder, syntax->position, ERROR_UNSUPPORTED,
                    "a view with no FROM is not supported");
        error_hint(err, "Select from a table of a source connector.");
        return false;
    }
    if (!bind_from(&binder, select->from, &out->from, &scope)) {
        return false;
    }
    binder.scope = &scope;
    binder.no_aggregates_in = NULL;
    for (size_t i = 0; i < select->item_count; i++) {
        if (!bind_item(&binder, &select->items[i])) {
            return false;
        }
    }
    if (select->where) {
        binder.no_aggregates_in = "WHERE";
        const struct expr *where = bind_condition(&binder, select->where, "WHERE");

        if (!where) {
            return false;
        }
        exprs_add_conjuncts(&out->from.conditions, where, arena);
        binder.no_aggregates_in = NULL;
    }
    return bind_grouping(&binder, select);
}
